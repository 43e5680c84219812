"""Splits the text of an accounting record into its key=value fields.

PBS does not escape values, so a user's quotes and spaces can imitate fields. Text that could do so is
read by the order in which PBS writes the fields, which a value cannot change.
"""

import re
from string import whitespace

from pbslife.events.values import DURATIONS, SIZES, integer

Fields = dict[str, str]

SHORT_RUN_SECONDS = 60
"""Starting and ending a job can take this long, so such a run may have used next to no walltime."""

_KEY = re.compile(r"(?<!\S)([A-Za-z_][\w.-]*+)=", re.ASCII)
_WHO = frozenset(("user", "group", "account", "project", "accounting_id", "jobname", "queue", "resvID"))
_SHORTENED = "\x01"
_TIMES = re.compile(r" ctime=\d+ qtime=\d+ etime=\d+(?= |\Z)")
_WHOLE_DURATION = re.compile(r"(\d+:)+\d\d:\d\d(\.\d+)?", re.ASCII)
_BARE_SECONDS = re.compile(r"0|[1-9]\d{0,11}", re.ASCII)
_QUOTED = (
    ("account", ' account="', ('" project=', '" jobname=')),
    ("project", ' project="', ('" accounting_id=', '" jobname=')),
)


def shortened(text: str) -> str:
    """Make a record's text a third shorter for the store, by abbreviating its two commonest prefixes."""
    if "\x02" in text or "\x03" in text:
        return text
    return _SHORTENED + text.replace(" Resource_List.", "\x02").replace(" resources_used.", "\x03")


def unshortened(body: str) -> str:
    if body.startswith(_SHORTENED):
        return body[1:].replace("\x02", " Resource_List.").replace("\x03", " resources_used.")
    return body


def record_fields(body: str) -> Fields:
    """Parse a record's text, shortened or not. Quotes and any text before the first field are dropped."""
    body = unshortened(body)
    before, quote, rest = body.partition('"')
    if not quote:
        return _plain_fields(body) or _guarded_fields(body)
    # PBS always quotes the account. If that is one word and nothing else is quoted, the quotes can go.
    account, _, after = rest.partition('"')
    is_account = before.endswith(" account=") and after.startswith(" ") and account.split() == [account]
    plain = _plain_fields(f"{before}{account}{after}") if is_account and '"' not in after else None
    return plain or _guarded_fields(body)


def without_cut_end(body: str, fields: Fields) -> Fields | None:
    """Return the complete fields of an end record that a full disk cut off in its usage, or else None."""
    if body.startswith("run_count=", body.rfind(" ") + 1):
        return None
    rest, _, last = body.replace("\x03", " resources_used.").rpartition(" ")
    name, equals, text = last.partition("=")
    if " Exit_status=" not in rest:
        return None
    if equals:
        is_cut = name.startswith("resources_used.") and _is_cut_value(name.partition(".")[2], text, fields)
    else:
        is_cut = "run_count".startswith(name) or "resources_used.".startswith(name[:15])
    return record_fields(rest) if is_cut else None


def _is_cut_value(resource: str, text: str, fields: Fields) -> bool:
    if resource in SIZES:
        return not text.endswith(("b", "w"))
    if resource not in DURATIONS or _WHOLE_DURATION.fullmatch(text):
        return not text
    if not _BARE_SECONDS.fullmatch(text) or (text == "0" and "exec_vnode" in fields):
        return True
    # TORQUE writes bare seconds. They were cut if another digit would still fit into the run's length.
    start, end = integer(fields.get("start")), integer(fields.get("end"))
    length = end - start if start and end else 0
    return resource == "walltime" and length > SHORT_RUN_SECONDS and 0 < int(text) * 10 <= length


def _plain_fields(text: str) -> Fields | None:
    """Parse the simple case, in which each word is key=value and no key repeats. Otherwise return None."""
    if "'" in text or not text.isascii():  # PBS does not quote a Unicode space, at which split() splits.
        return None
    fields, words = {}, text.split()
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            return None
        fields[name] = value
    return fields if len(fields) == len(words) else None


def _guarded_fields(body: str) -> Fields:
    """Parse by PBS's fixed order: the job's owner and names, three times, its resources, its outcome."""
    times = _TIMES.search(body, max(body.rfind('" jobname='), body.rfind('" project='), 0))
    times = times or _TIMES.search(body)
    if not times:
        return _other_fields(body)
    head, quoted = body[: times.start()], {}
    for name, opening, closings in _QUOTED:
        before, found, rest = head.partition(opening)
        end = next((rest.rfind(closing) for closing in closings if closing in rest), None)
        if found and end is not None:
            head, quoted[name] = before + rest[end + 1 :], rest[:end]
    first = dict(reversed(_pairs(head)))
    who = {name: text for name, text in first.items() if name in _WHO}
    return first | dict(_pairs(body[times.end() :])) | who | quoted | dict(_pairs(times[0]))


def _other_fields(body: str) -> Fields:
    """Parse a record with no fixed order. If quotes are left over, all the quoted text is one value."""
    pairs = _pairs(body)
    before, opening, rest = body.partition('="')
    if opening and '"' in rest and any('"' in value for _, value in pairs):
        value, _, after = rest.rpartition('"')
        *earlier, (name, _) = _pairs(before + "=") or [("", "")]
        pairs = [*earlier, (name, value), *_pairs(after)]
    return dict(pairs) | dict(pairs[:1])


def _pairs(text: str) -> list[tuple[str, str]]:
    """Split text into keys and values. A value ends at the next key that is outside its quotes."""
    _, *parts = _KEY.split(text)
    names, values = parts[::2], parts[1::2]
    pairs, first, unclosed = [], 0, set()
    while first < len(names):
        last, value = first, values[first].rstrip(whitespace)
        # Remembering that a quote is never closed avoids searching again, which would take quadratic time.
        if (quote := value[:1]) in ('"', "'") and quote not in unclosed:
            closing = _closing(values, first, quote)
            if closing is None:
                unclosed.add(quote)
            else:
                inside = (f"{names[place]}={values[place]}" for place in range(first + 1, closing + 1))
                last, value = closing, (values[first] + "".join(inside)).rstrip(whitespace)[1:-1]
        pairs.append((names[first], value))
        first = last + 1
    return pairs


def _closing(values: list[str], first: int, quote: str) -> int | None:
    for place in range(first, len(values)):
        if values[place].rstrip(whitespace).endswith(quote, 1 if place == first else 0):
            return place
    return None
