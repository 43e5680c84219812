"""Tells the server's log what went wrong in a hook. PBS itself logs no traceback."""

from pbslife.hook.layout import LOG_PREFIX

# The hook alarm arrives as KeyboardInterrupt. SystemExit is how accept() and reject() end a hook.
FAULTS = (Exception, KeyboardInterrupt)


def report(what: str, error: BaseException) -> None:
    """Log one line with the cause and then, unless the cause is a file, the traceback."""
    _log(f"{LOG_PREFIX}{what}: {cause(error)}")
    if not isinstance(error, OSError):
        log_traceback(error)


def log_traceback(error: BaseException) -> None:
    import traceback

    for line in "".join(traceback.format_exception(type(error), error, error.__traceback__)).splitlines():
        _log("    " + line)


def offer_sources(files: "dict[str, bytes]") -> None:
    """Let tracebacks show the lines of files that exist only inside a hook."""
    import linecache

    for path, source in files.items():
        lines = [line.decode(errors="replace") + "\n" for line in source.splitlines()]
        linecache.cache[path] = len(source), None, lines, path


def withdraw_sources(files: "dict[str, bytes]") -> None:
    """Another hook, or this one's next version, can have files of the same names."""
    import linecache

    for path in files:
        linecache.cache.pop(path, None)


def cause(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "the hook alarm fired"
    return str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"


def printable(text: str) -> str:
    """Escape all but printable ASCII, so that a user's text cannot begin a line of its own."""
    return "".join(character if " " <= character <= "~" else ascii(character)[1:-1] for character in text)


def _log(line: str) -> None:
    import pbs

    pbs.logmsg(pbs.LOG_ERROR, printable(line[:2000]))
