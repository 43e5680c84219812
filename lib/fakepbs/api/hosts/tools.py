"""The standard programs that a host has without being given them.

Each knows its common options, and raises `getopt.GetoptError` for any other.
"""

import getopt
import operator
import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from fakepbs.api.hosts import date_program
from fakepbs.api.hosts.process import Process, Stopwatch, TimedOut
from fakepbs.api.hosts.shell import run_shell
from fakepbs.api.hosts.visit import Identity, outside

Tool = Callable[[Process], int | None]
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FILE_TESTS: dict[str, Callable[[str], bool]] = {
    "-e": lambda path: os.path.exists(path),
    "-f": lambda path: os.path.isfile(path),
    "-d": lambda path: os.path.isdir(path),
    "-L": lambda path: os.path.islink(path),
    "-s": lambda path: os.path.exists(path) and os.path.getsize(path) > 0,
    "-r": lambda path: os.access(path, os.R_OK),
    "-w": lambda path: os.access(path, os.W_OK),
    "-x": lambda path: os.access(path, os.X_OK),
}


def _unknown() -> NoReturn:
    raise getopt.GetoptError("unknown use")


def _parsed(
    process: Process, letters: str, stops_at_operand: bool = False
) -> tuple[dict[str, str], list[str]]:
    options, operands = (getopt.getopt if stops_at_operand else getopt.gnu_getopt)(process.argv[1:], letters)
    return {name[1:]: value for name, value in options}, operands


def _seconds(text: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)([smhd]?)", text) or _unknown()
    return float(match[1]) * _UNIT_SECONDS[match[2]]


def _timeout(process: Process) -> int:
    options, (limit, *argv) = _parsed(process, "s:k:", stops_at_operand=True)
    outer = process.stopwatch
    inner = Stopwatch(min(_seconds(limit) or float("inf"), outer.deadline_seconds - outer.seconds))
    try:
        status = process.start(replace(process.child(argv), stopwatch=inner))
    except TimedOut:
        status = 137 if options.get("s") in ("9", "KILL", "SIGKILL") else 124
    outer.spend(inner.seconds)
    return status


def _wrapper(letters: str, process: Process) -> int:
    return process.start(process.child(_parsed(process, letters, stops_at_operand=True)[1] or _unknown()))


def _env(process: Process) -> int:
    options, words = _parsed(process, "i", stops_at_operand=True)
    env = {} if "i" in options else dict(process.env)
    while words and "=" in words[0]:
        name, _, env[name] = words.pop(0).partition("=")
    if not words:
        process.print("".join(f"{name}={value}\n" for name, value in env.items()))
    return process.start(replace(process.child(words), env=env)) if words else 0


def _as_user(process: Process, user: str, argv: list[str]) -> int:
    host = process.visit.host
    if user not in host.accounts.all():
        return process.complain(f"{process.name}: user {user} does not exist")
    if process.identity.uid != 0 or not argv:
        _unknown()
    env = process.env | {"USER": user, "LOGNAME": user, "HOME": host.accounts.all()[user].home}
    return process.start(replace(process.child(argv), identity=Identity.of(host, user), env=env))


def _su(process: Process) -> int:
    options, operands = _parsed(process, "lmc:s:u:")
    if "u" in options:
        return _as_user(process, options["u"], operands)
    user = next((word for word in operands if word != "-"), "root")
    return _as_user(process, user, ["sh", "-c", options["c"]] if "c" in options else [])


def _sudo(process: Process) -> int:
    options, argv = _parsed(process, "nEHu:", stops_at_operand=True)
    return _as_user(process, options.get("u", "root"), argv)


def _xargs(process: Process) -> int:
    options, argv = _parsed(process, "rn:", stops_at_operand=True)
    words, argv = shlex.split(os.fsdecode(process.stdin.read())), argv or ["echo"]
    size = int(options.get("n", len(words) or 1))
    batches = [words[at : at + size] for at in range(0, len(words), size)] or ([] if "r" in options else [[]])
    statuses = [process.start(process.child(argv + batch)) for batch in batches]
    return 123 if any(statuses) else 0


def _echo(process: Process) -> None:
    words = process.argv[1:]
    if any("\\" in word for word in words) or words[:1] == ["-e"]:
        _unknown()  # The shells that /bin/sh may be differ in these.
    process.print(" ".join(words[1:]) if words[:1] == ["-n"] else " ".join(words) + "\n")


