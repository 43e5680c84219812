"""Retires the tally: moves its entries into the store, where each stays until PBS's answer is stored too.

An entry's row counts as committed. It goes in the transaction that stores the job, alteration or
confirmation that takes its place. So the store counts each request up to its serial exactly once.

PBS writes no record when it refuses a request after the hooks. Such a row goes once the server has answered a
later command and the log has been read after that, which shows that the request is over.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.bank import clusters
from pbslife.bank.accounts import mark_changed
from pbslife.bank.reserved import live_reservations
from pbslife.collector.enforcement.live import job_price, live_jobs
from pbslife.events import types
from pbslife.events.fields import record_fields
from pbslife.events.model import Event, hook_position, position_day
from pbslife.history import model
from pbslife.history.model import Job, Reservation
from pbslife.history.progress import Progress
from pbslife.hook.gate import tally
from pbslife.hook.gate.admission import resources_of
from pbslife.rules import pricing
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.sizing import needs
from pbslife.rules.values import subjob_count
from pbslife.store.database import batches, insert_rows, rows_among
from pbslife.store.tables.enforcement import gate_requests, gate_tallies
from pbslife.store.tables.events import events as events_table

ROUTED = "routed"
"""The kind of row for a job in a routing queue, whose record lacks the defaults that it will be given."""

SUBMISSION_SECONDS = 10
"""The server goes on with other requests while qsub sends its script, so a submission is given this long."""
_LONGEST_SUBMISSION_SECONDS = 900
_END_OF_LOG = 2**63

_ROWS = select(gate_requests).where(gate_requests.c.cluster == bindparam("cluster"))
_SERIAL = select(gate_tallies.c.serial).where(gate_tallies.c.cluster == bindparam("cluster"))


class Request(NamedTuple):
    """A row of gate_requests. `kind`, `amount` and `total` begin as the tally entry's."""

    cluster: str
    serial: int
    kind: str
    time: int
    position: int
    account: str
    user: str
    amount: int
    total: int
    job_id: str | None
    """For a reservation, the job that it is made from."""
    subject: str | None
    """The job or reservation, once it is known."""
    starts: str | None = None
    """For a reservation, as the tally entry's."""

    @property
    def answered_by(self) -> int | None:
        """When PBS will have dealt with it. None if a record is sure to tell."""
        if self.kind in (tally.ALTER, tally.EXTEND):
            return self.time
        return None if self.subject and self.kind != tally.SUBMIT else self.time + SUBMISSION_SECONDS

    def is_due(self, now: int) -> bool:
        """Whether PBS must have dealt with it. After the clock is set back, its time can be in the future."""
        return self.answered_by is not None and not self.time <= now < self.answered_by


class Backlog:
    """The entries of the tally that the store does not include yet."""

    def __init__(self, folder: Path) -> None:
        self._reader = tally.Reader(str(folder))
        self._entries: list[tally.Entry] = []

    def after(self, serial: int, progress: Progress) -> list[tally.Entry]:
        """Those after `serial`, as far as the log is stored. The gate goes on counting the rest."""
        with suppress(FileNotFoundError):
            self._entries += self._reader.take(tally.file_names(self._reader.folder))
        del self._entries[: bisect_right(self._entries, serial, key=lambda entry: entry.serial)]
        if progress.caught_up:
            return list(self._entries)
        positions = sorted([progress.position, *(event.position for event in progress.events)])
        by_day = {position_day(position): position for position in positions}
        places = [hook_position(entry.day, entry.size) for entry in self._entries]
        # A clock that was wrong leaves entries of a later day before those of today.
        count = max(
            (n for n, at in enumerate(places, 1) if at <= by_day.get(position_day(at), -1)), default=0
        )
        while count < len(places) and places[count] <= positions[-1]:
            count += 1
        return self._entries[:count]


def stored_serial(connection: Connection, cluster: str) -> int:
    """The last entry of the tally that the store includes."""
    return connection.scalar(_SERIAL, {"cluster": cluster}) or 0


def requests(connection: Connection, cluster: str) -> list[Request]:
    return sorted(map(Request._make, connection.execute(_ROWS, {"cluster": cluster})))


def drop(connection: Connection, cluster: str, over: Collection[Request]) -> None:
    """Those that have changed meanwhile stay."""
    before = requests(connection, cluster)
    _save(connection, cluster, before, list(set(before) - set(over)), set())


