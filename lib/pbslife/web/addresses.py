"""The addresses of pages, and links to the things that have one."""

import re
from typing import Any
from urllib.parse import quote, unquote, urlencode

from flask import g, request, url_for
from markupsafe import Markup
from werkzeug.routing import BaseConverter

from pbslife.outputs import words

_ID = re.compile(r"((?<![\w./@-])[RSM]?\d+(?:\[\d*\])?\.[A-Za-z](?:[\w.-]*\w)?)", re.ASCII)
_RESERVATION = ("R", "S", "M")


class Name(BaseConverter):
    """Any text as one part of a path. Proxies undo or refuse `%2F` and `..`, so `~` does the escaping."""

    def to_url(self, value: str) -> str:
        escaped = quote(value, safe="[]@").replace("~", "%7E").replace("%", "~")
        return quote(re.sub(r"^\.", "~2E", escaped), safe="@")

    def to_python(self, value: str) -> str:
        return unquote(value.replace("~", "%"))


def keep_cluster(endpoint: str, values: dict[str, Any]) -> None:
    """Where there are several clusters, each address names one, so that it means the same to everyone."""
    if "visit" in g and len(g.visit.clusters) > 1 and not endpoint.endswith(("static", "report_style")):
        values.setdefault("cluster", g.visit.cluster)


def this_address(**changes: object) -> str:
    """The present page, with some parameters changed. None takes one away."""
    given = request.args.to_dict(flat=False) | changes
    kept = {name: value for name, value in given.items() if value not in (None, [""])}
    path = quote(request.script_root + request.path, safe="/@")
    return f"{path}?{urlencode(kept, doseq=True)}" if kept else path


def job_link(job: str | None, submitted_at: int | None = None) -> Markup:
    """A link to a job, an array or a reservation. Ids come round again, so give the time if it is known."""
    endpoint = "reservations.reservation" if job and job.startswith(_RESERVATION) else "job.job"
    return _link(job, endpoint, id=job, submitted_at=submitted_at)


def account_link(account: str | None) -> Markup:
    return _link(account, "account.account", name=account)


def user_link(user: str | None) -> Markup:
    return _link(user, "jobs.listing", user=user)


def queue_link(queue: str | None) -> Markup:
    return _link(queue, "jobs.listing", queue=queue)


def node_link(node: str | None) -> Markup:
    return _link(node, "nodes.node", name=node)


def linked(sentence: str) -> Markup:
    """The sentence as text, but with a link for each job and reservation that it names."""
    parts = _ID.split(words.name(sentence))
    return Markup().join(job_link(part) if place % 2 else part for place, part in enumerate(parts))


def _link(text: str | None, endpoint: str, **values: Any) -> Markup:
    if not text:
        return Markup("-")
    return Markup('<a href="{}"><bdi>{}</bdi></a>').format(url_for(endpoint, **values), words.name(text))


LINKS = (job_link, account_link, user_link, queue_link, node_link, linked)
