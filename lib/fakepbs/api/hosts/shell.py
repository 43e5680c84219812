"""A small shell. A real one would run the tester's programs, and redirect into the tester's files."""

import glob
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from fakepbs.api.hosts.process import Blocked, Process, Stopwatch, TimedOut
from fakepbs.api.hosts.shell_syntax import (
    Command,
    Compound,
    Redirection,
    Simple,
    UnknownSyntax,
    Word,
    expandable,
    parse,
)

_LOOP_SECONDS = 0.01
"""What each round of a `while` takes, so that an endless one runs into the hook's alarm."""
_EXPANSION = re.compile(r"(\w+|[?$@*#])(?:(:?-|%%?|##?)(.*))?", re.DOTALL)
_MODES = {"<": "rb", ">": "wb", ">>": "ab"}


class _Leave(Exception):
    def __init__(self, keyword: str, status: int) -> None:
        self.keyword = keyword
        self.status = status


def run_shell(process: Process) -> int:
    """`sh`, with its options and then a script's text, a script's name or nothing."""
    words, options = process.argv[1:], set[str]()
    while words and words[0].startswith("-"):
        flags = words.pop(0)
        options |= {*flags[1:], *([words.pop(0)] if flags.endswith("o") else [])}
    if not options <= {*"celuxo", "pipefail"}:
        process.visit.not_modelled(f"the options of `{' '.join(process.argv)}`")
    if "c" in options:
        text, arguments = words[0], words[1:] or ["sh"]
    elif words:
        text, arguments = Path(process.path(words[0])).read_text(), words
    else:
        text, arguments = os.fsdecode(process.stdin.read()), ["sh"]
    try:
        return _Shell(process.child(arguments), options).subshell(parse(text))
    except UnknownSyntax as unknown:
        process.visit.not_modelled(
            f"this shell syntax: {unknown}. Give the script's reply with node.program()"
        )


