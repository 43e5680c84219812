"""Takes one user's name and free text out of PBS's text, and out of ours.

A value is treated by the name of its field, so that a user called `mars` or `ncpus` damages nothing. A field
that is in none of the lists below counts as prose, in which the name is replaced where it is a whole word.
"""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from pbslife.events import types
from pbslife.events.fields import record_fields, shortened, unshortened
from pbslife.events.model import Event, hook_data, owner_named

_USERS = frozenset(
    """user euser owner requestor altered_by members Job_Owner Reserve_Owner User_List Authorized_Users
    acl_users acl_resv_users acl_roots managers operators""".split()  # noqa: SIM905
)
_GROUPS = frozenset(("group", "egroup", "group_list", "Authorized_Groups", "acl_groups", "acl_resv_groups"))
_ACCOUNTS = frozenset(("account", "Account_Name", "project", "parent", "payer", "to"))
_FREE_TEXT = frozenset(
    """name jobname Job_Name Reserve_Name accounting_id gridname comment reason message traceback Error_Path
    Output_Path Mail_Users Shell_Path_List stagein stageout jobdir Variable_List Submit_arguments
    argument_list executable""".split()  # noqa: SIM905
)
_RESERVATION_NAMES = {"resvname": "resvID", "reservation_name": "reservation_id"}
"""A job's fields that name its reservation, which may be another user's, and those with its id."""
_STRUCTURE = re.compile(
    r"""(\w+\.)?(place|arch|host|vnode|walltime|mem|ncpus|nodect) | (src_)?queue | destination | server
    | depend | dependencies | id | resvID | \w+_(id|ID|host|state|Types|Points|Files|timezone|rrule)
    | exec_\w+
    | (resv_)?nodes | hosts | node | mom | state | change | timezone | rule | recurrence_rrule | Checkpoint
    | Join_Path | Rerunable | sandbox | holds | cause | waiting_for | request | hook | hook_event | exception
    | unit | role | mode | tariff | weights | others | account_field | account_from""",
    re.VERBOSE,
)
_BEFORE_USER = r"\bby |\b[uU]ser |\b(?:home|users|scratch)/|~|\b(?:u|token):|(?:LOGNAME|USER)="
_SAME_FIELD = ("old", "new")
_NO_TEXT = ("", "NULL", "UNSET")
_SEPARATORS = bytes(byte if re.match(rb"[\w.$-]", bytes([byte])) else 32 for byte in range(256))
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-f]{4})")
_OWNER = re.compile(r"\x01?(?:user|owner)=([^\s@]+)")
_FIRST_FIELD = re.compile(r"(?<!\S)[A-Za-z_][\w.-]*=|\Z")

IsTheirs = Callable[[str], bool]
"""Whether the job or reservation with this id is the user's."""


def words_in(texts: Iterable[str]) -> set[str]:
    """All that could be a login, in records and in JSON."""
    text = _ESCAPE.sub(" ", " ".join(texts)).encode(errors="replace")
    return {word.decode().strip(".-") for word in set(text.translate(_SEPARATORS).split())}


def named_owner(event: Event) -> str | None:
    """Whose job or reservation it is about, if the event itself tells."""
    if event.record is None:
        data = hook_data(event)
        return owner_named(data.previous or data.attributes) or (None if event.subject else data.requestor)
    if event.record == "U":
        return record_fields(event.body).get("requestor", "").partition("@")[0] or None
    found = _OWNER.match(event.body)
    return found[1] if found else None


def _submitted_for(event: Event) -> list[str]:
    """A portal submits with `qsub -u`. The job is then that user's, although the request is not."""
    listed = "" if event.record or event.subject else hook_data(event).attributes.get("User_List", "")
    return [one.partition("@")[0].strip() for one in listed.split(",")]


