"""Sends a listing of any length as a CSV file.

It is first written whole, to a file without a name. So a slow download keeps no transaction open, a failure
gives an error page, and a browser can tell from the length if it has only a part.
"""

import io
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from threading import Lock
from typing import IO
from weakref import WeakSet

from flask import Response, request
from werkzeug.wsgi import wrap_file

from pbslife.errors import TemporaryError
from pbslife.outputs.listing import Column, Format, Row, write_listing
from pbslife.outputs.spill import needing_room

MAX_DOWNLOADS = 4
"""At one time. This limits the room that they take, and leaves threads for the pages."""

_files: WeakSet[IO[bytes]] = WeakSet()
_lock = Lock()


def csv_download(rows: Iterable[Row], columns: Sequence[Column], name: str) -> Response:
    with needing_room(), ExitStack() as on_failure:
        file = on_failure.enter_context(_new_file())
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        write_listing(rows, columns, Format.CSV, text)
        text.detach()
        on_failure.pop_all()
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    file.seek(0)
    body = wrap_file(request.environ, file)
    return Response(body, mimetype="text/csv", headers=headers, direct_passthrough=True)


def _new_file() -> IO[bytes]:
    with _lock:
        if sum(not file.closed for file in _files) >= MAX_DOWNLOADS:
            raise TemporaryError(f"{MAX_DOWNLOADS} downloads are under way; try again when one has ended")
        _files.add(file := TemporaryFile())  # noqa: SIM115
        return file
