"""Checks the values of a TOML file and builds records from them. Every error names the file and the key.

A record declares each of its settings as `name: Annotated[TYPE, read]`, where `read` takes a `Value`.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pbslife.errors import PbslifeError

T = TypeVar("T")

_AUTHORITY = r"([^\\]*@)?(\w[\w.-]*|\[.+\])(:\d*)?"
_ADDRESS = r"[\w%+=/'-]+(\.[\w%+=/'-]+)*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*"


def is_address(text: str) -> bool:
    """Whether it is one plain mail address, which can add nothing to a header or an SMTP command."""
    return len(text) <= 254 and bool(re.fullmatch(_ADDRESS, text, re.ASCII))


class NamedFile(NamedTuple):
    """A file that a setting names. Only a command that needs it reads it: others may lack the right."""

    path: str
    setting: str

    def error(self, message: str) -> PbslifeError:
        """It leaves out the path, in case somebody wrote the secret itself there."""
        return PbslifeError(f"{self.setting} {message}")

    def text(self) -> str:
        try:
            return Path(os.path.expanduser(self.path)).read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise self.error(f"names a file that cannot be read: {error.strerror}") from None
        except ValueError:
            raise self.error("must name a file of UTF-8 text") from None


class Value:
    """What the file has under one key, or as a whole."""

    def __init__(self, raw: Any, file: str, keys: tuple[str, ...] = ()) -> None:
        self.raw, self._file, self._keys = raw, file, keys

    @property
    def _setting(self) -> str:
        *tables, key = self._keys
        return f"{self._file} [{'.'.join(tables)}]: {key}" if tables else f"{self._file}: {key}"

    def error(self, message: str) -> PbslifeError:
        return PbslifeError(f"{self._setting} {message}")

    def _of_type(self, kind: type[T], description: str) -> T:
        if type(self.raw) is not kind:  # With isinstance, `true` would pass as a whole number.
            raise self.error(f"must be {description}")
        return self.raw

    def text(self) -> str:
        return self._of_type(str, "text in quotes")

    def switch(self) -> bool:
        return self._of_type(bool, "true or false")

    def whole_number(self, lowest: int, highest: int | None = None) -> int:
        number = self._of_type(int, "a whole number")
        if highest is None and number < lowest:
            raise self.error(f"must be {lowest} or more")
        if highest is not None and not lowest <= number <= highest:
            raise self.error(f"must be from {lowest} to {highest}")
        return number

    def texts(self) -> tuple[str, ...]:
        if not isinstance(self.raw, list) or not all(isinstance(one, str) for one in self.raw):
            raise self.error('must be a list of texts, such as ["a", "b"]')
        return tuple(self.raw)

    def file(self) -> NamedFile | None:
        return NamedFile(self.raw, self._setting) if self.text() else None

    def address(self) -> str:
        if not is_address(self.text()):
            raise self.error('must be a mail address with no name, such as "allocations@example.org"')
        return self.text()

    def choice(self, *choices: str) -> str:
        if self.text() not in choices:
            raise self.error(f"must be one of {', '.join(choices)}")
        return self.text()

    def url(self) -> str:
        """It does not use requests, whose import would slow every command."""
        with suppress(ValueError):
            parts = urlsplit(self.text())
            is_web = parts.scheme in ("http", "https")
            if is_web and re.fullmatch(_AUTHORITY, parts.netloc) and parts.port != 0:
                return parts.geturl()
        raise self.error("must be an address such as https://host.example.org/path")

    def entries(self) -> dict[str, "Value"]:
        table = self._of_type(dict, f"a table: [{'.'.join(self._keys)}]")
        return {key: Value(raw, self._file, (*self._keys, key)) for key, raw in table.items()}

    def setting_of(self, record: type) -> Any:
        """Read it as the record's field of the same name."""
        hints = {name: hint for name, hint in record.__annotations__.items() if hasattr(hint, "__metadata__")}
        if self._keys[-1] not in hints:
            raise self.error(f"is not a setting; choose from {', '.join(hints)}")
        return hints[self._keys[-1]].__metadata__[0](self)

    def table(self, record: type[T], **defaults: object) -> T:
        """Build the record, whose `__post_init__` raises ValueError if its settings do not fit together."""
        settings = {key: value.setting_of(record) for key, value in self.entries().items()}
        try:
            return record(**defaults | settings)
        except ValueError as error:
            raise PbslifeError(f"{self._file} [{'.'.join(self._keys)}]: {error}") from None
