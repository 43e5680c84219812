"""Decides which queued jobs their accounts and caps still cover. It changes nothing."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache, partial

from sqlalchemy import Connection

from pbslife.bank import accounts, clusters
from pbslife.bank.balances import read_books
from pbslife.bank.cap_rooms import cap_rooms
from pbslife.bank.commitments import commitments
from pbslife.bank.model import Commitment, Purse
from pbslife.bank.passes import jobs_let_through
from pbslife.bank.reserved import live_reservations
from pbslife.collector.enforcement.hold_decisions import HoldDecision, arrival
from pbslife.collector.enforcement.live_jobs import job_needs, key_of, live_jobs
from pbslife.collector.enforcement.pending_requests import retired_serial
from pbslife.history import model
from pbslife.history.model import Job, Reservation
from pbslife.hook.gate.tally import Tally
from pbslife.rules import reserved_jobs
from pbslife.rules.pricing import PriceList


def coverage(
    connection: Connection,
    cluster: str,
    now: int,
    tally: Tally,
    short: Collection[str],
    on_hold: Mapping[str, Job],
    reordered: Mapping[str, Job],
) -> list[HoldDecision]:
    """Whether their accounts cover these jobs, and the queued jobs at or below the `short` accounts.

    Running jobs and reservations are paid for first. What is left goes to the queued jobs in the order of
    their arrival. So an overrun of a few seconds holds one job, not all. Jobs that are on hold, or that
    qorder has moved, come later, even if they have started. Those that need no cover come last.
    """
    last = {**on_hold, **reordered}
    field = clusters.settings(connection, cluster).account_field
    keys = {*short, *accounts.descendants(connection, cluster, short)}
    keys |= {key_of(job, field) for job in last.values()}
    room = _Room(connection, cluster, now, keys, tally)
    queued = [
        one
        for one in commitments(connection, cluster, now, keys & room.books.tree.keys())
        if one.state == model.QUEUED or one.subject in reordered
    ]
    jobs = live_jobs(connection, cluster, {one.subject for one in queued})
    let_through = jobs_let_through(connection, cluster)
    for one in queued:
        room.add(one, one.amount or 0)
    reservations = {one.queue: one for one in live_reservations(connection, cluster)} if last else {}
    decisions = {
        job_id: HoldDecision(job, _unpaid_inside(reservations.get(job.queue), job, room.books.prices))
        for job_id, job in last.items()
    }

    def place(one: Commitment) -> tuple[object, ...]:
        job = jobs[one.subject]
        return room.is_in_fallback(job, one.unit), one.subject in last, arrival(job)

    judged = (one for one in queued if one.subject in jobs and let_through.get(one.subject) != one.purse)
    for one in sorted(judged, key=place):
        job = jobs[one.subject]
        refusals = (room.refusal(each, job) for each in (one, *room.in_other_units(one, job)))
        if refusal := next(filter(None, refusals), None):
            decisions[one.subject] = refusal
        else:
            room.add(one, -(one.amount or 0))
    return list(decisions.values())


def _unpaid_inside(reservation: Reservation | None, job: Job, prices: PriceList) -> str | None:
    """The gate checks each job that enters a reservation, unless it comes by qorder."""
    if not (reservation and (reservation.account or reservation.job_id) and job.reorders):
        return None
    asked = {"select": reservation.select or "1", "place": reservation.place or "free"}
    reserved = reserved_jobs.reserved_need(prices.server, asked, reservation.exec_vnode)
    [need] = job_needs(job, job.queue, prices.server)
    return reserved_jobs.refusal(need, reserved, prices.at(reservation.start or 0), prices.server)


class _Room:
    """What purses, and members under a cap, have left for the queued jobs that are still to be judged."""

    def __init__(self, connection: Connection, cluster: str, now: int, keys: set[str], tally: Tally) -> None:
        self.books, self._now = read_books(connection, cluster, now, keys), now
        serial = retired_serial(connection, cluster)
        self._balance = cache(partial(self.books.own_balance, now=now))
        self._unretired = cache(lambda purse: tally.since(purse.account, purse.unit, serial))
        self._added: Counter[Purse] = Counter()
        self._caps = {
            (purse, user): left - tally.of_member_since(*purse, user, serial)
            for purse, rooms in cap_rooms(connection, cluster, now, self.books.balances(now)).items()
            for user, left in rooms.items()
        }

    def _purses(self, one: Commitment) -> list[Purse]:
        return [Purse(key, one.unit) for key in accounts.lineage(self.books.tree, one.account)]

    def _left(self, purse: Purse) -> int:
        return self._balance(purse).own_spendable - self._unretired(purse) + self._added[purse]

    def in_other_units(self, one: Commitment, job: Job) -> list[Commitment]:
        """What the job would cost instead, if the nodes that it gets make it pay in another unit."""
        prices = self.books.prices
        if not prices.more_resources or len(prices.units) < 2:
            return []
        costs = prices.costs(job_needs(job, job.queue, prices.server), self._now)
        others = (cost for cost in costs if cost.unit != one.unit)
        return [one._replace(unit=cost.unit, amount=cost.amount * one.number) for cost in others]

    def is_in_fallback(self, job: Job, unit: str) -> bool:
        prices = self.books.prices
        return prices.server.is_behind(job.queue, prices.unit(unit, self._now).fallback_queue)

    def add(self, one: Commitment, amount: int) -> None:
        for purse in self._purses(one):
            self._added[purse] += amount
        if (member := (one.purse, one.user or "")) in self._caps:
            self._caps[member] += amount

    def refusal(self, one: Commitment, job: Job) -> HoldDecision | None:
        if one.amount is None and job.reorders:
            return HoldDecision(
                job, "this job has no walltime. Give it one with qalter -l walltime=HH:MM:SS."
            )
        # Any other job with no walltime predates enforcement. It may run if the account has anything left.
        amount, tree = 1 if one.amount is None else one.amount, self.books.tree
        if amount and amount > self._caps.get((one.purse, one.user or ""), amount):
            return HoldDecision(
                job, f"it would pass its user's cap in {tree[one.account].name}. A higher cap releases it."
            )
        short = [purse for purse in self._purses(one) if amount and amount > self._left(purse)]
        if not short:
            return None
        unit = self.books.prices.unit(one.unit, self._now)
        may_fall_back = all(
            self._balance(purse).since is not None
            and not self._balance(purse).expired
            and unit.fallback_for(bool(tree[purse.account].parent))
            for purse in short
        )
        if may_fall_back and self.is_in_fallback(job, one.unit):
            return None
        least = min(short, key=self._left)
        cause = "has expired" if self._balance(least).expired else "no longer covers it"
        which = f" of {unit.label}" if len(self.books.prices.at(self._now).units) > 1 else ""
        refusal = f"the allocation of {tree[least.account].name} {cause}. A deposit{which} releases it."
        return HoldDecision(job, refusal, fallback=unit.fallback_queue if may_fall_back else None)
