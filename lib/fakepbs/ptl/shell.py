"""DshUtils: commands and files on the cluster's hosts.

PBS's commands go to the simulated cluster, and no other program is run. Files are real, and only
those in the temporary folder, where PBS_HOME is too, can be changed.
"""

import filecmp
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TypedDict

from fakepbs.ptl import simulation
from fakepbs.ptl.unmodelled import PartlyModelled, not_modelled
from fakepbs.ptl.users import User


class Result(TypedDict):
    rc: int
    out: list[str]
    err: list[str]


def _changeable(path: str) -> Path:
    if Path(tempfile.gettempdir()).resolve() not in Path(path).resolve().parents:
        not_modelled(f"changes to {path}, which is outside the temporary folder")
    return Path(path)


def _on(host: str | None, path: str) -> str:
    return simulation.current().path_on(host, path) if host else path


def _folder(name: str | None) -> Path:
    return _changeable(f"{name}/file").parent if name else simulation.scratch_folder()


class DshUtils(PartlyModelled):
    """Hosts share all files but their PBS_HOME. All are the tester's, whatever owner is asked for."""

    platform = "linux"

    def get_platform(self, hostname: str | None = None, pyexec: str | None = None) -> str:
        return self.platform

    def get_current_user(self) -> str:
        return "root"

    def is_localhost(self, host: str | None = None) -> bool:
        return host in (None, "localhost", simulation.HOST)

    def get_tempdir(self, hostname: str | None = None) -> str:
        return str(simulation.scratch_folder())

    def parse_pbs_config(self, hostname: str | None = None, file: str | None = None) -> dict[str, str]:
        return simulation.current().conf(hostname)

    def get_pbs_conf_file(self, hostname: str | None = None) -> str:
        return str(simulation.current().cluster.conf_file)

    def cmp(self, hostname: str | None = None, fileA: str = "", fileB: str = "", **_options: object) -> int:
        return int(not filecmp.cmp(fileA, fileB, shallow=False))

    def which(self, hostname: str | None = None, exe: str = "", **_options: object) -> str:
        return sys.executable if exe == "python3" else shutil.which(exe) or exe

    def run_cmd(
        self,
        hosts: str | None = None,
        cmd: str | list[str] = "",
        sudo: bool = False,
        *,
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        runas: User | None = None,
        as_script: bool = False,
        logerr: bool = True,
        level: int = 0,
    ) -> Result:
        host = simulation.current().known(hosts)
        words = cmd.split() if isinstance(cmd, str) else [str(word) for word in cmd]
        if as_script:
            line = cmd if isinstance(cmd, str) else " ".join(words)
            if redirected := re.fullmatch(r"(.*?)\s*<\s*([\w./-]+)\s*", line):
                line, input = redirected[1], Path(redirected[2]).read_text()
            words = _script_words(line)
        if words[:1] == ["cat"] and len(words) == 2:
            return self.cat(host, words[1])
        variables = dict(env or {})
        while words and re.match(r"\w+=", words[0]):
            name, _, variables[name] = words.pop(0).partition("=")
        stdin = input.decode() if isinstance(input, bytes) else input
        reply = simulation.current().run(
            [Path(words[0]).name, *words[1:]], runas, host=host, env=variables, cwd=cwd, stdin=stdin
        )
        return Result(rc=reply.returncode, out=reply.stdout.splitlines(), err=reply.stderr.splitlines())

    def create_temp_file(
        self,
        hostname: str | None = None,
        suffix: str = "",
        prefix: str = "PtlPbs",
        dirname: str | None = None,
        text: bool = False,
        asuser: User | None = None,
        body: str | list[str] | None = None,
        level: int = 0,
    ) -> str:
        descriptor, path = tempfile.mkstemp(suffix, prefix, _folder(dirname))
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write("\n".join(body) if isinstance(body, list) else body or "")
        return path

    def create_temp_dir(
        self,
        hostname: str | None = None,
        suffix: str = "",
        prefix: str = "PtlPbs",
        dirname: str | None = None,
        **_options: object,
    ) -> str:
        return tempfile.mkdtemp(suffix, prefix, _folder(dirname))

    def isfile(self, hostname: str | None = None, path: str = "", **_options: object) -> bool:
        return os.path.isfile(_on(hostname, path))

    def isdir(self, hostname: str | None = None, path: str = "", **_options: object) -> bool:
        return os.path.isdir(_on(hostname, path))

    def listdir(
        self, hostname: str | None = None, path: str = "", *, fullpath: bool = True, **_options: object
    ) -> list[str] | None:
        path = _on(hostname, path)
        if not os.path.isdir(path):
            return None
        return [os.path.join(path, name) if fullpath else name for name in sorted(os.listdir(path))]

    def cat(
        self, hostname: str | None = None, filename: str = "", sudo: bool = False, **_options: object
    ) -> Result:
        try:
            return Result(
                rc=0,
                out=Path(_on(hostname, filename)).read_text("utf-8", "backslashreplace").splitlines(),
                err=[],
            )
        except OSError as error:
            return Result(rc=1, out=[], err=[f"cat: {filename}: {error.strerror}"])

    def mkdir(
        self, hostname: str | None = None, path: str = "", mode: int | None = None, **_options: object
    ) -> bool:
        _changeable(_on(hostname, path)).mkdir(0o777 if mode is None else mode, parents=True, exist_ok=True)
        return True

    def chmod(
        self, hostname: str | None = None, path: str = "", mode: int = 0o644, **_options: object
    ) -> bool:
        _changeable(_on(hostname, path)).chmod(mode)
        return True

    def rm(
        self,
        hostname: str | None = None,
        path: str | list[str] = "",
        *,
        recursive: bool = False,
        force: bool = False,
        **_options: object,
    ) -> bool:
        targets = [_on(hostname, name) for name in ([path] if isinstance(path, str) else path)]
        present = [_changeable(name) for name in targets if os.path.lexists(name)]
        for target in present:
            if recursive and target.is_dir():
                shutil.rmtree(target)
            else:
                target.unlink()
        return force or len(present) == len(targets)

    def run_copy(self, hosts: str | None = None, *, src: str, dest: str, **_options: object) -> Result:
        dest = _on(hosts, dest)
        if os.path.isdir(src):
            shutil.copytree(src, _changeable(dest), dirs_exist_ok=True)
        else:
            shutil.copy(src, _changeable(dest))
        return Result(rc=0, out=[], err=[])


def _script_words(line: str) -> list[str]:
    if re.search(r"[|&;<>`$\n]", re.sub(r"""'[^']*'|"[^"$`]*\"""", "", line.strip())):
        not_modelled(f"a shell, which this needs: {line}")
    return shlex.split(line)
