"""Tracks the requests that the gate has let in, until the store has PBS's answer to each.

The collector *retires* each entry of the tally: it copies the entry into gate_requests, where it counts as
committed. That row is deleted in the transaction that stores the job, alteration or confirmation which takes
its place. So the store counts each request exactly once.

PBS writes no record when it refuses a request after the hooks have run. Such a row *expires* once the server
has answered a later command and the log has been read after that, which shows that the request is over.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from pbslife.bank import clusters, passes
from pbslife.bank.accounts import mark_changed
from pbslife.bank.model import ENFORCE, OFF
from pbslife.bank.policies import price_list
from pbslife.bank.reserved import live_reservations
from pbslife.collector.enforcement.hold_register import save_suspects
from pbslife.collector.enforcement.live_jobs import job_cost, live_jobs
from pbslife.collector.tasks import FollowUp, Task, TaskContext, Timer
from pbslife.events import types
from pbslife.events.fields import record_fields
from pbslife.events.model import Event, hook_position, position_day
from pbslife.history import model
from pbslife.history.model import Job, Reservation
from pbslife.history.progress import Progress
from pbslife.hook.gate import tally
from pbslife.hook.gate.admission import resources_of
from pbslife.rules.pricing import CPU_HOURS, PriceList
from pbslife.rules.sizing import needs
from pbslife.rules.values import subjob_count
from pbslife.store.database import batches, insert_rows, rows_among
from pbslife.store.tables.enforcement import gate_requests, gate_tallies
from pbslife.store.tables.events import events as events_table

ROUTED = "routed"
"""The kind of row for a job in a routing queue, whose record lacks the defaults that it will be given."""

SUBMISSION_SECONDS = 10
"""The server goes on with other requests while qsub sends its script, so a submission is given this long."""
ASK_AGAIN_SECONDS = 2
REVIEW_SECONDS = 60
_LONGEST_SUBMISSION_SECONDS = 900
_END_OF_LOG = 2**63
_BEING_ALTERED = "11"


class PendingRequest(NamedTuple):
    """A row of gate_requests. `kind`, `amount` and `total` are at first those of the tally's entry."""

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
    """For a reservation, how `amount` divides among its dates."""
    unit: str = CPU_HOURS
    pass_number: int | None = None

    @property
    def answered_by(self) -> int | None:
        """When PBS will have dealt with the request. None if PBS is sure to log its answer."""
        if self.kind in (tally.ALTER, tally.EXTEND):
            return self.time
        return None if self.subject and self.kind != tally.SUBMIT else self.time + SUBMISSION_SECONDS

    def is_due(self, now: int) -> bool:
        """Whether PBS must have answered the request by now. That includes one whose time is in the
        future, because the clock was set back."""
        return self.answered_by is not None and not self.time <= now < self.answered_by


_Requests = set[PendingRequest]
_COLUMNS = gate_requests.c[PendingRequest._fields]
_ROWS = select(*_COLUMNS).where(gate_requests.c.cluster == bindparam("cluster"))
_SERIAL = select(gate_tallies.c.serial).where(gate_tallies.c.cluster == bindparam("cluster"))


def retired_serial(connection: Connection, cluster: str) -> int:
    """The last entry of the tally that the store includes."""
    return connection.scalar(_SERIAL, {"cluster": cluster}) or 0


def read_requests(connection: Connection, cluster: str) -> list[PendingRequest]:
    return sorted(map(PendingRequest._make, connection.execute(_ROWS, {"cluster": cluster})))


