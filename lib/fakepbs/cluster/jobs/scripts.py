"""Predicts how long a job runs and how it exits, by reading its script. Nothing is executed.

`sleep N` takes N seconds; `exit N`, `true` and `false` set the status; `sh -c`, `set -e`, `&&`, `||`, `{ }`
and `case` are followed. Any other command succeeds at once. Where that could give a wrong answer, as with a
loop around a `sleep` or a test before an `exit`, it raises NotModelledError.
"""

import fnmatch
import os.path
import re
import shlex
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.jobs import tasks
from fakepbs.cluster.state.model import Behaviour, Program, Task

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SLEEP = re.compile(r"(\d+\.?\d*|\.\d+)([smhd]?)")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TOKEN = re.compile(
    r"""\#[^\n]*|(;;|&&|\|\||[;\n()|]|(?:[<>]&|&>|\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s;()|&])+|&)"""
)
_SEPARATORS = (";", "\n", "&&", "||", ";;")
_BLOCK_ENDS = {
    "{": "}",
    "(": ")",
    "if": "fi",
    "for": "done",
    "while": "done",
    "until": "done",
    "case": "esac",
}
_DECISIVE = frozenset(["sleep", "pbs_sleep", "exit", "false", "eval", *_SHELLS])
_MENTION = re.compile(r"\b(sleep|exit|false)\b")
_WRAPPERS = ("exec", "export", "time", "env", "nohup")
_REDIRECTION = re.compile(r"(?:\d?[<>]+|&>)(.*)")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<(?!<)(-?)[ \t]*\\?(["']?)([A-Za-z_][\w.-]*)\2""")
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", re.DOTALL)
_VARIABLE = re.compile(r"(?<!\\)\$(?:\{([A-Za-z_]\w*)(:?[-=?+])?|([A-Za-z_]\w*))")
_ALWAYS_SET = re.compile(
    r"PBS_(JOBID|JOBNAME|JOBDIR|NODEFILE|QUEUE|ENVIRONMENT)|HOME|USER|LOGNAME|PATH|PWD|SHELL|TMPDIR|NCPUS"
    r"|OMP_NUM_THREADS|HOSTNAME|RANDOM|SECONDS|UID"
)
_HARMLESS_OPTIONS = re.compile(r"[-+][euxvlaEmhfBCo]+")


def predict(program: Program, environment: Mapping[str, str], accepted: Sequence[bool] = ()) -> Behaviour:
    """`accepted` says what the hooks have made of the script's first tasks."""
    shell = _Shell(environment, accepted)
    if program.command:
        shell.execute(list(program.command))
        return Behaviour(shell.seconds, shell.status, sleeps=True, tasks=shell.tasks)
    if program.script.startswith("#!"):
        first = program.script.split("\n")[0]
        words = first[2:].split()
        at = next((at for at, word in enumerate(words) if os.path.basename(word) in _SHELLS), None)
        if at is None:
            raise _unmodelled(first)
        shell.take_options(words[at + 1 :])
    shell.read(program.script)
    return Behaviour(shell.seconds, shell.status, sleeps=True, tasks=shell.tasks)


def _unmodelled(what: str) -> NotModelledError:
    return NotModelledError(
        f"fakepbs cannot tell how a job with `{what}` in its script runs: say so with Cluster.set_behaviour()"
    )


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token]


def _without_here_documents(script: str) -> str:
    """Drop each here-document's text. Raise if it could be a program that sleeps or exits."""
    kept = []
    lines = script.split("\n")
    while lines:
        kept.append(line := lines.pop(0))
        words = _tokens(line) if "<<" in line else []
        unquoted = " ".join(word for word in words if "<<" not in word or not re.match("[^<]*[\"']", word))
        for tabs, _, end in _HERE_DOCUMENT.findall(unquoted):
            ends = [at for at, one in enumerate(lines) if (one.lstrip("\t") if tabs else one) == end]
            if not ends:
                raise _unmodelled(line)
            text, lines = "\n".join(lines[: ends[0]]), lines[ends[0] + 1 :]
            files = re.findall(r">\s*(?:\S*/)?([\w.-]+)", line)
            is_used = any(file in later for file in files for later in lines)
            is_only_text = words[0] in ("cat", ":") and "|" not in words and not re.search(r"`|\$\(", text)
            if _MENTION.search(text) and (is_used or not is_only_text):
                raise _unmodelled(line)
    return "\n".join(kept)


def _command_length(tokens: list[str]) -> int:
    """How many tokens the first command has. A block, such as a loop or a function, is one command."""
    ends: list[str] = []
    for at, token in enumerate(tokens):
        is_heading = at > 1 and _function_name(tokens[:at]) and not {"{", "}"}.intersection(tokens[:at])
        if token in _SEPARATORS and not ends and not is_heading:
            return at
        begins = not at or is_heading or tokens[at - 1] in (*_SEPARATORS, "then", "else", "do", ")", "{", "!")
        if token in _BLOCK_ENDS and begins:
            ends.append(_BLOCK_ENDS[token])
        elif ends[-1:] == [token]:
            ends.pop()
    if ends:
        raise _unmodelled(f"no closing {ends[-1]}")
    return len(tokens)


