"""`pbslife hooks`: a site's own hooks, from its repository to the server, and from a fault back to a test."""

from pathlib import Path
from typing import Annotated

import typer

from pbslife.admin.site_hooks import changes, differences, starter
from pbslife.admin.site_hooks.export import exported_files, write_new_files
from pbslife.admin.site_hooks.manifest import DEFAULT_NAME, read_manifest
from pbslife.cli import common, hook_faults
from pbslife.errors import PbslifeError
from pbslife.outputs.listing import printable
from pbslife.outputs.words import counted
from pbslife.server.pbs_server import local_server

app = common.new_app("Keep the site's own hooks in git, apply them, and see how they do.")

ManifestFile = Annotated[Path, typer.Argument(metavar="FILE", help="The manifest, or its folder.")]


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="By default this one.")] = Path(),
    ci: Annotated[starter.Forge, typer.Option(help="Which CI file to write.")] = starter.Forge.GITHUB,
) -> None:
    """Start a repository: a manifest, a hook, a shared module, tests and a CI file."""
    files = starter.starter_files(ci)
    write_new_files(folder, files)
    print(*(f"wrote {folder / name}" for name in files), sep="\n")
    print("Run `pytest` there, and commit the files.")


@app.command()
def export(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="By default this one; or the manifest's file.")
    ] = Path(),
) -> None:
    """Write a manifest and scripts from the hooks that this server has."""
    folder, name = (folder.parent, folder.name) if folder.suffix == ".toml" else (folder, DEFAULT_NAME)
    files = exported_files(local_server(), name)
    write_new_files(folder, files, mode=0o600)
    print(*(f"wrote {printable(str(folder / name))}" for name in files), sep="\n")
    print("Only you can read them. Look for secrets before you commit them.")


@app.command()
def plan(file: ManifestFile = Path(DEFAULT_NAME)) -> None:
    """Show what `apply` would change. Exits 1 if anything would change, and 2 on an error."""
    try:
        server = local_server()
        todo = changes.plan(server, read_manifest(file))
    except (PbslifeError, OSError) as error:
        common.exit_with_error("pbslife", error, status=2)
    _show(todo, f"Nothing to change: the hooks on {server.name} are as in {file}.", "would change")
    if todo.names or todo.copies_library:
        raise typer.Exit(1)


@app.command()
def apply(file: ManifestFile = Path(DEFAULT_NAME)) -> None:
    """Make this server's hooks as the manifest has them: all of the changes, or none."""
    server = local_server()
    todo = changes.apply(server, read_manifest(file))
    _show(
        todo, f"Nothing to change: the hooks on {server.name} are as in {file}.", f"changed on {server.name}"
    )
    if todo.names:
        print("`pbslife hooks rollback` undoes this.")


@app.command()
def rollback(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the changes; make none.")] = False,
) -> None:
    """Put the hooks back as they were before the last apply."""
    server = local_server()
    todo = changes.roll_back(server, dry_run=dry_run)
    _show(todo, "The hooks are as before the last apply.", "would change" if dry_run else "rolled back")


def _show(todo: changes.Plan, unchanged: str, verb: str) -> None:
    for line in differences.describe(todo):
        print("\t".join(map(printable, line.split("\t"))))
    if todo.names:
        print(f"\n{counted(len(todo.names), 'hook')} {verb}: {', '.join(todo.names)}.")
    elif not todo.copies_library:
        print(unchanged)


app.command()(hook_faults.status)
app.command()(hook_faults.reproduce)
