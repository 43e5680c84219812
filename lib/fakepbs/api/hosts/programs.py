"""Finds and runs the program of a process.

In this order, it is a reply that the test gave, one of PBS's commands, a standard tool or a shell script.
Any other is an error on a node, and the tester's own on the server.
"""

import errno
import getopt
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from fakepbs.api.contract import IN_BACKGROUND, NotModelledError
from fakepbs.api.hosts import date_program, tools
from fakepbs.api.hosts.model import HOST_VARIABLE, Output, Program
from fakepbs.api.hosts.process import Blocked, Process
from fakepbs.api.hosts.visit import Visit, outside

_STANDARD_FOLDERS = ("", "/bin", "/usr/bin", "/sbin", "/usr/sbin")
_WORD = re.compile(r"[\w./+-]+")
_OWN_PATH = re.compile(r"""\bPATH=["']?([^\s;"']+)""")
_LONGEST_SCRIPT_BYTES = 1 << 20
_DECOYS_BY_PATH = ("/bin/date", "/usr/bin/date", "/bin/hostname", "/usr/bin/hostname")
_MOM_WAITS = ("execjob_begin",)


def start(process: Process) -> int:
    """As a shell starts a program: a failure to start is a message and an exit status."""
    try:
        tool = find(process)
    except OSError as error:
        is_absent = error.errno == errno.ENOENT
        return process.complain(
            f"sh: 1: {process.argv[0]}: {'not found' if is_absent else error.strerror}", 126 + is_absent
        )
    return run(tool, process)


def run(tool: tools.Tool, process: Process) -> int:
    visit = process.visit
    if tool is not tools.STARTERS["sh"]:
        visit.host.calls.append(process.as_call())
    before, visit.identity = visit.identity, process.identity
    try:
        return tool(process) or 0
    except (getopt.GetoptError, ValueError, IndexError):
        if tool not in tools.ON_NODES.values():
            raise
        if not visit.is_on_node and process.name not in (*tools.STARTERS, "date"):
            return _run_real(process)
        visit.not_provided(f"runs `{shlex.join(process.argv)}`", "Add its reply with node.program().")
    except OSError as error:
        return process.complain(f"{process.name}: {error.filename}: {error.strerror}")
    finally:
        visit.identity = before


def find(process: Process) -> tools.Tool:
    """Raises OSError where starting the program would."""
    visit, word = process.visit, process.argv[0]
    paths = _paths(word, process.env, process.cwd)
    standard = (tools.ON_NODES if visit.is_on_node else tools.ON_ANY_HOST).get(process.name)
    if os.path.dirname(word) not in _STANDARD_FOLDERS or (
        visit.is_on_node and word in visit.host.files.missing
    ):
        standard = None
    given = [one for one in visit.host.programs if one.name in (process.name, *paths)]
    if matching := [one for one in reversed(given) if _matches(one, process.argv[1:])]:
        return partial(_reply, max(matching, key=lambda one: len(one.arguments)))
    if process.name == "printjob" and visit.is_on_node and process.argv[1:2] == ["-a"]:
        return lambda process: tools.ON_NODES["cat"](process.child(["printjob", *process.argv[2:]]))
    if process.name in visit.host.cluster.commands.names:
        if visit.is_on_node and "/" in word and visit.host.files.is_missing(paths[0]):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), word)
        # PBS's own folder is not on a hook's PATH, but a site may have linked the commands into one that is.
        if visit.is_isolated and word == process.name and f"{visit.conf['PBS_EXEC']}/bin/{word}" not in paths:
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), word)
        return _run_pbs_command
    return standard or _find_file(process, paths, is_given=bool(given))


def _find_file(process: Process, paths: list[str], is_given: bool) -> tools.Tool:
    visit, word = process.visit, process.argv[0]
    target = _target(next(filter(os.path.lexists, paths), ""))
    if os.path.basename(target) in visit.host.cluster.commands.names and not is_given:
        command = find(process.child([target, *process.argv[1:]]))
        return lambda process: command(process.child([target, *process.argv[1:]]))
    path = next(filter(os.path.isfile, paths), None)
    if path and not os.access(path, os.X_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), word)
    shell = _shell_of(_script(path)) if path and not is_given else []
    if path and shell and (visit.is_on_node or involves_cluster(visit, [path], process.env, process.cwd)):
        return lambda process: run(tools.STARTERS["sh"], process.child([*shell, path, *process.argv[1:]]))
    if not visit.is_on_node and not is_given:
        return _run_real
    files = visit.host.files
    with outside():
        is_absent = files.is_known(files.resolve(paths[0]).path) if "/" in word else word in files.missing
    if path or not is_absent:
        advice = f"Add its reply with node.program(), or say node.missing({word!r})."
        visit.not_provided(f"runs `{shlex.join(process.argv)}`", advice)
    raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), word)


