"""pbslife import"""

import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from pbslife.cli.common import ClusterOption, StoreOption, TimezoneOption, new_app
from pbslife.collector.importer import Report, import_files
from pbslife.collector.uncollected import CollectorBehindError
from pbslife.config import load_config
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import printable
from pbslife.outputs.progress import progress_bar
from pbslife.outputs.words import counted
from pbslife.server.pbs_server import PbsServer, local_server
from pbslife.sources.files import REFUSED, FileBatch, FileFormat, log_files
from pbslife.sources.records import DAMAGED
from pbslife.upkeep.upgrade import open_store

SHOWN_OF_A_KIND = 3

app = new_app()


@app.command()
def import_logs(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders; plain, .gz, .bz2 or .xz.")],
    kind: Annotated[
        FileFormat, typer.Option("--from", help="pbs also reads TORQUE's logs.")
    ] = FileFormat.PBS,
    all_anomalies: Annotated[
        bool, typer.Option("--all-anomalies", help="Show each anomaly, not just a few of each kind.")
    ] = False,
    store: StoreOption = None,
    cluster: ClusterOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Import accounting logs, server logs, an archive or a workload trace. It is safe to stop and repeat."""
    config = load_config(store=store, cluster=cluster, timezone=timezone)
    files = log_files(paths)
    seen: Counter[str] = Counter()
    bytes_read, total_bytes = 0, sum(file.stat().st_size for file in files)

    def show(anomaly: str, text: str) -> None:
        seen[anomaly] += 1
        # A refused file or a damaged line means that records were lost, so each one is shown.
        if all_anomalies or seen[anomaly] <= SHOWN_OF_A_KIND or anomaly in (REFUSED, DAMAGED):
            print(printable(text), file=sys.stderr)

    def show_batch(batch: FileBatch) -> None:
        nonlocal bytes_read
        bytes_read += batch.bytes_read
        show_progress(bytes_read, total_bytes)
        for problem in batch.problems:
            show(problem.kind, f"{problem.place}: {problem.kind}: {problem.message}")

    with open_store(config.store_location, create=True) as opened, progress_bar("Importing") as show_progress:
        try:
            report = import_files(opened, config, files, kind, show_batch, _server_here())
        except CollectorBehindError as error:
            raise PbslifeError(f"{error} {_retire_advice(error.cluster, store)}") from None
    for subject, anomaly in report.odd_subjects:
        show(anomaly, f"{subject}: {anomaly}")
    _print_summary(report, store)
    if not all_anomalies and any(seen[one] > SHOWN_OF_A_KIND for one in seen.keys() - {REFUSED, DAMAGED}):
        print(f"Only {SHOWN_OF_A_KIND} of a kind are shown; --all-anomalies shows each.", file=sys.stderr)
    if report.has_refusals:
        raise typer.Exit(1)


def _server_here() -> PbsServer | None:
    try:
        return local_server()
    except PbslifeError:
        return None


def _retire_advice(cluster: str, store: str | None) -> str:
    """Without the same --store, the command would retire the cluster in the configuration's store."""
    command = f"`pbslife retire {cluster}`{' with the same --store' if store else ''}"
    return f"If it will never write to this store again, run {command} and import again."


def _print_summary(report: Report, store: str | None) -> None:
    files_read = counted(report.files, "file")
    print(f"Read {files_read}: {report.new_events:,} new events, {report.known_events:,} already stored.")
    places = defaultdict(list)
    for place, name in report.clusters.items():
        places[name].append(place)
    for name, (first, *others) in places.items():
        print(printable(f"Cluster {name}: {first}") + (f" and {len(others):,} more" if others else ""))
    for name, count in report.left_to_collectors.items():
        print(
            f"Left {counted(count, 'record')} to the collector of {name}, which is still "
            f"to read them. {_retire_advice(name, store)}"
        )
    if report.still_pruned:
        print(
            f"Still pruned, and counted as before: {counted(report.still_pruned, 'job')} with only some "
            "events back. To bring them back, import the archive from `pbslife store prune`."
        )
    print("Anomalies:" if report.anomalies else "No anomalies.")
    for name, count in sorted(report.anomalies.items()):
        print(f"{count:>9,}  {name}")