class TallyRetirement:
    def __init__(self, context: TaskContext) -> None:
        self._store, self._cluster = context.store, context.cluster
        self._reader = tally.TallyReader(str(context.server.folder))
        self._entries: list[tally.TallyEntry] = []

    def retire(self, connection: Connection, progress: Progress) -> None:
        """Call it in the transaction that stores `progress.events`, which may answer pending requests."""
        cluster, settings = self._cluster, clusters.settings(connection, self._cluster)
        if settings.mode == OFF:
            return
        entries = self._entries_after(retired_serial(connection, cluster), progress)
        before = read_requests(connection, cluster)
        requests = [*before, *(_request(cluster, entry) for entry in entries)]
        matcher = _Matcher(requests, price_list(connection, cluster), progress.now)
        outcomes = [event for event in progress.events if event.record]
        first = _first_queued(connection, outcomes)
        uncounted = []
        for event in outcomes:
            if matcher.match_arrival(event):
                continue
            if event.id not in first:
                matcher.match_answer(event)
            elif not matcher.match_submission(event, settings.account_field):
                uncounted.append(event)
        touched = {key for entry in entries for key in entry.accounts}
        _save(connection, cluster, set(before), set(matcher.remaining(progress.folded)), touched)
        passes.note_use(
            connection, cluster, {one.pass_number: one.time for one in entries if one.pass_number}
        )
        passes.note_subjects(connection, cluster, matcher.subjects_by_pass)
        if entries:
            connection.execute(gate_tallies.delete().filter_by(cluster=cluster))
            connection.execute(gate_tallies.insert().values(cluster=cluster, serial=entries[-1].serial))
        if settings.mode == ENFORCE and save_suspects(connection, cluster, uncounted):
            clusters.next_revision(connection, cluster)

    def retire_after(self, serial: int, progress: Progress) -> bool:
        """Retires the entries that came with no event. Returns whether there were any after `serial`."""
        if has_entries := bool(self._entries_after(serial, progress)):
            with self._store.write() as connection:
                self.retire(connection, progress._replace(events=[], folded=model.Folded()))
        return has_entries

    def _entries_after(self, serial: int, progress: Progress) -> list[tally.TallyEntry]:
        """It goes only as far as the log is stored. The gate goes on counting the later entries itself."""
        with suppress(FileNotFoundError):
            self._entries += self._reader.take(tally.file_names(self._reader.folder))
        del self._entries[: bisect_right(self._entries, serial, key=lambda entry: entry.serial)]
        if progress.caught_up:
            return list(self._entries)
        positions = sorted([progress.position, *(event.position for event in progress.events)])
        by_day = {position_day(position): position for position in positions}
        places = [hook_position(entry.day, entry.log_bytes) for entry in self._entries]
        # A clock that was wrong leaves entries of a later day before those of today.
        count = max(
            (n for n, at in enumerate(places, 1) if at <= by_day.get(position_day(at), -1)), default=0
        )
        while count < len(places) and places[count] <= positions[-1]:
            count += 1
        return self._entries[:count]


class RequestExpiry:
    """Drops the pending requests that are over, although the collector has read no record of that."""

    def __init__(self, context: TaskContext) -> None:
        self._store, self._cluster, self._session = context.store, context.cluster, context.session
        self._pending: list[PendingRequest] = []
        self._asked_at: dict[int, int] = {}
        self._review_timer = Timer(REVIEW_SECONDS)

    def reload(self, connection: Connection) -> None:
        self._pending = read_requests(connection, self._cluster)

    def drop_all(self) -> None:
        with self._store.read() as connection:
            requests = read_requests(connection, self._cluster)
        if requests:
            self._drop(requests)

    def next_task(self, now: int) -> Task | None:
        due = [one for one in self._pending if one.is_due(now)]
        self._asked_at = {one.serial: self._asked_at.get(one.serial, 0) for one in due}
        if to_ask := [one for one in due if abs(now - self._asked_at[one.serial]) >= ASK_AGAIN_SECONDS]:
            self._asked_at |= {one.serial: now for one in to_ask}
            return partial(self._ask_server, to_ask)
        if self._pending and self._review_timer.is_due(now):
            self._review_timer.restart(now)
            self._review()
        return None

    def _ask_server(self, due: list[PendingRequest]) -> FollowUp:
        # Any reply shows that the server has finished the earlier requests, but for a reservation's change.
        shown = self._session.status("reservation", ["reserve_state"])
        undecided = {key for key, one in shown.items() if one.get("reserve_state") == _BEING_ALTERED}
        return partial(self._drop, [one for one in due if one.subject not in undecided])

    def _drop(self, over: Collection[PendingRequest]) -> None:
        """A row that has changed meanwhile stays."""
        with self._store.write() as connection:
            before = set(read_requests(connection, self._cluster))
            _save(connection, self._cluster, before, before - set(over))
            refused = (one.pass_number for one in before.intersection(over) if one.pass_number)
            passes.note_use(connection, self._cluster, dict.fromkeys(refused))

    def _review(self) -> None:
        """Drops the rows whose job or reservation is over, in case an import stored that outcome."""
        cluster = self._cluster
        with self._store.write() as connection:
            before = set(read_requests(connection, cluster))
            named = [one for one in before if one.subject and one.answered_by is None]
            jobs = live_jobs(connection, cluster, {one.subject or "" for one in named}).values()
            server_settings = clusters.server_settings(connection, cluster)
            awaited = {job.id for job in jobs if server_settings.queue(job.queue or "").routes}
            awaited |= {one.id for one in live_reservations(connection, cluster) if not _is_committed(one)}
            _save(connection, cluster, before, before - {one for one in named if one.subject not in awaited})


