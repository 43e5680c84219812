"""tracejob: a job's lines from the logs of the scheduler (L), the server (S) and accounting (A)."""

import time
from collections.abc import Iterator
from pathlib import Path

from fakepbs.cluster import lookup
from fakepbs.commands.invocation import Exit, Invocation

_USAGE = "usage: tracejob [-a|s|l|m] [-n days] job_identifier..."
_FOLDERS = {"L": "sched_logs", "S": "server_logs", "A": "server_priv/accounting"}


def tracejob(call: Invocation) -> int:
    options = call.options("ac:f:lmn:p:svw:z", _USAGE, in_any_order=True)
    for letter in "cfpvw":
        if letter in options:
            raise call.unmodelled(f"-{letter}")
    if not options.operands or not options.get("n", "1").isdecimal():
        raise Exit(1, _USAGE)
    days = int(options.get("n", "1"))
    first_day = time.strftime("%Y%m%d", time.localtime(max(call.server.clock.now - (days - 1) * 86400, 0)))
    # Only root can read the accounting log.
    logs = [log for log in _FOLDERS if log.lower() not in options and (log != "A" or call.user == "root")]
    call.server.logs.flush()
    status = 0
    for operand in options.operands:
        job_id = lookup.full_id(call.server, operand)
        found = [line for log in logs for line in _lines(call.server.home, log, first_day, job_id)]
        if not found:
            period = f"{days} day{'s' * (days != 1)}"
            call.print_error(f"\ntracejob: Couldn't find Job Id {job_id} in logs of past {period}\n")
            status = 1
            continue
        found.sort(key=lambda line: (line[6:10], line[:19]))
        call.print("", f"Job: {job_id}", "", *found)
    return status


def _lines(home: Path, log: str, first_day: str, job_id: str) -> Iterator[str]:
    width = 3 if log == "A" else 5
    for path in sorted((home / _FOLDERS[log]).iterdir()):
        for line in path.read_text("utf-8", "surrogateescape").splitlines() if path.name >= first_day else ():
            fields = line.split(";", width)
            if fields[width - 1 : width] == [job_id]:
                yield f"{fields[0]}  {log}    {fields[-1]}"
