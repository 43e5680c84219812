"""`sbank time`. It needs no store, but uses the bank's rates and node sizes if there is one."""

import math
import re
from fractions import Fraction
from typing import Annotated

import typer

from pbslife.bank.amounts import MAX_HOURS, hours_up, parse_number
from pbslife.bank.model import BY_ACCOUNT
from pbslife.bank.queries import MemberQuery, Tariff
from pbslife.bank.scripts import Script, read_script
from pbslife.cli.common import StoreOption, new_app
from pbslife.cli.sbank import options
from pbslife.cli.sbank.reading import BankReader, open_bank, script_estimate, warn
from pbslife.errors import NoBankError, PbslifeError
from pbslife.rules.pricing import CPU_HOURS

time = new_app("Work out CPU hours.")

# Slurm's format, in which a bare number is minutes. So `rules.values.seconds` does not apply.
_DURATION = re.compile(r"(?:(\d{1,9})-)?(\d{1,12}(?::\d{1,12}){0,2})", re.ASCII)


@time.command()
def calc(
    text: Annotated[
        str, typer.Option("--time", "-t", metavar="TIME", help="HH:MM:SS, MM:SS, minutes, or D-HH[:MM[:SS]].")
    ],
) -> None:
    """Turn a walltime into the nearest whole number of hours, and at least 1."""
    match = _DURATION.fullmatch(text.strip())
    if not match:
        raise PbslifeError(
            f"cannot read the time {text[:40]!r}; write HH:MM:SS, MM:SS, minutes, or DAYS-HH:MM:SS"
        )
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    print(max(round(Fraction(seconds, 3600)), 1))


@time.command()
def estimate(
    text: Annotated[str, typer.Option("--time", "-t", metavar="HOURS", help="The walltime in hours.")],
    nodes: Annotated[int | None, typer.Option("--nodes", "-N", min=1, help="How many nodes.")] = None,
    cores: Annotated[int | None, typer.Option("--cores", "-c", min=1, help="The cores of each node.")] = None,
    tasks: Annotated[
        int | None, typer.Option("--ntasks", "-n", min=1, help="All cores, in place of -N and -c.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Multiply nodes, cores and hours."""
    walltime = parse_number(text, "the time in hours", MAX_HOURS)
    if not walltime:
        raise PbslifeError("the time must be greater than 0 hours")
    if tasks is not None and (nodes or cores):
        raise PbslifeError("-n gives all the cores, in place of -N and -c; give one or the other")
    if tasks is None:
        if nodes is None:
            raise PbslifeError("give the number of nodes with -N, or of cores in all with -n")
        if cores is None:
            cores = _largest_node(store)
            warn(f"-c is not given, so this is for the largest node's {cores} cores")
        tasks = nodes * cores
    print(math.ceil(tasks * walltime))


@time.command()
def estimatescript(
    path: options.ScriptPath,
    cluster: options.Cluster = None,
    verbose: options.Verbose = False,
    store: StoreOption = None,
) -> None:
    """Show the most that a job script can cost, rounded up, in the unit that it pays in."""
    script = read_script(path)
    try:
        with open_bank(store, cluster) as reader:
            tariff = reader.tariff(script.options.get("-A") or script.options.get("-P"))
            _warn_of_unknown_account(reader, script, tariff)
    except NoBankError as error:
        if store or cluster:
            warn(f"this is at 1 for each cpu-hour, since {error}")
        tariff = None
    amount, unit, _ = script_estimate(script, tariff)
    name = "hours" if unit.name == CPU_HOURS else unit.label
    print(f"Requested {name} = {hours_up(amount):,}" if verbose else hours_up(amount))


def _warn_of_unknown_account(reader: BankReader, script: Script, tariff: Tariff) -> None:
    name = script.options.get("-A" if tariff["account_field"] == BY_ACCOUNT else "-P")
    if not name:
        return
    try:
        reader.bank.accounts(MemberQuery(cluster=tariff["cluster"], account=(name,)))
    except PbslifeError as error:
        warn(f"{script.name} is refused where the bank is enforced: {error}")


def _largest_node(store: str | None) -> int:
    try:
        with open_bank(store, None) as reader:
            return max(reader.node_cpus()[1])
    except NoBankError:
        raise PbslifeError("the size of a node is not known here; give its cores with -c") from None