def _request(cluster: str, entry: tally.TallyEntry) -> PendingRequest:
    subject, is_reservation = entry.subject or None, entry.kind == tally.RESERVE
    return PendingRequest(
        cluster=cluster,
        serial=entry.serial,
        kind=entry.kind,
        time=entry.time,
        position=hook_position(entry.day, entry.log_bytes),
        account=entry.accounts[0],
        user=entry.user,
        amount=entry.amount,
        total=entry.total,
        job_id=subject if is_reservation else None,
        subject=None if is_reservation else subject,
        starts=entry.starts,
        unit=entry.unit,
        pass_number=entry.pass_number,
    )


def _first_queued(connection: Connection, outcomes: Iterable[Event]) -> set[bytes]:
    """The ids of the Q records that begin a job. Each route and move writes another."""
    subjects = {event.subject for event in outcomes if event.type == types.JOB_QUEUED}
    first: dict[tuple[str, str, str | None], tuple[int, bytes]] = {}
    columns = events_table.c["subject", "cluster", "record", "body", "seq", "id"]
    rows = rows_among(connection, events_table.c.subject, subjects, *columns)
    for subject, cluster, record, body, seq, identity in rows:
        if record == "Q":
            job = subject, cluster, record_fields(body).get("ctime")
            first[job] = min(first.get(job, (seq, identity)), (seq, identity))
    return {bytes(identity) for _, identity in first.values()}


def _save(
    connection: Connection, cluster: str, before: _Requests, after: _Requests, touched: Iterable[str] = ()
) -> None:
    for serials in batches(one.serial for one in before - after):
        own = gate_requests.delete().filter_by(cluster=cluster)
        connection.execute(own.where(gate_requests.c.serial.in_(serials)))
    insert_rows(connection, _COLUMNS, sorted(after - before))
    if keys := {*touched, *(one.account for one in before ^ after)}:
        mark_changed(connection, cluster, keys)


