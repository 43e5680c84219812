"""Prints `pbslife trace` for a terminal: the fields of a job or reservation, and then tables."""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo

from pbslife.history.queries.model import Answer, Trace
from pbslife.outputs.answers import ABOUT_USE, write_answers
from pbslife.outputs.columns import history_columns
from pbslife.outputs.listing import Format, Row, printable, value_reader, write_listing

_JOB = """name cluster user group account project queue reservation state exit_status comment submitted_at
    started_at ended_at wait select depend walltime elapsed cpu_hours gpu_hours efficiency
    memory used_memory"""
_RESERVATION = """name cluster user account queue state submitted_at starts_at ends_at rule cpus gpus nodes
    reserved_cpu_hours used_cpu_hours utilisation"""
_MEMBERS = "id user state exit_status runs elapsed cpu_hours cput used_memory comment"
_RUNS = "id run outcome exit_status started_at ended_at wait elapsed suspended cpus gpus cpu_hours hosts"
_OCCURRENCES = "occurrence state starts_at ends_at cpus jobs reserved_cpu_hours used_cpu_hours utilisation"
_ALTERATIONS = "requested_at requestor attribute old new took_effect"


def write_story(trace: Trace, answers: Sequence[Answer], zone: tzinfo | None) -> None:
    if job := trace["job"]:
        is_array = job["subjobs"] is not None
        _write_fields(f"{'Array' if is_array else 'Job'} {job['id']}", job, _JOB, zone)
        if use := [answer for answer in answers if answer["cause"] in ABOUT_USE]:
            print("\nUse")
            write_answers(use)
        states = Counter(member["state"] for member in trace["members"])
        tally = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
        _write_section(f"Subjobs: {tally}", trace["members"], _MEMBERS.replace(" user ", " "), zone)
        # A subjob that ran once is left out, since its run would repeat its line above.
        rerun = {member["id"] for member in trace["members"] if member["runs"] > 1}
        runs = [run for run in trace["runs"] if not is_array or run["id"] in rerun]
        _write_section("Runs of subjobs that were rerun" if is_array else "Runs", runs, _RUNS, zone)
    elif reservation := trace["reservation"]:
        _write_fields(f"Reservation {reservation['id']}", reservation, _RESERVATION, zone)
        _write_section("Occurrences", trace["occurrences"], _OCCURRENCES, zone)
        _write_section("Alterations", trace["alterations"], _ALTERATIONS, zone)
        _write_section("Jobs that ran in it", trace["members"], _MEMBERS, zone)
    events = [{**event, "event": _short_type(event["type"])} for event in trace["events"]]
    is_mixed = len({event["id"] for event in trace["events"]}) > 1
    _write_section("Events", events, f"happened_at {'id' if is_mixed else ''} event summary", zone)


def _write_fields(title: str, row: Row, columns: str, zone: tzinfo | None) -> None:
    print(printable(title))
    fields = history_columns(columns.split(), zone)
    for (name, key, _), value in zip(fields, value_reader(fields, Format.TABLE)(row), strict=True):
        if value is not None and (row[key] or not name.startswith("gpu")):
            print(f"  {name.removesuffix('_at').replace('_', ' '):<20}{printable(str(value))}")


def _write_section(title: str, rows: Sequence[Row], columns: str, zone: tzinfo | None) -> None:
    if rows:
        print(f"\n{title}")
        write_listing(rows, history_columns(columns.split(), zone), Format.TABLE)


def _short_type(name: str) -> str:
    """A hook that failed must not read as a job that did."""
    return name.removeprefix("pbs.") if name.startswith("pbs.hook.") else name.split(".", 2)[-1]
