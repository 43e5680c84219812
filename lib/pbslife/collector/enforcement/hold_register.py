"""Remembers which holds are the bank's own, since it must never release an operator's.

A job's row in gate_holds is written before PBS is asked for the hold, so no hold is forgotten. Each hold also
has a marker file, which outlasts a restore and can be read with no store at all. A hold that the gate has
placed shows only in the job's comment or environment, until the collector has seen it.
"""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, Text, and_, cast, select

from pbslife.bank import clusters
from pbslife.bank.accounts import mark_changed
from pbslife.collector.enforcement import hold_commands as commands
from pbslife.collector.enforcement.live_jobs import key_of, live_jobs
from pbslife.collector.tasks import TaskContext
from pbslife.events.fields import record_fields
from pbslife.events.model import Event
from pbslife.events.values import integer
from pbslife.history.model import Job
from pbslife.hook.gate.snapshot import file_name
from pbslife.store.database import batches, rows_among
from pbslife.store.tables.enforcement import gate_holds
from pbslife.store.tables.history import jobs as jobs_table

SUSPECTED = "suspected"
"""The job was queued on hold, and the gate did not count it. The server must show whose the hold is."""
WAITING = "waiting"
"""The job is on hold and not admitted: the gate could not judge it, or its owner may not use its account."""
ADMITTED = "admitted"
"""The job's cost is now committed. It is released if its account still covers it once the gate knows that."""
SHORT = "short"
"""The collector holds the job, because its account no longer covers it."""
UNSURE = "unsure"
"""The collector was about to hold or release the job, and does not know that it did."""
FOREIGN = "foreign"
"""The job's account does not cover it, but somebody else has given it hold `o` already."""
WAIVED = "waived"
"""An operator has released the job, so the bank leaves it alone."""
JUDGED = "judged"
"""The job's account covers it in the queue that qorder has put it in."""
_REFUSED = "refused"
"""Only a marker has this, while the job's row stays UNSURE."""

OWN = (WAITING, ADMITTED, SHORT, UNSURE)
SETTLED = (JUDGED, WAIVED)
"""Such a job needs no further decision, unless qorder moves it again."""
IS_STILL_SETTLED = and_(
    gate_holds.c.state.in_(SETTLED), gate_holds.c.reason == cast(jobs_table.c.reorders, Text)
)


class Hold(NamedTuple):
    """A row of gate_holds. The column `reason` has a settled job's `reorders`, or any other's `refusal`."""

    job_id: str
    job_ctime: int
    state: str
    refusal: str = ""
    """Why the job was last refused."""
    reorders: int | None = None
    """How often qorder had moved the job when it was settled."""
    comment: str | None = None
    """What the collector tells the job's user of a hold that it places. It shows no balance."""

    @property
    def is_counted(self) -> bool:
        """A job that has not been admitted commits nothing. Otherwise anyone could tie up any account."""
        return self.state not in (SUSPECTED, WAITING)


def settled(job: Job, state: str) -> Hold:
    return Hold(job_id=job.id, job_ctime=job.ctime, state=state, reorders=job.reorders)


def read_holds(connection: Connection, cluster: str) -> dict[str, Hold]:
    return {
        row.job_id: Hold(row.job_id, row.job_ctime, row.state, reorders=integer(row.reason))
        if row.state in SETTLED
        else Hold(row.job_id, row.job_ctime, row.state, refusal=row.reason, comment=row.comment)
        for row in connection.execute(select(gate_holds).filter_by(cluster=cluster))
    }


def bank_reasons(connection: Connection, cluster: str, ids: Iterable[str]) -> dict[str, str]:
    """Why the collector holds these jobs, for those that it does."""
    rows = rows_among(connection, gate_holds.c.job_id, ids, *gate_holds.c)
    return {
        row.job_id: row.comment for row in rows if row.cluster == cluster and row.state in OWN and row.comment
    }


def has_unsettled_holds(connection: Connection, cluster: str) -> bool:
    query = select(gate_holds.c.job_id).filter_by(cluster=cluster).where(gate_holds.c.state.not_in(SETTLED))
    return connection.scalar(query.limit(1)) is not None


def has_suspects(connection: Connection, cluster: str) -> bool:
    query = select(gate_holds.c.job_id).filter_by(cluster=cluster, state=SUSPECTED)
    return connection.scalar(query.limit(1)) is not None


def save_holds(
    connection: Connection, cluster: str, holds: Collection[Hold], dropped: Iterable[str] = ()
) -> None:
    for ids in batches([*dropped, *(hold.job_id for hold in holds)]):
        connection.execute(gate_holds.delete().filter_by(cluster=cluster).where(gate_holds.c.job_id.in_(ids)))
    rows = (
        {"cluster": cluster, "job_id": hold.job_id, "job_ctime": hold.job_ctime, "state": hold.state}
        | {"counted": hold.is_counted, "reason": str(hold.reorders or hold.refusal), "comment": hold.comment}
        for hold in holds
    )
    for batch in batches(rows):
        connection.execute(gate_holds.insert(), batch)


def save_suspects(connection: Connection, cluster: str, queued: Iterable[Event]) -> bool:
    """Notes the jobs whose Q record shows them not eligible to run, as when the gate has held them."""
    holds = {}
    for event in queued:
        fields = record_fields(event.body)
        if event.subject and fields.get("etime") == "0":
            holds[event.subject] = Hold(event.subject, integer(fields.get("ctime")) or event.time, SUSPECTED)
    save_holds(connection, cluster, holds.values())
    return bool(holds)


