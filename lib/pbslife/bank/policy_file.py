"""Reads a policy's TOML file into the JSON that `bank.policies` describes. Nothing in it is run as code."""

import re
import tomllib
from collections.abc import Collection, Iterator
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Any

from pbslife.bank.amounts import MAX_HOURS, MAX_RATE, parse_number
from pbslife.bank.qsub_rules import KNOWN_RESOURCES
from pbslife.bank.units import spellings
from pbslife.errors import PbslifeError
from pbslife.events.model import Json
from pbslife.rules.pricing import RATE_SCALE, UNITS_PER_HOUR, Unit
from pbslife.rules.resources import NAMES, SIZES, WALLTIMES
from pbslife.rules.traits import QUANTITY_SCALE
from pbslife.rules.values import size_bytes

MAX_BYTES = 256 * 1024
MAX_TARIFFS = 200
"""The gate reads the whole policy each time that PBS restarts its Python."""

_UNIT = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_RESOURCE = re.compile(r"[a-z][a-z0-9_-]{0,99}")
_QUEUE = re.compile(r"[A-Za-z][\w.-]{0,99}", re.ASCII)
_NOT_AMOUNTS = (*WALLTIMES, "soft_walltime", "cput", "pcput", "select", "place", "host", "vnode", "arch")
_PBS_SIZES = frozenset({*SIZES, "vmem", "pmem", "pvmem", "file", "hbmem", "accelerator_memory"})
_WAYS = ("sum", "largest")


