"""Secrets and signatures as Standard Webhooks specifies them: HMAC-SHA256, scheme v1."""

import hmac
import os
import secrets
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path

from pbslife.config.values import NamedFile
from pbslife.errors import PbslifeError

_PREFIX = "whsec_"
_MIN_KEY_BYTES = 24


def write_new_secret(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise PbslifeError(f"{path}: {error.strerror}") from None
    with open(descriptor, "w", encoding="ascii") as file:
        print(_PREFIX + b64encode(secrets.token_bytes(32)).decode(), file=file)


def signing_keys(secret_file: NamedFile) -> list[bytes]:
    """One key for each line of `secret_file`. Two lines let a receiver change its secret with no gap."""
    lines = secret_file.text().split()
    try:
        texts = [line.removeprefix(_PREFIX).rstrip("=") for line in lines]
        keys = [b64decode(text + "=" * (-len(text) % 4), validate=True) for text in texts]
    except ValueError:
        keys = []
    if not keys or min(map(len, keys)) < _MIN_KEY_BYTES:
        raise secret_file.error(
            f"must hold {_PREFIX} and at least {_MIN_KEY_BYTES} bytes in base64; "
            "`pbslife webhooks new-secret FILE` makes one",
        )
    return keys


def signature_headers(keys: Sequence[bytes], message_id: str, now: int, body: bytes) -> dict[str, str]:
    signed = f"{message_id}.{now}.".encode() + body
    signatures = ("v1," + b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(now),
        "webhook-signature": " ".join(signatures),
    }
