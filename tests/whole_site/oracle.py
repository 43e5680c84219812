"""What the simulated cluster knows. Nothing here reads an event, a log or the store."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

from fakepbs.cluster import lookup
from fakepbs.cluster.jobs import arrays, job_states
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.state.model import ResvState
from fakepbs.rules import values
from tests.support.nodes import state_of


class Size(NamedTuple):
    cpus: int
    gpus: int
    memory_bytes: int


NODE = Size(8, 2, 32 << 30)
"""Every node is this large."""
_KILLED = "265"


class JobFacts(NamedTuple):
    """In the terms of `pbslife jobs`."""

    user: str
    state: str
    runs: int
    cpu_seconds: int


class Run(NamedTuple):
    """A run. A suspension or a node's release begins a new stretch of it."""

    stretches: list
    is_over: bool


class Window(NamedTuple):
    """An occurrence that is over."""

    account: str
    owner: str
    size: Size
    seconds: int


class Charge(NamedTuple):
    subject: str
    account: str
    start: int
    amount: float
    unit: str
    user: str


class Claim(NamedTuple):
    """The most that a live job, the waiting part of an array, or an occurrence can still cost."""

    subject: str
    account: str
    owner: str
    amount: float
    unit: str
    start: int | None = None
    """None for a job that waits."""
    is_held: bool = False
    """Whether it waits on the bank's hold."""


