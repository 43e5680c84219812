"""Prints `pbslife trace` for a terminal: the fields of a job or reservation, and then tables."""

from collections.abc import Sequence
from datetime import tzinfo

from pbslife.history.queries.model import Answer, SubjobRange, Trace
from pbslife.history.why.wording import for_shell
from pbslife.outputs.answers import ABOUT_USE, write_answers
from pbslife.outputs.brief import brief_hosts, indices, shortened, tally
from pbslife.outputs.columns import history_columns
from pbslife.outputs.listing import Format, Row, printable, value_reader, write_listing
from pbslife.outputs.words import counted

_MOST_IN_SUMMARY = 500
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
        if "members" in trace["left_out"]:
            _write_summary(job["id"], trace["ranges"], answers)
        _write_section(_subjobs(trace["ranges"]), trace["members"], _MEMBERS.replace(" user ", " "), zone)
        # A subjob that ran once is left out, since its run would repeat its line above.
        rerun = {member["id"] for member in trace["members"] if member["runs"] > 1}
        runs = [run for run in trace["runs"] if not is_array or run["id"] in rerun]
        _write_section("Runs of subjobs that were rerun" if is_array else "Runs", runs, _RUNS, zone)
        _write_left_out(trace, "runs", "earlier run")
    elif reservation := trace["reservation"]:
        _write_fields(f"Reservation {reservation['id']}", reservation, _RESERVATION, zone)
        _write_section("Occurrences", trace["occurrences"], _OCCURRENCES, zone)
        _write_section("Alterations", trace["alterations"], _ALTERATIONS, zone)
        _write_section("Jobs that ran in it", trace["members"], _MEMBERS, zone)
        _write_left_out(trace, "members", "later job")
    events = [{**event, "event": _short_type(event["type"])} for event in trace["events"]]
    is_mixed = len({event["id"] for event in trace["events"]}) > 1
    _write_section("Events", events, f"happened_at {'id' if is_mixed else ''} event summary", zone)
    _write_left_out(trace, "events", "event", " from the middle")


def write_ranges(ranges: Sequence[SubjobRange]) -> None:
    """Neighbours in which every subjob is in the same state share a line."""
    joined: list[SubjobRange] = []
    for one in ranges:
        if joined and len(one["states"]) == 1 and one["states"].keys() == joined[-1]["states"].keys():
            joined[-1] |= {"last_index": one["last_index"], "states": tally([joined[-1], one])}
        else:
            joined.append(one.copy())
    from pbslife.history.model import JOB_STATES  # Only an array needs it, and it is slow to import.

    states = sorted(tally(ranges), key=JOB_STATES.index)
    rows = [
        {"indices": indices(one), **{key: f"{n:,}" for key, n in one["states"].items()}} for one in joined
    ]
    print(_subjobs(ranges))
    write_listing(rows, ["indices", *states], Format.TABLE)


def _subjobs(ranges: Sequence[SubjobRange]) -> str:
    return "Subjobs: " + ", ".join(f"{count:,} {state}" for state, count in tally(ranges).most_common())


def _write_summary(array_id: str, ranges: Sequence[SubjobRange], answers: Sequence[Answer]) -> None:
    if causes := [answer for answer in answers if answer["subjobs"]]:
        print("\nCauses")
        write_answers(causes)
    print()
    write_ranges(ranges)
    listing = f"pbslife jobs {for_shell(array_id)} --subjobs"
    print(printable(f"`--indices FIRST-LAST` looks closer, and `{listing}` lists them."))


def _write_left_out(trace: Trace, name: str, noun: str, where: str = "") -> None:
    if count := trace["left_out"].get(name):
        print(f"This leaves out {counted(count, noun)}{where}. A higher --limit shows more.")


def _brief(row: Row) -> Row:
    """These grow with the number of a job's nodes."""
    texts = {key: shortened(str(row[key])) for key in ("comment", "select", "depend") if row.get(key)}
    if row.get("summary"):
        texts["summary"] = shortened(str(row["summary"]), _MOST_IN_SUMMARY)
    return {**row, **texts, "hosts": brief_hosts(str(row.get("hosts") or ""))}


def _write_fields(title: str, row: Row, columns: str, zone: tzinfo | None) -> None:
    print(printable(title))
    fields = history_columns(columns.split(), zone)
    for (name, key, _), value in zip(fields, value_reader(fields, Format.TABLE)(_brief(row)), strict=True):
        if value is not None and (row[key] or not name.startswith("gpu")):
            print(f"  {name.removesuffix('_at').replace('_', ' '):<20}{printable(str(value))}")


def _write_section(title: str, rows: Sequence[Row], columns: str, zone: tzinfo | None) -> None:
    if rows:
        print(f"\n{title}")
        write_listing(map(_brief, rows), history_columns(columns.split(), zone), Format.TABLE)


def _short_type(name: str) -> str:
    """A hook that failed must not read as a job that did."""
    return name.removeprefix("pbs.") if name.startswith("pbs.hook.") else name.split(".", 2)[-1]
