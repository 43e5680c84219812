"""Writes the letter about one topic, from what is true at that moment.

A subject has only fixed words, numbers and checked names. A letter has no figure or job of another account.
"""

import re
import textwrap
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pbslife.bank import accounts, clusters
from pbslife.bank.amounts import hours_text
from pbslife.bank.balances import Books, read_books
from pbslife.bank.model import ENFORCE, Account, Balance
from pbslife.bank.statements.rows import period_statements
from pbslife.collector.enforcement.hold_register import SHORT
from pbslife.collector.mail.news import ALL_USED, HELD_FACT, LIVE_HOLDS, News
from pbslife.config.tables import MailKind
from pbslife.delivery.mail.outbox import Attachment, Letter
from pbslife.outputs.listing import printable
from pbslife.outputs.statement import documents
from pbslife.outputs.statement.sheets import period_text
from pbslife.rules.pricing import UNITS_PER_HOUR, Unit
from pbslife.store.database import rows_among
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import jobs

MOST_LISTED = 10
_WIDTH = 72
_YEAR_SECONDS = 366 * 86400
_QUEUEING_SECONDS = 15
"""The most by which a job's ctime differs from the time of the request for it."""


class Written(NamedTuple):
    letter: Letter
    covered: Sequence[News]
    """The news that it deals with. All other news on its topic is out of date."""


class _Job(NamedTuple):
    ctime: int
    id: str
    user: str


def header_name(name: str) -> str:
    """The bank checks an account's name when it is made, but a header must not depend on that."""
    return re.sub(r"[^\w.+@:/$-]", "_", name[:100], flags=re.ASCII)


