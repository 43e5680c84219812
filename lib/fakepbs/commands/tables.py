"""qstat's tables, column for column."""

import re
from collections.abc import Mapping

from fakepbs.commands import listing
from fakepbs.commands.invocation import Invocation, Options

Objects = Mapping[str, Mapping[str, str]]
_LAST_SHORT_ID = 9_999_999
_COUNTED = ("Queued", "Running", "Held", "Waiting", "Transit", "Exiting")


def _cut(text: str, width: int) -> str:
    text = listing.printable(text)
    return (text if len(text) <= width else text[: width - 1] + "*").ljust(width)


def _user(job: Mapping[str, str]) -> str:
    return job["Job_Owner"].partition("@")[0]


def _extra_id_width(call: Invocation) -> int:
    """It depends on how long ids may become, and not on those that are shown."""
    return 5 if call.server.settings.integer("max_job_sequence_id") > _LAST_SHORT_ID else 0


def jobs(call: Invocation, found: Objects, options: Options) -> None:
    if "comment" in call.server.settings.plain:
        call.print(call.server.settings.plain["comment"])
    if "w" in options:
        widths = 30, 15, 15, 15
        call.print(
            "Job id                         Name            User             Time Use S Queue",
            "-----------------------------  --------------- ---------------  -------- - ---------------",
        )
    else:
        extra = _extra_id_width(call)
        widths = 17 + extra, 16, 16, 16
        call.print(
            f"Job id{' ' * extra}            Name             User              Time Use S Queue",
            f"{'-' * extra}----------------  ---------------- ----------------  -------- - -----",
        )
    for job_id, job in found.items():
        name, short, user, queue = map(_cut, (job_id, job["Job_Name"], _user(job), job["queue"]), widths)
        call.print(
            f"{name} {short} {user}  {job.get('resources_used.cput', '0'):>8} {job['job_state']} {queue}"
        )


def jobs_in_detail(call: Invocation, found: Objects, options: Options) -> None:
    widths = (30, 15, 15, 15, 8, 4, 5) if "w" in options else (15 + _extra_id_width(call), 8, 8, 10, 6, 3, 3)
    titles = "Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK"
    call.print(
        "",
        f"{call.server.name}: {call.server.settings.plain.get('comment', '')}",
        " " * (sum(widths) + len(widths)) + "Req'd  Req'd   Elap",
        " ".join(map(str.ljust, titles, widths)) + " Memory Time  S Time",
        " ".join("-" * width for width in widths) + " ------ ----- - -----",
    )
    for job_id, job in found.items():
        names = map(_cut, (job_id, _user(job), job["queue"], job["Job_Name"]), widths)
        counts = (
            job.get(name, "-- ") for name in ("session_id", "Resource_List.nodect", "Resource_List.ncpus")
        )
        asked, used = (
            re.sub(r":\d\d$", "", job.get(f"{name}.walltime", "-- "))
            for name in ("Resource_List", "resources_used")
        )
        row = " ".join([*names, *map(str.rjust, counts, widths[4:])])
        row += f" {job.get('Resource_List.mem', '-- '):>6.6} {asked:>5.5} {job['job_state']} {used:>5.5}"
        extras = [
            job.get(name, " -- ")
            for letter, name in (("n", "exec_host"), ("s", "comment"))
            if letter in options
        ]
        if "1" in options and extras:
            row += f" {extras.pop(0)}"
        call.print(row, *(f"   {listing.printable(extra)}" for extra in extras))


def _counts(attributes: Mapping[str, str]) -> dict[str, int]:
    return {name: int(count) for name, count in re.findall(r"(\w+):(\d+)", attributes["state_count"])}


def _count_columns(attributes: Mapping[str, str]) -> str:
    counts = _counts(attributes)
    return " ".join(f"{counts[name]:>5}" for name in _COUNTED)


def _start_of_row(name: str, attributes: Mapping[str, str]) -> str:
    return f"{name:<16.16} {attributes.get('max_running', 0):>5} {attributes['total_jobs']:>5}"


def servers(call: Invocation, found: Objects) -> None:
    call.print(
        "Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status",
        "---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------",
    )
    for name, server in found.items():
        call.print(f"{_start_of_row(name, server)} {_count_columns(server)} {server['server_state']:<10}")


def queues(call: Invocation, found: Objects) -> None:
    call.print(
        "Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type",
        "---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----",
    )
    for name, queue in found.items():
        switches = " ".join(
            "yes" if queue.get(switch) == "True" else " no" for switch in ("enabled", "started")
        )
        call.print(
            f"{_start_of_row(name, queue)} {switches} {_count_columns(queue)} "
            f"{_cut(queue.get('queue_type', ''), 4)}"
        )


def queue_limits(call: Invocation, found: Objects) -> None:
    call.print(
        "",
        f"server: {call.server.name}",
        "",
        "Queue            Memory CPU Time Walltime Node   Run   Que   Lm  State",
        "---------------- ------ -------- -------- ---- ----- ----- ----  -----",
    )
    all_running = all_queued = 0
    for name, queue in found.items():
        counts = _counts(queue)
        running, queued = counts["Running"], counts["Queued"] + counts["Held"] + counts["Waiting"]
        all_running, all_queued = all_running + running, all_queued + queued
        blanks = {"mem": "--  ", "cput": "--   ", "walltime": "--   ", "nodect": "-- "}
        mem, cput, walltime, nodes = (
            queue.get(f"resources_max.{key}", blank) for key, blank in blanks.items()
        )
        state = "E " if queue.get("enabled") == "True" else "D "
        state += "R" if queue.get("started") == "True" else "S"
        call.print(
            f"{name:<16.16} {mem:>6.6} {cput:>8} {walltime:>8} {nodes:>4} {running:>5} {queued:>5} "
            f"{queue.get('max_running', '--'):>4}   {state}"
        )
    call.print(f"{'----- -----':>58}", f"{all_running:>52} {all_queued:>5}")