def read_policy(path: Path) -> tuple[str, Json]:
    """Return the file's text, and the policy."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise PbslifeError(f"a policy can have at most {MAX_BYTES // 1024} KB")
        source = data.decode("utf-8-sig").replace("\r\n", "\n")
        # Text that was pasted from a web page has spaces that TOML does not know.
        source = source.replace("\N{NO-BREAK SPACE}", " ")
        return source, compile_policy(tomllib.loads(source, parse_float=Decimal))
    except OSError as error:
        raise PbslifeError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PbslifeError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise PbslifeError(f"{path}: it is not valid TOML: {error}") from None
    except PbslifeError as error:
        raise PbslifeError(f"{path}: {error}") from None


def compile_policy(document: Json) -> Json:
    _table(document, "the file", ("units", "tariffs"))
    tables = _table(document.get("units", {}), "[units]")
    if not tables:
        raise PbslifeError("it has no unit; begin with a table such as [units.cpu-hours]")
    units = [_unit(name, table) for name, table in tables.items()]
    known: dict[str, str] = {}
    for unit in units:
        for spelling in spellings(Unit(unit["name"], unit)):
            if known.setdefault(spelling, unit["name"]) != unit["name"]:
                raise PbslifeError(
                    f"the units {known[spelling]} and {unit['name']} are both called {spelling}"
                )
    listed = document.get("tariffs")
    if not isinstance(listed, list) or not 0 < len(listed) <= MAX_TARIFFS:
        raise PbslifeError(f"it needs from 1 to {MAX_TARIFFS} tariffs, each under a line [[tariffs]]")
    tariffs = [_tariff(number, table, tables.keys()) for number, table in enumerate(listed, 1)]
    _check_order(tariffs)
    return {"units": units, "tariffs": tariffs}


def doubts(policy: Json, server: Json) -> Iterator[str]:
    """What the policy names that the server lacks, as far as the collector has read its settings."""
    tariffs = policy["tariffs"]
    queues = {queue for one in tariffs for queue in one.get("queues", ())}
    queues |= {one["queue"] for one in policy["units"] if "queue" in one}
    for queue in sorted(queues - set(server.get("queues", queues))):
        yield f"the server has no queue {queue}"
    names = {
        name for one in tariffs for name in (*one.get("when", ()), *(weight[0] for weight in one["weights"]))
    }
    defined = {name.lower() for name in server.get("resources", names)}
    for name in sorted(names - defined - KNOWN_RESOURCES - {"nodect"}):
        yield f"the server has no resource {name}"


def check_sizes(policy: Json, server: Json) -> None:
    """Refuse a weight for each byte, which would empty an account with one job."""
    sizes = {name.lower() for name in server.get("size_resources", ())}
    for tariff in policy["tariffs"]:
        for name in sorted(sizes.intersection(tariff["counted"])):
            raise PbslifeError(
                f'{name} is a size, so say how much its weight is for, as in {name} = "1/100gb"'
            )


def _unit(name: str, table: object) -> Json:
    place = f"[units.{name[:50]}]"
    if not _UNIT.fullmatch(name):
        raise PbslifeError(f"{place}: name a unit with up to 40 small letters, digits and -, as in gpu-hours")
    given = _table(table, place, ("label", "short", "price", "currency", "when_empty"))
    label = re.sub(r"\b[cg]pu\b", lambda word: word[0].upper(), re.sub("[-_]", " ", name))
    unit: Json = {"name": name, "label": label}
    unit |= {
        key: _text(given[key], f"{place} {key}") for key in ("label", "short", "currency") if key in given
    }
    if "price" in given:
        _number(given["price"], f"{place} price", MAX_RATE)
        unit["price"] = format(Decimal(str(given["price"]).strip().replace(",", "")), "f")
    if ("price" in unit) != ("currency" in unit):
        raise PbslifeError(f'{place}: give a price and a currency together, as in currency = "EUR"')
    return unit | _when_empty(given.get("when_empty", "refuse"), f"[units.{name}.when_empty]")


def _when_empty(table: object, place: str) -> Json:
    if table == "refuse":
        return {}
    given = _table(table, place, ("credit", "queue", "sub_accounts"))
    found: Json = {}
    credit = given.get("credit", 0)
    if isinstance(credit, str) and credit.rstrip().endswith("%"):
        percent = _number(credit.rstrip()[:-1], f"{place} credit", 1000)
        if percent.denominator != 1:
            raise PbslifeError(f"{place} credit must be a whole number of percent")
        found["credit_percent"] = int(percent)
    else:
        found["credit"] = round(_number(credit, f"{place} credit", MAX_HOURS) * UNITS_PER_HOUR)
    if "queue" in given:
        found["queue"] = _queue(given["queue"], f"{place} queue")
    if given.get("sub_accounts", "same") not in ("same", "refuse"):
        raise PbslifeError(f'{place} sub_accounts must be "same" or "refuse"')
    return found | {"refuses_sub_accounts": given.get("sub_accounts") == "refuse"}


def _tariff(number: int, table: object, units: Collection[str]) -> Json:
    place = f"tariff {number}"
    given = _table(table, place, ("name", "queues", "when", "reservations", "unit", *_WAYS, "factor"))
    tariff: Json = {"name": _text(given["name"], f"{place}: name") if "name" in given else str(number)}
    place += f" ({tariff['name']})" if "name" in given else ""
    if "queues" in given:
        tariff["queues"] = [
            _queue(one, f"{place}: queues") for one in _some(given["queues"], f"{place}: queues")
        ]
    conditions = _by_resource(given.get("when", {}), f"{place}: when")
    if conditions:
        tariff["when"] = {
            name: _condition(name, wanted, f"{place}: when.{name}") for name, wanted in conditions.items()
        }
    if not isinstance(given.get("reservations", True), bool):
        raise PbslifeError(f"{place}: reservations must be true or false")
    unit = given.get("unit", next(iter(units)) if len(units) == 1 else None)
    if not isinstance(unit, str) or unit not in units:
        raise PbslifeError(f"{place}: its unit must be one of {', '.join(units)}")
    return tariff | {"reservations": given.get("reservations", True), "unit": unit} | _formula(given, place)


def _formula(given: Json, place: str) -> Json:
    ways = [way for way in _WAYS if way in given]
    typed = _by_resource(given[ways[0]], f"{place}: {ways[0]}") if len(ways) == 1 else {}
    if not typed:
        raise PbslifeError(f"{place}: give its weights in either sum or largest, as in sum = {{ ncpus = 1 }}")
    factor = _number(given.get("factor", 1), f"{place}: factor", MAX_RATE)
    weights = {name: _weight(name, one, f"{place}: the weight of {name}") for name, one in typed.items()}
    terms = [
        f"{name} * {one}" + "/1gb" * (name in _PBS_SIZES and not _is_for_a_size(one))
        for name, one in typed.items()
    ]
    text = f"max({', '.join(terms)})" if "largest" in given else " + ".join(terms)
    if factor != 1:
        text = f"{given['factor']} * " + (f"({text})" if " + " in text else text)
    return {
        "weights": [[name, *(one * factor * RATE_SCALE).as_integer_ratio()] for name, one in weights.items()],
        "largest": "largest" in given,
        "formula": text,
        "counted": [
            name for name, one in typed.items() if name not in _PBS_SIZES and not _is_for_a_size(one)
        ],
    }


def _weight(name: str, typed: object, place: str) -> Fraction:
    """The weight for one of what `rules.pricing` counts: a cpu, an MB of memory, or a part of a quantity."""
    if name in _NOT_AMOUNTS:
        raise PbslifeError(f"{place}: {name} is not an amount that a job holds. Every price is for an hour.")
    above, has_share, below = typed.partition("/") if isinstance(typed, str) else (typed, "", "")
    if _is_for_a_size(typed):
        if name in NAMES and name not in SIZES:
            raise PbslifeError(f"{place}: {name} is a number, and not a size")
        match = re.fullmatch(r"\s*([\d.]*)\s*([kmgtp]?[bw])\s*", below.lower())
        if not match:
            raise PbslifeError(f'{place}: cannot read the size {below[:40]!r}; write it as in "48/382gb"')
        share = _number(match[1] or 1, place, 2**60) * size_bytes("1" + match[2])
    else:
        share = (_number(below, place, 2**60) if has_share else Fraction(1)) * (
            2**30 if name in _PBS_SIZES else 1
        )
    if not share:
        raise PbslifeError(f"{place} divides by 0")
    counted_in = Fraction(2**20) if name in SIZES else Fraction(1, 1 if name in NAMES else QUANTITY_SCALE)
    return _number(above, place, MAX_RATE) / share * counted_in


def _is_for_a_size(typed: object) -> bool:
    return isinstance(typed, str) and "/" in typed and typed.rstrip()[-1].isalpha()


def _condition(name: str, wanted: object, place: str) -> bool | list[str]:
    if name in ("host", "vnode", "select", "nodect", *WALLTIMES):
        raise PbslifeError(f"{place}: a tariff cannot go by {name}; give the nodes a resource of their own")
    if isinstance(wanted, bool):
        return wanted
    values = _some(wanted, place)
    if name in NAMES or not all(isinstance(one, str) for one in values):
        raise PbslifeError(f"{place} must be true or false" + ", or text in quotes" * (name not in NAMES))
    return [_text(one, place).lower() for one in values]


def _check_order(tariffs: list[Json]) -> None:
    for place, later in enumerate(tariffs):
        for earlier in tariffs[:place]:
            queues = set(later.get("queues", [""]))
            has_queues = "queues" not in earlier or queues <= set(earlier["queues"])
            is_wider = all(
                later.get("when", {}).get(name) == one for name, one in earlier.get("when", {}).items()
            )
            if has_queues and is_wider and earlier["reservations"] >= later["reservations"]:
                raise PbslifeError(
                    f"tariff {later['name']} would never apply, since tariff {earlier['name']} comes"
                    " before it and takes all that it would. Put the narrower one first."
                )
    if "queues" in tariffs[-1] or "when" in tariffs[-1] or not tariffs[-1]["reservations"]:
        raise PbslifeError(
            "the last tariff must have no `queues`, `when` or `reservations`, so that everything has a price"
        )


def _table(value: object, place: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise PbslifeError(f"{place} must be a table" + (f" with any of {', '.join(keys)}" if keys else ""))
    for key in (one for one in value if keys is not None and one not in keys):
        near = get_close_matches(key.lower(), list(keys or ()), 1)
        advice = f"is it {near[0]}?" if near else f"it takes {', '.join(keys or ())}"
        raise PbslifeError(f"{place} has the unknown key {key[:40]!r}; {advice}")
    return value


def _by_resource(value: object, place: str) -> dict[str, Any]:
    """PBS takes a resource's name in any case. `nodes` is a run's hosts, which the history calls nodect."""
    found: dict[str, Any] = {}
    for typed, one in _table(value, place).items():
        name = "nodect" if typed.lower() == "nodes" else typed.lower()
        if not _RESOURCE.fullmatch(name) or name in found:
            raise PbslifeError(
                f"{place}: {typed[:40]!r} " + ("is there twice" if name in found else "is no resource")
            )
        found[name] = one
    return found


def _some(value: object, place: str) -> list[Any]:
    if value == []:
        raise PbslifeError(f"{place} is empty; name something, or leave it out")
    return value if isinstance(value, list) else [value]


def _text(value: object, place: str) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= 60:
        raise PbslifeError(f"{place} must be text in quotes, of 1 to 60 characters")
    for character in (one for one in value if not one.isprintable()):
        raise PbslifeError(f"{place} must be one line of plain text, but has the character {character!a}")
    return value.strip()


def _queue(value: object, place: str) -> str:
    if not (isinstance(value, str) and _QUEUE.fullmatch(value.strip())):
        raise PbslifeError(f"{place}: {str(value)[:40]!r} is not a queue's name")
    return value.strip()


def _number(value: object, place: str, most: int) -> Fraction:
    is_plain = isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < 30
    return parse_number(format(value, "f") if is_plain else str(value), place, most)
