"""A `Session` through PBS's own client library. `worker` runs it in a process of its own."""

import ctypes
from collections.abc import Iterable, Mapping, Sequence
from ctypes import POINTER, Structure, c_char_p, c_int
from typing import Any

from pbslife.server.session import Attributes, Kind, Listing

_SET, _AT_LEAST, _AT_MOST = 0, 6, 8
_WITH_SUBJOBS_ON_NODES = b"S"
_UNKNOWN_JOB, _NO_NODES, _FINISHED = 15001, 15064, 15139
_PROTOCOL_ERROR, _NO_SERVER, _NO_CONNECTION = 15031, 15034, 15033
_FIRST_PBS_ERROR = 15000
"""Lower numbers are the system's, and come from the socket."""
_STATUS_CALLS = {
    "queue": "pbs_statque",
    "node": "pbs_statvnode",
    "reservation": "pbs_statresv",
    "resource": "pbs_statrsc",
}


class _Attribute(Structure):
    """Both `attrl` and `attropl`."""


class _Status(Structure):
    """`batch_status`."""


_Attribute._fields_ = [
    ("next", POINTER(_Attribute)),
    ("name", c_char_p),
    ("resource", c_char_p),
    ("value", c_char_p),
    ("operator", c_int),
]
_Status._fields_ = [
    ("next", POINTER(_Status)),
    ("name", c_char_p),
    ("attributes", POINTER(_Attribute)),
    ("text", c_char_p),
]
_RESULTS = {
    "__pbs_errno_location": POINTER(c_int),
    "pbs_geterrmsg": c_char_p,
    "pbs_statfree": None,
    **dict.fromkeys(_STATUS_CALLS.values(), POINTER(_Status)),
    **dict.fromkeys(("pbs_selstat", "pbs_statjob", "pbs_statserver"), POINTER(_Status)),
}


class LibpbsSession:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        for name, result in _RESULTS.items():
            getattr(self._library, name).restype = result
        self._error = getattr(self._library, "__pbs_errno_location")()
        # With no name, it goes by pbs.conf, and so finds the active one of a failover pair.
        self._connection = self._library.pbs_connect(None)
        if self._connection < 0:
            raise ConnectionError("cannot connect to the PBS server")

    def status(self, kind: Kind, names: Sequence[str] = ()) -> Listing:
        if kind == "server":
            return self._query("pbs_statserver", _named(names), None)
        return self._query(_STATUS_CALLS[kind], b"", _named(names), None, absent=[_NO_NODES])

    def jobs(self, names: Sequence[str], since: int | None = None, until: int | None = None) -> Listing:
        tests = None
        for operator, time in ((_AT_LEAST, since), (_AT_MOST, until)):
            if time is not None:
                tests = ctypes.pointer(_Attribute(tests, b"mtime", None, b"%d" % time, operator))
        return self._query("pbs_selstat", tests, _named(names), _WITH_SUBJOBS_ON_NODES)

    def job(self, job_id: str, names: Sequence[str]) -> Attributes | None:
        absent = _UNKNOWN_JOB, _FINISHED
        return self._query("pbs_statjob", job_id.encode(), _named(names), None, absent=absent).get(job_id)

    def hold(self, job_id: str, holds: str) -> str | None:
        return self._command("pbs_holdjob", job_id.encode(), holds.encode(), None)

    def release(self, job_id: str, holds: str) -> str | None:
        return self._command("pbs_rlsjob", job_id.encode(), holds.encode(), None)

    def alter(self, job_id: str, attributes: Mapping[str, str]) -> str | None:
        return self._command("pbs_alterjob", job_id.encode(), _chain(attributes.items()), None)

    def move(self, job_id: str, queue: str) -> str | None:
        return self._command("pbs_movejob", job_id.encode(), queue.encode(), None)

    def rerun(self, job_id: str) -> str | None:
        return self._command("pbs_rerunjob", job_id.encode(), b"force")

    def close(self) -> None:
        self._library.pbs_disconnect(self._connection)

    def _call(self, function: str, *arguments: object) -> Any:
        self._error[0] = 0
        result = getattr(self._library, function)(self._connection, *arguments)
        error = self._error[0]
        if 0 < error < _FIRST_PBS_ERROR or error in (_PROTOCOL_ERROR, _NO_SERVER, _NO_CONNECTION):
            raise ConnectionError(f"the PBS server broke off its answer to {function} (error {error})")
        return result

    def _query(self, function: str, *arguments: object, absent: Sequence[int] = ()) -> Listing:
        result = self._call(function, *arguments)
        if self._error[0] not in (0, *absent):
            raise ConnectionError(f"the PBS server refused {function}: {self._reason()}")
        self._check_connection(function)
        return self._listing(result)

    def _command(self, function: str, *arguments: object) -> str | None:
        if not self._call(function, *arguments):
            return None
        reason = self._reason()
        self._check_connection(function)
        return reason

    def _check_connection(self, function: str) -> None:
        """If the server has gone, libpbs can give an empty answer and no error. Its status is never empty."""
        if not self._listing(self._call("pbs_statserver", _named(["server_state"]), None)):
            raise ConnectionError(f"the PBS server broke off its answer to {function}")

    def _reason(self) -> str:
        error = self._error[0]
        return _text(self._library.pbs_geterrmsg(self._connection)).strip() or f"error {error}"

    def _listing(self, first: Any) -> Listing:
        found: Listing = {}
        pointer = first
        while pointer:
            status = pointer.contents
            found[_text(status.name)] = _attributes(status.attributes)
            pointer = status.next
        self._library.pbs_statfree(first)
        return found


def _attributes(pointer: Any) -> Attributes:
    found = {}
    while pointer:
        attribute = pointer.contents
        name = attribute.name + b"." + attribute.resource if attribute.resource else attribute.name
        found[_text(name)] = _text(attribute.value)
        pointer = attribute.next
    return found


def _text(raw: bytes | None) -> str:
    """Decodes in the same way as the accounting log is decoded, so that the two can be compared."""
    return (raw or b"").decode("utf-8", "backslashreplace")


def _named(names: Iterable[str]) -> Any:
    return _chain((name, "") for name in names)


def _chain(pairs: Iterable[tuple[str, str]]) -> Any:
    """A linked list of attributes, or a null pointer."""
    first = None
    for whole_name, text in reversed(list(pairs)):
        name, _, resource = whole_name.encode().partition(b".")
        first = ctypes.pointer(_Attribute(first, name, resource or None, text.encode(), _SET))
    return first