class Eraser:
    def __init__(self, name: str, pseudonym: str, *, has_account: bool, has_group: bool, is_ambiguous: bool):
        """`has_account` and `has_group` say that the one of that name is the user's alone, and goes too.

        `is_ambiguous` says that the name means something else too. Prose then loses it only where the text
        around it shows that it is a user's.
        """
        self.name, self.pseudonym, self.has_account = name, pseudonym, has_account
        self.names = name, pseudonym
        self._has_group = has_group
        word, start, end = re.escape(name), r"(?<![\w$])(?<!\w[.-])", r"(?![\w$]|[.-]\w)"
        self._in_list = re.compile(rf"((?:^|,)\s*[+-]?){word}(?=@|\s*,|\s*$)")
        self._as_user = re.compile(f"({_BEFORE_USER}|{start}(?={word}@)){word}{end}")
        self._as_word = self._as_user if is_ambiguous else re.compile(f"(){start}{word}{end}", re.IGNORECASE)
        self._replacement = rf"\g<1>{pseudonym}"
        self._lower, self._whole = name.lower(), re.compile(start + word.lower() + end)

    def is_in(self, text: str) -> bool:
        """Whether it has the name as a whole word, whatever that means there."""
        text = text.lower()
        return self._lower in text and bool(self._whole.search(_ESCAPE.sub(" ", text)))

    def users(self, text: str) -> str:
        """For a name, or a list of them such as `+ann@login1,bob`."""
        return self._in_list.sub(self._replacement, text)

    def groups(self, text: str) -> str:
        return self.users(text) if self._has_group else text

    def account(self, text: str) -> str:
        return self.pseudonym if self.has_account and text.lower() == self._lower else text

    def prose(self, text: str) -> str:
        return self._as_word.sub(self._replacement, text)

    def field(self, key: str, text: str, is_theirs: bool) -> str:
        if key in _USERS:
            return self.users(text)
        if key in _GROUPS:
            return self.groups(text)
        if key in _ACCOUNTS:
            return self.account(text)
        if is_theirs and key in _FREE_TEXT and text not in _NO_TEXT:
            return self.pseudonym
        return self.prose(text) if self._lower in text.lower() and not _STRUCTURE.fullmatch(key) else text

    def value(self, key: str, value: Any, is_theirs: bool, owns: IsTheirs = lambda _: False) -> Any:
        """For anything that JSON can hold."""
        if isinstance(value, str):
            return self.field(key, value, is_theirs)
        if isinstance(value, list):
            return [self.value(key, one, is_theirs) for one in value]
        if not isinstance(value, dict):
            return value
        if key in ("jobs", "reservations"):  # What a failed hook could see, of any user.
            return {
                name: self.value("", one, isinstance(one, dict) and self._is_owner_in(one))
                for name, one in value.items()
            }
        erased = {
            name: self.value(key if name in _SAME_FIELD else name, one, is_theirs)
            for name, one in value.items()
            if not (is_theirs and name == "scene")
        }
        for name, id_name in _RESERVATION_NAMES.items():
            if value.get(name, "") not in _NO_TEXT and owns(str(value.get(id_name))):
                erased[name] = self.pseudonym
        return erased

    def _is_owner_in(self, attributes: dict[str, Any]) -> bool:
        return owner_named({name: str(one) for name, one in attributes.items()}) in self.names

    def json(self, key: str, text: str, is_theirs: bool, owns: IsTheirs = lambda _: False) -> str:
        value = json.loads(text)
        return _rewritten(text, value, self.value(key, value, is_theirs, owns))

    def event(self, event: Event, owns: IsTheirs) -> Event:
        """Its id stays, so that reading its source again still stores nothing."""
        owners = {event.owner, named_owner(event), *_submitted_for(event)} - {None, ""}
        if owners:
            is_theirs = not owners.isdisjoint(self.names)
        else:
            is_theirs = event.requestor in self.names or owns(event.subject or "")
        is_about_account = event.subject and event.type.startswith(types.ACCOUNT_PREFIX)
        return event._replace(
            subject=self.account(str(event.subject)) if is_about_account else event.subject,
            body=self.record(event.body, is_theirs, owns) if event.record else self._hook(event, is_theirs),
            owner=event.owner and self.users(event.owner),
            requestor=event.requestor and self.users(event.requestor),
            context=event.context and self.json("", event.context, is_theirs, owns),
        )

    def _hook(self, event: Event, is_theirs: bool) -> str:
        data = json.loads(event.body)
        erased = self.value("", data, is_theirs)
        if event.type.startswith(types.SITE_PREFIX) and "details" in data:
            erased["details"] = self._site_value(erased["details"], is_theirs)
        return _rewritten(event.body, data, erased)

    def _site_value(self, value: Any, is_theirs: bool) -> Any:
        """A site's own hook can have put anything anywhere."""
        if isinstance(value, dict):
            return {self.prose(name): self._site_value(one, is_theirs) for name, one in value.items()}
        if isinstance(value, list):
            return [self._site_value(one, is_theirs) for one in value]
        if isinstance(value, str):
            return self.pseudonym if is_theirs else self.prose(value)
        return value

    def record(self, body: str, is_theirs: bool, owns: IsTheirs = lambda _: False) -> str:
        whole = unshortened(body)
        fields = record_fields(whole)
        erased = self.value("", fields, is_theirs, owns)
        lead = whole[: next(_FIRST_FIELD.finditer(whole)).start()]
        text = whole[len(lead) :]
        for key, old in fields.items():
            if erased[key] != old:
                text = _with_value(text, key, old, erased[key])
        if erased != fields and (record_fields(text) != erased or _repeats_a_field(text, fields)):
            # The user's own text imitates fields, so only what was read from the record is kept.
            text = " ".join(f"{key}={_quoted(key, value)}" for key, value in erased.items())
        text = self._as_user.sub(self._replacement, lead) + text
        return body if text == whole else text if whole == body else shortened(text)


def _with_value(text: str, key: str, old: str, new: str) -> str:
    for quote in ("", '"', "'"):
        before, found, after = f" {text} ".partition(f" {key}={quote}{old}{quote} ")
        if found:
            return f"{before} {key}={quote}{new}{quote} {after}"[1:-1]
    return text


def _repeats_a_field(text: str, fields: dict[str, str]) -> bool:
    return len(_FIRST_FIELD.findall(text)) > len(fields) + 1


def _quoted(key: str, value: str) -> str:
    return f'"{value}"' if key == "account" or value.split() != [value] else value


def _rewritten(text: str, old: object, new: object) -> str:
    """It keeps the spacing, since some JSON is compared as text."""
    if new == old:
        return text
    return json.dumps(new, separators=None if json.dumps(old) == text else (",", ":"))
