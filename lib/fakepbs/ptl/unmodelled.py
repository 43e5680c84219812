"""Makes a test fail if it used something that is not modelled, even if it caught the exception."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from fakepbs.api.contract import NotModelledError

met: list[NotModelledError] = []
"""The errors raised since the plugin last checked."""


def not_modelled(what: str) -> NoReturn:
    __tracebackhide__ = True
    met.append(NotModelledError(f"fakepbs does not model {what}"))
    raise met[-1]


@contextmanager
def noted() -> Iterator[None]:
    """Add to `met` any NotModelledError that the simulated cluster raises."""
    try:
        yield
    except NotModelledError as error:
        met.append(error)
        raise


class PartlyModelled:
    """A PTL class in which a missing method raises NotModelledError with the method's name."""

    def __getattr__(self, name: str) -> NoReturn:
        __tracebackhide__ = True
        if name.startswith("_"):
            raise AttributeError(name)
        not_modelled(f"PTL's {type(self).__name__}.{name}")


class Absent(PartlyModelled):
    """A PTL class that is not modelled. It can be imported and created, so a file's other tests run."""

    def __init__(self, *_args: object, **_options: object) -> None:
        pass

    def __eq__(self, *_: object) -> NoReturn:
        not_modelled(f"PTL's {type(self).__name__}")

    __bool__ = __str__ = __eq__