class HoldMarkers:
    """A folder with a file for each job that the collector holds. The file has the hold's state."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "held"

    def __contains__(self, job_id: str) -> bool:
        return (self._folder / file_name(job_id)).exists()

    def add(self, holds: Iterable[Hold]) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for hold in holds:
            if hold.state in OWN:
                (self._folder / file_name(hold.job_id)).write_text(hold.state)

    def state(self, job_id: str) -> str:
        """Unless the file shows that the job was admitted before, it must wait for admission."""
        return SHORT if self._text(job_id) == SHORT else WAITING

    def add_refusals(self, ids: Iterable[str]) -> None:
        """Note for `pbslife doctor` that PBS has refused to hold or release these jobs."""
        for job_id in ids:
            (self._folder / file_name(job_id)).write_text(_REFUSED)

    def has_refusal(self, job_id: str) -> bool:
        return self._text(job_id) == _REFUSED

    def _text(self, job_id: str) -> str | None:
        try:
            return (self._folder / file_name(job_id)).read_text()
        except FileNotFoundError:
            return None

    def remove(self, ids: Iterable[str]) -> None:
        for job_id in ids:
            (self._folder / file_name(job_id)).unlink(missing_ok=True)

    def keep_only(self, ids: Iterable[str]) -> None:
        for name in {path.name for path in self._folder.glob("*")} - set(map(file_name, ids)):
            (self._folder / name).unlink(missing_ok=True)


class HoldRegister:
    """Keeps the rows and the markers in line with the server, where operators change holds too."""

    def __init__(self, context: TaskContext) -> None:
        self._store, self._cluster, self._session = context.store, context.cluster, context.session
        self.markers = HoldMarkers(context.server.folder)
        self._held_by_others: set[str] = set()
        self._are_markers_checked = False

    def read(self) -> tuple[dict[str, Hold], dict[str, Job]]:
        """The holds and their jobs, by id. It first drops the holds of jobs that have ended."""
        with self._store.read() as connection:
            holds = read_holds(connection, self._cluster)
            jobs = live_jobs(connection, self._cluster, holds)
        jobs = {job.id: job for job in jobs.values() if job.ctime == holds[job.id].job_ctime}
        self.save(jobs, [], holds.keys() - jobs.keys())
        return {job_id: holds[job_id] for job_id in jobs}, jobs

    def save(self, jobs: Mapping[str, Job], holds: Collection[Hold], dropped: Collection[str] = ()) -> None:
        if not holds and not dropped:
            return
        self.markers.add(holds)
        with self._store.write() as connection:
            save_holds(connection, self._cluster, holds, dropped)
            field = clusters.settings(connection, self._cluster).account_field
            touched = jobs.keys() & {*dropped, *(hold.job_id for hold in holds)}
            mark_changed(connection, self._cluster, {key_of(jobs[job_id], field) for job_id in touched})
        self.markers.remove([*dropped, *(hold.job_id for hold in holds if hold.state not in OWN)])

    def verify_suspects(self) -> None:
        holds, jobs = self.read()
        suspects = [job_id for job_id, hold in holds.items() if hold.state == SUSPECTED]
        shown = {job_id: self._session.job(job_id, commands.EVIDENCE) or {} for job_id in suspects}
        own = [job_id for job_id in suspects if commands.is_held_by_gate(shown[job_id])]
        # After a restore, a suspect can also be a job that the collector itself has held.
        verified = [holds[job_id]._replace(state=self.markers.state(job_id)) for job_id in own]
        self.save(jobs, verified, set(suspects) - set(own))

    def reconcile(self, hold_types: Mapping[str, str]) -> list[Job]:
        """Takes the Hold_Types of all the server's jobs. Returns the jobs that need a new decision."""
        on_hold = {job_id for job_id, letters in hold_types.items() if commands.HOLD in letters}
        self._held_by_others &= on_hold
        with self._store.read() as connection:
            holds = read_holds(connection, self._cluster)
            off_hold = [hold for hold in holds.values() if hold.job_id not in on_hold]
            unknown = on_hold - holds.keys() - self._held_by_others
            jobs = live_jobs(connection, self._cluster, [*unknown, *(hold.job_id for hold in off_hold)])
        if not self._are_markers_checked:
            self.markers.keep_only([*on_hold, *holds])
            self.markers.add(hold for hold in holds.values() if hold.job_id in on_hold)
            self._are_markers_checked = True
        found = []
        for job_id in unknown & jobs.keys():
            shown = self._session.job(job_id, ["Hold_Types", "comment"]) or {}
            if commands.has_hold(shown) and (job_id in self.markers or commands.has_bank_comment(shown)):
                found.append(Hold(job_id, jobs[job_id].ctime, self.markers.state(job_id)))
            else:
                self._held_by_others.add(job_id)
        dropped = [hold.job_id for hold in off_hold if hold.job_id not in jobs or hold.state == FOREIGN]
        for hold in off_hold:
            if hold.state in (WAITING, ADMITTED, SHORT) and hold.job_id in jobs and hold.job_id in hold_types:
                if hold.job_id in self.markers:
                    found.append(settled(jobs[hold.job_id], WAIVED))
                else:  # The bank itself released the job, and then a restore brought its row back.
                    dropped.append(hold.job_id)
        self.save(jobs, found, dropped)
        return [jobs[job_id] for job_id in (*dropped, *(hold.job_id for hold in found)) if job_id in jobs]
