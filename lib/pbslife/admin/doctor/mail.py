"""Checks that mail goes out, where it is configured."""

from pbslife.admin.deployment import RECENT_SECONDS
from pbslife.admin.doctor.findings import Installation, Remarks, Status
from pbslife.collector.mail.news import count_overdue
from pbslife.delivery.mail import outbox
from pbslife.delivery.mail.outbox import State
from pbslife.delivery.mail.smtp import password_of
from pbslife.http_client import client_tls
from pbslife.rules.values import duration_text
from pbslife.store.database import Store

MAX_WAIT_SECONDS = 900
MAX_UNWRITTEN_SECONDS = 3 * 3600
"""Long enough to send thousands of statements."""


def check_mail(installation: Installation) -> Remarks:
    settings, cluster, now = installation.config.mail, installation.cluster, installation.now
    if settings is None:
        return
    password_of(settings)
    client_tls(settings.ca_file)
    with Store(installation.config.store_location) as store, store.read() as connection:
        state = outbox.mail_state(connection, cluster)
        waiting = outbox.listed_messages(connection, cluster, State.WAITING)
        failed = outbox.listed_messages(connection, cluster, State.FAILED)
        overdue = count_overdue(connection, cluster, now - MAX_UNWRITTEN_SECONDS)
    count = f"{_messages(len(waiting))} waiting"
    deferred = [one for one in waiting if one.failures]
    longest = max((now - one.written_at for one in waiting if not one.failures), default=0)
    if state is None:
        yield Status.WRONG, "nothing is mailed until the collector is started again"
    elif waiting and state.error:
        yield Status.WRONG, f"{state.error}; {count}. Try the server with `sbank mail test ADDRESS`."
    elif longest > MAX_WAIT_SECONDS:
        yield Status.WRONG, f"{count}, the oldest for {duration_text(longest)}. Is the collector running?"
    elif overdue:
        yield Status.WRONG, "messages that are due have not been written. See the collector's log."
    else:
        yield Status.OK, count
    lately = [one for one in failed if (one.ended_at or 0) > now - RECENT_SECONDS]
    for some, fate in ((deferred, "put off by the mail server"), (lately, "failed in the last day")):
        if some:
            example = f"such as that to {some[-1].address}: {some[-1].error}"
            yield Status.NOTE, f"{_messages(len(some))} {fate}, {example}. See `sbank mail list`."


def _messages(count: int) -> str:
    return f"{count:,} message{'s' * (count != 1)}"
