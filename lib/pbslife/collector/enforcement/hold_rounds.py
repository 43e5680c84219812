"""Holds and releases jobs, with hold `o` alone, and tells each job's user why in its comment.

It never releases a hold that it does not know to be the bank's. It touches a running job in one case: qorder
has put the job in a queue for which it was never judged, and its account does not cover it there.
"""

import re
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from pbslife.bank import clusters
from pbslife.bank.model import ENFORCE
from pbslife.bank.passes import jobs_let_through
from pbslife.collector.enforcement import hold_commands as commands
from pbslife.collector.enforcement import hold_register as register
from pbslife.collector.enforcement.coverage import coverage
from pbslife.collector.enforcement.hold_decisions import (
    HoldDecision,
    Unjudged,
    admissions,
    unjudged,
)
from pbslife.collector.enforcement.hold_register import Hold, HoldRegister
from pbslife.collector.enforcement.live_jobs import key_of, open_destination, started_subjobs
from pbslife.collector.enforcement.notices import own_event
from pbslife.collector.enforcement.publisher import Published
from pbslife.collector.enforcement.uninstall import UNINSTALLED
from pbslife.collector.tasks import Task, TaskContext, Throttle, Timer
from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.model import Event, HookData
from pbslife.history.model import QUEUED, Job
from pbslife.history.progress import Progress
from pbslife.history.updates import add_events
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.hook.gate.tally import UnavailableError

JOBS_PER_ROUND = 2000
"""The most jobs in one round. The next starts from fresh balances, and the watcher can ask PBS in between."""
RETRY_SECONDS = 2

T = TypeVar("T")

_FIGURES = re.compile(r"[-\d.,:]+")


class HoldRounds:
    """Decides when the holds need another round of work, and which accounts that round must look at."""

    def __init__(self, context: TaskContext) -> None:
        self._context, self._holder = context, _Holder(context)
        self._throttle, self._after_failure = Throttle(context.thread), Timer(RETRY_SECONDS)
        self._is_wanted = self._is_uninstalled = self._has_verified = False
        self._accounts: set[str] = set()
        self._surveyed_jobs: deque[Job] = deque()

    def on_survey(self, hold_types: Mapping[str, str]) -> None:
        """The watcher calls this in the task thread, with the Hold_Types of all jobs."""
        self._surveyed_jobs.extend(self._holder.register.reconcile(hold_types))

    def take_survey_results(self, account_field: str) -> None:
        while self._surveyed_jobs:
            self._want({key_of(self._surveyed_jobs.popleft(), account_field)})

    def notice_deployment(self) -> bool:
        """Returns whether the hooks were removed, or deployed again, since the last call."""
        has_changed = (self._context.server.folder / UNINSTALLED).exists() != self._is_uninstalled
        if has_changed:
            self._is_uninstalled, self._is_wanted = not self._is_uninstalled, True
        return has_changed

    def notice_snapshot(self, connection: Connection, published: Published) -> None:
        cluster, settings = self._context.cluster, published.settings
        if settings.mode == ENFORCE:
            found = unjudged(connection, cluster, published.keys)
            jobs = (found.by_non_members | found.reordered).values()
            self._accounts |= {key_of(job, settings.account_field) for job in jobs}
            balances = published.balances.values()
            self._accounts |= {one.account for one in balances if one.own_spendable < 0 or one.expired}
            self._accounts |= published.over_cap
        if register.has_unsettled_holds(connection, cluster) or self._accounts:
            self._is_wanted = True

    def stand_down(self) -> None:
        with self._context.store.read() as connection:
            self._is_wanted = register.has_unsettled_holds(connection, self._context.cluster)

    def has_early_suspects(self) -> bool:
        """Whether the store had suspects when the collector started, which it has yet to verify.

        After a restore, the tally no longer shows which jobs the gate had counted. So every job that waits
        for a date or is on hold is a suspect, and a snapshot would leave out its cost.
        """
        if not self._has_verified:
            with self._context.store.read() as connection:
                self._has_verified = not register.has_suspects(connection, self._context.cluster)
        return not self._has_verified

    def verification(self, now: int) -> Task | None:
        def verify() -> None:
            self._after_failure.restart(now)
            self._holder.register.verify_suspects()
            self._after_failure.expire()
            self._has_verified = True

        return verify if self.has_early_suspects() and self._after_failure.is_due(now) else None

    def next_task(self, progress: Progress) -> Task | None:
        """Call it only while the snapshot is newer than the round before."""
        is_wanted = self._is_wanted or self._holder.retries.any_due(progress.now)
        if not is_wanted or not self._after_failure.is_due(progress.now) or self._throttle.is_resting:
            return None
        accounts, self._accounts, self._is_wanted = self._accounts, set(), False
        return partial(self._run, progress, accounts)

    def _run(self, progress: Progress, accounts: set[str]) -> None:
        try:
            with self._throttle.working():
                if self._holder.round(progress, accounts):
                    self._want(accounts)
        except BaseException:
            self._after_failure.restart(progress.now)
            self._want(accounts)
            raise

    def _want(self, accounts: set[str]) -> None:
        self._accounts |= accounts
        self._is_wanted = True