@dataclass(slots=True)
class _Shell:
    process: Process
    options: set[str]
    variables: dict[str, str] = field(default_factory=dict)
    """Those that are not exported."""
    functions: dict[str, Command] = field(default_factory=dict)
    status: int = 0
    is_tested: bool = False
    """Whether this runs as a condition, where `set -e` does not apply."""

    def subshell(self, command: Command, **streams: object) -> int:
        process = replace(self.process.child(self.process.argv), **streams)  # type: ignore[arg-type]
        copy = replace(self, process=process, options=set(self.options), variables=dict(self.variables))
        try:
            return copy.run(command)
        except _Leave as leave:
            return leave.status

    def run(self, command: Command) -> int:
        kind = command.kind if isinstance(command, Compound) else "simple"
        try:
            self.status = (
                self._simple(command) if isinstance(command, Simple) else _KINDS[kind](self, command)
            )
        except Blocked as blocked:
            if kind not in ("simple", "redirect", "("):
                blocked.run_later = None
            raise
        if (
            self.status
            and "e" in self.options
            and not self.is_tested
            and kind in ("simple", "|", "(", "redirect")
        ):
            raise _Leave("exit", self.status)
        return self.status

    def holds(self, command: Command) -> bool:
        before, self.is_tested = self.is_tested, True
        try:
            return self.run(command) == 0
        finally:
            self.is_tested = before

    def assign(self, name: str, value: str) -> None:
        (self.process.env if name in self.process.env else self.variables)[name] = value

    def _variable(self, expression: str) -> str:
        if not (match := _EXPANSION.fullmatch(expression)):
            raise UnknownSyntax("${" + expression + "}")
        name, operator, operand = match.groups()
        argv = self.process.argv
        special = {"?": self.status, "$": os.getpid(), "#": len(argv) - 1, "PWD": self.process.cwd}
        known = {**self.variables, **self.process.env, **{key: str(value) for key, value in special.items()}}
        known |= {str(index): word for index, word in enumerate(argv)} | dict.fromkeys(
            "@*", " ".join(argv[1:])
        )
        value = known.get(name)
        if operator in ("-", ":-") and (value is None or (operator == ":-" and not value)):
            return self.text(expandable(operand))
        if value is None and "u" in self.options:
            raise _Leave("exit", self.process.complain(f"sh: {name}: parameter not set", 2))
        if operator and operator[0] in "%#":
            return _trimmed(value or "", operator, self.text(expandable(operand)))
        return value or ""

    def _value(self, kind: str, value: str | Command) -> str:
        if isinstance(value, str):
            return self._variable(value) if kind == "variable" else value
        output = io.BytesIO()
        self.status = self.subshell(Compound(";", [value]), stdout=output)
        return os.fsdecode(output.getvalue()).rstrip("\n")

    def text(self, word: Word) -> str:
        return "".join(self._value(part.kind, part.value) for part in word)

    def fields(self, words: list[Word]) -> Iterator[str]:
        for word in words:
            if word == (("variable", "@", True),):
                yield from self.process.argv[1:]
                continue
            for text, pattern in self._split(word):
                is_pattern = pattern != glob.escape(text)
                yield from (is_pattern and sorted(glob.glob(pattern, root_dir=self.process.cwd))) or [text]

    def _split(self, word: Word) -> Iterator[tuple[str, str]]:
        """Each field of a word, as text and as a pattern of file names."""
        text, pattern, has_field = "", "", False
        for kind, value, is_quoted in word:
            whole = self._value(kind, value)
            for index, piece in enumerate(
                [whole] if is_quoted or kind == "text" else re.split(r"\s+", whole)
            ):
                if index and has_field:
                    yield text, pattern
                    text, pattern, has_field = "", "", False
                text, pattern = text + piece, pattern + (glob.escape(piece) if is_quoted else piece)
                has_field = has_field or is_quoted or bool(piece)
        if has_field:
            yield text, pattern

    def _simple(self, command: Simple) -> int:
        if not command.words:
            for name, word in command.assignments:
                self.assign(name, self.text(word))
            substitutes = any(part.kind == "command" for _, word in command.assignments for part in word)
            return self.status if substitutes else 0
        is_declaration = command.words[0][0].value in ("export", "local")
        argv = (
            [self.text(word) for word in command.words]
            if is_declaration
            else list(self.fields(command.words))
        )
        child = self.process.child(argv)
        child.env |= {name: self.text(word) for name, word in command.assignments}
        if not argv:
            return 0
        if argv[0] in self.functions:
            return self._call(self.functions[argv[0]], [self.process.argv[0], *argv[1:]])
        if argv[0] in _BUILT_IN:
            return _BUILT_IN[argv[0]](self, child) or 0
        return child.start(child)

    def _call(self, body: Command, argv: list[str]) -> int:
        before, self.process.argv = self.process.argv, argv
        try:
            return self.run(body)
        except _Leave as leave:
            if leave.keyword != "return":
                raise
            return leave.status
        finally:
            self.process.argv = before

    def sequence(self, command: Compound) -> int:
        return [0, *map(self.run, command.parts)][-1]

    def and_or(self, command: Compound) -> int:
        first, second = command.parts
        return self.run(second) if self.holds(first) == (command.kind == "&&") else self.status

    def pipe(self, command: Compound) -> int:
        stdin, statuses = self.process.stdin, []
        for part in command.parts[:-1]:
            output = io.BytesIO()
            statuses.append(self.subshell(part, stdin=stdin, stdout=output))
            stdin = io.BytesIO(output.getvalue())
        statuses.append(self.subshell(command.parts[-1], stdin=stdin))
        return next(filter(None, reversed(statuses)), 0) if "pipefail" in self.options else statuses[-1]

    def background(self, command: Compound) -> int:
        try:
            with suppress(TimedOut):
                self.subshell(command.parts[0], stopwatch=Stopwatch(self.process.stopwatch.deadline_seconds))
        except Blocked as blocked:
            if not blocked.run_later:
                self.process.visit.not_modelled(f"a script that goes on after the hook has ended: {blocked}")
            blocked.run_later()
        return 0

    def choice(self, command: Compound) -> int:
        condition, *branches = command.parts
        chosen = branches[:1] if self.holds(condition) else branches[1:]
        return self.run(chosen[0]) if chosen else 0

    def case(self, command: Compound) -> int:
        subject = self.text(command.words[0])
        for branch in command.parts:
            assert isinstance(branch, Compound)
            if any(
                fnmatchcase(subject, pattern) for word in branch.words for _, pattern in self._split(word)
            ):
                return self.run(branch.parts[0])
        return 0

    def _rounds(self, command: Compound) -> Iterator[None]:
        for value in list(self.fields(command.words)):
            self.assign(command.name, value)
            yield
        while command.kind != "for" and self.holds(command.parts[0]) == (command.kind == "while"):
            self.process.stopwatch.spend(_LOOP_SECONDS)
            yield

    def loop(self, command: Compound) -> int:
        status = 0
        for _ in self._rounds(command):
            try:
                status = self.run(command.parts[-1])
            except _Leave as leave:
                if leave.keyword == "break":
                    return 0
                if leave.keyword != "continue":
                    raise
        return status

    def define(self, command: Compound) -> int:
        self.functions[command.name] = command.parts[0]
        return 0

    def redirect(self, command: Compound) -> int:
        with ExitStack() as stack:
            try:
                for redirection in command.redirections:
                    stack.enter_context(self._redirected(redirection))
            except OSError as error:
                return self.process.complain(f"sh: cannot open {error.filename}: {error.strerror}", 2)
            return self.run(command.parts[0])

    @contextmanager
    def _redirected(self, redirection: Redirection) -> Iterator[None]:
        process, operator, target = self.process, redirection.operator, self.text(redirection.target)
        if redirection.descriptor > 2 or (operator.endswith("&") and target not in ("1", "2")):
            raise UnknownSyntax(f"{redirection.descriptor}{operator}{target}")
        name = ("stdin", "stdout", "stderr")[redirection.descriptor]
        with ExitStack() as stack:
            if operator.endswith("&"):
                stream = process.stdout if target == "1" else process.stderr
            elif operator.startswith("<<"):
                stream = io.BytesIO(os.fsencode(target + "\n" * (operator == "<<<")))
            elif operator == "<":
                stream = io.BytesIO(Path(process.path(target)).read_bytes())
            else:
                stream = stack.enter_context(open(process.path(target), _MODES[operator], buffering=0))
            stack.callback(setattr, process, name, getattr(process, name))
            setattr(process, name, stream)
            yield

    def leave(self, call: Process) -> int:
        if call.argv[1:] and (call.name in ("break", "continue") or not call.argv[1].isdigit()):
            raise UnknownSyntax(" ".join(call.argv))
        raise _Leave(call.name, int(call.argv[1]) % 256 if call.argv[1:] else self.status)

    def replace_with(self, call: Process) -> int:
        if not call.argv[1:]:
            raise UnknownSyntax("exec without a command")
        raise _Leave("exit", call.start(call.child(call.argv[1:])))

    def change_folder(self, call: Process) -> int:
        folder = os.path.normpath(call.path([call.env.get("HOME", "."), *call.argv[1:]][-1]))
        if not os.path.isdir(folder):
            return call.complain(f"sh: cd: can't cd to {folder}", 2)
        self.process.cwd = folder
        return 0

    def declare(self, call: Process) -> None:
        for word in call.argv[1:]:
            name, has_value, value = word.partition("=")
            if has_value:
                self.assign(name, value)
            if call.name == "export" and name in self.variables:
                self.process.env[name] = self.variables.pop(name)

    def unset(self, call: Process) -> None:
        for name in call.argv[1:]:
            self.variables.pop(name, None)
            self.process.env.pop(name, None)

    def set_options(self, call: Process) -> None:
        if not re.fullmatch(r"([-+][eux]*(o pipefail)? )+", " ".join(call.argv[1:]) + " "):
            raise UnknownSyntax(" ".join(call.argv))
        for sign, letters, name in re.findall(r"([-+])([eux]*)(?:o (\w+))?", " ".join(call.argv[1:])):
            (self.options.update if sign == "-" else self.options.difference_update)({*letters, name})

    def shift(self, call: Process) -> None:
        self.process.argv = [self.process.argv[0], *self.process.argv[1 + int([*call.argv, "1"][1]) :]]

    def source(self, call: Process) -> int:
        return self._call(parse(Path(call.path(call.argv[1])).read_text()), self.process.argv)

    def read(self, call: Process) -> int:
        names = [word for word in call.argv[1:] if word != "-r"]
        if not all(map(str.isidentifier, names)):
            raise UnknownSyntax(" ".join(call.argv))
        line, separator = os.fsdecode(call.stdin.readline()), (self.variables | call.env).get("IFS")
        if separator is None:
            values = line.strip().split(None, len(names) - 1)
        else:
            values = re.split(f"[{re.escape(separator)}\0]", line.rstrip("\n"), maxsplit=len(names) - 1 or -1)
        for name, value in zip(names, [*values, *[""] * len(names)], strict=False):
            self.assign(name, value)
        return 0 if line.endswith("\n") else 1


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """`${value#pattern}` and its three relatives."""
    sizes = range(len(value), -1, -1) if len(operator) == 2 else range(len(value) + 1)
    for size in sizes:
        cut = size if operator[0] == "#" else len(value) - size
        dropped, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if fnmatchcase(dropped, pattern):
            return kept
    return value


_KINDS: dict[str, Callable[[_Shell, Compound], int]] = {
    **dict.fromkeys((";", "{"), _Shell.sequence),
    **dict.fromkeys(("&&", "||"), _Shell.and_or),
    **dict.fromkeys(("for", "while", "until"), _Shell.loop),
    "(": lambda shell, command: shell.subshell(command.parts[0]),
    "!": lambda shell, command: int(shell.holds(command.parts[0])),
    "|": _Shell.pipe,
    "&": _Shell.background,
    "if": _Shell.choice,
    "case": _Shell.case,
    "function": _Shell.define,
    "redirect": _Shell.redirect,
}
_BUILT_IN: dict[str, Callable[[_Shell, Process], int | None]] = {
    **dict.fromkeys(("exit", "return", "break", "continue"), _Shell.leave),
    **dict.fromkeys((".", "source"), _Shell.source),
    **dict.fromkeys(("export", "local"), _Shell.declare),
    ":": lambda shell, call: 0,
    "cd": _Shell.change_folder,
    "exec": _Shell.replace_with,
    "read": _Shell.read,
    "set": _Shell.set_options,
    "shift": _Shell.shift,
    "unset": _Shell.unset,
}
