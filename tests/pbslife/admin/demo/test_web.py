"""`pbslife demo --web` as a process: how it starts, goes on and ends."""

import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.cli import listing, run
from tests.support.demo_centre import Visitor
from tests.support.portal import Page

# A test run that is in the background ignores Ctrl-C, and would pass that on.
COMMAND = ["env", "--default-signal=INT", Path(sys.executable).with_name("pbslife"), "demo", "--web"]


@contextmanager
def demo(*arguments, temporary, **options):
    """Its output ends only when both of its processes have."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
    environment = os.environ | {"TMPDIR": str(temporary), "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, *arguments], env=environment, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def read_until(process, text):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    pytest.fail(f"no {text!r} in: {''.join(lines)}")


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def simulation_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def test_it_goes_on_in_real_time_and_ends_at_ctrl_c_leaving_nothing(tmp_path, monkeypatch):
    with demo(temporary=tmp_path) as process:
        said = read_until(process, "Ctrl-C")
        assert re.findall(r"^\d+%$", said, re.MULTILINE) == ["20%", "40%", "60%", "80%", "100%"]
        monkeypatch.setenv("PBSLIFE_CONFIG", re.search("export PBSLIFE_CONFIG=(.*)", said)[1])

        def held():
            return listing("pbslife", "jobs", "--name", "anode")[0]["holds"]

        assert held() == "o"
        with Visitor(re.search(r"http://\S+", said)[0]) as visitor:
            visitor.look_as("pi")
            key = Page(visitor.open("/accounts/chem/transfer").text).main.select_one("[name=key]")["value"]
            transfer = {"from": "catalysis", "to": "batteries", "hours": "5000", "confirmed": "yes"}
            visitor.send_form("/accounts/chem/transfer", key=key, **transfer).raise_for_status()
        assert listing("sbank", "transactions", "-a", "batteries")[-1]["author"] == "carol"
        until(lambda: not held())
        until(lambda: listing("pbslife", "jobs", "--name", "quick-test-*", "--state", "finished"))
        until(lambda: listing("pbslife", "webhooks", "list")[0]["state"] == "current")
        assert run("sbank", "audit").returncode == 0

        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=60)[0], process.returncode) == ("", 0)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_while_it_builds_ends_both_processes(tmp_path, number):
    with demo(temporary=tmp_path) as process:
        until(lambda: any(tmp_path.glob("*/pbslife.db")))
        process.send_signal(number)
        said = process.communicate(timeout=60)[0]
    assert "Traceback" not in said
    assert "100%" not in said
    assert list(tmp_path.iterdir()) == []


def test_it_says_so_if_its_cluster_dies(tmp_path):
    with demo(temporary=tmp_path) as process:
        read_until(process, "Playing")
        os.kill(simulation_of(process), signal.SIGKILL)
        assert "simulated cluster has stopped; start the demo again" in process.communicate(timeout=60)[0]
        assert process.returncode == 1


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, demo(temporary=tmp_path, stdout=terminal, stderr=terminal):
        os.close(terminal)
        seen = b""
        while not re.search(rb"simulated centre .*\xe2\x94\x81.* [1-9]%", seen):
            seen += shown.read(4096)
            assert b"Ctrl-C" not in seen


def test_it_leaves_alone_a_foreign_store_and_a_demo_that_is_running(tmp_path):
    (tmp_path / "pbslife.db").write_text("precious")
    with demo("--dir", tmp_path, temporary=tmp_path) as process:
        assert "is left alone" in process.communicate(timeout=60)[0]
    assert (process.returncode, (tmp_path / "pbslife.db").read_text()) == (1, "precious")

    with demo("--dir", tmp_path / "busy", temporary=tmp_path):
        until((tmp_path / "busy" / "pbslife.db").exists)
        assert "another demo is running" in run("pbslife", "demo", "--dir", tmp_path / "busy").stderr


def test_a_port_that_is_in_use_is_told_at_once(tmp_path):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, demo("--port", str(taken.getsockname()[1]), temporary=tmp_path) as process:
        assert process.communicate(timeout=60)[0].startswith("pbslife: cannot listen on port")
    assert "needs --web" in run("pbslife", "demo", "--port", "8000").stderr
