"""Reads PBS's spellings of numbers, durations, sizes, chunks and array indices.

Text that cannot be read raises ValueError. `events.values` wraps these readers for logs.
"""

NO_PROJECT = "_pbs_project_default"
"""The project that PBS gives a job which names none."""

_DIGITS = "0123456789"
_SECONDS_IN = (1, 60, 3600, 86400)
_SIZE_SHIFTS = {"k": 10, "m": 20, "g": 30, "t": 40, "p": 50}
_LONGEST_INDEX = 18


def whole_number(text: str) -> int:
    # int() alone would also take underscores and the digits of other scripts. PBS takes +1 and -0.
    digits = text[1:] if text[:1] in ("+", "-") else text
    if not digits or digits.strip(_DIGITS) or (text[0] == "-" and int(digits)):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(digits)


def seconds(text: str) -> int:
    """Read [[[days:]hours:]minutes:]seconds[.fraction], rounded as PBS does. Only TORQUE accepts days."""
    whole, _, fraction = text.strip().partition(".")
    parts = whole.split(":")
    if len(parts) > len(_SECONDS_IN) or whole.strip(_DIGITS + ":") or fraction.strip(_DIGITS):
        raise ValueError(f"{text[:40]!r} is not a duration")
    total = int(parts.pop() or 0)
    for unit in _SECONDS_IN[1 : len(parts) + 1]:
        total += int(parts.pop()) * unit
    return total + (fraction[:1] >= "5")


def duration_text(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def size_bytes(text: str) -> int:
    """Read a size such as `4gb`. A word, `w`, is eight bytes."""
    number = text.strip().lower()
    shift = 3 if number[-1:] == "w" else 0
    if number[-1:] in ("b", "w"):
        number = number[:-1]
    if number[-1:] in _SIZE_SHIFTS:
        number, shift = number[:-1], shift + _SIZE_SHIFTS[number[-1]]
    return whole_number(number) << shift


def chunk_parts(select: str) -> "list[tuple[str, list[tuple[str, str]]]]":
    """Split a select statement into each chunk's count ("" if it has none) and its resources, as typed."""
    chunks = []
    for text in filter(None, _split(select, "+")):
        parts = [part.partition("=") for part in _split(text, ":")]
        count = "" if parts[0][1] else parts[0][0]
        chunks.append((count, [(name, value.strip("\"'")) for name, sign, value in parts if sign]))
    return chunks


def _split(text: str, separator: str) -> "list[str]":
    """Split at each separator that is not inside quotes."""
    if '"' not in text and "'" not in text:
        return text.split(separator)
    parts, quote, start = [], "", 0
    for index, character in enumerate(text):
        if quote:
            quote = "" if character == quote else quote
        elif character in "\"'":
            quote = character
        elif character == separator:
            parts.append(text[start:index])
            start = index + 1
    return [*parts, text[start:]]


def index_ranges(text: str) -> "list[range]":
    """Read array indices such as `1-9:2,20`. A `%` limit on running subjobs is ignored."""
    ranges = []
    for part in text.partition("%")[0].split(","):
        span, _, step = part.partition(":")
        first, is_span, last = span.partition("-")
        if max(len(first), len(last)) > _LONGEST_INDEX:
            raise ValueError(f"an array index can have at most {_LONGEST_INDEX} digits")
        end = whole_number(last if is_span else first)
        ranges.append(range(whole_number(first), end + 1, whole_number(step or "1")))
    return ranges


def subjob_count(indices: "str | None") -> int:
    """How many jobs `qsub -J indices` makes: 1 if it is no array."""
    return max(sum(map(len, index_ranges(indices))), 1) if indices else 1


def placement(place: str) -> "set[str]":
    """The words of a place statement. The server accepts them in any case. `exclhost` implies `excl`."""
    words = set(place.lower().split(":"))
    return words | {"excl"} if "exclhost" in words else words


def short_name(host: str) -> str:
    """A host's or server's name without its domain and port."""
    return host.partition(":")[0].partition(".")[0].lower()


def account_named(text: "str | None") -> "str | None":
    """The account in a job's Account_Name or project, or None if the job names none."""
    return None if not text or text == NO_PROJECT else text
