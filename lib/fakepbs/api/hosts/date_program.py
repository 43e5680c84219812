"""Makes the real `date` program tell the cluster's time.

A real program of a server's hook finds this file on its PATH as `date`. So it uses only the standard library.
"""

import getopt
import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path

NOW_VARIABLE = "FAKEPBS_NOW"
_UNIT = "(sec|second|min|minute|hour|day|week|fortnight|month|year)s?"
_DISTANCE = rf"now|today|yesterday|tomorrow|(last|next|[+-]? ?\d+) *{_UNIT}( +ago)?"
_RELATIVE = re.compile(rf"( *({_DISTANCE})\b)+ *")
_ABSOLUTE = re.compile(r"^\s*@|\b\d{4}-\d\d?-\d\d?|\b\d\d?/\d\d?/\d{4}\b|\b(19|20)\d{6}\b|\d:\d\d.* \d{4}$")
_FORMS = ("--iso-8601", "--rfc-", "-I")


def command(arguments: list[str], now: float) -> list[str]:
    """Raises ValueError or GetoptError if the arguments set the clock, or may depend on the real one."""
    forms = [word for word in arguments if word.startswith(_FORMS)]
    others = [word for word in arguments if word not in forms]
    options, formats = getopt.gnu_getopt(others, "uRd:", ["utc", "universal", "date="])
    if not all(word.startswith("+") for word in formats):
        raise ValueError(formats)
    flags = [name for name, _ in options if name not in ("-d", "--date")]
    moments = [text for name, text in options if name in ("-d", "--date")]
    if not moments:
        moment = f"@{now:f}"
    elif _RELATIVE.fullmatch(moments[-1].lower()):
        moment = f"{moments[-1]} {datetime.fromtimestamp(now, UTC):%F %T.%f} UTC"
    elif _ABSOLUTE.search(moments[-1]):
        moment = moments[-1]
    else:
        raise ValueError(moments[-1])
    return ["date", "-d", moment, *flags, *forms, *formats]


def _main(refusals: str, *arguments: str) -> None:
    try:
        words = command(list(arguments), float(os.environ[NOW_VARIABLE]))
    except (KeyError, ValueError, getopt.GetoptError):
        Path(refusals).write_text("date\n")
        sys.exit(1)
    os.execvpe("date", words, {**os.environ, "PATH": os.defpath})


if __name__ == "__main__":
    _main(*sys.argv[1:])
