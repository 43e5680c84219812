"""The stories of the PI's accounts: one is running out, one is exhausted, and their PI looks after them."""

from itertools import count, cycle

from pbslife.admin.demo.centre.awards import CORE_HOURS, GPU_HOURS
from pbslife.admin.demo.centre.projects import EXHAUSTED, HEALTHY, PI, RUNNING_OUT, USER
from pbslife.admin.demo.centre.site import Calendar, Site, Story, Work
from pbslife.admin.demo.folder import CLUSTER
from pbslife.bank import desk, funds, limits
from pbslife.bank.orders import carry_out
from pbslife.rules.pricing import UNITS_PER_HOUR

_NODE = "-l select=1:ncpus=64:mem=200gb"
_MELT_HOURS = 20
_MELT_COST = 64 * _MELT_HOURS
_DAYS_LEFT = 7
_TRANSFERRED = 3000
_CELL_JOBS = 24
_CELL_HOURS = 15
_OVERDRAFT = 540


def chemistry_awards(calendar: Calendar) -> dict[str, int]:
    return {
        RUNNING_OUT: round((calendar.days + _DAYS_LEFT) * _MELT_COST - _TRANSFERRED, -3),
        EXHAUSTED: _CELL_JOBS * _CELL_HOURS * 64 - _OVERDRAFT,
    }


def chemistry_stories(site: Site) -> list[Story]:
    return [_run_out(site), _exhaust(site), _manage(site)]


def _run_out(site: Site) -> Story:
    for day, user in zip(count(), cycle(["erin", "bob", "erin", USER])):
        yield site.calendar.day(day, 8.5 + day % 3 / 4)
        options = f"-N melt-{day + 1} -A {RUNNING_OUT} {_NODE},walltime=24:00:00"
        site.submit(
            user, options, Work(_MELT_HOURS + (day % 5 - 2) / 2, busy_cpus=61, memory_gb=140 + day % 7)
        )


def _exhaust(site: Site) -> Story:
    """Its last jobs run on credit. When that ends, the bank holds the one that still waits."""
    calendar = site.calendar
    options = f"-A {EXHAUSTED} {_NODE},walltime=16:00:00"
    work = Work(_CELL_HOURS, busy_cpus=59, memory_gb=120)
    for number in range(_CELL_JOBS):
        yield calendar.ago(days=5 + (_CELL_JOBS - 1 - number) * 1.1)
        if number == _CELL_JOBS - 4:
            _set_credit(site, 3000, "to finish the runs for a paper")
        site.submit(("dave", USER, "dave")[number % 3], f"-N electrolyte-{number + 1} {options}", work)
    yield calendar.ago(hours=30)
    site.submit(USER, f"-N anode -a {calendar.typed(calendar.ago(hours=20))} {options}", work)
    yield calendar.ago(hours=26)
    _set_credit(site, None, "the paper is submitted")
    yield calendar.ago(hours=5)
    site.submit(USER, f"-N cathode {options}", work)


def _set_credit(site: Site, hours: int | None, reason: str) -> None:
    with site.banking("root", reason) as (connection, act):
        purse = funds.purse_named(connection, CLUSTER, EXHAUSTED, CORE_HOURS, act.time)
        limits.set_credit(connection, CLUSTER, purse, hours and hours * UNITS_PER_HOUR, act)


def _manage(site: Site) -> Story:
    orders: dict[int, list[desk.Order]] = {
        1: [
            desk.SetCaps(account=HEALTHY, users=[USER, "bob"], hours=120_000, reason="a fair share for each"),
            desk.SetCaps(account=HEALTHY, users=[USER], hours=1500, unit=GPU_HOURS, reason="gpus are scarce"),
        ],
        10: [desk.AddMembers(account=HEALTHY, users=["zoe"], reason="visiting for the term")],
        23: [
            desk.Transfer(account=HEALTHY, to=RUNNING_OUT, hours=_TRANSFERRED, reason="for the longer chains")
        ],
    }
    for day, todays in orders.items():
        yield site.calendar.day(day, 11.2)
        with site.banking(PI, "") as (connection, act):
            for order in todays:
                carry_out(connection, order, PI, act)
