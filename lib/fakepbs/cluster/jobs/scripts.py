"""Predicts how long a job runs and how it exits, by reading its script. Nothing is executed.

`sleep N` takes N seconds; `exit N`, `true` and `false` set the status; `sh -c`, `&&`, `||`, `{ }` and `case`
are followed. Any other command succeeds at once. Where that could give a wrong answer, as with a loop around
a `sleep` or a test before an `exit`, it raises NotModelledError.
"""

import fnmatch
import os.path
import re
import shlex
import string
from collections.abc import Mapping

from fakepbs.api.contract import NotModelledError
from fakepbs.cluster.state.model import Behaviour, Program

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SLEEP = re.compile(r"(\d+\.?\d*|\.\d+)([smhd]?)")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TOKEN = re.compile(
    r"""\#[^\n]*|(;;|&&|\|\||[;\n()|]|(?:[<>]&|&>|\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s;()|&])+|&)"""
)
_SEPARATORS = (";", "\n", "&&", "||", ";;")
_BLOCK_ENDS = {"{": "}", "(": ")", "if": "fi", "for": "done", "while": "done", "until": "done"}
_DECISIVE = frozenset(["sleep", "pbs_sleep", "exit", "false", *_SHELLS])
_WRAPPERS = ("exec", "export", "time", "env", "nohup")
_REDIRECTION = re.compile(r"(?:\d?[<>]+|&>)(.*)")


def predict(program: Program, environment: Mapping[str, str]) -> Behaviour:
    shell = _Shell(environment)
    if program.command:
        shell.execute(list(program.command))
    elif program.script.startswith("#!") and not _is_decisive(
        (first := program.script.split("\n")[0]).split()
    ):
        raise _unmodelled(first)
    else:
        shell.read(program.script)
    return Behaviour(shell.seconds, shell.status, sleeps=True)


def _unmodelled(what: str) -> NotModelledError:
    return NotModelledError(
        f"fakepbs cannot tell how a job with `{what}` in its script runs: say so with Cluster.set_behaviour()"
    )


def _is_decisive(words: list[str]) -> bool:
    """Whether these words could change a job's length or its exit status."""
    return any(os.path.basename(word) in _DECISIVE for word in words)


def _command_length(tokens: list[str]) -> int:
    """How many tokens the first command has. A block, such as a loop, is one command."""
    ends: list[str] = []
    for at, token in enumerate(tokens):
        if token in _SEPARATORS and not ends:
            return at
        if token in _BLOCK_ENDS and (not at or tokens[at - 1] in (*_SEPARATORS, "then", "else", "do", ")")):
            ends.append(_BLOCK_ENDS[token])
        elif ends[-1:] == [token]:
            ends.pop()
    return len(tokens)


class _Shell:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.variables = dict(environment)
        self.seconds = 0.0
        self.status = 0
        self.exited = False

    def read(self, script: str) -> None:
        tokens = [token for token in _TOKEN.findall(script.replace("\\\n", "")) if token]
        if _is_decisive(tokens):
            self._follow(tokens)

    def _follow(self, tokens: list[str]) -> None:
        skip = False
        while tokens and not self.exited:
            if tokens[0] == "case" and "esac" in tokens:
                end = tokens.index("esac")
                tokens = self._branch(tokens[1], tokens[3:end]) + tokens[end + 1 :]
                continue
            end = _command_length(tokens)
            words, separator, tokens = tokens[:end], tokens[end : end + 1], tokens[end + 1 :]
            if words and not skip:
                is_condition = words[0] in ("[", "[[", "test") and separator in (["&&"], ["||"])
                if is_condition and _is_decisive(tokens[: _command_length(tokens)]):
                    raise _unmodelled(" ".join(words))
                self._command(words)
            if words:
                skip = separator == (["||"] if self.status == 0 else ["&&"])

    def _command(self, words: list[str]) -> None:
        if words[0] == "{" and words[-1] == "}":
            self._follow(words[1:-1])
        elif words[0] == "trap" or (_is_decisive(words) and {*_BLOCK_ENDS, "&", "|"}.intersection(words)):
            raise _unmodelled(" ".join(words))
        else:
            targets = {at + 1 for at, word in enumerate(words) if _REDIRECTION.sub(r"\1", word) == ""}
            kept = [
                word for at, word in enumerate(words) if at not in targets and not _REDIRECTION.match(word)
            ]
            self.execute([self._expand(word) for word in kept])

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
            word = string.Template(word).safe_substitute(self.variables)
        try:
            return " ".join(shlex.split(word))
        except ValueError:
            return word

    def execute(self, words: list[str]) -> None:
        while words and (os.path.basename(words[0]) in _WRAPPERS or re.match(r"\w+=", words[0])):
            name, _, value = words.pop(0).partition("=")
            self.variables[name] = value
        name, arguments = os.path.basename(words[0]) if words else "", words[1:]
        has_options = "".join(arguments).startswith("-")
        if name in ("sleep", "pbs_sleep"):
            self.seconds += sum(map(_sleep_seconds, arguments))
            self.status = 0 if arguments else 1
        elif name == "exit":
            if arguments and not re.fullmatch(r"-?\d+|\$\?", arguments[0]):
                raise _unmodelled(" ".join(words))
            if arguments and arguments[0] != "$?":
                self.status = int(arguments[0]) % 256
            self.exited = True
        elif name in _SHELLS and arguments[:1] in (["-c"], ["-lc"]):
            self.status = 0
            self.read("".join(arguments[1:2]))
            self.exited = False
        elif name not in ("echo", "printf") and (
            _is_decisive(arguments) or (name in _SHELLS and has_options)
        ):
            raise _unmodelled(" ".join(words))
        else:
            self.status = int(name == "false")


def _sleep_seconds(argument: str) -> float:
    match = _SLEEP.fullmatch(argument)
    if not match:
        raise _unmodelled(f"sleep {argument}")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