def _is_simple(words: list[str]) -> bool:
    return {*_BLOCK_ENDS, "&", "|"}.isdisjoint(words)


def _function_name(words: list[str]) -> str | None:
    """The name of the function that these words define, if they do."""
    if words[0] == "function":
        return "".join(words[1:2])
    return words[0] if words[1:3] == ["(", ")"] and "=" not in words[0] else None


class _Shell:
    def __init__(self, environment: Mapping[str, str], accepted: Sequence[bool]) -> None:
        self.accepted = accepted
        self.tasks: list[Task] = []
        self.variables = dict(environment)
        self.seconds = 0.0
        self.background_until = 0.0
        """When the last of the tasks that were started with `&` ends."""
        self.status = 0
        self.exited = False
        self.exits_on_error = False
        self.exits_on_unset = False
        self.named: set[str] = set()
        """The words of the script, any of which may be a variable that it sets."""
        self.decisive = set(_DECISIVE)

    def read(self, script: str) -> None:
        tokens = _tokens(_without_here_documents(script.replace("\\\n", "")))
        for token in tokens:
            if re.search("[\"']", _QUOTED.sub("", token)):
                raise _unmodelled(token)
        self.named |= set(re.findall(r"(?<![\w${])\w+|(?<=\$\{)\w+(?=:?=)", " ".join(tokens)))
        self._follow(tokens, is_tested=False)

    def take_options(self, words: list[str]) -> None:
        """Follow the options of `set`, or of a shell's command line."""
        for before, word in zip(["", *words], words, strict=False):
            if word == "--":
                return
            if word == "nounset" or (_HARMLESS_OPTIONS.fullmatch(word) and "u" in word):
                self.exits_on_unset = (before if word == "nounset" else word).startswith("-")
            if word == "errexit" or (_HARMLESS_OPTIONS.fullmatch(word) and "e" in word):
                self.exits_on_error = (before if word == "errexit" else word).startswith("-")
            elif word == "noexec" or (re.fullmatch(r"-\w+", word) and not _HARMLESS_OPTIONS.fullmatch(word)):
                raise _unmodelled(word)

    def _is_decisive(self, words: list[str]) -> bool:
        """Whether these words could change a job's length or its exit status."""
        return any(os.path.basename(word.strip("`")) in self.decisive for word in words)

    def _follow(self, tokens: list[str], *, is_tested: bool) -> None:
        """`is_tested` says that `&&`, `||` or `!` reads the status, so that `set -e` does not act on it."""
        skip = False
        while tokens and not self.exited:
            end = _command_length(tokens)
            words, separator, tokens = tokens[:end], tokens[end : end + 1], tokens[end + 1 :]
            has_sequel = separator in (["&&"], ["||"])
            if words and not skip:
                is_last = all(token in _SEPARATORS for token in tokens)
                ends_script = not (has_sequel or is_tested) and (self.exits_on_error or is_last)
                if words[0] in ("[", "[[", "test") and (
                    ends_script or self._reads_status(tokens, has_sequel)
                ):
                    raise _unmodelled(" ".join(words))
                self._command(words, is_tested=is_tested or has_sequel)
            if words:
                skip = separator == (["||"] if self.status == 0 else ["&&"])

    def _reads_status(self, tokens: list[str], has_sequel: bool) -> bool:
        """Whether the status of the command before these tokens decides anything."""
        while has_sequel and tokens:
            end = _command_length(tokens)
            if self._is_decisive(tokens[:end]) or any("=" in word for word in tokens[:end][:2]):
                return True
            has_sequel, tokens = not end or tokens[end : end + 1] in (["&&"], ["||"]), tokens[end + 1 :]
        return any("$?" in word for word in tokens[: _command_length(tokens)]) or tokens[:2] == ["exit", "\n"]

    def _command(self, words: list[str], *, is_tested: bool) -> None:
        if words[0] == "!" and words[1:]:
            self._command(words[1:], is_tested=True)
            self.status = self.status if self.exited else int(not self.status)
        elif words[0] == "{" and words[-1] == "}":
            self._follow(words[1:-1], is_tested=is_tested)
        elif words[0] == "case" and words[-1] == "esac":
            branch = self._branch(words[1], words[3:-1])
            self.status = self.status if branch else 0
            self._follow(branch, is_tested=is_tested)
        elif name := _function_name(words):
            if self._is_decisive(words) or "return" in words:
                self.decisive.add(name)
            self.status = 0
        elif os.path.basename(words[0]) in tasks.COMMANDS and words[-1] == "&" and _is_simple(words[:-1]):
            began = self.seconds
            self._simple_command(words[:-1])
            self.background_until = max(self.background_until, self.seconds)
            self.seconds, self.status = began, 0
            self.decisive.add("wait")
        elif words == ["wait"]:
            self.seconds, self.status = max(self.seconds, self.background_until), 0
        elif words[0] == "trap" or not _is_simple(words):
            self._pass_over(words)
        else:
            self._simple_command(words)
            self.exited |= bool(self.status) and self.exits_on_error and not is_tested

    def _pass_over(self, words: list[str]) -> None:
        """Take a block or a pipe as a success, and forget the variables that it may have set."""
        if self._is_decisive(words) or {"trap", "set"}.intersection(words):
            raise _unmodelled(" ".join(words))
        for word in words:
            self.variables.pop(word.partition("=")[0], None)
        self.status = 0

    def _simple_command(self, words: list[str]) -> None:
        line = " ".join(words)
        if (re.search(r"`|\$\(|<<<", line) and _MENTION.search(line)) or {"kill", "$$"} <= set(words):
            raise _unmodelled(line)
        self._check_variables(line)
        targets = {at + 1 for at, word in enumerate(words) if _REDIRECTION.sub(r"\1", word) in ("", "-")}
        kept = [word for at, word in enumerate(words) if at not in targets and not _REDIRECTION.match(word)]
        self.execute([self._expand(word) for word in kept])

    def _check_variables(self, line: str) -> None:
        """Raise where an unset variable would end the script. The user's profile may have set it."""
        expanded = _QUOTED.sub(lambda quoted: quoted[0] if quoted[0].startswith('"') else "", line)
        for braced, operator, bare in _VARIABLE.findall(expanded):
            name = braced or bare
            is_set = name in self.variables or name in self.named or _ALWAYS_SET.fullmatch(name)
            if not is_set and ("?" in operator or (self.exits_on_unset and not operator)):
                raise _unmodelled(line)

    def _branch(self, subject: str, body: list[str]) -> list[str]:
        while ")" in body:
            close = body.index(")")
            end = body.index(";;") if ";;" in body else len(body)
            if any(fnmatch.fnmatchcase(self._expand(subject), self._expand(word)) for word in body[:close]):
                return body[close + 1 : end]
            body = body[end + 1 :]
        return []

    def _expand(self, word: str) -> str:
        if not word.startswith("'"):
            word = string.Template(word.replace("$?", str(self.status))).safe_substitute(self.variables)
        try:
            return " ".join(shlex.split(word))
        except ValueError:
            return word

    def execute(self, words: list[str]) -> None:
        is_last = words[:1] == ["exec"]
        assigned: dict[str, str] = {}
        while words and (os.path.basename(words[0]) in _WRAPPERS or re.match(r"\w+=", words[0])):
            name, equals, value = words.pop(0).partition("=")
            assigned |= {name: value} if equals else {}
        if words:
            self._run(os.path.basename(words[0]), words[1:], assigned)
            self.exited |= is_last
        else:
            self.variables |= assigned
            self.status = 0

    def _run(self, name: str, arguments: list[str], assigned: Mapping[str, str]) -> None:
        line = " ".join([name, *arguments])
        if name in ("sleep", "pbs_sleep"):
            self.seconds += sum(map(_sleep_seconds, arguments))
            self.status = 0 if arguments else 1
        elif name == "exit":
            if arguments and not re.fullmatch(r"-?\d+", " ".join(arguments)):
                raise _unmodelled(line)
            self.status = int(arguments[0]) % 256 if arguments else self.status
            self.exited = True
        elif name in _SHELLS and "".join(arguments).startswith("-"):
            self._run_shell(arguments, assigned, line)
        elif name in tasks.COMMANDS:
            self._run_task(tasks.parse(name, arguments), line)
        elif name in ("true", "false", ":", "echo", "printf"):
            self.status = int(name == "false")
        elif (
            self._is_decisive(arguments)
            or (name in self.decisive and name not in _SHELLS)
            or ({"-c", "-e"}.intersection(arguments) and _MENTION.search(line))
        ):
            raise _unmodelled(line)
        else:
            self.take_options(arguments if name == "set" else [])
            for variable in arguments if name in ("unset", "read", "let", "declare") else ():
                self.variables.pop(variable.partition("=")[0], None)
            self.status = 0

    def _run_task(self, task: Task | None, line: str) -> None:
        if task is None:
            raise _unmodelled(line)
        is_accepted = all(self.accepted[len(self.tasks) :][:1])
        self.tasks.append(replace(task, after_seconds=self.seconds))
        inner = _Shell(self.variables, ())
        inner.execute(list(task.command) if is_accepted or not task.decides_status else ["false"])
        self.seconds += inner.seconds
        self.status = inner.status if task.decides_status else 0

    def _run_shell(self, arguments: list[str], assigned: Mapping[str, str], line: str) -> None:
        at = next((at for at, word in enumerate(arguments) if re.fullmatch(r"-\w*c", word)), len(arguments))
        if at + 1 >= len(arguments) or arguments[at + 1].startswith("-"):
            raise _unmodelled(line)
        inner = _Shell({**self.variables, **assigned}, self.accepted[len(self.tasks) :])
        inner.take_options([*arguments[:at], arguments[at][:-1]])
        inner.read(arguments[at + 1])
        self.tasks += (replace(one, after_seconds=self.seconds + one.after_seconds) for one in inner.tasks)
        self.seconds += inner.seconds
        self.status = inner.status


def _sleep_seconds(argument: str) -> float:
    match = _SLEEP.fullmatch(argument)
    if not match:
        raise _unmodelled(f"sleep {argument}")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
