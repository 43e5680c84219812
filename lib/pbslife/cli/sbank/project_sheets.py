"""Prints what `sbank project show` tells of an account."""

from collections.abc import Iterator, Sequence

from pbslife.bank.desk import ProjectRow
from pbslife.cli.sbank.reading import BankReader
from pbslife.outputs.listing import Format, Row, printable


def show_projects(reader: BankReader, projects: Sequence[ProjectRow], form: Format) -> None:
    if form is not Format.TABLE:
        reader.show(projects, form, list(ProjectRow.__annotations__))
        return
    for number, project in enumerate(projects):
        if number:
            print()
        for label, text in _facts(project):
            if text:
                print(f"{label + ':':14}{printable(text)}")
        if rows := list(_member_rows(project)):
            print()
            reader.show(rows, form, list(rows[0]) if project["caps"] else ["member"])


def _facts(project: ProjectRow) -> list[tuple[str, str | None]]:
    return [
        ("Account", f"{project['account']} on {project['cluster']}"),
        ("Title", project["title"]),
        ("Cost centre", project["cost_centre"]),
        ("Parent", project["parent"]),
        ("Sub-accounts", ", ".join(project["sub_accounts"])),
        ("PI", ", ".join(project["pi"])),
        ("Deputies", ", ".join(project["deputies"])),
        ("Addresses", ", ".join(project["addresses"])),
        ("Credit", ", ".join(f"{one['hours']:,.2f} {one['unit']}" for one in project["credit"])),
        ("Members", None if project["members"] else "none"),
    ]


def _member_rows(project: ProjectRow) -> Iterator[Row]:
    members, caps = set(project["members"]), project["caps"]
    rows = [(one["user"], one["unit"], one["hours"], one["left_hours"]) for one in caps]
    uncapped = [(user, None, None, None) for user in members - {one["user"] for one in caps}]
    for user, unit, cap, left in sorted([*rows, *uncapped], key=lambda row: row[0]):
        name = user if user in members else f"{user} (former)"
        yield {"member": name, "cap_hours": cap, "left_hours": left, "unit": unit}
