import ast
import tempfile
import textwrap

import pytest

from fakepbs import Cluster
from tests.support.hook_files import write_hook

START = 1_000_000_000
IMPORTS = "import fcntl, glob, grp, os, pathlib, pwd, shutil, signal, socket, stat, subprocess, sys, time\n"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A real folder outside the temporary one, which is moved for that purpose. It holds the file `kept`."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    (tmp_path / "machine").mkdir()
    (tmp_path / "machine" / "kept").write_text("the tester's")
    return tmp_path / "machine"


@pytest.fixture
def cluster(machine):
    with Cluster(start=START) as simulated:
        yield simulated


@pytest.fixture
def node(cluster):
    return cluster.node("mars")


@pytest.fixture
def hook(cluster, tmp_path):
    """Runs statements in a hook, by default on the node, and gives the value of the last."""

    def run(body, event="exechost_periodic", command=None):
        *statements, last = ast.parse(textwrap.dedent(body)).body
        ending = ast.unparse(last)
        if isinstance(last, ast.Expr):
            ending = f"pbs.logmsg(pbs.LOG_DEBUG, repr({ending}))"
        path = write_hook(tmp_path, IMPORTS + "\n".join([*map(ast.unparse, statements), ending]))
        log = cluster.try_hook(path, *filter(None, [command]), event=event).log
        return ast.literal_eval(log[-1]) if log else None

    return run
