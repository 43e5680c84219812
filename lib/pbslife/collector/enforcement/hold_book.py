"""Keeps the record of the bank's holds true to the server, whose holds change with no record in its log."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pbslife.bank import clusters
from pbslife.bank.accounts import mark_changed
from pbslife.collector.enforcement import held
from pbslife.collector.enforcement.decisions import key_of
from pbslife.collector.enforcement.held import Hold
from pbslife.collector.enforcement.hold_marks import EVIDENCE, HOLD, HoldMarks, is_held_by_gate
from pbslife.collector.enforcement.live import live_jobs
from pbslife.history.model import Job
from pbslife.server.session import Session
from pbslife.store.database import Store

_PLACED = (held.WAITING, held.ADMITTED, held.SHORT)


class HoldBook:
    def __init__(self, store: Store, cluster: str, folder: Path, session: Session) -> None:
        self._store, self._cluster, self._session = store, cluster, session
        self.marks = HoldMarks(folder)
        self._not_ours: set[str] = set()
        self._is_first_sweep = True

    def read(self) -> tuple[dict[str, Hold], dict[str, Job]]:
        """The rows and their jobs, once the rows of jobs that have ended are dropped."""
        with self._store.read() as connection:
            rows = held.holds(connection, self._cluster)
            jobs = live_jobs(connection, self._cluster, rows)
        jobs = {job.id: job for job in jobs.values() if job.ctime == rows[job.id].job_ctime}
        self.save(jobs, [], rows.keys() - jobs.keys())
        return {job_id: rows[job_id] for job_id in jobs}, jobs

    def save(self, jobs: Mapping[str, Job], rows: Collection[Hold], dropped: Collection[str] = ()) -> None:
        if not rows and not dropped:
            return
        self.marks.add(row for row in rows if row.state in held.OWN)
        with self._store.write() as connection:
            held.save(connection, self._cluster, rows, dropped)
            field = clusters.settings(connection, self._cluster).account_field
            touched = (jobs.get(job_id) for job_id in (*dropped, *(row.job_id for row in rows)))
            keys = {key_of(job, field) for job in touched if job}
            mark_changed(connection, self._cluster, keys)
        self.marks.remove([*dropped, *(row.job_id for row in rows if row.state not in held.OWN)])

    def verify_suspects(self) -> None:
        rows, jobs = self.read()
        suspects = [row for row in rows.values() if row.state == held.SUSPECTED]
        ours = [
            row._replace(state=held.WAITING)
            for row in suspects
            if is_held_by_gate(self._session.job(row.job_id, EVIDENCE) or {})
        ]
        self.save(jobs, ours, {row.job_id for row in suspects} - {row.job_id for row in ours})

    def sweep(self, holds: Mapping[str, str]) -> list[Job]:
        """Compare the record with the Hold_Types of all jobs. Returns the jobs that must be decided anew."""
        on_hold = {job_id for job_id, letters in holds.items() if HOLD in letters}
        self._not_ours &= on_hold
        with self._store.read() as connection:
            rows = held.holds(connection, self._cluster)
            off_hold = [row for row in rows.values() if row.job_id not in on_hold]
            strange = on_hold - rows.keys() - self._not_ours
            jobs = live_jobs(connection, self._cluster, [*strange, *(row.job_id for row in off_hold)])
        if self._is_first_sweep:
            self.marks.keep_only([*on_hold, *rows])
            self.marks.add(row for row in rows.values() if row.job_id in on_hold and row.state in held.OWN)
            self._is_first_sweep = False
        found = self._forgotten([jobs[job_id] for job_id in strange if job_id in jobs])
        dropped = [row.job_id for row in off_hold if row.job_id not in jobs or row.state == held.FOREIGN]
        for row in off_hold:
            if row.state in _PLACED and row.job_id in jobs and row.job_id in holds:
                # With no mark, the bank itself has released it, and a restore has brought its row back.
                if row.job_id in self.marks:
                    found.append(held.settled(jobs[row.job_id], held.WAIVED))
                else:
                    dropped.append(row.job_id)
        self.save(jobs, found, dropped)
        return [jobs[job_id] for job_id in (*dropped, *(row.job_id for row in found)) if job_id in jobs]

    def _forgotten(self, strange: list[Job]) -> list[Hold]:
        """Rows for those of these held jobs whose hold is the bank's."""
        found = []
        for job in strange:
            if self.marks.is_the_banks(job.id, self._session.job(job.id, ["Hold_Types", "comment"]) or {}):
                found.append(Hold(job.id, job.ctime, self.marks.state(job.id)))
            else:
                self._not_ours.add(job.id)
        return found
