"""Opens the centre's bank: its policy, accounts, people and awards."""

from collections import Counter
from collections.abc import Mapping

from sqlalchemy import Connection

from pbslife.admin.demo.centre.machine import FILES
from pbslife.admin.demo.centre.projects import PROJECTS, Project
from pbslife.admin.demo.centre.site import Calendar
from pbslife.admin.demo.folder import CLUSTER
from pbslife.bank import funds, management, managers, policies
from pbslife.bank.model import ENFORCE, Act
from pbslife.bank.policy_file import read_policy
from pbslife.rules.pricing import UNITS_PER_HOUR

CORE_HOURS = "cpu-hours"
GPU_HOURS = "gpu-hours"
TERM_DAYS = 91


def open_bank(connection: Connection, calendar: Calendar, core_hours: Mapping[str, int]) -> None:
    """`core_hours` has the awards of the projects that have a story in place of habits."""
    act = Act(calendar.day(0), "root", "this term's allocation round", calendar.zone)
    management.set_up_cluster(connection, CLUSTER, act, mode=ENFORCE)
    policies.apply_policy(connection, CLUSTER, *read_policy(FILES / "policy.toml"), act)
    management.create_accounts(connection, CLUSTER, {one.name: one.parent or None for one in PROJECTS}, act)
    details = {
        one.name: {"title": one.title, "cost_centre": str(4100 + 10 * number)}
        for number, one in enumerate(PROJECTS)
    }
    management.set_details(connection, CLUSTER, details, act)
    for project in sorted(PROJECTS, key=lambda one: not one.habits):  # A user's first becomes the default.
        for user in project.members:
            management.add_member(connection, CLUSTER, project.name, user, act=act)
    roles = {one.name: {user: user == one.pi for user in (one.pi, one.deputy) if user} for one in PROJECTS}
    managers.set_managers(connection, CLUSTER, roles, act)

    awards = {one.name: _award(one) + Counter({CORE_HOURS: core_hours.get(one.name, 0)}) for one in PROJECTS}
    for project in (one for one in PROJECTS if one.parent):
        awards[project.parent] += awards[project.name]
    for name, award in awards.items():
        for unit, hours in award.items():
            amount, title = (
                hours * UNITS_PER_HOUR,
                f"This term's {'GPU' if unit == GPU_HOURS else 'core'} hours",
            )
            funds.deposit(
                connection,
                CLUSTER,
                name,
                amount,
                act,
                unit=unit,
                start=act.time,
                end=calendar.day(TERM_DAYS),
                award=title,
            )


def _award(project: Project) -> Counter[str]:
    daily: Counter[str] = Counter()
    for habit in project.habits:
        factor = 2 if habit.program.queue == "bigmem" else 1
        daily[GPU_HOURS if habit.program.gpus else CORE_HOURS] += habit.daily * factor
    return Counter(
        {unit: round(float(f"{use * TERM_DAYS * project.room:.2g}")) for unit, use in daily.items()}
    )
