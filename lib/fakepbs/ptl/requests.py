"""The part of PTL's Server that acts on jobs and reservations: one PBS command for each method."""

import os
import re
import time
from collections.abc import Mapping

from fakepbs.ptl import errors
from fakepbs.ptl.constants import JOB, MATCH_RE, PTL_NOARG, RESV, UNSET
from fakepbs.ptl.jobs import Job, Reservation
from fakepbs.ptl.options import Names, command_options, names_of
from fakepbs.ptl.queries import Queries
from fakepbs.ptl.unmodelled import not_modelled
from fakepbs.ptl.users import TEST_USER, User

_CONFIRMED, _RUNNING, _BEING_ALTERED = "RESV_CONFIRMED|2", "RESV_RUNNING|5", "RESV_BEING_ALTERED|11"
_LOG_TIME = "%a %b %d %H:%M:%S %Y"


def _option(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag] if value == PTL_NOARG else [flag, str(value)]


class Requests(Queries):
    """`logerr` only quietens the real PTL's own log, and most commands have no use for `extend`."""

    def submit(
        self,
        obj: Job | Reservation,
        script: str | None = None,
        extend: str | None = None,
        submit_dir: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        __tracebackhide__ = True
        variables = dict(env or {})
        if isinstance(obj, Job):
            if "interactive" in obj.attributes:
                not_modelled("interactive jobs")
            command, known = obj.command(script), self.jobs
        else:
            command, known = obj.command(), self.reservations
            if "reserve_timezone" in obj.attributes:
                variables["PBS_TZID"] = str(obj.attributes["reserve_timezone"])
        self._request(command, obj.username, errors.PbsSubmitError, variables, submit_dir)
        name = self.last_out[0].split()[0]
        known[name] = obj
        return name

    def delete(
        self,
        id: Names,
        extend: str | None = None,
        runas: User | None = None,
        wait: bool = False,
        logerr: bool = True,
    ) -> int:
        """Jobs and reservations alike."""
        reservations = [name for name in names_of(id) if name[0] in "RSM"]
        jobs = [name for name in names_of(id) if name not in reservations]
        try:
            if reservations:
                self.delresv(reservations, extend, runas, wait)
            if jobs:
                self.deljob(jobs, extend, runas, wait)
        except (errors.PbsDelresvError, errors.PbsDeljobError) as error:
            raise errors.PbsDeleteError(error.rv, error.rc, error.msg) from None
        return 0

    def deljob(
        self,
        id: Names = None,
        extend: str | None = None,
        runas: User | None = None,
        wait: bool = False,
        logerr: bool = True,
        attr_W: str | None = None,
    ) -> int:
        meanings = {"force": "-Wforce", "deletehist": "-x", "nomail": "-Wsuppress_email=-1"}
        flags = [flag for word, flag in meanings.items() if word in (extend or "")]
        self._request(["qdel", *flags, *_option("-W", attr_W), *names_of(id)], runas, errors.PbsDeljobError)
        for name in names_of(id) if wait else ():
            self.expect(JOB, "queue", name, UNSET, runas=runas)
        return 0

    def delresv(
        self,
        id: Names,
        extend: str | None = None,
        runas: User | None = None,
        wait: bool = False,
        logerr: bool = True,
    ) -> int:
        self._request(["pbs_rdel", *names_of(id)], runas, errors.PbsDelresvError)
        for name in names_of(id) if wait else ():
            self.expect(RESV, "queue", name, UNSET, runas=runas)
        return 0

    def alterjob(
        self,
        jobid: Names = None,
        attrib: Mapping[str, object] | None = None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        command = ["qalter", *command_options(attrib or {}), *names_of(jobid)]
        return self._request(command, runas, errors.PbsAlterError)

    def sigjob(
        self,
        jobid: Names = None,
        signal: object = None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        return self._request(["qsig", *_option("-s", signal), *names_of(jobid)], runas, errors.PbsSignalError)

    def holdjob(
        self,
        jobid: Names = None,
        holdtype: str | None = None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        return self._request(
            ["qhold", *_option("-h", holdtype), *names_of(jobid)], runas, errors.PbsHoldError
        )

    def rlsjob(
        self,
        jobid: Names,
        holdtype: str | None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        return self._request(["qrls", *_option("-h", holdtype), *names_of(jobid)], runas, errors.PbsHoldError)

    def rerunjob(
        self, jobid: Names = None, extend: str | None = None, runas: User | None = None, logerr: bool = True
    ) -> int:
        return self._request(
            ["qrerun", *_option("-W", extend), *names_of(jobid)], runas, errors.PbsRerunError
        )

    def runjob(
        self,
        jobid: Names = None,
        location: str | None = None,
        run_async: bool = False,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = False,
    ) -> int:
        command = ["qrun", *(["-a"] if run_async else []), *_option("-H", location), *names_of(jobid)]
        return self._request(command, runas, errors.PbsRunError)

    def movejob(
        self,
        jobid: Names,
        destination: str,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        return self._request(["qmove", destination, *names_of(jobid)], runas, errors.PbsMoveError)

    def orderjob(
        self,
        jobid1: str,
        jobid2: str,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        return self._request(["qorder", jobid1, jobid2], runas, errors.PbsOrderError)

    def submit_resv(
        self,
        offset: int,
        duration: int,
        select: str = "1:ncpus=1",
        rrule: str = "",
        conf: Mapping[str, str] | None = None,
        confirmed: bool = True,
    ) -> tuple[str, int, int]:
        """Gives the reservation's id, start and end."""
        start = int(time.time()) + offset
        attributes = {"reserve_start": start, "reserve_end": start + duration, "Resource_List.select": select}
        if rrule:
            zone = {**os.environ, **(conf or {})}.get("PBS_TZID", "Asia/Kolkata")
            attributes |= {"reserve_rrule": rrule, "reserve_timezone": zone}
        name = self.submit(Reservation(TEST_USER, attributes))
        if confirmed:
            self.expect(RESV, {"reserve_state": (MATCH_RE, _CONFIRMED)}, name)
        return name, start, start + duration

    def alterresv(
        self,
        resvid: str,
        attrib: Mapping[str, object] | None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        flags = ["-Wforce"] if extend == "force" else []
        command = ["pbs_ralter", *flags, *command_options(attrib or {}), *resvid.split()]
        return self._request(command, runas, errors.PbsResvAlterError)

    def alter_a_reservation(
        self,
        r: str,
        start: int,
        end: int,
        shift: int = 0,
        alter_s: bool = False,
        alter_e: bool = False,
        whichMessage: int = 1,
        confirm: bool = True,
        check_log: bool = True,
        interactive: int = 0,
        sequence: int = 1,
        a_duration: int | str | None = None,
        select: str | None = None,
        extend: str | None = None,
        runas: User | None = None,
        sched_down: bool = False,
    ) -> tuple[int, int]:
        """Move a reservation, check each step, and give its start and end.

        `whichMessage` is the outcome wanted: 1 confirmed, 0 refused at once, -1 any, and else denied.
        """
        __tracebackhide__ = True
        seconds = self.utils.convert_duration(str(a_duration or 0))
        new_start, new_end = _moved(start, end, shift, alter_s, alter_e, seconds)
        edges = {"reserve_start": new_start} if alter_s else {}
        edges |= {"reserve_end": new_end} if alter_e else {}
        rest = {"reserve_duration": seconds, "Resource_List.select": select, "interactive": interactive}
        request: dict[str, object] = {name: value for name, value in rest.items() if value}
        request |= {name: self.utils.convert_seconds_to_datetime(when) for name, when in edges.items()}
        if not whichMessage:
            self._alter_in_vain(r, request, extend, runas)
            return start, end

        self.alterresv(r, request, extend, runas)
        verdict = {1: "CONFIRMED", 2: "UNCONFIRMED"}.get(whichMessage, "DENIED")
        self._expect_reply(f"pbs_ralter: {r} {verdict if interactive else 'ALTER REQUESTED'}")
        if check_log:
            self._expect_attempt(r, {"start": (start, new_start), "end": (end, new_end)}, select)
        if whichMessage == 1:
            state = _BEING_ALTERED if sched_down else _CONFIRMED if confirm else _RUNNING
            request |= {name: time.ctime(when) for name, when in edges.items()}
            self.expect(RESV, request | {"reserve_state": (MATCH_RE, state)}, r)
            if check_log:
                self._expect_confirmation_record(r, new_start, new_end)
        if sched_down:
            return start, end
        if whichMessage != -1:
            self._await_decisions(r, "confirmed" if whichMessage == 1 else "denied", sequence)
        return new_start, new_end

    def _alter_in_vain(
        self, name: str, request: dict[str, object], extend: str | None, runas: User | None
    ) -> None:
        try:
            self.alterresv(name, request, extend, runas)
        except errors.PbsResvAlterError:
            return
        raise errors.PtlExpectError(False, 1, f"pbs_ralter of {name} was not refused: {self.last_out}")

    def _expect_reply(self, line: str) -> None:
        if self.last_out[:1] != [line]:
            raise errors.PbsResvAlterError(False, 1, f"expected the reply {line!r}, got {self.last_out}")

    def _expect_attempt(self, name: str, edges: dict[str, tuple[int, int]], select: str | None) -> None:
        words = [f"Resv;{name};Attempting to modify reservation"]
        for edge, (old, new) in edges.items():
            if new != old:
                words.append(f"{edge}={time.strftime(_LOG_TIME, time.localtime(new))}")
        self.log_match(
            " ".join([*words, f"select={select}"] if select else words), interval=2, max_attempts=30
        )

    def _expect_confirmation_record(self, name: str, start: int, end: int) -> None:
        [status] = self.status(RESV, id=name)
        record = (
            f"Y;{name};requestor=Scheduler@.* start={start} end={end} nodes={re.escape(status['resv_nodes'])}"
        )
        if name.startswith("S"):
            record += f" count={status['reserve_count']}"
        self.accounting_match(record, n="ALL", regexp=True, interval=2, max_attempts=30)

    def _await_decisions(self, name: str, decision: str, count: int) -> None:
        """Wait for the scheduler's decisions. At least one must be logged; PTL gives up on the rest."""
        for _ in range(20):
            lines = self.log_match(
                f"Resv;{name};Reservation alter {decision}", n="ALL", allmatch=True, max_attempts=5
            )
            if len(lines or ()) == count:
                return
            time.sleep(0.5)


def _moved(
    start: int, end: int, shift: int, alter_start: bool, alter_end: bool, seconds: int
) -> tuple[int, int]:
    """The start and end after one or both are shifted. With a new duration, the other one follows."""
    if not seconds or (alter_start and alter_end):
        return start + shift * alter_start, end + shift * alter_end
    if alter_end:
        return end + shift - seconds, end + shift
    return start + shift * alter_start, start + shift + seconds
