"""`pbslife replay`."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli import common, filters
from pbslife.cli.reading import open_whole_store
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import JobQuery
from pbslife.outputs.listing import Format, Row

app = common.new_app()

_TABLE = "id user account submitted_at cpus walltime cpu_hours verdict hook detail"
_DATA = "id user account queue submitted_at cpus walltime_seconds cpu_seconds verdict hook detail changes"


@app.command()
def replay(
    hooks: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="HOOK", exists=True, dir_okay=False, help="queuejob scripts, in running order."
        ),
    ] = None,
    hook_config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The hooks' configuration file.")
    ] = None,
    qmgr: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="qmgr directives for queues, limits, nodes and hooks."
        ),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="List the jobs that pass unchanged too.")] = False,
    since: common.SinceOption = None,
    until: common.UntilOption = None,
    user: filters.Users = None,
    account: filters.Accounts = None,
    queue: filters.Queues = None,
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Submit past jobs to a simulated server through your hooks, and list those refused or changed."""
    from rich.console import Console
    from rich.progress import Progress

    from pbslife.admin import replay as replaying
    from pbslife.history.queries.workload import Workload

    if not hooks and not qmgr:
        raise PbslifeError("name the policy to try: a hook's script, or --qmgr FILE")
    if hook_config and not hooks:
        raise PbslifeError("--hook-config is for a hook's script; name one, or leave it out")
    policy = replaying.Policy(hooks or (), hook_config, qmgr)
    jobs: Counter[str] = Counter()
    cpu_seconds: Counter[str] = Counter()
    with open_whole_store(store, cluster, timezone) as (reader, opened):
        query = JobQuery(**vars(reader.selection(since, until, user, account, queue)))
        with opened.read() as connection:
            workload = Workload(connection, query)
            clusters, queues, total = workload.clusters(), workload.queues(), workload.submissions()
        if len(clusters) > 1:
            raise PbslifeError(f"choose one of the clusters with --cluster: {', '.join(clusters)}")
        if not total:
            raise PbslifeError("there are no jobs to replay; `pbslife jobs` lists what there is")
        past = (job for job in reader.history.jobs(query) if job["submitted_at"] >= (query.since or 0))
        rows: list[Row] = []
        console = Console(file=sys.stderr)
        with Progress(
            console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
        ) as bar:
            for job, verdict in bar.track(
                replaying.replay(past, policy, queues), total, description="Replaying"
            ):
                jobs[verdict["verdict"]] += 1
                cpu_seconds[verdict["verdict"]] += job["cpu_seconds"]
                if show_all or verdict["verdict"] != replaying.ACCEPTED:
                    rows.append({**job, **verdict})
    reader.show(rows, form, (_TABLE if form is Format.TABLE else _DATA).split())
    sys.stdout.flush()
    print(*_summary(jobs, cpu_seconds), sep="\n", file=sys.stderr)


def _summary(jobs: Counter[str], cpu_seconds: Counter[str]) -> Iterator[str]:
    yield f"Submissions replayed: {jobs.total():,}"
    for verdict, number in jobs.most_common():
        usage = cpu_seconds[verdict] / (cpu_seconds.total() or 1)
        part = number / jobs.total()
        yield f"{number:>9,}  {verdict}: {part:.1%} of them, with {usage:.1%} of the CPU hours"
