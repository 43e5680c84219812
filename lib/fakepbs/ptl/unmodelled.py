"""What the shim lacks fails the test with its name, even if the test catches every exception."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from fakepbs.api.contract import NotModelledError

met: list[NotModelledError] = []
"""Raised since the plugin last looked."""


def not_modelled(what: str) -> NoReturn:
    __tracebackhide__ = True
    met.append(NotModelledError(f"fakepbs does not model {what}"))
    raise met[-1]


@contextmanager
def noted() -> Iterator[None]:
    """For what the cluster lacks."""
    try:
        yield
    except NotModelledError as error:
        met.append(error)
        raise


class PartlyModelled:
    """A PTL class whose missing methods name themselves."""

    def __getattr__(self, name: str) -> NoReturn:
        __tracebackhide__ = True
        if name.startswith("_"):
            raise AttributeError(name)
        not_modelled(f"PTL's {type(self).__name__}.{name}")


class Absent(PartlyModelled):
    """A PTL class that can be imported and made, so that the other tests of a file still run."""

    def __init__(self, *_args: object, **_options: object) -> None:
        pass

    def __eq__(self, *_: object) -> NoReturn:
        not_modelled(f"PTL's {type(self).__name__}")

    __bool__ = __str__ = __eq__