def review(connection: Connection, cluster: str) -> None:
    """Drop the rows whose job or reservation is over, in case an import, not the collector, stored that."""
    named = [one for one in requests(connection, cluster) if one.subject and one.answered_by is None]
    found = live_jobs(connection, cluster, {one.subject or "" for one in named}).values()
    server_settings = clusters.server_settings(connection, cluster)
    awaited = {job.id for job in found if server_settings.queue(job.queue or "").routes}
    awaited |= {one.id for one in live_reservations(connection, cluster) if not _is_committed(one)}
    drop(connection, cluster, [one for one in named if one.subject not in awaited])


def retire(
    connection: Connection, cluster: str, entries: list[tally.Entry], progress: Progress
) -> list[Event]:
    """Take in `entries`, and settle rows against the events just stored.

    Returns the first Q record of each new job for which the gate has counted nothing.
    """
    before = requests(connection, cluster)
    server_settings = clusters.server_settings(connection, cluster)
    rows = _Rows(
        [*before, *(_request(cluster, entry) for entry in entries)],
        server_settings,
        clusters.rates(connection, cluster),
    )
    outcomes = [event for event in progress.events if event.record]
    first = _first_queued(connection, outcomes)
    unmatched = []
    field = clusters.settings(connection, cluster).account_field
    for event in outcomes:
        if rows.match_arrival(event):
            continue
        if event.id not in first:
            rows.answer(event)
        elif not rows.match(event, field):
            unmatched.append(event)
    kept = rows.remaining(progress.folded)
    _save(connection, cluster, before, kept, {key for entry in entries for key in entry.accounts})
    if entries:
        connection.execute(gate_tallies.delete().where(gate_tallies.c.cluster == cluster))
        connection.execute(gate_tallies.insert().values(cluster=cluster, serial=entries[-1].serial))
    return unmatched


def _request(cluster: str, entry: tally.Entry) -> Request:
    known = entry.subject or None
    job_id, subject = (known, None) if entry.kind == tally.RESERVE else (None, known)
    position = hook_position(entry.day, entry.size)
    figures = entry.accounts[0], entry.user, entry.amount, entry.total
    return Request(
        cluster, entry.serial, entry.kind, entry.time, position, *figures, job_id, subject, entry.starts
    )


def _first_queued(connection: Connection, outcomes: Iterable[Event]) -> set[bytes]:
    """The ids of the Q records that begin a job. Each route and move writes another."""
    queued = [event for event in outcomes if event.type == types.JOB_QUEUED]
    columns = events_table.c
    first: dict[tuple[str, str, str | None], tuple[int, bytes]] = {}
    wanted = columns.subject, columns.cluster, columns.record, columns.body, columns.seq, columns.id
    subjects = {event.subject for event in queued}
    for subject, cluster, record, body, seq, identity in rows_among(
        connection, columns.subject, subjects, *wanted
    ):
        if record == "Q":
            job = subject, cluster, record_fields(body).get("ctime")
            first[job] = min(first.get(job, (seq, identity)), (seq, identity))
    return {bytes(identity) for _, identity in first.values()}


def _save(
    connection: Connection, cluster: str, before: list[Request], after: list[Request], touched: set[str]
) -> None:
    old, new = set(before) - set(after), set(after) - set(before)
    for serials in batches(one.serial for one in old):
        own = gate_requests.c.cluster == cluster, gate_requests.c.serial.in_(serials)
        connection.execute(gate_requests.delete().where(*own))
    insert_rows(connection, gate_requests.c[Request._fields], sorted(new))
    if keys := touched | {one.account for one in old | new}:
        mark_changed(connection, cluster, keys)


