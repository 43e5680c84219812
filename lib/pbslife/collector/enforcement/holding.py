"""Holds and releases jobs, with hold `o` alone, and tells each job's user why in its comment.

It never releases a hold that it does not know to be the bank's. It touches a running job in one case: qorder
has put the job in a queue for which it was never judged, and its account does not cover it there.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from pbslife.bank import clusters
from pbslife.bank.model import ENFORCE
from pbslife.collector.enforcement import decisions, held, hold_requests
from pbslife.collector.enforcement.decisions import Doubtful, Verdict
from pbslife.collector.enforcement.held import Hold
from pbslife.collector.enforcement.hold_book import HoldBook
from pbslife.collector.enforcement.hold_marks import has_hold
from pbslife.collector.enforcement.hold_requests import STARTED_STATES, WAITING_STATES, Retries
from pbslife.collector.enforcement.live import started_subjobs
from pbslife.collector.enforcement.notices import own_event
from pbslife.collector.enforcement.uninstall import UNINSTALLED
from pbslife.errors import PbslifeError
from pbslife.events import types
from pbslife.events.model import Event, HookData
from pbslife.history.model import Job
from pbslife.history.progress import Progress
from pbslife.history.updates import add_events
from pbslife.hook.gate.snapshot import Snapshot
from pbslife.hook.gate.tally import UnavailableError
from pbslife.server.session import Session
from pbslife.store.database import Store

JOBS_PER_ROUND = 2000
"""A round ends after so many, so that the next starts from fresh figures and the watcher gets its turn."""

T = TypeVar("T")

_FIGURES = re.compile(r"[-\d.,:]+")


class _Wanted(NamedTuple):
    """A hold that is to be placed, and the row that the job then gets."""

    job: Job
    row: Hold
    comment: str | None
    requeues: bool


class Holder:
    def __init__(self, store: Store, cluster: str, folder: Path, session: Session) -> None:
        self._store, self._cluster, self._folder, self._session = store, cluster, folder, session
        self._snapshot = Snapshot(str(folder))
        self.book = HoldBook(store, cluster, folder, session)
        self.retries = Retries()

    def round(self, progress: Progress, short: Collection[str]) -> bool:
        """Bring the holds into line with the balances. Returns whether another round has work to do.

        `short` are the accounts whose jobs may need a hold. The snapshot must be newer than the round before.
        """
        self.book.verify_suspects()
        rows, jobs = self.book.read()
        with self._store.read() as connection:
            settings = clusters.settings(connection, self._cluster)
        if settings.mode != ENFORCE or (self._folder / UNINSTALLED).exists():
            has_more = self._release(rows, jobs.values(), progress.now, is_judged=False)
        else:
            has_more = self._enforce(rows, jobs, short, settings.account_field, progress)
        if not has_more:
            self.retries.forget_due(progress.now)
        return has_more

    def _enforce(
        self,
        rows: dict[str, Hold],
        jobs: dict[str, Job],
        short: Collection[str],
        field: str,
        progress: Progress,
    ) -> bool:
        now = progress.now
        waiting = [jobs[row.job_id] for row in rows.values() if row.state == held.WAITING]
        counted = {
            key: jobs[key] for key, row in rows.items() if row.is_counted and row.state not in held.SETTLED
        }
        keys = {*short, *(decisions.key_of(job, field) for job in counted.values())}
        try:
            self._snapshot.refresh()
            with self._store.read() as connection:
                doubts = decisions.doubtful(connection, self._cluster, keys)
                admissions = partial(decisions.admissions, connection, self._snapshot, field, now=now)
                recalled, judged = list(admissions(doubts.strangers.values())), list(admissions(waiting))
                covered = decisions.coverage(
                    connection,
                    self._cluster,
                    now,
                    self._snapshot.tally,
                    short,
                    counted | doubts.reordered,
                    doubts.reordered,
                )
        except UnavailableError as error:
            raise PbslifeError(f"held jobs must wait, because {error}") from None
        covered = [verdict for verdict in covered if verdict.job.id not in doubts.strangers]
        refused = [*recalled, *(verdict for verdict in covered if verdict.refusal)]
        progressed = [
            self._hold(rows, refused, doubts, now),
            self._release(
                rows, [verdict.job for verdict in covered if not verdict.refusal], now, is_judged=True
            ),
            self._admit(rows, judged, progress),
        ]
        return any(progressed)

    def _hold(self, rows: Mapping[str, Hold], refused: list[Verdict], doubts: Doubtful, now: int) -> bool:
        wanted, demoted = [], []
        for verdict in refused:
            job, refusal = verdict.job, verdict.refusal
            row, is_stranger = rows.get(job.id), job.id in doubts.strangers
            is_waiver_over = row and row.state == held.WAIVED and job.id in doubts.reordered
            if row is None or row.state in (held.UNSURE, held.JUDGED) or is_waiver_over:
                if not self.retries.is_waiting(job.id, now):
                    placed = Hold(
                        job.id, job.ctime, held.WAITING if is_stranger else held.SHORT, refusal or ""
                    )
                    wanted.append(_Wanted(job, placed, verdict.comment, job.id in doubts.reordered))
            elif row.state == held.ADMITTED or (row.state == held.SHORT and is_stranger):
                demoted.append(row._replace(state=held.WAITING))
        jobs = {verdict.job.id: verdict.job for verdict in refused}
        self.book.save(jobs, demoted)
        wanted.sort(key=lambda one: not one.requeues)
        changed = self._place(jobs, _share(wanted), now)
        return bool(demoted) or (changed and len(wanted) > JOBS_PER_ROUND)

    def _place(self, jobs: Mapping[str, Job], wanted: list[_Wanted], now: int) -> bool:
        """Returns whether there is any of them that the next round need not ask about again."""
        asked, foreign = [], []
        for one in wanted:
            shown = self._session.job(one.job.id, ["job_state", "Hold_Types"]) or {}
            if shown.get("job_state") not in WAITING_STATES + (STARTED_STATES if one.requeues else ()):
                continue  # It has started or ended since, and its record is on the way.
            if has_hold(shown) and one.job.id not in self.book.marks:
                foreign.append(one.row._replace(state=held.FOREIGN))
            else:
                asked.append(one)
        self.book.save(jobs, [*foreign, *(one.row._replace(state=held.UNSURE) for one in asked)])
        done = [one for one in asked if self.retries.note(one.job.id, now, "hold", self._stop(one))]
        for one in done:
            if one.comment:
                hold_requests.explain(self._session, one.job.id, one.comment)
        self.book.save(jobs, [one.row for one in done])
        return bool(asked or foreign)

    def _stop(self, wanted: _Wanted) -> str | None:
        refusal = hold_requests.hold(self._session, wanted.job.id)
        if refusal or not wanted.requeues:
            return refusal
        with self._store.read() as connection:
            subjobs = started_subjobs(connection, wanted.job)
        return hold_requests.requeue(self._session, wanted.job.id, subjobs)

    def _release(
        self, rows: Mapping[str, Hold], covered: Iterable[Job], now: int, *, is_judged: bool
    ) -> bool:
        jobs = {job.id: job for job in covered}
        own = [rows[key] for key in jobs if key in rows and rows[key].state in held.OWN]
        due = [row._replace(state=held.UNSURE) for row in own if not self.retries.is_waiting(row.job_id, now)]
        self.book.save(jobs, _share(due))
        free = jobs.keys() - {row.job_id for row in own}
        for row in _share(due):
            if self.retries.note(
                row.job_id, now, "release", hold_requests.release(self._session, row.job_id)
            ):
                free.add(row.job_id)
        judged = [held.settled(jobs[key], held.JUDGED) for key in free if is_judged and jobs[key].reorders]
        self.book.save(jobs, judged, (free & rows.keys()) - {row.job_id for row in judged})
        return len(due) > JOBS_PER_ROUND

    def _admit(self, rows: Mapping[str, Hold], verdicts: list[Verdict], progress: Progress) -> bool:
        jobs = {verdict.job.id: verdict.job for verdict in verdicts}
        admitted, refused, unnamed = [], [], []
        for job, refusal, default_account, _ in verdicts:
            row = rows[job.id]
            if default_account:
                # Even one that is refused, or it would run uncharged if an operator released it.
                if not self.retries.is_waiting(job.id, progress.now):
                    unnamed.append((job.id, default_account))
            elif refusal is None:
                admitted.append(row._replace(state=held.ADMITTED))
            elif _FIGURES.sub("", refusal) != _FIGURES.sub("", row.reason):
                refused.append(row._replace(reason=refusal))
        self.book.save(jobs, admitted)
        # The record of each alteration starts the round that decides on the job.
        for job_id, name in _share(unnamed):
            refusal = self._session.alter(job_id, {self._snapshot.attribute: name})
            self.retries.note(job_id, progress.now, "give an account to", refusal)
        if told := _share(refused):
            comments = {verdict.job.id: verdict.comment or "" for verdict in verdicts}
            for row in told:
                hold_requests.explain(self._session, row.job_id, comments[row.job_id])
            with self._store.write() as connection:
                held.save(connection, self._cluster, told)
                add_events(
                    connection, [self._refusal(jobs[row.job_id], row.reason, progress) for row in told]
                )
        return bool(admitted) or len(refused) > JOBS_PER_ROUND

    def _refusal(self, job: Job, reason: str, progress: Progress) -> Event:
        data = HookData(job.user, attributes={"euser": job.user or ""}, details={"reason": reason})
        return own_event(self._cluster, types.JOB_REFUSED, job.id, data, progress)


def _share(work: list[T]) -> list[T]:
    """What one round does. Each round decides on all jobs, so a great many get longer rounds."""
    return work[: max(JOBS_PER_ROUND, len(work) // 20)]
