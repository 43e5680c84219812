"""`sbank rate`."""

import time
from collections.abc import Iterable
from inspect import Parameter, Signature, signature
from typing import Annotated

import typer

from pbslife.bank.amounts import parse_rate
from pbslife.bank.rate_tariffs import DEFAULT_RATES, PRICED, RateTable, queue_rates
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import open_bank
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format
from pbslife.rules.pricing import RATE_SCALE
from pbslife.rules.resources import Resource

rate = new_app("See and set what an hour of a cpu, a gpu or a GB of memory costs, in CPU hours.")

Queue = Annotated[
    str | None, typer.Option("--queue", "-q", metavar="NAME", help="One queue, in place of the cluster.")
]


@rate.command("list")
def list_(
    cluster: options.Cluster = None, form: FormatOption = Format.TABLE, store: StoreOption = None
) -> None:
    """List the rates. The first row is for reservations, and for every queue without its own."""
    with open_bank(store, cluster) as reader:
        tariff = reader.tariff()
    if "start" in [one for one in tariff["policies"] if one.get("start", 0) <= time.time()][-1]:
        raise PbslifeError("a policy sets the prices, in place of the rates; `sbank policy show` shows them")
    table = tariff["rates"]
    rows = [{"queue": queue or None, **_rates(table, queue)} for queue in sorted({"", *table})]
    reader.show(rows, form, ("queue", *DEFAULT_RATES))


def set_(
    *, cluster: options.Cluster = None, queue: Queue = None, store: StoreOption = None, **typed: str | None
) -> None:
    """Set rates for what is charged from now on."""
    given: dict[str, int | None] = {
        name: parse_rate(text) for name, text in typed.items() if text is not None
    }
    if not given:
        raise PbslifeError(f"give a rate with {_listed((f'--{name}' for name in DEFAULT_RATES), 'or')}")
    _change(store, cluster, queue, given)


def _rate_option(resource: Resource) -> Parameter:
    flags = [f"--{resource.rate}"] if resource.is_size else [f"--{resource.rate}", f"--{resource.rate}s"]
    option = typer.Option(*flags, metavar="RATE", help=f"For each {resource.unit.partition(' of ')[0]}.")
    return Parameter(
        resource.rate, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
    )


# Typer makes options from a signature, so replace `**typed` there by an option for each priced resource.
*_before, _store, _ = signature(set_).parameters.values()
vars(set_)["__signature__"] = Signature([*_before, *map(_rate_option, PRICED), _store])
rate.command("set")(set_)


@rate.command()
def unset(cluster: options.Cluster = None, queue: Queue = None, store: StoreOption = None) -> None:
    """Take away a queue's own rates, or the cluster's."""
    _change(store, cluster, queue, dict.fromkeys(DEFAULT_RATES))


def _rates(table: RateTable, queue: str) -> dict[str, float]:
    return {
        name: scaled / RATE_SCALE if scaled % RATE_SCALE else scaled // RATE_SCALE
        for name, scaled in queue_rates(table, queue).items()
    }


def _change(
    store: str | None, cluster: str | None, queue: str | None, changes: dict[str, int | None]
) -> None:
    from pbslife.bank import management, policies, rates
    from pbslife.cli.sbank.writing import start_bank, writing

    name = "" if queue is None else management.checked_name("a queue", queue)
    with writing(store, cluster) as writer:
        start_bank(writer)
        if policies.in_force(writer.connection, writer.cluster, writer.act.time):
            raise PbslifeError("a policy sets the prices; change its file, and run `sbank policy apply`")
        rates.set_rates(writer.connection, writer.cluster, name, changes, writer.act)
        now = _rates(rates.rates(writer.connection, writer.cluster), name)
        costs = _listed((f"{now[resource.rate]} for each {resource.unit}" for resource in PRICED), "and")
        writer.report(f"In {queue or writer.cluster}, an hour costs {costs}.")


def _listed(texts: Iterable[str], conjunction: str) -> str:
    *others, last = texts
    return f"{', '.join(others)} {conjunction} {last}"