def _paths(word: str, env: Mapping[str, str], cwd: str) -> list[str]:
    folders = [""] if "/" in word else env.get("PATH", os.defpath).split(":")
    return [os.path.normpath(os.path.join(cwd, folder, word)) for folder in folders]


def _target(path: str) -> str:
    """Where a symbolic link leads, or "" for any other path."""
    return os.path.realpath(path) if os.path.islink(path) else ""


def _matches(program: Program, arguments: list[str]) -> bool:
    return len(arguments) >= len(program.arguments) and all(
        word == pattern or fnmatchcase(word, pattern)
        for word, pattern in zip(arguments, program.arguments, strict=False)
    )


def _script(path: str) -> str:
    """The text of a file, or "" for a compiled program."""
    try:
        with open(path, "rb") as file:
            start = file.read(1024)
            return "" if b"\0" in start else os.fsdecode(start + file.read(_LONGEST_SCRIPT_BYTES))
    except OSError:
        return ""


def _shell_of(script: str) -> list[str]:
    words = script.partition("\n")[0].removeprefix("#!").split() if script.startswith("#!") else []
    words = words[1:] if words[:1] == ["/usr/bin/env"] else words
    return words if words and os.path.basename(words[0]) in tools.SHELLS else []


def _show(process: Process, output: Output) -> int:
    process.stdout.write(os.fsencode(output.stdout))
    process.stderr.write(os.fsencode(output.stderr))
    return output.returncode


def _reply(program: Program, process: Process) -> int:
    process.stopwatch.spend(program.seconds)
    with outside():
        try:
            output = program.reply(process.as_call())
        except Exception as error:
            process.visit.fail_for(
                error, f"the test's reply to `{shlex.join(process.argv)}` raised {error!r}"
            )
    return _show(process, output)


def _run_pbs_command(process: Process) -> int:
    visit, call = process.visit, process.as_call()
    host, commands, event = visit.host, visit.host.cluster.commands, visit.context.request.event
    if visit.end_child:  # It would act on the child's copy of the server.
        visit.not_modelled(f"`{shlex.join(call.argv)}` in a forked child: start it with subprocess.Popen")
    visit.stamp_files()
    with outside():
        locate = partial(_real_path, process)
        blocks_server = not visit.is_on_node and event != "periodic"
        blocks_mom = visit.is_on_node and event not in IN_BACKGROUND and commands.needs_mom(call, host.name)
        if blocks_mom and event not in _MOM_WAITS:
            visit.not_modelled(f"`{shlex.join(call.argv)}` on a running job from an {event} hook")
        if (blocks_server or blocks_mom) and call.argv[1:] != ["--version"] and process.name != "tracejob":
            daemon = "the server" if blocks_server else f"the MoM of {host.name}"
            raise Blocked(
                f"`{shlex.join(call.argv)}` needs {daemon}, which waits for this {event} hook",
                partial(commands.run_later, call, host.name, locate),
            )
        try:
            return _show(process, commands.run(call, host.name, locate))
        except NotModelledError as error:
            visit.fail(error)


def _real_path(process: Process, name: str) -> Path:
    path = process.path(name)
    return Path(process.visit.host.files.resolve(path).real if process.visit.is_on_node else path)


def _pbs_by_path(visit: Visit) -> re.Pattern[str]:
    """Finds pbs.conf and PBS's programs, also those that fakepbs lacks."""
    others = re.escape(visit.conf["PBS_EXEC"]) + r"/(?:s?bin|unsupported)/pbs\w+"
    return re.compile(rf"/bin/(?:{'|'.join(visit.host.cluster.commands.names)})\b|{others}|/etc/pbs\.conf")