def _holds(process: Process, words: list[str]) -> bool:
    match words:
        case [] | [_]:
            return any(words)
        case [left, "=" | "==" | "!=" as sign, right]:
            return (left == right) != (sign == "!=")
        case [left, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" as sign, right]:
            return bool(getattr(operator, sign[1:])(int(left), int(right)))
        case ["!", *rest]:
            return not _holds(process, rest)
        case ["-z" | "-n" as sign, text]:
            return bool(text) == (sign == "-n")
        case [sign, name] if sign in _FILE_TESTS:
            return _FILE_TESTS[sign](process.path(name))
    _unknown()


def _test(process: Process) -> int:
    try:
        return int(not _holds(process, process.argv[1 : -1 if process.name == "[" else None]))
    except ValueError:
        return process.complain(f"{process.name}: Illegal number", 2)


def _each_file(letters: str, act: Callable[[str, dict[str, str]], object], first: str = "") -> Tool:
    """A tool that does one thing to each operand. The operand called `first` comes before the files."""

    def tool(process: Process) -> int:
        options, names = _parsed(process, letters)
        if first:
            options[first] = names.pop(0) if names else ""
        status = 0 if names or "f" in options else process.complain(f"{process.name}: missing operand")
        for name in names:
            try:
                for path in (
                    _with_contents(process.path(name)) if "R" in options and first else [process.path(name)]
                ):
                    act(path, options)
            except (OSError, LookupError) as error:
                status = process.complain(f"{process.name}: {name}: {getattr(error, 'strerror', error)}")
        return status

    return tool


def _with_contents(path: str) -> list[str]:
    return [path, *(str(inner) for inner in Path(path).rglob("*") if not inner.is_symlink())]


def _mkdir(path: str, options: dict[str, str]) -> None:
    if "p" not in options or not os.path.isdir(path):
        (os.makedirs if "p" in options else os.mkdir)(path)
        if "m" in options:
            _chmod(path, {"mode": options["m"]})


def _rm(path: str, options: dict[str, str]) -> None:
    if os.path.normpath(path).strip("/") == "" and path:
        raise LookupError("it is dangerous to operate recursively on '/'")
    if options.keys() & {"r", "R"} and os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        with suppress(*[FileNotFoundError] if "f" in options else []):
            os.remove(path)


def _chmod(path: str, options: dict[str, str]) -> None:
    if re.fullmatch("[0-7]{1,4}", options["mode"]):
        return os.chmod(path, int(options["mode"], 8))
    who, sign, rights = (re.fullmatch("([ugoa]*)([-+])([rwx]+)", options["mode"]) or _unknown()).groups()
    classes = sum(
        {"u": 0o100, "g": 0o10, "o": 1}[one] for one in set("ugo" if "a" in who or not who else who)
    )
    bits, mode = classes * sum({"r": 4, "w": 2, "x": 1}[one] for one in set(rights)), os.stat(path).st_mode
    return os.chmod(path, stat.S_IMODE(mode | bits if sign == "+" else mode & ~bits))


def _chown(path: str, options: dict[str, str]) -> None:
    user, _, group = options["owner"].partition(":")
    shutil.chown(path, *(int(name) if name.isdigit() else name or None for name in (user, group)))  # type: ignore[arg-type]


def _transfer(letters: str, act: Callable[[str, str], object], process: Process) -> None:
    *sources, target = _parsed(process, letters)[1]
    for source in sources:
        act(process.path(source), process.path(target))


def _tee(process: Process) -> None:
    options, names = _parsed(process, "a")
    content = process.stdin.read()
    for name in names:
        with open(process.path(name), "ab" if "a" in options else "wb") as file:
            file.write(content)
    process.stdout.write(content)


def _cat(process: Process) -> None:
    for name in _parsed(process, "")[1] or ["-"]:
        process.stdout.write(process.stdin.read() if name == "-" else Path(process.path(name)).read_bytes())


def _filter(letters: str, own_operands: int, process: Process) -> int:
    """Run the tester's own filter on a pipe, with options that can neither write nor start anything."""
    words = [
        re.sub(r"^-(\d+)$", r"-n\1", word) if process.name in ("head", "tail") else word
        for word in process.argv
    ]
    options, operands = getopt.gnu_getopt(words[1:], letters)
    own_operands = 0 if any(name == "-e" for name, _ in options) else own_operands
    own, files = operands[:own_operands], operands[own_operands:]
    is_unsafe = process.name == "awk" and re.search(
        r"system|getline|ARGV|@|(?<!\|)\|(?!\|)|(?s:print.*>)", own[0]
    )
    if is_unsafe or files[1:] or (files and process.name == "wc"):
        _unknown()
    content = Path(process.path(files[0])).read_bytes() if files else process.stdin.read()
    argv = [process.name, *(["--sandbox"] if process.name == "sed" else [])]
    argv += [
        *(word for name, value in options for word in ([name, value] if name[1] + ":" in letters else [name]))
    ]
    return _borrowed(process, [*argv, "--", *own], content)


def _date(process: Process) -> int:
    return _borrowed(process, date_program.command(process.argv[1:], process.visit.context.time()))


def _pure(process: Process) -> int:
    """Run a program of the tester's whose output depends on its arguments alone."""
    return _borrowed(process, [process.name, *process.argv[1:]])


def _borrowed(process: Process, argv: list[str], content: bytes = b"") -> int:
    env = {"PATH": os.defpath} | {name: value for name, value in process.env.items() if name == "TZ"}
    with outside():
        done = subprocess.run(argv, input=content, capture_output=True, env=env)
    if b"sandbox" in done.stderr:
        _unknown()
    process.stdout.write(done.stdout)
    process.stderr.write(done.stderr)
    return done.returncode


def _hostname(process: Process) -> None:
    options, operands = _parsed(process, "sf")
    name = _unknown() if operands else process.visit.host.name
    process.print((name.partition(".")[0] if "s" in options else name) + "\n")


def _which(process: Process) -> int:
    (name,) = _parsed(process, "v")[1]
    found = shutil.which(name, path=process.env.get("PATH"))
    process.print(found + "\n" if found else "")
    return int(not found)


def _sleep(process: Process) -> None:
    process.stopwatch.spend(sum(map(_seconds, process.argv[1:])))


SHELLS = ("sh", "bash", "dash", "ksh")
STARTERS: dict[str, Tool] = {
    **dict.fromkeys(SHELLS, run_shell),
    **dict.fromkeys(("su", "runuser"), _su),
    "env": _env,
    "nice": partial(_wrapper, "n:"),
    "nohup": partial(_wrapper, ""),
    "setsid": partial(_wrapper, ""),
    "sudo": _sudo,
    "timeout": _timeout,
    "xargs": _xargs,
}
"""The programs that run another."""
ON_ANY_HOST: dict[str, Tool] = {
    **STARTERS,
    **dict.fromkeys(("test", "["), _test),
    "cat": _cat,
    "command": lambda process: _which(process) if "-v" in process.argv[1:2] else _wrapper("", process),
    "date": _date,
    "echo": _echo,
    "false": lambda process: 1,
    "hostname": _hostname,
    "sleep": _sleep,
    "true": lambda process: 0,
    "which": _which,
}
ON_NODES: dict[str, Tool] = {
    **ON_ANY_HOST,
    **dict.fromkeys(("basename", "dirname", "expr", "printf", "seq"), _pure),
    "awk": partial(_filter, "F:v:", 1),
    "chmod": _each_file("R", _chmod, first="mode"),
    "chown": _each_file("R", _chown, first="owner"),
    "cp": partial(_transfer, "f", shutil.copy),
    "cut": partial(_filter, "sd:f:c:", 0),
    "grep": partial(_filter, "EFPcivwxoqsnhe:m:A:B:", 1),
    "head": partial(_filter, "n:c:", 0),
    "mkdir": _each_file("pm:", _mkdir),
    "mv": partial(_transfer, "f", shutil.move),
    "rm": _each_file("rRf", _rm),
    "rmdir": _each_file("", lambda path, _: os.rmdir(path)),
    "sed": partial(_filter, "nrEe:", 1),
    "sort": partial(_filter, "nruhVk:t:", 0),
    "tail": partial(_filter, "n:c:", 0),
    "tee": _tee,
    "touch": _each_file("", lambda path, _: Path(path).touch()),
    "tr": partial(_filter, "dsc", 2),
    "uniq": partial(_filter, "cdu", 0),
    "wc": partial(_filter, "lwc", 0),
}