class Oracle(ExitStack):
    def __init__(self, cluster):
        super().__init__()
        self.cluster, self.server = cluster, cluster.server
        self.submitted = {}
        self.swapped_out = {}
        """For each job that qorder took out of a reservation, the reservation's account."""
        self.endings = {}
        """For each job and subjob that is over, its state in the terms of `pbslife jobs`."""
        self.node_changes = []
        """The node, the time, its new state, and whether an admin's command set that."""
        self._windows, self._ends, self._node_states = {}, {}, {}

    def __enter__(self):
        # With no job history the server forgets at once how a job ended, and a subjob's end it never keeps.
        retire, drop_queued, assign_to_reservation = (
            job_states.retire,
            arrays.drop_queued,
            vnodes.assign_to_reservation,
        )

        set_flags = vnodes.set_flags

        def note_end(server, job, substate, **options):
            # Only the server sends SIGKILL here, when it aborts a job at the end of its reservation.
            is_aborted = job.attributes.get("Exit_status") == _KILLED
            self.endings[job.id] = "terminated" if is_aborted else substate.name.lower()
            retire(server, job, substate, **options)

        def note_drop(server, parent, array, index):
            self.endings[lookup.subjob_id(parent, index)] = "terminated"
            drop_queued(server, parent, array, index)

        def note_flags(server, node, flags):
            before = self._node_states.get(node.name, "up")
            set_flags(server, node, flags)
            state = state_of(node)
            # As the server starts, all nodes pass through `down`. That is no outage.
            is_true = ("down" in state) == (node.mom in server.stopped_moms)
            if server is self.server and is_true and state != before:
                is_by_hand = ("offline" in state) != ("offline" in before)
                self.node_changes.append((node.name, int(self.cluster.now), state, is_by_hand))
                self._node_states[node.name] = state

        def note_occurrence(server, reservation, allocation):
            if allocation is None and reservation.assigned is not None:
                self._note_window(reservation)
            assign_to_reservation(server, reservation, allocation)

        self.enter_context(mock.patch.object(vnodes, "assign_to_reservation", note_occurrence))
        self.enter_context(mock.patch.object(vnodes, "set_flags", note_flags))
        self.enter_context(mock.patch.object(job_states, "retire", note_end))
        self.enter_context(mock.patch.object(arrays, "drop_queued", note_drop))
        return self

    def _note_window(self, reservation):
        """An occurrence pays for what was confirmed, by the server's clock, until its end or deletion.

        That holds even if the server was down for a part of it, or maintenance has taken one of its nodes.
        """
        window, now = reservation.current, self.cluster.now
        end = min(now, self._ends.get((reservation.id, window.start), window.end))
        self._windows[reservation.id, window.start] = Window(
            account_of(reservation), reservation.owner, _size(reservation), max(end - window.start, 0)
        )

    def look(self):
        """Call it after each command."""
        self.submitted |= {job.id: job for job in self.server.jobs.values() if not job.parent}
        for one in self.reservations():
            # One that is cut back to an end in the past has held its nodes until now.
            key, end = (one.id, one.current.start), one.current.end
            self._ends[key] = max(end, min(self.cluster.now, self._ends.get(key, end)))

    def live_jobs(self, states="QHWBRS"):
        """Jobs, arrays and started subjobs in any of these states."""
        return [
            job
            for job in self.server.jobs.values()
            if job.state in states and not (job.parent and not job.run)
        ]

    def reservations(self):
        return list(self.server.reservations.values())

    def runs(self):
        found = defaultdict(list)
        for stretch in self.cluster.occupancy():
            if stretch.subject[0].isdigit():
                found[stretch.subject, stretch.run].append(stretch)
        on_nodes = {job.id for job in self.server.running}
        return [
            Run(
                stretches,
                stretches[-1].end is not None and (subject not in on_nodes or (subject, run + 1) in found),
            )
            for (subject, run), stretches in found.items()
        ]

    def jobs(self):
        """Every job and subjob that the server has ever accepted."""
        runs, used = Counter(), Counter()
        for stretches, is_over in self.runs():
            runs[stretches[0].subject] += 1
            used[stretches[0].subject] += sum(int(one.cpus * one.seconds) for one in stretches if is_over)
        return {
            subject: JobFacts(job.owner, state, runs[subject], used[subject])
            for job in self.submitted.values()
            for subject, state in self._states(job)
        }

    def _states(self, job):
        if not job.array:
            return [(job.id, self._state(job.id, is_waiting=not job.is_over))]
        ids = {index: lookup.subjob_id(job, index) for index in job.array.indices}
        return [(subject, self._state(subject, index in job.array.queued)) for index, subject in ids.items()]

    def _state(self, subject, is_waiting):
        job = self.server.jobs.get(subject)
        if job and job.run:
            return "suspended" if job.state == "S" else "running"
        return "queued" if is_waiting else self.endings[subject]

    def charges(self, books):
        """One for each run outside a reservation, and each occurrence, that has ended and has an account."""
        found = [
            Charge(
                subject,
                window.account,
                start,
                books.price(None, window.size, window.seconds),
                books.unit(None),
                window.owner,
            )
            for (subject, start), window in self._windows.items()
        ]
        for stretches, is_over in self.runs():
            first = stretches[0]
            if is_over and not first.reservation:
                amount = sum(books.price(one.queue, one, one.seconds) for one in stretches)
                found.append(
                    Charge(
                        first.subject,
                        self._payer(first),
                        first.start,
                        amount,
                        books.unit(first.queue),
                        first.owner,
                    )
                )
        found = [one._replace(account=books.payers.get(one.subject, one.account)) for one in found]
        return [charge for charge in found if charge.account in books.accounts]

    def claims(self, books):
        found = [self._waiting_claim(job, books) for job in self.live_jobs("QHWB") if _pays_to_wait(job)]
        for stretches, is_over in self.runs():
            first = stretches[0]
            if not is_over and not first.reservation and (job := self.server.jobs.get(first.subject)):
                amount = _price_at_limit(books, stretches, job.resources.seconds("walltime"))
                found.append(
                    Claim(
                        (job.parent or job).id,
                        self._payer(first),
                        job.owner,
                        amount,
                        books.unit(first.queue),
                        first.start,
                    )
                )
        for one in self.reservations():
            if one.state != ResvState.UNCONFIRMED:
                for window in one.occurrences:
                    amount = books.price(None, _size(one), window.end - window.start)
                    found.append(
                        Claim(one.id, account_of(one), one.owner, amount, books.unit(None), window.start)
                    )
        return found

    def _waiting_claim(self, job, books):
        # A subjob that is to be run again keeps its own walltime.
        waiting = [job.array.subjobs.get(index, job) for index in job.array.queued] if job.array else [job]
        seconds = sum(one.resources.seconds("walltime") for one in waiting)
        amount = books.price(job.queue.name, _size(job), seconds)
        return Claim(
            job.id, account_of(job), job.owner, amount, books.unit(job.queue.name), is_held="o" in job.holds
        )

    def _payer(self, stretch):
        return (stretch.account or self.swapped_out.get(stretch.subject) or "").lower()


def _price_at_limit(books, stretches, left):
    """What a run costs if it keeps its present nodes for the rest of its walltime."""
    *past, present = stretches
    amount = 0
    for one in past:
        seconds = min(one.seconds, left)
        amount, left = amount + books.price(one.queue, one, seconds), left - seconds
    return amount + books.price(present.queue, present, left)


def _pays_to_wait(job):
    return not job.queue.reservation and (not job.array or job.array.queued)


def account_of(job_or_reservation):
    return job_or_reservation.attributes.get("Account_Name", "").lower()


def _size(job_or_reservation):
    """From its chunks, since PBS keeps the old total of a resource that a qalter has left out."""
    asked = job_or_reservation.resources
    sizes = []
    for chunk in asked.schedselect.split("+"):
        count, *items = chunk.split(":")
        amounts = dict(item.split("=") for item in items)
        size = Size(
            int(amounts["ncpus"]),
            int(amounts.get("ngpus", 0)),
            values.parse_size(amounts.get("mem", "0")).in_bytes(),
        )
        sizes += [NODE if asked.place.exclusive else size] * int(count)
    return Size(*map(sum, zip(*sizes, strict=True)))
