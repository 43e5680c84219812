"""Parses the part of the shell's language that hooks and their small scripts use."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple


class UnknownSyntax(Exception):
    """The text may be right for a real shell."""


class Part(NamedTuple):
    """A piece of a word: "text", a "variable" as written between braces, or a "command" to substitute."""

    kind: str
    value: "str | Command"
    is_quoted: bool


Word = tuple[Part, ...]


class Redirection(NamedTuple):
    descriptor: int
    operator: str
    target: Word


@dataclass(frozen=True, slots=True)
class Simple:
    assignments: list[tuple[str, Word]]
    words: list[Word]


@dataclass(frozen=True, slots=True)
class Compound:
    """`kind` is the operator or keyword, and `parts` are its commands in the order that they are written."""

    kind: str
    parts: list["Command"]
    name: str = ""
    """Of a function, or the variable of a `for`."""
    words: list[Word] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)


Command = Simple | Compound

_BLANK = re.compile(r"(?:[ \t]|\\\n|#[^\n]*)*")
_BLANK_LINES = re.compile(r"(?:\s|\\\n|#[^\n]*)*")
_ENDS_WORD = r"(?![^\s;&|()<>])"
_END_OF_LIST = re.compile(r"\Z|\)|;;|(?:then|elif|else|fi|do|done|esac|\})" + _ENDS_WORD)
_KEYWORD = re.compile(r"(?:if|while|until|for|case|function|select|\{|\[\[)" + _ENDS_WORD + r"|\(\(?")
_REDIRECTION = re.compile(r"(\d?)(<<<|<<-?|&>>?|>>|>&|<&|[<>])")
_NAME = r"[A-Za-z_]\w*"
_VARIABLE = re.compile(rf"\$(?:({_NAME}|[\d?$@*#])|\{{([^{{}}`]*)\}})")


def parse(text: str) -> Command:
    parser = _Parser(text)
    command = parser.commands()
    parser.expect(r"\Z")
    return command


def literal(text: str) -> Word:
    return (Part("text", text, True),)


def expandable(text: str) -> Word:
    """The text as if it stood in double quotes."""
    return tuple(_Parser(text).quoted(""))


def _joined(kind: str, parts: list[Command]) -> Command:
    return parts[0] if len(parts) == 1 else Compound(kind, parts)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def peek(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        return re.compile(pattern).match(self.text, self.at)

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := self.peek(pattern):
            self.at = match.end()
        return match

    def token(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        self.take(_BLANK)
        return self.take(pattern)

    def expect(self, pattern: str) -> re.Match[str]:
        self.take(_BLANK_LINES)
        if not (match := self.take(pattern)):
            raise self.unknown()
        return match

    def unknown(self) -> UnknownSyntax:
        start = self.text.rfind("\n", 0, self.at) + 1
        return UnknownSyntax(self.text[start:].partition("\n")[0].strip())

    def commands(self) -> Command:
        found: list[Command] = []
        while self.take(_BLANK_LINES) and not self.peek(_END_OF_LIST):
            command = self.pipeline()
            while operator := self.token(r"&&|\|\|"):
                self.take(_BLANK_LINES)
                command = Compound(operator[0], [command, self.pipeline()])
            end = self.token(r";(?!;)|&|\n")
            found.append(Compound("&", [command]) if end and end[0] == "&" else command)
            if not end:
                break
        return _joined(";", found)

    def pipeline(self) -> Command:
        if self.token("!" + _ENDS_WORD):
            return Compound("!", [self.pipeline()])
        parts = [self.command()]
        while self.token(r"\|(?!\|)"):
            self.take(_BLANK_LINES)
            parts.append(self.command())
        return _joined("|", parts)

    def command(self) -> Command:
        redirections: list[Redirection] = []
        if function := self.token(rf"function +({_NAME})(?: *\(\))?|({_NAME}) *\(\)"):
            self.take(_BLANK_LINES)
            return Compound("function", [self.command()], function[1] or function[2])
        if keyword := self.take(_KEYWORD):
            command: Command = self.compound(keyword[0])
            while self.redirection(redirections):
                pass
        else:
            command = self.simple(redirections)
        return Compound("redirect", [command], redirections=redirections) if redirections else command

    def simple(self, redirections: list[Redirection]) -> Simple:
        command = Simple([], [])
        while True:
            if self.redirection(redirections):
                continue
            if not command.words and (name := self.take(rf"({_NAME})=")):
                command.assignments.append((name[1], self.word()))
            elif word := self.word():
                command.words.append(word)
            elif command.words or command.assignments or redirections:
                return command
            else:
                raise self.unknown()

    def until(self, keyword: str) -> Command:
        command = self.commands()
        self.expect(keyword)
        return command

    def words(self) -> list[Word]:
        found = []
        while self.take(_BLANK) and (word := self.word()):
            found.append(word)
        return found

    def compound(self, keyword: str) -> Command:
        if keyword in "({":
            return Compound(keyword, [self.until(r"\)" if keyword == "(" else r"\}")])
        if keyword in ("while", "until"):
            return Compound(keyword, [self.until("do"), self.until("done")])
        if keyword == "for":
            name = self.expect(rf"({_NAME})\s+in")[1]
            words = self.words()
            self.expect(r";?\s*do")
            return Compound("for", [self.until("done")], name, words)
        if keyword == "case":
            return self.case()
        if keyword != "if":
            raise self.unknown()
        parts = [self.until("then"), self.commands()]
        ending = self.expect("elif|else|fi")[0]
        if ending != "fi":
            parts.append(self.compound("if") if ending == "elif" else self.until("fi"))
        return Compound("if", parts)

    def case(self) -> Command:
        self.take(_BLANK)
        subject, branches = self.word(), list[Command]()
        self.expect("in")
        while self.take(_BLANK_LINES) and not self.take("esac"):
            patterns = self.words()
            while self.take(r"\|"):
                patterns += self.words()
            self.expect(r"\)")
            branches.append(Compound("branch", [self.until(";;|(?=esac)")], words=patterns))
        return Compound("case", branches, words=[subject])

    def redirection(self, found: list[Redirection]) -> bool:
        if not (match := self.token(_REDIRECTION)):
            return False
        number, operator = match.groups()
        self.take(_BLANK)
        if not (target := self.word()):
            raise self.unknown()
        if operator in ("<<", "<<-"):
            operator, target = "<<", self.here_document(target, strips_tabs=operator == "<<-")
        found.append(Redirection(int(number or operator[0] != "<"), operator.lstrip("&"), target))
        if operator[0] == "&":
            found.append(Redirection(2, ">&", literal("1")))
        return True

    def here_document(self, marker: Word, strips_tabs: bool) -> Word:
        """Cut the document out of the text, so that the rest of its command's line is parsed next."""
        end = re.escape("".join(str(part.value) for part in marker))
        match = re.compile(rf"\n(.*?)^\t*{end}$", re.DOTALL | re.MULTILINE).search(self.text, self.at)
        if not match:
            raise self.unknown()
        self.text = self.text[: match.start()] + self.text[match.end() :]
        body = re.sub(r"(?m)^\t+", "", match[1]) if strips_tabs else match[1]
        return literal(body) if any(part.is_quoted for part in marker) else expandable(body)

    def word(self) -> Word:
        parts: list[Part] = []
        if self.peek(r"~|[^\s;&|'\"$]*\{[^\s}]*(?:,|\.\.)[^\s}]*\}"):
            raise self.unknown()
        while True:
            if match := self.take(r"'([^']*)'|\\([^\n])|\\\n"):
                parts += literal(match[1] or match[2] or "")
            elif self.take('"'):
                parts += self.quoted('"') or literal("")
            elif part := self.expansion(is_quoted=False):
                parts.append(part)
            elif match := self.take(r"""[^\s;&|()<>'"\\$`]+|\$"""):
                parts.append(Part("text", match[0], False))
            else:
                return tuple(parts)

    def quoted(self, end: str) -> list[Part]:
        parts: list[Part] = []
        while not self.take(end or r"\Z"):
            if match := self.take(rf"\\([$`\\{end}])|\\\n"):
                parts += literal(match[1] or "")
            elif part := self.expansion(is_quoted=True):
                parts.append(part)
            elif match := self.take(r'[^"\\$`]+|.'):
                parts += literal(match[0])
            else:
                raise self.unknown()
        return parts

    def expansion(self, is_quoted: bool) -> Part | None:
        if self.peek(r"\$\(\(|\$!" if is_quoted else r"\$\(\(|\$['!]"):
            raise self.unknown()
        if self.take(r"\$\("):
            return Part("command", self.until(r"\)"), is_quoted)
        if match := self.take("`([^`]*)`"):
            return Part("command", parse(match[1]), is_quoted)
        if match := self.take(_VARIABLE):
            return Part("variable", match[1] or match[2], is_quoted)
        if self.peek(r"\$\{"):
            raise self.unknown()
        return None
