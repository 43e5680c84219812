"""The `pbs` module's value types, other than sizes and durations.

Most only wrap a text: they do not equal it, have none of its methods, and are always true. Each
names in `_accepts` the other types that a hook may assign to an attribute of its type.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import ClassVar, Self, SupportsInt

from fakepbs.api import constants, running
from fakepbs.api.errors import BadAttributeValueError, BadResourceValueError, shown_in, wrong_argument
from fakepbs.rules import formats
from fakepbs.rules.values import FALSE_WORDS, TRUE_WORDS

_NUMBERS = (int, int, float)  # `int` is there twice because the server's error message lists it twice.
# The server takes "Y" and "N" too, but the module does not.
_TRUTH = {word: int(word in TRUE_WORDS) for word in TRUE_WORDS + FALSE_WORDS if word not in ("Y", "N")}
_shown = shown_in("_base_types")


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise wrong_argument("validate_input", 3, value)
    return value


def _is_this_server(host: str) -> bool:
    return running.active is None or host.split(":")[0] in (running.active.server.name, "localhost")


@_shown
class _generic_attr:
    _accepts: ClassVar[tuple[type, ...]]
    _checked_as: ClassVar[str] = ""
    """The attribute or resource that the error for a malformed text names."""
    _is_valid: ClassVar[Callable[[str], bool] | None] = None

    def __init_subclass__(
        cls, checked_as: str = "", is_valid: Callable[[str], bool] | None = None, takes_text: bool = False
    ) -> None:
        _shown(cls)
        cls._checked_as, cls._is_valid = checked_as, is_valid
        if takes_text:
            cls._accepts = (_generic_attr, str)

    def __init__(self, value: object) -> None:
        cls = type(self)
        if cls is not _generic_attr:
            text = _text(value)
            if cls._is_valid and not cls._is_valid(text):
                error = BadResourceValueError if cls in (select, place) else BadAttributeValueError
                raise error(f"input value {text} not of the right format for '{cls._checked_as}'")
        self._value = value

    def __repr__(self) -> str:
        return str(self._value)


_generic_attr._accepts = (_generic_attr,)


_CHECKED_TYPES = {
    "acl": ("Authorized_Users", formats.is_address_list),
    "checkpoint": ("Checkpoint", formats.is_checkpoint),
    "email_list": ("Mail_Users", formats.is_address_list),
    "group_list": ("group_list", formats.is_user_list),
    "join_path": ("Join_Path", formats.is_join_path),
    "keep_files": ("Keep_Files", formats.is_keep_files),
    "mail_points": ("Mail_Points", formats.is_mail_points),
    "name": ("Job_Name", formats.is_name),
    "path": ("Output_Path", formats.is_path),
    "path_list": ("Shell_Path_List", formats.is_path_list),
    "project": ("project", formats.is_project),
    "range": ("array_indices_submitted", formats.is_range),
    "sandbox": ("sandbox", formats.is_sandbox),
    "staging_list": ("stagein", formats.is_staging_list),
    "user_list": ("User_List", formats.is_user_list),
}
"""The types that only check a text: the attribute that their error names, and the check."""
_ASSIGNABLE_AS_TEXT = ("name", "path", "project", "sandbox")
for _name, (_attribute, _check) in _CHECKED_TYPES.items():
    _options = {"checked_as": _attribute, "is_valid": _check, "takes_text": _name in _ASSIGNABLE_AS_TEXT}
    globals()[_name] = type(_name, (_generic_attr,), {}, **_options)
_UNCHECKED = "args exec_host job_sort_formula license_count node_group_key route_destinations state_count"
globals().update({name: type(name, (_generic_attr,), {}) for name in _UNCHECKED.split()})


class depend(
    _generic_attr, checked_as="depend", is_valid=lambda text: formats.is_depend(text, _is_this_server)
): ...


class pbs_list(_generic_attr, takes_text=True): ...


class place(
    _generic_attr, checked_as="place", is_valid=lambda text: formats.is_place(text, running.resources())
): ...


class software(_generic_attr): ...


class version(_generic_attr):
    _accepts = (str, _generic_attr)


class priority(_generic_attr, checked_as="Priority", is_valid=formats.is_priority):
    _accepts = (_generic_attr, int)

    def __init__(self, value: object) -> None:
        super().__init__(str(value))


class hold_types(_generic_attr, checked_as="Hold_Types", is_valid=formats.is_hold_types):
    def __add__(self, other: object) -> "hold_types":
        held = str(self)
        return hold_types(held + "".join(letter for letter in str(other) if letter not in held))

    def __sub__(self, other: object) -> "hold_types":
        return hold_types("".join(letter for letter in str(self) if letter not in str(other)) or "n")


class select(_generic_attr, checked_as="select", is_valid=formats.is_select):
    def increment_chunks(self, increment_spec: object) -> "select":
        """Add a number or a percentage of chunks, or a dict of those by position.

        The job's first chunk, which runs the script, is never multiplied.
        """
        chunks = []
        for position, chunk in enumerate(str(self).split("+")):
            head, colon, rest = chunk.partition(":")
            count, resources = (int(head), colon + rest) if head.isdigit() else (1, ":" + chunk)
            step = increment_spec.get(position) if isinstance(increment_spec, dict) else increment_spec
            if not isinstance(step, int | str) or increment_spec in (0, "0"):
                raise ValueError("bad increment specs")
            fixed = 1 if position == 0 else 0
            chunks.append(f"{fixed + _increased(count - fixed, step)}{resources}")
        return select("+".join(chunks))


def _increased(count: int, step: int | str) -> int:
    if isinstance(step, str) and step.endswith("%"):
        return math.ceil(count * (1 + float(step[:-1]) / 100))
    added = int(step)
    return count + added if count else 0


class pbs_bool(_generic_attr):
    """It is true or false in an `if`, but it equals neither True nor False."""

    _accepts = (bool,)

    def __init__(self, value: object) -> None:
        truth = _TRUTH.get(value) if isinstance(value, str) else bool(value) if value in (0, 1) else None
        if truth is None:
            raise BadAttributeValueError("input value -1 not of the right format for 'Rerunable'")
        self._value = int(truth)

    def __bool__(self) -> bool:
        return bool(self._value)

    def __int__(self) -> int:
        return int(bool(self))


@_shown
class pbs_int(int):
    _accepts = _NUMBERS

    def __new__(cls, value: SupportsInt | str) -> Self:
        return super().__new__(cls, value)


@_shown
class pbs_float(float):
    _accepts = _NUMBERS


@_shown
class pbs_str(str):
    _accepts = (str,)

    def __new__(cls, value: object) -> Self:
        return super().__new__(cls, _text(value))


class _Numbered(int):
    """A number that PBS's commands print as a word."""

    _accepts: ClassVar[tuple[type, ...]] = (int,)
    _words: ClassVar[Mapping[str, int]]

    def __init_subclass__(cls, words: Mapping[str, int]) -> None:
        _shown(cls)
        cls._words = words

    @classmethod
    def _number(cls, text: str) -> int:
        return cls._words.get(text, 0)

    @classmethod
    def _word(cls, number: int) -> str:
        return next((word for word, value in cls._words.items() if value == number), "")


