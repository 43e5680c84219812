"""The exceptions that commands show as a message, with no traceback."""


class PbslifeError(Exception):
    """Something the user can mend. The message gives the thing, the numbers and the next step."""


class TemporaryError(PbslifeError):
    """The same call may succeed later, so a command that waits anyway tries again."""


class NoBankError(PbslifeError):
    """There is no store, or no cluster in it to ask about."""


def no_room(cause: str | None) -> TemporaryError:
    return TemporaryError(
        f"cannot keep this long listing in a temporary file: {cause}. Set TMPDIR to a folder with room, "
        "or ask for less."
    )
