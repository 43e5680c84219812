"""Checks the names and texts that people give to the bank."""

import re

from pbslife.config.values import is_address
from pbslife.errors import PbslifeError

MAX_TEXT = 1000

_NAME = re.compile(r"\w[\w.+@:/=$-]{0,99}", re.ASCII)


def checked_name(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise PbslifeError(
            f"{name[:110]!r} cannot name {kind}; use up to 100 ASCII letters, digits and _.+@:/=$-,"
            " starting with a letter or digit"
        )
    return name


def checked_text(what: str, text: str) -> str:
    """No store can hold half of a surrogate pair, and PostgreSQL cannot hold a NUL."""
    if len(text) > MAX_TEXT or any("\ud800" <= char <= "\udfff" or char == "\0" for char in text):
        raise PbslifeError(f"the {what} must be UTF-8 text of at most {MAX_TEXT} characters")
    return text


def checked_address(address: str) -> str:
    if not is_address(address):
        raise PbslifeError(f"{address[:110]!r} is not a mail address; write it like ada@example.org")
    return address
