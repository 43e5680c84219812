"""The `pbs` module's exceptions, and the way that its classes take the names that hooks see."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def shown_in(module: str) -> Callable[[_Class], _Class]:
    """Make a class print as `pbs.v1.MODULE.NAME`: error messages and the server's log quote that."""

    def rename(cls: _Class) -> _Class:
        cls.__module__ = "pbs.v1." + module
        return cls

    return rename


@shown_in("_exc_types")
class EventIncompatibleError(AttributeError):
    """The event has no such member."""


@shown_in("_exc_types")
class UnsetAttributeNameError(Exception):
    """The object has no such attribute to assign."""


@shown_in("_exc_types")
class UnsetResourceNameError(Exception):
    """The server has no such resource to assign."""


@shown_in("_exc_types")
class BadAttributeValueError(Exception):
    """The attribute is read-only, or the value is malformed."""


@shown_in("_exc_types")
class BadAttributeValueTypeError(Exception):
    """The attribute does not take this type."""


@shown_in("_exc_types")
class BadResourceValueError(Exception):
    """The value is malformed."""


@shown_in("_exc_types")
class BadResourceValueTypeError(Exception):
    """The resource does not take this type."""


@shown_in("_pmi_types")
class BackendError(Exception):
    """Raised by PBS's power management."""


@shown_in("_pmi_types")
class InternalError(Exception):
    """Raised by PBS's power management."""


def wrong_argument(function: str, position: int, value: object) -> TypeError:
    """The error that one of the server's C functions raises for an argument that is not a string."""
    kind = "None" if value is None else type(value).__name__
    return TypeError(f"{function}() argument {position} must be str, not {kind}")
