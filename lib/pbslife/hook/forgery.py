"""Finds text in a request that would forge or break an accounting record.

PBS writes values into its `name=value` records unescaped, and quotes them in one of four ways.
Text is refused only if the way that applies to it lets it end its field or its line.
"""

from pbslife.hook import faults
from pbslife.rules.names import RESOURCE_PREFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from pbslife.hook.request import HookRequest

    Check = Callable[[str], "str | None"]


def _bare(text: str) -> "str | None":
    if any(character in text for character in " \t\v\f"):
        return "white space"
    return "a quote at its start" if text[:1] in ('"', "'") else None


def _double_quoted(text: str) -> "str | None":
    return "a double quote" if '"' in text else None


def _double_quoted_if_spaced(text: str) -> "str | None":
    if " " not in text:
        return _bare(text)
    return "a double quote together with a space" if '"' in text else None


def _either_quote_if_spaced(text: str) -> "str | None":
    if " " not in text:
        return _bare(text)
    return "both kinds of quote together with a space" if '"' in text and "'" in text else None


# The attributes of a job that PBS writes to Q, S, R and E records, besides Resource_List.
_JOB_FIELDS: "dict[str, Check]" = {
    "Account_Name": _double_quoted,
    "accounting_id": _double_quoted,
    "gridname": _double_quoted,
    "project": _double_quoted_if_spaced,
    "Job_Name": _bare,
    "depend": _bare,
    "array_indices_submitted": _bare,
}
# The attributes of a reservation that PBS writes to U and B records, besides Resource_List.
_RESERVATION_FIELDS: "dict[str, Check]" = {
    "Reserve_Name": _bare,
    "Account_Name": _bare,
    "reserve_rrule": _bare,
    "reserve_timezone": _bare,
    "Authorized_Users": _either_quote_if_spaced,
    "Authorized_Groups": _either_quote_if_spaced,
    "Authorized_Hosts": _either_quote_if_spaced,
}
# An `a` record lists all that a qalter changes. The hook sees these as set, although they are not changed.
_NOT_ALTERED = ("id", "queue", "server", "Variable_List")


def refusal(request: "HookRequest") -> "str | None":
    texts = _all_changes(request) if request.name == "modifyjob" else request.attributes
    if not _is_suspect("".join(texts.values())):
        return None
    for name, text in texts.items():
        fault = _fault(request, name, text)
        if fault:
            # The reason is stored in an event, so it must not quote an attribute that can hold a secret.
            quoted = f": {_excerpt(text)}" if name in request.attributes else ""
            return (
                f"{name} has {fault}, which would corrupt PBS's accounting log{quoted}. "
                "Remove it and try again."
            )
    return None


def _excerpt(text: str) -> str:
    return faults.printable(text[:60]) + ("[...]" if len(text) > 60 else "")


def _is_suspect(text: str) -> bool:
    return " " in text or '"' in text or "'" in text or not text.isprintable()


def _fault(request: "HookRequest", name: str, text: str) -> "str | None":
    fields = _JOB_FIELDS if request.is_about_job else _RESERVATION_FIELDS
    field = _either_quote_if_spaced if name.startswith(RESOURCE_PREFIX) else fields.get(name)
    checks = [field] if field else []
    if request.name == "modifyjob":
        checks.append(_double_quoted_if_spaced)
    if checks and ("\n" in text or "\r" in text):
        return "a line break"
    return next(filter(None, (check(text) for check in checks)), None)


def _all_changes(request: "HookRequest") -> "dict[str, str]":
    job = request.target
    texts = dict(request.attributes)
    for name in job.attributes:
        if name not in texts and name not in _NOT_ALTERED:
            value = getattr(job, name, None)
            if value is not None and not isinstance(value, request.pbs.pbs_resource):
                texts[name] = str(value)
    return texts
