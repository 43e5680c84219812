"""A login node on which real Unix users type pbslife's commands, with a typed `pbslife serve` and MUNGE."""

import os
import pwd
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import pbslife
from tests.support.munge import running_munged
from tests.support.receiver import wait_for

USERS = ("uucp", "www-data")
"""Every Debian has them, and no page has their names as words."""


def as_user(name):
    """Options for `subprocess`."""
    entry = pwd.getpwnam(name)
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": [], "cwd": "/"}


def _is_open(path):
    return all(folder.stat().st_mode & 0o001 for folder in Path(path).resolve().parents)


@contextmanager
def public_folder():
    """Every user can reach it, which is not so of `tmp_path`."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other Unix users")
    with tempfile.TemporaryDirectory(prefix="pbslife") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def install_for_all(folder):
    """Make a venv with this pbslife, since the tests' own Python may be in root's home. Gives its bin/."""
    pythons = (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}")
    python = next((Path(one).resolve() for one in pythons if os.path.exists(one) and _is_open(one)), None)
    if python is None:
        pytest.skip("ordinary users can run no Python of this version")
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True, umask=0o022)
    sources = (Path(pbslife.__file__).parents[1], Path(sysconfig.get_path("purelib")))
    paths = [one if _is_open(one / "any") else shutil.copytree(one, folder / one.name) for one in sources]
    next(folder.glob("lib/*/site-packages")).joinpath("tests.pth").write_text("\n".join(map(str, paths)))
    program = folder / "bin/pbslife"
    program.write_text(f"#!{folder}/bin/python\nfrom pbslife.cli.main import main\nmain()\n")
    program.chmod(0o755)
    return folder / "bin"


class LoginNode:
    def __init__(self, folder):
        self.folder, self.programs = folder, install_for_all(folder / "venv")
        self.settings = folder / "login-node.toml"
        self.environment = {"PATH": os.defpath, "PBSLIFE_CONFIG": str(self.settings), "TZ": "UTC"}

    def run(self, user, *arguments, **options):
        command = [self.programs / "pbslife", *arguments]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **as_user(user), **options
        )

    @contextmanager
    def portal(self, user, errors=None, **environment):
        """Yield the link that `pbslife web` prints."""
        options = {"env": self.environment | environment, "stderr": errors, **as_user(user)}
        with _running([self.programs / "pbslife", "web"], stdout=subprocess.PIPE, **options) as process:
            link = next((line.strip() for line in process.stdout if "token=" in line), None)
            assert link, f"`pbslife web` printed no link for {user}"
            yield link


@contextmanager
def _running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def running_login_node(store_location):
    """The server takes writes, and root is its admin."""
    with public_folder() as folder, running_munged() as socket:
        node, settings, log = LoginNode(folder), folder / "server.toml", folder / "server.log"
        settings.write_text(f'timezone = "UTC"\n[serve]\nwrites = true\nmunge_socket = "{socket}"\n')
        command = [Path(sys.executable).with_name("pbslife"), "serve", "--port=0", "--store", store_location]
        environment = os.environ | {"PBSLIFE_CONFIG": str(settings)}
        with log.open("w") as errors, _running(command, env=environment, stderr=errors):
            url = wait_for(lambda: re.search(r" at (http://\S+)\n", log.read_text()), 120)[1]
            node.settings.write_text(
                f'[client]\nurl = "{url}"\nmunge_socket = "{socket}"\nserver_user = "root"\n'
            )
            node.settings.chmod(0o644)
            yield node