class LetterWriter:
    """`contact` is the address at which to ask for hours."""

    def __init__(
        self, connection: Connection, account: Account, zone: tzinfo, contact: str, now: int
    ) -> None:
        self._connection, self._account, self._cluster = connection, account, account.cluster
        self._zone, self._contact, self._now = zone, contact, now
        self._settings = clusters.settings(connection, account.cluster)
        self._name = header_name(account.name)
        self._job_account = func.lower(jobs.c[self._settings.account_field])

    def letters(self, kind: str, news: Sequence[News]) -> Iterator[Written]:
        writers = {
            MailKind.THRESHOLDS: self._thresholds,
            MailKind.EXPIRY: self._expiries,
            MailKind.HELD: self._held,
            MailKind.FALLBACK: self._fallback,
            MailKind.STATEMENTS: self._statements,
        }
        return writers[MailKind(kind)](news)

    @cached_property
    def _books(self) -> Books:
        return read_books(self._connection, self._cluster, self._now, [self._account.key])

    @cached_property
    def _balances(self) -> dict[str, Balance]:
        found = self._books.balances(self._now).values()
        return {one.unit: one for one in found if one.account == self._account.key}

    def _unit(self, balance: Balance) -> Unit:
        return self._books.prices.unit(balance.unit, self._now)

    def _next_deposit(self, balance: Balance) -> str:
        """A sentence on the next deposit or renewal to begin, if there is one."""
        to_come = self._books.funding[balance.purse].to_come(self._now, self._now + _YEAR_SECONDS)
        if not to_come:
            return ""
        first = min(start for start, _, _ in to_come)
        amount = sum(amount for start, _, amount in to_come if start == first)
        day = datetime.fromtimestamp(first, self._zone)
        return f" It gets a new {_number(amount)} {self._unit(balance).label} on {day:%Y-%m-%d}."

    def _thresholds(self, news: Sequence[News]) -> Iterator[Written]:
        """One letter for each unit, about the highest threshold that it is still past."""
        for balance in self._balances.values():
            passed = [one for one in news if _is_still_passed(one, balance)]
            if not passed:
                continue
            highest, unit = max(passed, key=lambda one: one.details["percent"]), self._unit(balance)
            percent = highest.details["percent"]
            share = "all" if percent == ALL_USED else f"{percent}%"
            reached = "all" if percent == ALL_USED else f"at least {share}"
            letter = self._letter(
                f"{self._name} has used {share} of its {header_name(unit.name)}",
                [highest],
                f"{self._in_full} has used {reached} of its {unit.label}.",
                _figures(balance, unit),
                f"{self._when_empty(balance, unit)}{self._next_deposit(balance)}"
                f" To ask for more, write to {self._contact}.",
                self._commands("balance statement"),
            )
            yield Written(letter, passed)

    def _when_empty(self, balance: Balance, unit: Unit) -> str:
        if self._settings.mode != ENFORCE:
            return "Its jobs run whatever is left, and are charged."
        queue = unit.fallback_for(bool(self._account.parent))
        fate = f"goes to the low-priority queue {queue}" if queue else "is refused"
        credit = f"It may go {_number(balance.credit)} {unit.label} below zero. " if balance.credit else ""
        return f"{credit}A job that it cannot pay for {fate}."

    def _expiries(self, news: Sequence[News]) -> Iterator[Written]:
        for one in news:
            if (balance := self._balances.get(one.details["unit"])) is None:
                continue
            if "since" in one.details and balance.expired:
                yield self._ended(one, balance)
            elif balance.expires_at and balance.expires_at == one.details.get("expires_at"):
                yield from self._ending(one, balance, balance.expires_at)

    def _ended(self, news: News, balance: Balance) -> Written:
        unit = self._unit(balance)
        stop = " Jobs that would spend them do not start." if self._settings.mode == ENFORCE else ""
        letter = self._letter(
            f"{self._name}'s allocation of {header_name(unit.name)} has ended",
            [news],
            f"{self._in_full} has no allocation of {unit.label} any more.{stop}{self._next_deposit(balance)}",
            f"To renew it, write to {self._contact}.",
            self._commands("deposits"),
        )
        return Written(letter, [news])

    def _ending(self, news: News, balance: Balance, expires_at: int) -> Iterator[Written]:
        """If other deposits go on from then, the only news is that hours may be lost."""
        unit, unused = self._unit(balance), _number(balance.expiring)
        last, end = (datetime.fromtimestamp(time, self._zone) for time in (expires_at - 1, expires_at))
        when = f"at the end of {last:%Y-%m-%d}" if last.day != end.day else f"on {end:%Y-%m-%d at %H:%M}"
        if self._books.funding[balance.purse].position({}, expires_at).expired:
            subject, what = f"{self._name}'s allocation of {header_name(unit.name)} ends", "an allocation"
        elif balance.expiring:
            subject = f"{unused} unused {header_name(unit.name)} of {self._name} expire"
            what = "a part of its allocation"
        else:
            return
        letter = self._letter(
            f"{subject} on {last:%Y-%m-%d}",
            [news],
            f"{self._in_full} has {what} that ends {when}. What is left of it then is lost. "
            f"Today that is {unused} {unit.label}.{self._next_deposit(balance)}",
            f"Use it before then, or write to {self._contact} to ask for an extension.",
            self._commands("deposits"),
        )
        yield Written(letter, [news])

    def _held(self, news: Sequence[News]) -> Iterator[Written]:
        key, by_fact = self._account.key, {one.fact: one for one in news}
        query = select(HELD_FACT, *jobs.c[_Job._fields], *gate_holds.c["state", "comment"])
        own = gate_holds.c.cluster == self._cluster, self._job_account == key
        rows = self._connection.execute(query.select_from(LIVE_HOLDS).where(*own)).all()
        new = [by_fact[row[0]] for row in rows if row[0] in by_fact]
        if not new:
            return
        members = set(accounts.members(self._connection, self._cluster, [key]).get(key, ()))
        by_reason: dict[str, list[_Job]] = {}
        for _, ctime, job_id, user, state, comment in rows:
            # The gate's own refusal may give a parent's balance, or name the user's other accounts.
            if user not in members:
                reason = f"its user is not a member of {self._name}. Making them one releases it."
            elif state == SHORT and comment:
                reason = comment
            else:
                reason = "the bank could not admit it. `qstat -f JOB` shows why, in the comment."
            by_reason.setdefault(reason, []).append(_Job(ctime, job_id, user or ""))
        letter = self._letter(
            f"{_jobs(len(rows))} of {self._name} {'is' if len(rows) == 1 else 'are'} on hold",
            new,
            f"{self._in_full} has {_jobs(len(rows))} that the allocation bank is keeping from starting.",
            *(
                part
                for reason, held in by_reason.items()
                for part in (f"Why {'it' if len(held) == 1 else 'each'} is held: {reason}", _job_lines(held))
            ),
            "The bank releases a job by itself once the cause is gone, so none needs to be submitted again. "
            f"To ask for more hours, write to {self._contact}.",
            self._commands("balance statement"),
        )
        yield Written(letter, new)

    def _fallback(self, news: Sequence[News]) -> Iterator[Written]:
        sent = self._jobs_sent(news)
        if not sent:
            return
        above = ", or one above it," if self._account.parent else ""
        queues = " or ".join(sorted({one.details["queue"] for one in sent.values()}))
        letter = self._letter(
            f"{_jobs(len(sent))} of {self._name} went to a low-priority queue",
            # A day can have any number of these, and a restore finds them again in the same order.
            [max(sent.values(), key=lambda one: (one.time, one.fact))],
            f"{self._in_full}{above} could not pay for {_jobs(len(sent))}, which went to the queue {queues}. "
            "Jobs there may wait longer, and are still charged.",
            _job_lines(sent),
            f"To ask for more hours, write to {self._contact}. After a deposit, a job's user can move "
            "it back with `qmove QUEUE JOB`.",
            self._commands("balance statement"),
        )
        yield Written(letter, news)

    def _jobs_sent(self, news: Sequence[News]) -> dict[_Job, News]:
        """PBS may yet have refused a request, so each must be matched with a job in or behind that queue."""
        server = clusters.server_settings(self._connection, self._cluster)
        moves = {one.details["job"]: one for one in news if one.details["job"]}
        columns = jobs.c[(*_Job._fields, "queue", "cluster", self._settings.account_field)]
        found = {
            _Job(*job): moves[job[1]]
            for *job, queue, cluster, name in rows_among(self._connection, jobs.c.id, moves, *columns)
            if (cluster, accounts.account_key(name or "")) == (self._cluster, self._account.key)
            and server.is_behind(queue, moves[job[1]].details["queue"])
        }
        submissions: dict[tuple[str, str], list[News]] = {}
        for one in news:
            if not one.details["job"]:
                submissions.setdefault((one.details["user"], one.details["queue"]), []).append(one)
        for (user, queue), requests in submissions.items():
            queues = {queue, *(name for name in server.queues if server.is_behind(name, queue))}
            query = select(*jobs.c[_Job._fields]).filter_by(cluster=self._cluster, user=user)
            query = query.where(jobs.c.queue.in_(queues))
            period = jobs.c.ctime.between(requests[0].time - 1, requests[-1].time + _QUEUEING_SECONDS)
            query = query.where(period, jobs.c.array_id.is_(None), self._job_account == self._account.key)
            made = [
                job for job in _in_order(map(_Job._make, self._connection.execute(query))) if job not in found
            ]
            place = 0
            for request in requests:
                place = bisect_left(made, request.time - 1, lo=place, key=lambda job: job.ctime)
                if place < len(made) and made[place].ctime <= request.time + _QUEUEING_SECONDS:
                    found[made[place]] = request
                    place += 1
        return found

    def _statements(self, news: Sequence[News]) -> Iterator[Written]:
        key = self._account.key
        visible = {key, *accounts.descendants(self._connection, self._cluster, [key])}
        for one in news:
            month = one.details["month"]
            rows = period_statements(
                self._connection, self._cluster, [key], month, self._zone, self._now, visible=visible
            )
            was_used = any(row["members"] for row in rows)
            if documents.is_blank(rows) or (self._account.deleted and not was_used):
                continue
            next_month = datetime.fromtimestamp(rows[0]["end"], self._zone)
            stem = re.sub(r"[^\w.-]", "_", f"statement-{self._name}-{month}")
            attachments = [
                Attachment(f"{stem}.html", "html", documents.as_html(rows, self._zone)),
                Attachment(f"{stem}.csv", "csv", documents.as_csv(rows)),
            ]
            if was_used:
                by_member = documents.as_csv(rows, by_member=True)
                attachments.append(Attachment(f"{stem}-members.csv", "csv", by_member))
            letter = self._letter(
                f"Statement of {self._name} for {period_text(rows[0], self._zone)}",
                [one],
                documents.as_text(rows, self._zone).splitlines(),
                "It is attached as a page to print, and for a spreadsheet. "
                f"If a charge looks wrong, write to {self._contact}.",
                self._commands("transactions", f" --since {month} --until {next_month:%Y-%m}"),
            )
            yield Written(letter._replace(attachments=attachments), [one])

    @property
    def _in_full(self) -> str:
        title = f" ({self._account.title})" if self._account.title else ""
        return f"The account {self._account.name}{title} on {self._cluster}"

    def _commands(self, command: str, more: str = "") -> list[str]:
        return [
            "For the details, run:",
            f"  sbank {command} -c {self._cluster} -a {self._account.name}{more}",
        ]

    def _letter(self, subject: str, told: Sequence[News], *parts: str | Sequence[str]) -> Letter:
        """A part is a paragraph to be wrapped, or lines to be kept as they are."""
        footer = f"You get this as a manager or a contact of {self._account.name}."
        blocks = (
            textwrap.fill(printable(part), _WIDTH, break_long_words=False, break_on_hyphens=False)
            if isinstance(part, str)
            else "\n".join(map(printable, part))
            for part in (*parts, footer)
        )
        subject = f"[{header_name(self._cluster)}] {subject}"
        return Letter(subject, "\n\n".join(blocks) + "\n", [one.fact for one in told])


