"""The files that a MoM keeps for a job, and that hooks look for."""

import shutil
from pathlib import Path

from fakepbs.cluster.hooks import mom_view
from fakepbs.cluster.state.model import Job, Run
from fakepbs.cluster.state.server import Server


def _stem(server: Server, job: Job, host: str) -> str:
    return f"{server.mom(host).home}/mom_priv/jobs/{job.id}"


def write_node_file(server: Server, job: Job, run: Run, host: str) -> None:
    if host != run.hosts[0] and not server.mom(host).has_node_files_as_sister:
        return
    lines = (f"{name}\n" for name, _ in mom_view.processes(job, run))
    Path(mom_view.node_file(server, job, host)).write_text("".join(lines))


def make_task_folder(server: Server, job: Job, host: str) -> None:
    Path(_stem(server, job, host) + ".TK").mkdir(exist_ok=True)


def save(server: Server, job: Job, run: Run, host: str) -> None:
    """The host has accepted the job. Its own record of the job, the .JB file, is empty here."""
    make_task_folder(server, job, host)
    Path(_stem(server, job, host) + ".JB").touch()
    if host == run.hosts[0] and not job.program.command:
        Path(_stem(server, job, host) + ".SC").write_text(job.program.script, errors="surrogateescape")


def _output_files(server: Server, job: Job, host: str) -> list[Path]:
    return [server.mom(host).home / "spool" / (job.id + suffix) for suffix in (".OU", ".ER")]


def open_output(server: Server, job: Job, host: str) -> None:
    for file in _output_files(server, job, host):
        file.touch()


def close_output(server: Server, job: Job, host: str) -> None:
    """Nothing is copied to the user. What hooks wrote is added to the files in `undelivered`."""
    for file in filter(Path.exists, _output_files(server, job, host)):
        if content := file.read_bytes():
            with (server.mom(host).home / "undelivered" / file.name).open("ab") as kept:
                kept.write(content)
        file.unlink()


def remove(server: Server, job: Job, host: str) -> None:
    stem = _stem(server, job, host)
    shutil.rmtree(stem + ".TK", ignore_errors=True)
    for file in stem + ".JB", stem + ".SC", mom_view.node_file(server, job, host):
        Path(file).unlink(missing_ok=True)
