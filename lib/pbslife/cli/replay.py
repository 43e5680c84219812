"""`pbslife replay`."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from pbslife.cli import common, filters
from pbslife.cli.reading import open_whole_store
from pbslife.errors import PbslifeError
from pbslife.history.queries.model import JobQuery
from pbslife.outputs.listing import Format, Row
from pbslife.outputs.progress import with_progress
from pbslife.server.pbs_server import local_server

if TYPE_CHECKING:
    from fakepbs import Site
    from pbslife.admin.replay.simulation import Policy
    from pbslife.admin.replay.traffic import Step

app = common.new_app()
T = TypeVar("T")

_JOB_TABLE = "id user account submitted_at cpus walltime cpu_hours verdict hook detail"
_JOB_DATA = "id user account queue submitted_at cpus walltime_seconds cpu_seconds verdict hook detail changes"
_REQUEST_TABLE = "sequence requested_at user command id verdict hook detail"
_REQUEST_DATA = "sequence requested_at user account queue command id verdict hook detail changes"
_PAIR_TABLE = "sequence requested_at user command id old_verdict old_detail verdict hook detail"
_PAIR_DATA = f"{_REQUEST_DATA} old_verdict old_hook old_detail old_changes"


@app.command()
def replay(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="MANIFEST [NEW] | HOOK...",
            exists=True,
            dir_okay=False,
            help="A manifest, two to compare, or queuejob scripts in running order.",
        ),
    ] = None,
    site: Annotated[
        Path | None, typer.Option(exists=True, help="A folder with `print server` and `pbsnodes -av` saved.")
    ] = None,
    hook_config: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="The scripts' configuration file.")
    ] = None,
    qmgr: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="qmgr directives for queues, limits, nodes and hooks."
        ),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="List what passes unchanged too.")] = False,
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
    """Put past requests to your hooks on a simulated server, and list those refused or changed."""
    from pbslife.admin.replay import verdicts
    from pbslife.admin.replay.traffic import PastJob, traffic

    policies = _policies(files or [], hook_config, qmgr)
    has_manifest, is_pair = bool(policies[0].manifest), len(policies) == 2
    counts: Counter[str] = Counter()
    cpu_seconds: Counter[str] = Counter()
    rows: list[Row] = []
    with open_whole_store(store, cluster, timezone) as (reader, opened), opened.read() as connection:
        query = JobQuery(**vars(reader.selection(since, until, user, account, queue)))
        past = traffic(connection, reader.history, query, is_recorded=has_manifest)
        setting = past.setting._replace(qmgr=qmgr, site=_site(site, past.setting.name, has_manifest))
        for step, found in with_progress("Replaying", past.replay(policies, setting), past.submissions):
            old, new = found[0], found[-1]
            is_listed = verdicts.differ(old, new) if is_pair else new["verdict"] != verdicts.ACCEPTED
            outcome = _pair_outcome(old["verdict"], new["verdict"], is_listed) if is_pair else new["verdict"]
            counts[outcome] += 1
            cpu_seconds[outcome] += step.row["cpu_seconds"] if isinstance(step, PastJob) else 0
            if show_all or is_listed:
                rows.append({**_described(step), **new, **{f"old_{key}": one for key, one in old.items()}})
    if not counts:
        raise PbslifeError("there are no jobs to replay; `pbslife jobs` lists what there is")
    table, data = (
        (_PAIR_TABLE, _PAIR_DATA)
        if is_pair
        else (_REQUEST_TABLE, _REQUEST_DATA)
        if has_manifest
        else (_JOB_TABLE, _JOB_DATA)
    )
    reader.show(rows, form, (table if form is Format.TABLE else data).split())
    sys.stdout.flush()
    print(*_summary(counts, None if has_manifest else cpu_seconds), sep="\n", file=sys.stderr)


def _policies(files: list[Path], hook_config: Path | None, qmgr: Path | None) -> list["Policy"]:
    from pbslife.admin.replay.simulation import Policy
    from pbslife.admin.site_hooks.manifest import read_manifest

    manifests = [file for file in files if file.suffix.lower() == ".toml"]
    if not files and not qmgr:
        raise PbslifeError("name the policy to try: a manifest, a hook's script, or --qmgr FILE")
    if hook_config and (manifests or not files):
        raise PbslifeError("--hook-config is for a hook's script; name one, or leave it out")
    if manifests and (manifests != files or len(files) > 2):
        raise PbslifeError("name one manifest, two to compare, or only scripts")
    return [Policy(manifest=read_manifest(file)) for file in manifests] or [Policy(files, hook_config)]


def _site(folder: Path | None, server_name: str, has_manifest: bool) -> "Site | None":
    from pbslife.admin.replay.site_settings import live_site, saved_site

    if folder or not has_manifest:
        return saved_site(folder) if folder else None
    server = None
    with suppress(PbslifeError):
        server = local_server()
    if server and server.cluster == server_name:
        return live_site(server)
    common.remark(
        "pbslife",
        f"{server_name} is not this machine's server, so its queues have no settings here; see --site",
    )
    return None


def _pair_outcome(old: str, new: str, differs: bool) -> str:
    return "the same" if not differs else "other changes" if old == new else f"{old}, then {new}"


def _described(step: "Step") -> Row:
    from pbslife.admin.replay.recorded import COMMANDS
    from pbslife.admin.replay.traffic import PastJob

    if isinstance(step, PastJob):
        return {**step.row, "requested_at": step.time, "command": "qsub"}
    return {
        **step._asdict(),
        "requested_at": step.time,
        "id": step.subject,
        "command": COMMANDS[step.request.event],
    }


def _summary(counts: Counter[str], cpu_seconds: Counter[str] | None) -> Iterator[str]:
    yield f"{'Requests' if cpu_seconds is None else 'Submissions'} replayed: {counts.total():,}"
    for outcome, number in counts.most_common():
        line = f"{number:>9,}  {outcome}: {number / counts.total():.1%} of them"
        if cpu_seconds is not None:
            line += f", with {cpu_seconds[outcome] / (cpu_seconds.total() or 1):.1%} of the CPU hours"
        yield line
