"""Parses qmgr's directives: `VERB OBJECT [NAMES] [ATTRIBUTE OP VALUE, ...]`. Words can be shortened."""

import re
from dataclasses import dataclass

from fakepbs.api.contract import ManagedAttribute, NotModelledError
from fakepbs.cluster.state import settings
from fakepbs.commands.invocation import Exit
from fakepbs.rules import values

_VERBS = tuple("create delete set unset list print import export active quit exit help".split())  # noqa: SIM905
_KINDS = ("server", "queue", "node", "hook", "resource", "sched", "pbshook")
_ASSIGNMENT = re.compile(r"\s*(\w+)(?:\.([\w-]+))?\s*([+-]?=)\s*(.*?)\s*", re.DOTALL)
_BAD_LIMIT = re.compile(r"\[(o:(?!PBS_ALL)|[ugp]:PBS_ALL|[ugpo]:[^=\]]*=-)")
_OPERATIONS = {"=": "SET", "+=": "INCR", "-=": "DECR"}


@dataclass(frozen=True, slots=True)
class Directive:
    verb: str
    kind: str = ""
    names: tuple[str, ...] = ()
    """The objects' names. An empty name, which `@default` gives, stands for all objects of the kind."""
    attributes: tuple[ManagedAttribute, ...] = ()
    words: tuple[str, ...] = ()
    """For an import or export: the content type, the encoding and the file."""


def _complete(word: str, choices: tuple[str, ...]) -> str | None:
    return next((choice for choice in choices if choice.startswith(word) or word == choice + "s"), None)


def _syntax_error(line: str, column: int, status: int = 4) -> Exit:
    return Exit(status, f"qmgr: Syntax error\n{line}\n{' ' * column}^")


def _first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(None, 1), "", ""][:2]
    return word, rest


def parse(line: str) -> Directive:
    word, rest = _first_word(line)
    verb = _complete(word, _VERBS)
    if verb is None:
        raise Exit(1, f"qmgr: Illegal operation: {word}\nTry 'help' if you are having trouble.")
    if verb in ("quit", "exit"):
        return Directive("quit")
    word, rest = _first_word(rest)
    kind = _complete(word, _KINDS) if word else None
    if verb in ("active", "help") or kind == "pbshook":
        raise NotModelledError(f"fakepbs does not model qmgr's `{line}`")
    if kind is None:
        raise Exit(2, f"qmgr: Illegal object type: {word}." if word else "qmgr: No object type given")
    names, rest = _names(kind, rest)
    for name in names if verb == "create" and kind in ("queue", "hook") else ():
        if not name[:1].isalpha():
            raise _syntax_error(line, line.rindex(name), status=3)
    if verb in ("import", "export"):
        return Directive(verb, kind, names, words=tuple(rest.split()))
    attributes = _assignments(line, rest) if verb in ("create", "set") else _mentions(rest)
    for attribute in attributes if kind in settings.TABLES else ():
        if not settings.spelling(settings.TABLES[kind], attribute.name):
            raise _syntax_error(line, line.rindex(attribute.name) + len(attribute.name) + 1)
    if verb in ("set", "unset") and not attributes:
        raise _syntax_error(line, len(line))
    return Directive(verb, kind, names, attributes)


def _names(kind: str, text: str) -> tuple[tuple[str, ...], str]:
    """Split off the objects' names. They are optional, so the first word may be an attribute instead."""
    word, rest = _first_word(re.sub(r"^([^\s=]+?,)\s+", r"\1", text))
    is_attribute = kind in ("server", "sched") and settings.spelling(
        settings.TABLES[kind], re.split(r"[.,]", word)[0]
    )
    if is_attribute or re.match(r"[\w.-]+\s*[+-]?=", text):
        return (), text
    return tuple(name.partition("@")[0] for name in values.split_list(word)), rest


def _assignments(line: str, text: str) -> tuple[ManagedAttribute, ...]:
    found = []
    try:
        pieces = values.split_unquoted(text, ",") if text else []
    except ValueError:
        raise _syntax_error(line, len(line)) from None
    for piece in pieces:
        match = _ASSIGNMENT.fullmatch(piece)
        if not match or not match[4]:
            raise _syntax_error(line, line.rindex(piece) + len(piece))
        if len(values.split_unquoted(match[4], " ")) > 1 or _BAD_LIMIT.search(match[4]):
            raise _syntax_error(line, line.rindex(match[4]))
        found.append(ManagedAttribute(match[1], match[2], values.unquote(match[4]), _OPERATIONS[match[3]]))
    return tuple(found)


def _mentions(text: str) -> tuple[ManagedAttribute, ...]:
    pairs = (item.partition(".") for item in values.split_list(text))
    return tuple(ManagedAttribute(name, resource or None, "", "UNSET") for name, _, resource in pairs)