class _NewHold(NamedTuple):
    job: Job
    hold: Hold
    requeues: bool


class _Holder:
    """Does the work of a round. Each step of it returns whether it has left work for another round."""

    def __init__(self, context: TaskContext) -> None:
        self._store, self._cluster, self._session = context.store, context.cluster, context.session
        self._folder = context.server.folder
        self._snapshot = Snapshot(str(self._folder))
        self.register, self.retries = HoldRegister(context), commands.Retries()
        self._moves = commands.Retries()

    def round(self, progress: Progress, accounts: Collection[str]) -> bool:
        """Brings the holds into line with the balances. The jobs of `accounts` may need a new hold."""
        self.register.verify_suspects()
        holds, jobs = self.register.read()
        with self._store.read() as connection:
            settings = clusters.settings(connection, self._cluster)
        now = progress.now
        if settings.mode != ENFORCE or (self._folder / UNINSTALLED).exists():
            has_more = self._release(holds, jobs.values(), now, is_judged=False)
        else:
            has_more = self._enforce(holds, jobs, accounts, settings.account_field, progress)
        if not has_more:
            self.retries.forget_due(now)
        return has_more

    def _enforce(
        self,
        holds: dict[str, Hold],
        jobs: dict[str, Job],
        accounts: Collection[str],
        field: str,
        at: Progress,
    ) -> bool:
        waiting = [jobs[key] for key, hold in holds.items() if hold.state == register.WAITING]
        unsettled = (key for key, hold in holds.items() if hold.state not in register.SETTLED)
        counted = {key: jobs[key] for key in unsettled if holds[key].is_counted}
        keys = {*accounts, *(key_of(job, field) for job in counted.values())}
        try:
            self._snapshot.refresh()
            with self._store.read() as connection:
                found = unjudged(connection, self._cluster, keys)
                passed = jobs_let_through(connection, self._cluster)
                judge = partial(admissions, connection, self._snapshot, field, now=at.now, let_through=passed)
                recalled, judged = list(judge(found.by_non_members.values())), list(judge(waiting))
                tally = self._snapshot.tally
                checked = coverage(
                    connection, self._cluster, at.now, tally, accounts, counted, found.reordered
                )
        except UnavailableError as error:
            raise PbslifeError(f"held jobs must wait, because {error}") from None
        checked = [decision for decision in checked if decision.job.id not in found.by_non_members]
        moved = self._move([*checked, *judged], at.now)
        checked, judged = ([one for one in some if one.job.id not in moved] for some in (checked, judged))
        refused = [*recalled, *(decision for decision in checked if decision.refusal)]
        covered = [decision.job for decision in checked if not decision.refusal]
        has_more = self._hold(holds, refused, found, at.now)
        has_more |= self._release(holds, covered, at.now, is_judged=True)
        return self._admit(holds, judged, at) or has_more

    def _move(self, decisions: list[HoldDecision], now: int) -> set[str]:
        """Moves jobs to their fallback queues. PBS logs each move, and that record starts the next round.

        Returns the jobs that need no hold for now. One that cannot be moved is held like any other.
        """
        wanted = {
            one.job.id: queue
            for one in decisions
            if one.fallback and not one.default_account and not self._moves.is_waiting(one.job.id, now)
            if one.job.state == QUEUED
            if (queue := open_destination(one.job, one.fallback, self._snapshot.settings))
        }
        self._moves.forget_due(now)
        return set(wanted) - {
            job_id
            for job_id in _for_this_round(list(wanted))
            if not self._moves.note(job_id, now, "move", self._session.move(job_id, wanted[job_id]))
        }

    def _hold(
        self, holds: Mapping[str, Hold], refused: list[HoldDecision], found: Unjudged, now: int
    ) -> bool:
        wanted, demoted = [], []
        for decision in refused:
            job, hold = decision.job, holds.get(decision.job.id)
            is_by_non_member, is_reordered = job.id in found.by_non_members, job.id in found.reordered
            is_waiver_over = hold and hold.state == register.WAIVED and is_reordered
            if hold is None or hold.state in (register.UNSURE, register.JUDGED) or is_waiver_over:
                if not self.retries.is_waiting(job.id, now):
                    state = register.WAITING if is_by_non_member else register.SHORT
                    new = Hold(
                        job.id, job.ctime, state, refusal=decision.refusal or "", comment=decision.comment
                    )
                    wanted.append(_NewHold(job, new, requeues=is_reordered))
            elif hold.state == register.ADMITTED or (hold.state == register.SHORT and is_by_non_member):
                demoted.append(hold._replace(state=register.WAITING))
        jobs = {decision.job.id: decision.job for decision in refused}
        self.register.save(jobs, demoted)
        wanted.sort(key=lambda one: not one.requeues)
        has_progressed = self._place(jobs, _for_this_round(wanted), now)
        return bool(demoted) or (has_progressed and len(wanted) > JOBS_PER_ROUND)

    def _place(self, jobs: Mapping[str, Job], wanted: list[_NewHold], now: int) -> bool:
        """Returns whether it dealt with any job, so that the next round would get further."""
        asked, foreign = [], []
        for one in wanted:
            shown = self._session.job(one.job.id, ["job_state", "Hold_Types"]) or {}
            state = shown.get("job_state")
            if not (state in commands.WAITING_STATES or (one.requeues and state in commands.STARTED_STATES)):
                continue  # The job has started or ended since, and its record is on the way.
            if commands.has_hold(shown) and one.job.id not in self.register.markers:
                foreign.append(one.hold._replace(state=register.FOREIGN))
            else:
                asked.append(one)
        self.register.save(jobs, [*foreign, *(one.hold._replace(state=register.UNSURE) for one in asked)])
        done = [one for one in asked if self.retries.note(one.job.id, now, "hold", self._stop(one))]
        self.register.markers.add_refusals({one.job.id for one in asked} - {one.job.id for one in done})
        for one in done:
            if one.hold.comment:
                commands.explain(self._session, one.job.id, one.hold.comment)
        self.register.save(jobs, [one.hold for one in done])
        return bool(asked or foreign)

    def _stop(self, wanted: _NewHold) -> str | None:
        refusal = commands.hold(self._session, wanted.job.id)
        if refusal or not wanted.requeues:
            return refusal
        with self._store.read() as connection:
            subjobs = started_subjobs(connection, wanted.job)
        return commands.requeue(self._session, subjobs or [wanted.job.id])

    def _release(self, holds: Mapping[str, Hold], covered: Iterable[Job], now: int, is_judged: bool) -> bool:
        jobs = {job.id: job for job in covered}
        own = [key for key in jobs if key in holds and holds[key].state in register.OWN]
        due = [key for key in own if not self.retries.is_waiting(key, now)]
        self.register.save(jobs, [holds[key]._replace(state=register.UNSURE) for key in _for_this_round(due)])
        free = jobs.keys() - own
        for key in _for_this_round(due):
            if self.retries.note(key, now, "release", commands.release(self._session, key)):
                free.add(key)
            else:
                self.register.markers.add_refusals([key])
        judged = {key for key in free if is_judged and jobs[key].reorders}
        settled = [register.settled(jobs[key], register.JUDGED) for key in judged]
        self.register.save(jobs, settled, (free & holds.keys()) - judged)
        return len(due) > JOBS_PER_ROUND

    def _admit(self, holds: Mapping[str, Hold], decisions: list[HoldDecision], progress: Progress) -> bool:
        admitted, refused, unnamed = [], [], []
        for decision in decisions:
            hold = holds[decision.job.id]
            if decision.default_account:
                # Even a refused job gets its account, or it would run uncharged if an operator released it.
                if not self.retries.is_waiting(hold.job_id, progress.now):
                    unnamed.append((hold.job_id, decision.default_account))
            elif decision.refusal is None:
                admitted.append(hold._replace(state=register.ADMITTED))
            elif _FIGURES.sub("", decision.refusal) != _FIGURES.sub("", hold.refusal):
                refused.append((decision, hold._replace(refusal=decision.refusal)))
        self.register.save({decision.job.id: decision.job for decision in decisions}, admitted)
        # PBS logs each of these alterations, and that record starts the round that decides on the job.
        for job_id, name in _for_this_round(unnamed):
            refusal = self._session.alter(job_id, {self._snapshot.attribute: name})
            self.retries.note(job_id, progress.now, "give an account to", refusal)
        if to_explain := _for_this_round(refused):
            for decision, _ in to_explain:
                commands.explain(self._session, decision.job.id, decision.comment or "")
            with self._store.write() as connection:
                register.save_holds(connection, self._cluster, [hold for _, hold in to_explain])
                add_events(
                    connection, [self._refusal_event(decision, progress) for decision, _ in to_explain]
                )
        return bool(admitted) or len(refused) > JOBS_PER_ROUND

    def _refusal_event(self, decision: HoldDecision, progress: Progress) -> Event:
        job = decision.job
        named = {"euser": job.user or "", "Account_Name": job.account, "project": job.project}
        attributes = {name: text for name, text in named.items() if text is not None}
        data = HookData(job.user, attributes=attributes, details={"reason": decision.refusal})
        return own_event(self._cluster, types.JOB_REFUSED, job.id, data, progress)


def _for_this_round(work: list[T]) -> list[T]:
    """Each round first decides on all jobs. When there are a great many, it also acts on more of them."""
    return work[: max(JOBS_PER_ROUND, len(work) // 20)]
