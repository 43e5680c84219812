"""Says what a step does, as nearly as can be in the words of the commands that did it."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from pbslife.bank import model
from pbslife.bank.amounts import hours
from pbslife.bank.charges import AUTHOR
from pbslife.bank.model import Entry
from pbslife.outputs.listing import printable
from pbslife.rules.pricing import CPU_HOURS, RATE_SCALE
from pbslife.times import local_text
from pbslife.upkeep.repeating.steps import Row, RowChange, Step

_MOST_LINES = 12
_VERBS = {
    model.DEPOSIT: "deposit",
    model.DEDUCTION: "deduct",
    model.EXPIRY: "project expire",
    model.AMENDMENT: "amend",
    model.VOID: "void",
    model.TRANSFER: "transfer",
    model.CARRIED: "used so far:",
}


def script(path: Path, steps: Iterable[tuple[int, Step]], zone: tzinfo) -> Iterator[str]:
    """Each step's command, under comments. A shell can run the lines."""
    for number, step in steps:
        yield from (f"# {line}" for line in step_words(step, zone))
        yield command(path, str(number))


def command(path: Path, *numbers: str) -> str:
    return shlex.join(["sbank", "repeat", str(path), *numbers])


def step_words(step: Step, zone: tzinfo) -> list[str]:
    said = [line for change in step.rows for line in _row_words(change, zone)]
    said += dict.fromkeys(filter(None, (_entry_words(entry, zone) for entry in step.entries)))
    if not said:
        about = step.records[0].account or "the cluster" if step.records else ""
        said = ["the charges that followed" if step.entries else f"the record of changes to {about}"]
    head = step.cluster
    if step.entries:
        last = step.entries[-1]
        authors = sorted({entry.author for entry in step.entries} - {AUTHOR}) or [AUTHOR]
        head += f", {local_text(last.time, zone)}, {' and '.join(authors)}"
    lines = [f"{head}: {line}" for line in islice(said, _MOST_LINES)]
    lines += [f"{head}: and {len(said) - _MOST_LINES:,} more"] * (len(said) > _MOST_LINES)
    return list(map(printable, lines))


def _typed(verb: str, options: Row) -> str:
    given = [str(word) for flag, value in options.items() if value is not None for word in (flag, value)]
    return f"{verb} {shlex.join(given)}".strip()


def _when(time: int | None, zone: tzinfo) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, zone).isoformat()


def _unit(name: str) -> str | None:
    return None if name == CPU_HOURS else name


def _entry_words(entry: Entry, zone: tzinfo) -> str | None:
    amount = {"-t": hours(abs(entry.amount)) or None, "--unit": _unit(entry.unit)}
    if entry.subject is None:
        whose = "-a" if entry.kind != model.TRANSFER else "--to" if entry.amount > 0 else "--from"
        if entry.kind == model.AMENDMENT:
            amount = {
                "by" if entry.amount else "-t": hours(entry.amount) or None,
                "--unit": _unit(entry.unit),
            }
        dates = {"--start": _when(entry.start, zone), "--end": _when(entry.end, zone), "--every": entry.every}
        names = {"--award": entry.award, "--reason": entry.reason}
        return _typed(_VERBS[entry.kind], {whose: entry.account, **amount, **dates, **names})
    if entry.author == AUTHOR:
        return None
    if entry.kind == model.REFUND:
        return _typed("refund job", {"-j": entry.subject, **amount, "--reason": entry.reason})
    if entry.kind == model.CHARGE:
        charged = _typed("charge anew", {"-j": entry.subject, "--to": entry.account, **amount})
        return f"{charged} ({entry.reason.partition('; ')[2]})"
    return None


def _row_words(change: RowChange, zone: tzinfo) -> Iterator[str]:
    old, new = change.old, change.new
    row = new or old or {}
    member = {"-a": row.get("account"), "-u": row.get("user")}
    limit = {"-t": new and hours(new.get("amount", 0)), "--unit": _unit(row.get("unit", CPU_HOURS))}
    match change.table.removeprefix("bank_"):
        case "clusters":
            verb = "delete" if row["deleted"] else "set" if old and not old["deleted"] else "create"
            yield _typed(f"cluster {verb}", {"--mode": row["mode"], "--account-from": row["account_field"]})
        case "rates":
            rate = {f"--{row['resource']}": row["rate"] / RATE_SCALE}
            yield _typed("rate set" if new else "rate unset", {"-q": row["queue"] or None, **rate})
        case "policies":
            yield from _policy_words(change, row, zone)
        case "accounts":
            yield from _account_words(old, row)
        case "members":
            if not (old and new):
                yield _typed("project useradd" if new else "project userdel", member)
            elif row["is_default"]:
                yield _typed("user default", member)
            else:
                yield f"{row['account']} stops being the default of {row['user']}"
        case "managers":
            role = "--pi" if row["is_pi"] else "--deputy"
            yield _typed("project modify", {"-a": row["account"], role if new else "without": row["user"]})
        case "caps":
            yield _typed("cap" if new else "cap --remove", member | limit)
        case "credits":
            yield _typed("credit" if new else "credit --unset", member | limit)
        case _:
            yield _typed("allow", member) + f" (pass {row['number']})"


def _policy_words(change: RowChange, row: Row, zone: tzinfo) -> Iterator[str]:
    if not change.old:
        yield _typed(f"policy apply (number {row['number']})", {"--start": _when(row["starts_at"], zone)})
    if not change.new or row["replaced_at"]:
        yield f"policy withdraw {row['number']}"


def _account_words(old: Row | None, new: Row) -> Iterator[str]:
    flags = {
        "parent": "--parent",
        "title": "--title",
        "cost_centre": "--cost-centre",
        "addresses": "--address",
    }
    changed = {flag: new[name] or "" for name, flag in flags.items() if new[name] != (old or {}).get(name)}
    is_made = not old or (old["deleted"] and not new["deleted"])
    if is_made or changed:
        yield _typed("project create" if is_made else "project modify", {"-a": new["name"], **changed})
    if new["deleted"] and not (old and old["deleted"]):
        yield _typed("project delete", {"-a": new["name"]})