def _is_still_passed(news: News, balance: Balance) -> bool:
    told = news.details
    is_same = (told["unit"], told["since"]) == (balance.unit, balance.since)
    return is_same and not balance.expired and balance.usage * ALL_USED >= told["percent"] * balance.limit


def _number(amount: int) -> str:
    if abs(amount) < UNITS_PER_HOUR:
        return hours_text(amount)
    return f"{round(amount / UNITS_PER_HOUR, 2) or 0:,.2f}".removesuffix(".00")


def _figures(balance: Balance, unit: Unit) -> list[str]:
    """What is available is the account's own, since an ancestor's limit is another account's figure."""
    rows = {
        "Allocation": balance.limit,
        "Used": balance.usage,
        "Set aside for unfinished jobs": balance.committed,
        "Left": balance.own_available,
    }
    width = max(len(_number(amount)) for amount in rows.values())
    return [f"  {name:<30} {_number(amount):>{width}} {unit.label}" for name, amount in rows.items()]


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"


def _in_order(found: Iterable[_Job]) -> list[_Job]:
    return sorted(found, key=lambda job: (job.ctime, len(job.id), job.id))


def _job_lines(found: Iterable[_Job]) -> list[str]:
    """A line for each user, with their first few jobs."""
    ordered = _in_order(found)
    counts = Counter(job.user for job in ordered)
    lines = []
    for user, count in counts.most_common(MOST_LISTED):
        ids = [job.id for job in ordered if job.user == user][:3]
        more = f" and {count - len(ids):,} more" if count > len(ids) else ""
        lines.append(f"  {user}: {', '.join(ids)}{more}")
    if others := counts.most_common()[MOST_LISTED:]:
        lines.append(f"  other users: {_jobs(sum(count for _, count in others))}")
    return lines
