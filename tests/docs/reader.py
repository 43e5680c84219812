"""Follows a page of the manual as its reader would, and checks what the page says that each command prints.

A `console` listing is run, and its prompt says where: `$` is any machine, while `root#` and `alice$` are the
PBS server's host. Another listing is saved as a file if the paragraph before it begins "Save this as `NAME`".
The rest are not run: they install the project, or need systemd.
"""

import contextlib
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.support.receiver import is_listening, wait_for

ROOT = Path(__file__).resolve().parents[2]
TYPING_SECONDS = 2
"""The pause after each command on the server, in which PBS and the collector do their part."""

_LISTING = re.compile(r"(?:^Save this as `(\S+)`[^\n]*\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_PROMPT = re.compile(r"^(?:(root)#|(alice)?\$) (.*)\n", re.MULTILINE)
_TIME_OF_DAY = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|^\d\d:\d\d(?= )", re.MULTILINE)
_JOB_ID = re.compile(r"\b\d+\.mars\b")


@dataclass(frozen=True, kw_only=True)
class File:
    name: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Command:
    user: str | None
    """Who types it on the server's host. None if it needs no server."""
    line: str
    shown: str


def steps(page):
    for name, language, text in _LISTING.findall(page):
        if name:
            yield File(name=name, text=text)
        elif language == "console":
            before, *parts = _PROMPT.split(text)
            assert not before, f"this listing does not begin with a prompt:\n{text}"
            for root, user, line, shown in zip(*[iter(parts)] * 4, strict=True):
                yield Command(user=root or user, line=line, shown=shown)


def is_shown_by(printed, shown):
    """`...` stands for any text. Times of day, the widths of columns and empty lines do not count."""

    def plain(text):
        lines = (" ".join(line.split()) for line in _TIME_OF_DAY.sub("TIME", text).splitlines())
        return "\n".join(filter(None, lines))

    pattern = ".*".join(re.escape(part) for part in plain(shown).split("..."))
    return re.fullmatch(pattern, plain(printed), re.DOTALL) is not None


def evening_zone():
    """A time zone in which it is now about 18:00, so that the demo's nine hours lie in one day."""
    return f"Etc/GMT{(time.gmtime().tm_hour - 18 + 12) % 24 - 12:+d}"


class Shell(contextlib.ExitStack):
    """A terminal in `folder`, with the project's programs on its path. Closing it ends what `&` began."""

    def __init__(self, folder, **variables):
        super().__init__()
        self.folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {
            **os.environ,
            "PATH": path,
            "PYTHONUNBUFFERED": "1",
            "CHECKOUT": str(ROOT),
        } | variables

    def type(self, line):
        if line.startswith("export "):
            self.variables.update([line.removeprefix("export ").split("=")])
            return ""
        if line.endswith("&"):
            self.callback(self.enter_context(self.start(line.removesuffix("&"))).terminate)
            for port in re.findall(r"--port (\d+)", line):
                wait_for(lambda port=port: is_listening(("127.0.0.1", int(port))), 30)
            return ""
        with self.start(line) as process:
            return process.communicate()[0]

    def start(self, line):
        return subprocess.Popen(
            ["bash", "-c", f"exec {line}"],
            cwd=self.folder,
            env=self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


class ServerHost(contextlib.ExitStack):
    """The host of a `Site`'s server, which answers in the page's names and with the page's job ids.

    With a real server, pbslife's commands are processes. A simulated one exists only in this process, so
    they run here too, by its clock. Closing this stops the collector.
    """

    def __init__(self, site, folder, behind_seconds=3600):
        super().__init__()
        self.site, self.folder = site, folder
        self.shell = Shell(folder, PBSLIFE_STORE=site.store_location, PBSLIFE_CONFIG=str(site.config_file))
        if not site.is_real:
            # Some queries read the real clock, and must not find that a deposit has yet to begin.
            # But a webhook's receiver refuses a signature that is five minutes old.
            site.cluster.step_clock(-behind_seconds)
        self.collector = None
        self.job_ids = {}
        self.names = {
            "/var/spool/pbs": str(site.cluster.home),
            "/var/lib/pbslife/pbslife.db": site.store_location,
            "/etc/pbslife/": f"{folder}/",
            "mars": site.cluster.name,
        }
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.names["48080"] = str(probe.getsockname()[1])

    def type(self, command):
        line = _JOB_ID.sub(lambda found: self.job_ids[found[0]], command.line)
        printed = self._run(_replace(line, self.names), command.user)
        self.site.cluster.advance(TYPING_SECONDS)
        if self.collector:
            self.collector.drain()
        printed = _replace(printed, {ours: pages for pages, ours in self.names.items()})
        if _JOB_ID.fullmatch(printed.strip()):
            self.job_ids[command.shown.strip()] = printed.strip()
        page_ids = {ours: pages for pages, ours in self.job_ids.items()}
        return _JOB_ID.sub(lambda found: page_ids.get(found[0], found[0]), printed)

    def _run(self, line, user):
        match shlex.split(line):
            case ["sleep", seconds]:
                self.site.cluster.advance(int(seconds))
            case ["pbslife", "collect", *_, "&"]:
                self._start_collector(line.removesuffix("&"))
            case ["kill", "%1"]:
                self.close()
                self.collector = None
            case ["pbslife" | "sbank", *_] if self.site.is_real:
                return self.shell.type(line)
            case ["pbslife" | "sbank", *_] as words:
                return self._run_here(words)
            case _:
                reply = self.site.cluster.run(line, user, cwd=self.folder if user == "root" else None)
                return reply.stdout + reply.stderr
        return ""

    def _run_here(self, words):
        words, file = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        with _clock(self.site.now), contextlib.chdir(self.folder):
            reply = self.site.command(*words)
        if file:
            (self.folder / file).write_text(reply.stdout)
        return ("" if file else reply.stdout) + reply.stderr

    def _start_collector(self, line):
        if self.site.is_real:
            self.callback(self.enter_context(self.shell.start(line)).terminate)
        else:
            self.collector = self.enter_context(self.site.collector())


@contextlib.contextmanager
def _clock(now):
    with mock.patch("time.time", side_effect=now) as patched:
        yield
    # A module that was imported meanwhile may have kept it.
    patched.side_effect = time.time


def _replace(text, names):
    return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], text)


def follow(page, folder, server_host=None):
    """Fails at the first command that does not print what the page shows. Returns how many were run."""
    with Shell(folder, TZ=evening_zone()) as shell:
        return sum(_take(step, page, shell, server_host) for step in steps((ROOT / page).read_text()))


def _take(step, page, shell, server_host):
    def own(text):
        """With the test's own folder and port."""
        names = server_host.names if server_host else {}
        return _replace(text, {name: names[name] for name in ("/etc/pbslife/", "48080")}) if names else text

    if isinstance(step, File):
        (shell.folder / own(step.name)).write_text(own(step.text))
        return 0
    printed = server_host.type(step) if step.user else shell.type(own(step.line))
    shown = step.shown
    if step.user and server_host.site.is_real:
        # A real job takes a second more or less.
        printed, shown = (re.sub(r"00:00:\d\d$", "SECONDS", text, flags=re.M) for text in (printed, shown))
    assert is_shown_by(printed, shown), f"{page}: {step.line}\nprints\n{printed}\nand not\n{step.shown}"
    return 1
