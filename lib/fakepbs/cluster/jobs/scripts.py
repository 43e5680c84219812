"""How long a job runs and how it exits. Nothing is executed: its script is only read.

`sleep N` takes N seconds, `exit N`, `true` and `false` set the status, and `sh -c`, `&&`, `||` and
`case` are followed. Any other command succeeds at once. Other control flow around a `sleep` or an
`exit` raises NotModelledError.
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
_UNFOLLOWED = frozenset(["if", "for", "while", "until", "function", "trap", "&", "|", "(", "{"])


def predict(program: Program, environment: Mapping[str, str]) -> Behaviour:
    shell = _Shell(environment)
    if program.command:
        shell.execute(list(program.command))
    else:
        shell.read(program.script)
    return Behaviour(shell.seconds, shell.status, sleeps=True)


def _unmodelled(what: str) -> NotModelledError:
    return NotModelledError(
        f"fakepbs cannot tell how a job with `{what}` in its script runs: say so with Cluster.set_behaviour()"
    )


class _Shell:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.variables = dict(environment)
        self.seconds = 0.0
        self.status = 0
        self.exited = False

    def read(self, script: str) -> None:
        tokens = [token for token in _TOKEN.findall(script.replace("\\\n", "")) if token]
        if any(
            os.path.basename(token) in ("sleep", "pbs_sleep", "exit", "false", *_SHELLS) for token in tokens
        ):
            self._follow(tokens)

    def _follow(self, tokens: list[str]) -> None:
        skip = False
        while tokens and not self.exited:
            if tokens[0] == "case" and "esac" in tokens:
                end = tokens.index("esac")
                tokens = self._branch(tokens[1], tokens[3:end]) + tokens[end + 1 :]
                continue
            end = next((at for at, token in enumerate(tokens) if token in _SEPARATORS), len(tokens))
            words, separator, tokens = tokens[:end], tokens[end : end + 1], tokens[end + 1 :]
            if words and not skip:
                self._simple_command(words)
            if words:
                skip = separator == (["||"] if self.status == 0 else ["&&"])

    def _simple_command(self, words: list[str]) -> None:
        timed = any(os.path.basename(word) in ("sleep", "pbs_sleep", "exit") for word in words)
        if words[0] in _UNFOLLOWED or (timed and _UNFOLLOWED.intersection(words)):
            raise _unmodelled(" ".join(words))
        self.execute([self._expand(word) for word in words if not re.match(r"\d?[<>]|&>", word)])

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
        while words and (words[0] == "exec" or re.match(r"\w+=", words[0])):
            name, _, value = words.pop(0).partition("=")
            self.variables[name] = value
        name, arguments = os.path.basename(words[0]) if words else "", words[1:]
        if name in ("sleep", "pbs_sleep"):
            self.seconds += sum(map(_sleep_seconds, arguments))
            self.status = 0 if arguments else 1
        elif name == "exit":
            if arguments and not re.fullmatch(r"-?\d+|\$\?", arguments[0]):
                raise _unmodelled(" ".join(words))
            if arguments and arguments[0] != "$?":
                self.status = int(arguments[0]) % 256
            self.exited = True
        elif name in _SHELLS and arguments[:1] == ["-c"]:
            self.status = 0
            self.read("".join(arguments[1:2]))
            self.exited = False
        else:
            self.status = int(name == "false")


def _sleep_seconds(argument: str) -> float:
    match = _SLEEP.fullmatch(argument)
    if not match:
        raise _unmodelled(f"sleep {argument}")
    return float(match[1]) * _UNIT_SECONDS[match[2]]