def involves_cluster(visit: Visit, argv: list[str], env: Mapping[str, str], cwd: str) -> bool:
    """Whether a process of a server's hook, or a script that it names, may use PBS or a given reply.

    So does one that runs `date` or `hostname` by its path, and would miss the one that is put on its PATH.
    """
    names = {*visit.host.cluster.commands.names, "pbs.conf", "PBS_CONF_FILE"}
    names |= {os.path.basename(program.name) for program in visit.host.programs}
    starts_others = os.path.basename(argv[0]) in tools.STARTERS
    line = " ".join(argv) if starts_others else ""
    words, seen, by_path = _WORD.findall(line) or argv[:1], set[str](), _pbs_by_path(visit)
    folders = [env.get("PATH", os.defpath), *_OWN_PATH.findall(line)]
    with outside():
        while words:
            if (
                os.path.basename(word := words.pop()) in names
                or word in _DECOYS_BY_PATH
                or by_path.search(word)
            ):
                return True
            paths = {*_paths(word, {"PATH": ":".join(folders)}, cwd), os.path.join(cwd, word)} - seen
            seen |= paths
            words.extend(filter(None, map(_target, paths)))
            for path in filter(os.path.isfile, paths):
                script = _script(path)
                if _shell_of(script) or (path.endswith(".sh") and not script.startswith("#!")):
                    words += _WORD.findall(re.sub(r"(?m)^\s*#.*", "", script))
                    folders += _OWN_PATH.findall(script)
    return False


def cut_off_from_pbs(visit: Visit, argv: list[str], env: Mapping[str, str], cwd: str) -> dict[str, str]:
    """The environment for a real process of a server's hook. With it, no PBS command reaches any server."""
    cluster = visit.host.cluster
    with outside():
        text = " ".join([*argv, *(_script(word) for word in argv[:2] if os.path.isfile(word))])
        program = next(filter(os.path.lexists, _paths(argv[0], env, cwd)), "")
        paths = {program, *(os.path.join(cwd, word) for word in _WORD.findall(text) if "/" in word)}
        text = " ".join([text, program, *map(_target, paths)])
        decoys = cluster.decoys
    is_reader = os.path.basename(argv[0]) in tools.ON_NODES
    if not is_reader and (match := _pbs_by_path(visit).search(text)):
        visit.not_modelled(
            f"{match[0]} in `{shlex.join(argv)}`: give that program's reply with node.program()"
        )
    visit.at_end.callback(_check_decoys, visit, argv)
    _watch_outputs(visit, argv, cwd)
    kept = {
        name: value
        for name, value in env.items()
        if not re.match("PBS_(SERVER|DEFAULT|PRIMARY|SECONDARY)", name)
    }
    path = f"{decoys}/bin:{env.get('PATH', os.defpath)}"
    for_decoys = {date_program.NOW_VARIABLE: f"{visit.context.time():f}", HOST_VARIABLE: visit.host.name}
    return kept | for_decoys | {"PATH": path, "PBS_CONF_FILE": str(decoys / "pbs.conf")}


def _watch_outputs(visit: Visit, argv: list[str], cwd: str) -> None:
    """A file that the command line names gets the cluster's time, if it is new or a temporary one."""
    with outside():
        for word in {*argv[1:], *_WORD.findall(" ".join(argv[1:]))}:
            path = os.path.normpath(os.path.join(cwd, word))
            if not os.path.lexists(path) or (os.path.isfile(path) and visit.host.files.is_shared(path)):
                visit.watch(path)


def with_clusters_conf(visit: Visit, argv: list[str]) -> list[str]:
    return [str(visit.host.cluster.home / "pbs.conf") if word == "/etc/pbs.conf" else word for word in argv]


def _check_decoys(visit: Visit, argv: list[str]) -> None:
    reached = visit.host.cluster.decoys / "reached"
    if reached.exists():
        name = reached.read_text().split()[0]
        reached.unlink()
        visit.not_modelled(
            f"{name} inside `{shlex.join(argv)}`: give that program's reply with node.program()"
        )


def _run_real(process: Process) -> int:
    visit = process.visit
    if process.identity.uid != 0:
        visit.not_modelled(
            f"`{shlex.join(process.argv)}` as another user: give its reply with node.program()"
        )
    argv = with_clusters_conf(visit, process.argv)
    env, content = (
        cut_off_from_pbs(visit, argv, process.env, process.cwd),
        os.fsencode(process.as_call().stdin),
    )
    with outside():
        try:
            done = subprocess.run(argv, input=content, capture_output=True, env=env, cwd=process.cwd)
        except FileNotFoundError:
            return process.complain(f"sh: 1: {argv[0]}: not found", 127)
    process.stdout.write(done.stdout)
    process.stderr.write(done.stderr)
    return done.returncode