class _Matcher:
    """Matches a batch of outcomes, in the order of the log, with the pending requests that they answer."""

    def __init__(self, rows: list[PendingRequest], prices: PriceList, now: int) -> None:
        self._prices, self._now = prices, now
        self.subjects_by_pass: dict[int, str] = {}
        """What each pass has let through. `remaining` fills it in."""
        self._to_come = sorted(rows, reverse=True)
        self._by_day: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for position, serial in sorted((row.position, row.serial) for row in self._to_come):
            self._by_day[position_day(position)].append((position, serial))
        self._submissions: defaultdict[str, list[tuple[int, int, PendingRequest]]] = defaultdict(list)
        self._by_subject: defaultdict[str | None, list[PendingRequest]] = defaultdict(list)

    def _reach(self, position: int) -> None:
        """Lets the requests before `position` be matched, since an outcome cannot answer a later one.

        After the clock has been reset, only serials, and positions within one day, are in the order of time.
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
        """Matches a job from another server by its id. Only the latest of its attempts to come counts."""
        self._reach(event.position)
        own = self._by_subject[event.subject]
        arrivals = [row for row in own if row.kind == tally.SUBMIT and event.type == types.JOB_QUEUED]
        if arrivals:
            own[:] = [arrivals[-1]._replace(kind=ROUTED)]
        return bool(arrivals)

    def match_submission(self, event: Event, field: str) -> bool:
        """Finds the submission that became this job.

        A hook sees no id, and concurrent jobs reach the log in any order. The job's own entry costs at least
        as much as the job. Taking the cheapest such entry leaves enough counted for the jobs still to come.
        """
        self._reach(event.position)
        fields = record_fields(event.body)
        waiting = self._submissions[fields.get(field, "").lower()]
        unit, price = self._price(fields)
        place = bisect_left(waiting, (price,))
        # Another user's or unit's entry is taken only as a last resort, since caps and purses count by those.
        for is_exact in (True, False):
            for index in chain(range(place, len(waiting)), reversed(range(place))):
                row = waiting[index][2]
                is_alike = row.user == fields.get("user") and unit in (None, row.unit)
                if (is_alike or not is_exact) and event.time - row.time <= _LONGEST_SUBMISSION_SECONDS:
                    del waiting[index]
                    self._by_subject[event.subject].append(row._replace(kind=ROUTED, subject=event.subject))
                    return True
        return False

    def _price(self, fields: Mapping[str, str]) -> tuple[str | None, int]:
        if "resvID" not in fields:
            with suppress(ValueError):
                choices = needs(resources_of(fields), fields.get("queue", ""), self._prices.server)
                for cost in self._prices.costs(choices, self._now):
                    return cost.unit, cost.amount * subjob_count(fields.get("array_indices"))
        return None, 0

    def match_answer(self, event: Event) -> None:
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

    def remaining(self, folded: model.Folded) -> list[PendingRequest]:
        self._reach(_END_OF_LOG)
        jobs = {job.id: job for job in sorted(folded.jobs, key=lambda job: job.ctime)}
        reservations = {one.id: one for one in sorted(folded.reservations, key=lambda one: one.ctime)}
        # pbs_rsub --job writes no U record.
        made_from = {one.job_id: one for one in folded.reservations if one.job_id}
        kept = [row for waiting in self._submissions.values() for *_, row in waiting]
        for row in (row for own in self._by_subject.values() for row in own):
            if row.pass_number and row.subject:
                self.subjects_by_pass[row.pass_number] = row.subject
            revised: PendingRequest | None = row
            if row.kind == ROUTED and row.subject in jobs:
                revised = self._routed(row, jobs[row.subject])
            elif row.kind in (tally.RESERVE, tally.EXTEND):
                found = reservations.get(row.subject) if row.subject else made_from.get(row.job_id or "")
                revised = _reserved(row, found, jobs.get(row.job_id or ""))
            kept += [revised] if revised else []
        return kept

    def _routed(self, row: PendingRequest, job: Job) -> PendingRequest | None:
        if job.state != model.QUEUED or not self._prices.server.queue(job.queue or "").routes:
            return None
        cost = job_cost(self._prices, job, self._now)
        counted = (job.subjobs or 1) * cost.amount if cost and cost.unit == row.unit else 0
        return row._replace(amount=row.total - counted) if row.total > counted else None


def _reserved(row: PendingRequest, reservation: Reservation | None, job: Job | None) -> PendingRequest | None:
    if reservation and reservation.ended_at is not None:
        return None
    if row.kind == tally.EXTEND:
        return row
    if reservation and _is_committed(reservation):
        return None
    # With -W qmove, the job enters the reservation, and so commits nothing, before that is confirmed.
    has_left = job and (job.reservation_id or job.ended_at is not None)
    return row._replace(amount=row.total) if has_left else row


def _is_committed(reservation: Reservation) -> bool:
    return reservation.state != model.SUBMITTED and bool(reservation.account or reservation.job_id)