class _Rows:
    """The rows, while a batch of outcomes is applied to them in the order of the log."""

    def __init__(
        self, rows: Iterable[Request], server_settings: ServerSettings, rates: clusters.RateTable
    ) -> None:
        self._site, self._rates = server_settings, rates
        self._to_come = sorted(rows, reverse=True)
        self._by_day: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for position, serial in sorted((row.position, row.serial) for row in self._to_come):
            self._by_day[position_day(position)].append((position, serial))
        self._submissions: defaultdict[str, list[tuple[int, int, Request]]] = defaultdict(list)
        self._by_subject: defaultdict[str | None, list[Request]] = defaultdict(list)

    def _reach(self, position: int) -> None:
        """An outcome can answer only a request that came before it.

        After a step of the clock, only serials and the positions of one day are in the order of time.
        """
        of_day = self._by_day[position_day(position)]
        earlier = bisect_left(of_day, (position,))
        serial = of_day[earlier - 1][1] if earlier else 0
        while self._to_come and (self._to_come[-1].serial <= serial or self._to_come[-1].position < position):
            row = self._to_come.pop()
            if row.kind == tally.SUBMIT and not row.subject:
                insort(self._submissions[row.account], (row.total, -row.serial, row))
            else:
                self._by_subject[row.subject].append(row)

    def match_arrival(self, event: Event) -> bool:
        """A job from another server had its id at the gate. It may have been here before, or tried to be."""
        self._reach(event.position)
        own = self._by_subject[event.subject]
        arrivals = [row for row in own if row.kind == tally.SUBMIT and event.type == types.JOB_QUEUED]
        if arrivals:
            own[:] = [arrivals[-1]._replace(kind=ROUTED)]
        return bool(arrivals)

    def match(self, event: Event, field: str) -> bool:
        """Find the submission that became this job.

        A hook sees no id, and concurrent jobs reach the log in any order. The job's own entry is at least as
        dear as the job, so taking the cheapest such entry never leaves less counted than is still on its way.
        """
        self._reach(event.position)
        fields = record_fields(event.body)
        waiting = self._submissions[fields.get(field, "").lower()]
        place = bisect_left(waiting, (self._price(fields),))
        for index in chain(range(place, len(waiting)), reversed(range(place))):
            if event.time - waiting[index][2].time <= _LONGEST_SUBMISSION_SECONDS:
                row = waiting.pop(index)[2]
                self._by_subject[event.subject].append(row._replace(kind=ROUTED, subject=event.subject))
                return True
        return False

    def _price(self, fields: Mapping[str, str]) -> int:
        if "resvID" in fields:
            return 0
        try:
            choices = needs(resources_of(fields), fields.get("queue", ""), self._site)
            return pricing.dearest(choices, self._rates)[0] * subjob_count(fields.get("array_indices"))
        except ValueError:
            return 0

    def answer(self, event: Event) -> None:
        self._reach(event.position)
        own = self._by_subject[event.subject]
        if event.type in (types.JOB_ALTERED, types.JOB_QUEUED, types.JOB_MOVED):
            # PBS writes the record in the same request as it runs the hook. Any earlier request was refused.
            asked = [row for row in own if row.kind == tally.ALTER]
            if asked and asked[-1].position == event.position - 1:
                own[:] = [asked[-1]._replace(kind=ROUTED)]
            else:
                own[:] = [row for row in own if row.kind != tally.ALTER]
        elif event.type == types.RESERVATION_CONFIRMED:
            own[:] = [row for row in own if row.kind != tally.EXTEND]
        elif event.record == "U":
            unnamed = self._by_subject[None]
            if unnamed and unnamed[-1].position == event.position - 1:
                own.append(unnamed.pop()._replace(subject=event.subject))

    def remaining(self, folded: model.Folded) -> list[Request]:
        self._reach(_END_OF_LOG)
        jobs = {job.id: job for job in sorted(folded.jobs, key=lambda job: job.ctime)}
        reservations = {one.id: one for one in sorted(folded.reservations, key=lambda one: one.ctime)}
        # pbs_rsub --job writes no U record.
        made_from = {one.job_id: one for one in folded.reservations if one.job_id}
        kept = [row for waiting in self._submissions.values() for *_, row in waiting]
        for row in (row for own in self._by_subject.values() for row in own):
            revised: Request | None = row
            if row.kind == ROUTED and row.subject in jobs:
                revised = self._routed(row, jobs[row.subject])
            elif row.kind in (tally.RESERVE, tally.EXTEND):
                reservation = (
                    reservations.get(row.subject) if row.subject else made_from.get(row.job_id or "")
                )
                revised = _reserved(row, reservation, jobs.get(row.job_id or ""))
            kept += [revised] if revised else []
        return kept

    def _routed(self, row: Request, job: Job) -> Request | None:
        if job.state != model.QUEUED or not self._site.queue(job.queue or "").routes:
            return None
        counted = (job.subjobs or 1) * job_price(self._site, self._rates, job)[0]
        return row._replace(amount=row.total - counted) if row.total > counted else None


def _reserved(row: Request, reservation: Reservation | None, job: Job | None) -> Request | None:
    if reservation and reservation.ended_at is not None:
        return None
    if row.kind == tally.EXTEND:
        return row
    if reservation and _is_committed(reservation):
        return None
    # -W qmove moves the job in, where it commits nothing, before the reservation is confirmed.
    has_left = job and (job.reservation_id or job.ended_at is not None)
    return row._replace(amount=row.total) if has_left else row


def _is_committed(reservation: Reservation) -> bool:
    return reservation.state != model.SUBMITTED and bool(reservation.account or reservation.job_id)
