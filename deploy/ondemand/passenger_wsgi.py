"""What Passenger loads. It keeps to Python 3.6, since it may have to say that this is the wrong Python."""

import sys
import traceback
from typing import Any


def _apology(error: Exception) -> Any:
    message = (
        f"The portal cannot start with {sys.executable}: {error}\n\n"
        "Please show this page to your admin. pbslife and its Python must be readable by every user,"
        " and `pbslife ondemand install` must be run again if they have moved.\n"
    )

    def answer(environ: Any, start_response: Any) -> Any:
        start_response("503 Service Unavailable", [("Content-Type", "text/plain; charset=utf-8")])
        return [message.encode(errors="replace")]

    return answer


try:
    from pbslife.web.ondemand import build_ondemand_app

    application = build_ondemand_app()
except Exception as error:
    traceback.print_exc()
    application = _apology(error)
