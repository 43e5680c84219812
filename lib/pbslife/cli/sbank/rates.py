"""`sbank rate`."""

from typing import Annotated

import typer

from pbslife.bank import clusters, management
from pbslife.bank.amounts import parse_rate
from pbslife.cli.common import FormatOption, StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import reading, show
from pbslife.cli.sbank.writing import start_bank, writing
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import Format
from pbslife.rules.pricing import DEFAULT_RATES, PRICED, RATE_SCALE, queue_rates

rate = new_app("See and set what an hour of a cpu, a gpu or a GB of memory costs, in CPU hours.")

Queue = Annotated[
    str | None, typer.Option("--queue", "-q", metavar="NAME", help="One queue, in place of the cluster.")
]


@rate.command("list")
def list_(
    cluster: options.Cluster = None, form: FormatOption = Format.TABLE, store: StoreOption = None
) -> None:
    """List the rates. The first row is for reservations, and for every queue without its own."""
    with reading(store, cluster) as reader:
        table = reader.tariff()["rates"]
    rows = [{"queue": queue or None, **_rates(table, queue)} for queue in sorted({"", *table})]
    show(rows, form, reader.config, ("queue", *DEFAULT_RATES))


@rate.command("set")
def set_(
    cluster: options.Cluster = None,
    queue: Queue = None,
    cpu: Annotated[str | None, typer.Option("--cpu", "--cpus", metavar="RATE", help="For each cpu.")] = None,
    gpu: Annotated[str | None, typer.Option("--gpu", "--gpus", metavar="RATE", help="For each gpu.")] = None,
    memory: Annotated[str | None, typer.Option("--memory", metavar="RATE", help="For each GB.")] = None,
    store: StoreOption = None,
) -> None:
    """Set rates for what is charged from now on."""
    typed = {"cpu": cpu, "gpu": gpu, "memory": memory}
    if all(text is None for text in typed.values()):
        raise PbslifeError("give a rate with --cpu, --gpu or --memory")
    _change(
        store, cluster, queue, {name: parse_rate(text) for name, text in typed.items() if text is not None}
    )


@rate.command()
def unset(cluster: options.Cluster = None, queue: Queue = None, store: StoreOption = None) -> None:
    """Take away a queue's own rates, or the cluster's."""
    _change(store, cluster, queue, dict.fromkeys(DEFAULT_RATES))


def _rates(table: clusters.RateTable, queue: str) -> dict[str, float]:
    return {
        name: scaled / RATE_SCALE if scaled % RATE_SCALE else scaled // RATE_SCALE
        for name, scaled in queue_rates(table, queue).items()
    }


def _change(
    store: str | None, cluster: str | None, queue: str | None, changes: dict[str, int | None]
) -> None:
    name = "" if queue is None else management.checked_name("a queue", queue)
    with writing(store, cluster) as writer:
        start_bank(writer)
        clusters.set_rates(writer.connection, writer.cluster, name, changes, writer.act)
        now = _rates(clusters.rates(writer.connection, writer.cluster), name)
        *others, last = (f"{now[resource.rate]} for each {resource.unit}" for resource in PRICED)
        writer.report(f"In {queue or writer.cluster}, an hour costs {', '.join(others)} and {last}.")
