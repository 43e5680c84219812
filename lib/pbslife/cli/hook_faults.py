"""`pbslife hooks status` and `pbslife hooks reproduce`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pbslife.admin.site_hooks import reproduction
from pbslife.admin.site_hooks.applied import last_applied
from pbslife.admin.site_hooks.manifest import DEFAULT_NAME, read_manifest
from pbslife.admin.site_hooks.reproduction import Failure
from pbslife.cli import common
from pbslife.cli.operating import open_operations
from pbslife.cli.reading import HistoryReader, open_whole_store
from pbslife.errors import PbslifeError
from pbslife.events.values import MAX_NUMBER
from pbslife.operations.model import HookRow
from pbslife.outputs.listing import Format
from pbslife.server.pbs_server import local_server
from pbslife.store.stream import events_after

_HOOK_COLUMNS = ("hook", "watched", "runs", "rejections", "faults", "mean_ms", "longest_ms", "last_run_at")
_PLACE_COLUMNS = (
    "hook",
    "event",
    "place",
    "faults",
    "first_at",
    "last_at",
    "sequence",
    "exception",
    "message",
)


def status(
    form: common.FormatOption = Format.TABLE,
    store: common.StoreOption = None,
    cluster: common.ClusterOption = None,
    timezone: common.TimezoneOption = None,
) -> None:
    """Show each hook's runs, rejections, faults and time since it was last changed."""
    with open_operations(store, cluster, timezone) as reader:
        clusters = reader.collected("the hooks' figures")
        rows = reader.operations.hooks(reader.query)
    if form is Format.TABLE:
        _show_tables(reader, rows, ("cluster",) * (len(clusters) > 1))
    else:
        reader.show(rows, form, list(HookRow.__annotations__))


def _show_tables(reader: HistoryReader, rows: list[HookRow], first: tuple[str, ...]) -> None:
    reader.show(rows, Format.TABLE, first + _HOOK_COLUMNS)
    if places := [{**row, **place} for row in rows for place in row["places"]]:
        print()
        reader.show(places, Format.TABLE, first + _PLACE_COLUMNS)


def _file_option(name: str, text: str) -> object:
    return typer.Option(name, metavar="FILE", exists=True, dir_okay=False, help=text)


def reproduce(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SEQUENCE|FILE",
            help="A pbs.hook.failed event, or the .in file of a hook with debug=true.",
        ),
    ],
    manifest: Annotated[Path | None, _file_option("--manifest", "The manifest that has the hook.")] = None,
    script: Annotated[
        Path | None, _file_option("--script", "The hook's script, if no manifest has it.")
    ] = None,
    hook_config: Annotated[Path | None, _file_option("--hook-config", "That script's configuration.")] = None,
    store: common.StoreOption = None,
) -> None:
    """Print a pytest file that fails as the hook did, until the hook is mended."""
    if (manifest and script) or (hook_config and not script):
        raise PbslifeError("give either --manifest, or --script with its --hook-config")
    if source.isdecimal():
        failure = _stored_failure(source, store)
    else:
        from pbslife.admin.site_hooks.debug_file import failure_in

        failure = failure_in(Path(source))
    if script:
        installation = reproduction.from_script(script, hook_config, failure)
    else:
        installation = reproduction.from_manifest(_manifest_with(failure, manifest), failure.hook)
    print(reproduction.pytest_file(failure, installation), end="")


def _stored_failure(number: str, store: str | None) -> Failure:
    sequence = min(int(number[:40]), MAX_NUMBER)
    with open_whole_store(store, None, None) as (_, opened), opened.read() as connection:
        found, _ = events_after(connection, sequence - 1, limit=1)
    if not found or found[0].seq != sequence:
        raise PbslifeError(f"there is no event {sequence}. `pbslife hooks status` lists the faults.")
    return reproduction.failure_of(found[0])


def _manifest_with(failure: Failure, named: Path | None) -> Path:
    if named:
        return read_manifest(named).only([failure.hook]).path
    for path in _likely_manifests(failure):
        if path.is_file() and failure.hook in read_manifest(path).hooks:
            return path
    raise PbslifeError(
        f"no manifest here has the hook {failure.hook}. Run this in the hooks' repository, "
        "or give --manifest or --script."
    )


def _likely_manifests(failure: Failure) -> Iterator[Path]:
    """This folder's comes first, so that the test works in any clone of the repository."""
    applied = failure.manifest
    with suppress(PbslifeError, OSError):
        applied = applied or last_applied(local_server().folder).manifest
    yield from (Path(Path(applied).name), Path(DEFAULT_NAME), Path(applied))
