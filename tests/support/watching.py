"""Ways to lose accounting records on purpose, and to read what a user then sees."""

import contextlib
import json


@contextlib.contextmanager
def records_lost(site):
    """What PBS logs meanwhile is gone before the collector reads it."""
    log = max(site.server.accounting.iterdir())
    size = log.stat().st_size
    yield
    with log.open("r+") as file:
        file.truncate(size)


def without_records(site, *commands):
    with records_lost(site):
        for command in commands:
            site.run(command, user="root")
        site.cluster.advance(1)


def listed(site, program, *arguments):
    reply = site.command(program, *arguments, "--format", "json")
    assert reply.returncode == 0, reply.stderr
    return json.loads(reply.stdout)


def job_row(site, job_id):
    (row,) = listed(site, "pbslife", "jobs", job_id, *["--subjobs"] * ("[" in job_id and "[]" not in job_id))
    return row


def charged_seconds(site, account):
    entries = listed(site, "sbank", "transactions", "-a", account)
    return round(-3600 * sum(entry["hours"] for entry in entries if entry["job"]))
