"""MUNGE credentials, through libmunge.

A credential carries the request that it was made for, can be decoded only by the server's user, and lasts a
minute. munged accepts each once. That of a POST also has its idempotency key, and the digest of its body.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache
from hashlib import sha256

from pbslife.errors import PbslifeError

SCHEME = "MUNGE"
TTL_SECONDS = 60

_OPTION_TTL, _OPTION_SOCKET, _OPTION_UID_RESTRICTION = 4, 8, 9
_SOCKET_ERROR, _TIMEOUT_ERROR = 6, 7
_REFUSALS = {
    15: "has expired; check that the clocks agree",
    16: "comes from the future; check that the clocks agree",
    17: "was used before",
    18: "was made for another user than the server's; check server_user under [client]",
}


class MungeUnavailableError(PbslifeError):
    """libmunge or munged is missing on this machine."""


class CredentialError(PbslifeError):
    """The credential proves nothing."""


def request_text(method: str, target: bytes, key: bytes = b"") -> bytes:
    """What a credential says of a request's head. `target` is the path and query exactly as they are sent."""
    text = b"pbslife %b %b" % (method.encode(), target)
    return text if method == "GET" else b"%b %b " % (text, key)


def body_text(body: bytes) -> bytes:
    """What follows that in the credential of a POST."""
    return sha256(body).hexdigest().encode()


def encode(payload: bytes, server_uid: int, socket: str | None) -> str:
    library, credential = _library(), c_char_p()
    with _context(socket) as context:
        library.munge_ctx_set(context, _OPTION_TTL, c_int(TTL_SECONDS))
        library.munge_ctx_set(context, _OPTION_UID_RESTRICTION, c_uint(server_uid))
        if library.munge_encode(byref(credential), context, payload, len(payload)):
            raise _unavailable(context)
    text = (credential.value or b"").decode("ascii")
    library.free(credential)
    return text


def decode(credential: bytes, socket: str | None) -> tuple[int, bytes]:
    """The uid of whoever made the credential, and its payload."""
    library, buffer, length, uid = _library(), c_void_p(), c_int(), c_uint()
    with _context(socket) as context:
        status = library.munge_decode(credential, context, byref(buffer), byref(length), byref(uid), None)
        # An expired or replayed credential gives its payload too.
        payload = ctypes.string_at(buffer, length.value) if buffer else b""
        library.free(buffer)
        if status in (_SOCKET_ERROR, _TIMEOUT_ERROR):
            raise _unavailable(context)
    if status:
        raise CredentialError(f"the MUNGE credential {_REFUSALS.get(status, 'is not valid here')}")
    return uid.value, payload


def _unavailable(context: c_void_p) -> MungeUnavailableError:
    cause = (_library().munge_ctx_strerror(context) or b"no answer").decode(errors="replace")
    return MungeUnavailableError(f"cannot use munged: {cause}")


@contextmanager
def _context(socket: str | None) -> Iterator[c_void_p]:
    library = _library()
    context = c_void_p(library.munge_ctx_create())
    try:
        if socket is not None:
            library.munge_ctx_set(context, _OPTION_SOCKET, c_char_p(socket.encode()))
        yield context
    finally:
        library.munge_ctx_destroy(context)


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libmunge.so.2")
    except OSError:
        raise MungeUnavailableError(
            "MUNGE is not installed on this machine: libmunge.so.2 is missing"
        ) from None
    library.munge_ctx_create.restype = c_void_p
    library.munge_ctx_strerror.restype = c_char_p
    # It is variadic, so only its fixed arguments are declared.
    library.munge_ctx_set.argtypes = [c_void_p, c_int]
    library.munge_encode.argtypes = [POINTER(c_char_p), c_void_p, c_char_p, c_int]
    return library