class job_state(_Numbered, words=constants.JOB_STATE_WORDS): ...


class queue_type(_Numbered, words=constants.QUEUE_TYPE_WORDS): ...


class server_state(_Numbered, words=constants.SERVER_STATE_WORDS): ...


class _VnodeNumber(_Numbered, words={}):
    _accepts = _NUMBERS

    def __init__(self, value: SupportsInt | str) -> None:
        if not self._word(int(value)) or self.bit_length() > 20:
            raise BadAttributeValueError(f"invalid {type(self).__name__.replace('_', ' ')} value '{value}'")


class vnode_ntype(_VnodeNumber, words=constants.NODE_TYPE_WORDS): ...


class vnode_sharing(_VnodeNumber, words=constants.SHARING_WORDS): ...


class vnode_state(_VnodeNumber, words=constants.NODE_STATE_WORDS):
    """A set of bits, so that + and - set and clear them."""

    @classmethod
    def _number(cls, text: str) -> int:
        return sum(cls._words.get(word, 0) for word in set(text.split(",")))

    @classmethod
    def _word(cls, number: int) -> str:
        return ",".join(word for word, bit in cls._words.items() if number & bit) if number else "free"

    def __add__(self, other: int) -> int:
        return self | other

    def __sub__(self, other: int) -> int:
        return self & ~other


_PBS_VARIABLES = frozenset(
    [
        *(f"PBS_{word}" for word in ("ENVIRONMENT", "JOBDIR", "JOBID", "JOBNAME", "NODEFILE", "QUEUE")),
        *(f"PBS_O_{word}" for word in ("HOME", "HOST", "LANG", "LOGNAME", "MAIL", "PATH", "QUEUE")),
        *(f"PBS_O_{word}" for word in ("SHELL", "SYSTEM", "TZ", "WORKDIR")),
        "TMPDIR",
    ]
)
_VARIABLE = re.compile(r"(?:\\.|[^,])+", re.DOTALL)
_BACKSLASH = re.compile(r"""(\\[\\,'"])|\\""")


def _escape_backslashes(text: str) -> str:
    return _BACKSLASH.sub(lambda match: match[1] or "\\\\", text) if "\\" in text else text


@_shown
class pbs_env(dict[str, object]):
    """A job's variables. Values keep PBS's escapes. A comma that a hook adds is not escaped."""

    def __init__(self, value: str | Mapping[str, object], generic: bool = False) -> None:
        """In a `generic` one, such as a program's environment, PBS's own variables can be assigned too."""
        self._generic = generic
        if isinstance(value, str):
            entries = _VARIABLE.findall(_escape_backslashes(value)) if "\\" in value else value.split(",")
            pairs = (entry.partition("=") for entry in entries)
            value = {key: text for key, equals, text in pairs if equals}
        super().__init__(value)

    def __setitem__(self, key: str, value: object) -> None:
        if key in _PBS_VARIABLES and not self._generic:
            raise BadAttributeValueError(f"env variable '{key}' is readonly")
        super().__setitem__(key, _escape_backslashes(value) if isinstance(value, str) else value)

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.items() if value is not None).rstrip(",")


def from_text(kind: type, text: str) -> object:
    """Make a value of the server's own text, which is not checked as a hook's is."""
    parse: Callable[[str], object] = kind
    if issubclass(kind, _generic_attr):
        value = kind.__new__(kind)
        value._value = _TRUTH.get(text, -1) if kind is pbs_bool else text
        return value
    if issubclass(kind, _Numbered):
        return int.__new__(kind, text if text.isdigit() else kind._number(text))
    return parse(text)


def to_text(value: object) -> str:
    """The text that PBS's commands would print for a value."""
    if isinstance(value, pbs_bool):
        return str(bool(value))
    if isinstance(value, _Numbered):
        return value._word(value)
    return str(value)
