"""The methods of PTL's Server that read: status, expect, counter, filter and select."""

import logging
import time
from collections.abc import Mapping

from fakepbs.ptl import simulation
from fakepbs.ptl.conditions import (
    Attrib,
    as_mapping,
    conditions_of,
    select,
    selector,
    wrong_counts,
    wrong_values,
)
from fakepbs.ptl.constants import (
    EQ,
    HOOK,
    HOST,
    JOB,
    NODE,
    PBS_HOOK,
    PBS_OBJ_MAP,
    PTL_AND,
    QUEUE,
    RESV,
    RSC,
    SCHED,
    SERVER,
    SET,
    UNSET,
)
from fakepbs.ptl.errors import PbsSelectError, PbsStatusError, PbsSubmitError, PtlException, PtlExpectError
from fakepbs.ptl.jobs import Job, PBSObject, Reservation
from fakepbs.ptl.listing import Status, narrowed, parse_listing
from fakepbs.ptl.options import command_options
from fakepbs.ptl.service import ATTEMPT_INTERVAL, MAX_ATTEMPTS, PBSService
from fakepbs.ptl.unmodelled import not_modelled
from fakepbs.ptl.users import User
from fakepbs.ptl.values import decode

_RUNNING = 42
"""The substate of a job whose script has started."""


class Queries(PBSService):
    def __init__(self) -> None:
        super().__init__()
        self.forget()

    def forget(self) -> None:
        """Drop what is known of an earlier cluster."""
        self.jobs: dict[str, PBSObject] = {}
        self.reservations: dict[str, PBSObject] = {}
        self.nodes: dict[str, PBSObject] = {}
        self.queues: dict[str, PBSObject] = {}
        self.hooks: dict[str, PBSObject] = {}
        self.resources: dict[str, PBSObject] = {}
        self.last_out: list[str] = []
        self.last_error: list[str] = []
        self.last_rc: int | None = None
        self.attributes = {}

    def geterrmsg(self) -> list[str]:
        return self.last_error

    def status(
        self,
        obj_type: int = SERVER,
        attrib: Attrib = None,
        id: str | None = None,
        extend: str | None = None,
        level: int = logging.INFO,
        *,
        runas: User | None = None,
        logerr: bool = True,
    ) -> list[Status]:
        try:
            self._request(_listing_command(obj_type, id, extend), runas, PbsStatusError)
        except PbsStatusError:
            if obj_type != HOOK:
                raise
            return []
        objects = parse_listing("\n".join(self.last_out))
        self._remember(obj_type, objects)
        if attrib is None or obj_type in (SCHED, HOOK, PBS_HOOK, RSC):
            return objects
        return narrowed(objects, as_mapping(attrib))

    def expect(
        self,
        obj_type: int,
        attrib: Attrib = None,
        id: str | None = None,
        op: int = EQ,
        attrop: int = PTL_AND,
        attempt: int = 0,
        max_attempts: int | None = None,
        interval: float | None = None,
        count: bool | None = None,
        extend: str | None = None,
        offset: float = 0,
        runas: User | None = None,
        level: int = logging.INFO,
        msg: str | None = None,
        trigger_sched_cycle: bool = True,
    ) -> bool:
        """Poll, on the virtual clock, until the attributes are as given."""
        __tracebackhide__ = True
        began = time.time()
        time.sleep(max(offset, 0))
        wanted = _with_substate(as_mapping(attrib)) if obj_type == JOB else as_mapping(attrib)
        conditions = conditions_of(wanted, op)
        counting = any(selector(name).op != SET for name in wanted) if count is None else count
        objects: list[Status] = []
        faults = ["no attempt was made"]
        for _ in range(attempt, MAX_ATTEMPTS if max_attempts is None else max_attempts):
            objects, refusal = self._look(obj_type, id, extend, runas)
            if counting:
                faults = wrong_counts(objects, conditions, attrop)
            elif conditions:
                faults = wrong_values(objects, wanted, op)
            else:
                faults = [] if bool(objects) != (op == UNSET) else [f"{len(objects)} found"]
            if not faults:
                return True
            faults += refusal
            time.sleep(ATTEMPT_INTERVAL if interval is None else interval)
            if trigger_sched_cycle and obj_type == JOB and objects:
                self._nudge_scheduler()
        subject = " ".join(filter(None, [PBS_OBJ_MAP[obj_type], id]))
        report = (
            f"expected of {subject}: {', '.join(map(str, conditions))}\nafter {time.time() - began:.0f} s:"
        )
        raise PtlExpectError(False, 1, "\n  ".join([report, *faults[:10], *_shown(objects)]))

    def filter(
        self,
        obj_type: int,
        attrib: Attrib = None,
        id: str | None = None,
        extend: str | None = None,
        op: int | None = None,
        attrop: int | None = None,
        *,
        idonly: bool = True,
        runas: User | None = None,
    ) -> dict[str, list[str] | list[Status]]:
        groups = _grouped(self._look(obj_type, id, extend, runas)[0], attrib, op, attrop)
        return {key: [s["id"] for s in group] if idonly else group for key, group in groups.items() if group}

    def counter(
        self,
        obj_type: int,
        attrib: Attrib = None,
        id: str | None = None,
        extend: str | None = None,
        op: int | None = None,
        attrop: int | None = None,
        *,
        level: int = logging.INFO,
        grandtotal: bool = False,
        runas: User | None = None,
    ) -> dict[str, float]:
        objects = self._look(obj_type, id, extend, runas)[0]
        if not grandtotal:
            return {key: len(group) for key, group in _grouped(objects, attrib, op, attrop).items()}
        if isinstance(attrib, Mapping):
            not_modelled("counter with both conditions and grandtotal")
        amounts = {name: [decode(s[name]) for s in objects if name in s] for name in as_mapping(attrib)}
        return {name: sum(1 if isinstance(a, str) else a for a in found) for name, found in amounts.items()}

    def select(
        self,
        attrib: Mapping[str, object] | None = None,
        extend: str | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> list[str]:
        flags = [f"-{extend}"] if extend else []
        self._request(["qselect", *flags, *command_options(attrib or {})], runas, PbsSelectError)
        return self.last_out

    def _request(
        self,
        command: list[str],
        runas: User | None,
        error: type[PtlException],
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
    ) -> int:
        __tracebackhide__ = True
        reply = simulation.current().run(command, runas, env=env, cwd=cwd)
        self.last_rc = reply.returncode
        self.last_out, self.last_error = reply.stdout.splitlines(), reply.stderr.splitlines()
        if reply.returncode:
            raise error(None if error is PbsSubmitError else False, reply.returncode, self.last_error)
        return 0

    def _look(
        self, obj_type: int, id: str | None = None, extend: str | None = None, runas: User | None = None
    ) -> tuple[list[Status], list[str]]:
        """Return the objects and no errors, or no objects and the command's error lines."""
        try:
            return self.status(obj_type, None, id, extend, runas=runas), []
        except PbsStatusError:
            return [], self.last_error

    def _nudge_scheduler(self) -> None:
        """PTL starts a scheduling cycle whenever a job is not yet as expected."""
        if any(status.get("scheduling") == "True" for status in self._look(SERVER)[0]):
            simulation.current().run(["qmgr", "-c", "set server scheduling=True"])

    def _remember(self, obj_type: int, objects: list[Status]) -> None:
        known, kind = {
            JOB: (self.jobs, Job),
            RESV: (self.reservations, Reservation),
            NODE: (self.nodes, PBSObject),
            QUEUE: (self.queues, PBSObject),
            HOOK: (self.hooks, PBSObject),
            RSC: (self.resources, PBSObject),
        }.get(obj_type, ({}, PBSObject))
        for status in objects:
            if status["id"] not in known:
                known[status["id"]] = kind(status["id"])
            known[status["id"]].remember(status)
            if obj_type == SERVER:
                self.attributes.update(status)


def _listing_command(obj_type: int, id: str | None, extend: str | None) -> list[str]:
    named = [id] if id else []
    flags = [f"-{extend}"] if extend else []
    commands = {
        JOB: ["qstat", *flags, "-f", *named],
        QUEUE: ["qstat", "-Qf", *named],
        SERVER: ["qstat", "-Bf"],
        NODE: ["pbsnodes", "-v", id or "-a"],
        HOST: ["pbsnodes", "-H", id or "-a"],
        RESV: ["pbs_rstat", "-f", *named],
    }
    return commands.get(obj_type) or ["qmgr", "-c", " ".join(["list", PBS_OBJ_MAP[obj_type], *named])]


def _with_substate(wanted: dict[str, object]) -> dict[str, object]:
    """PTL counts a job as running only in substate 42, unless the test names a substate itself."""
    if any("substate" in name for name in wanted):
        return wanted
    if "job_state=R" in wanted:
        return wanted | {f"substate={_RUNNING}": wanted["job_state=R"]}
    state = wanted.get("job_state")
    names_running = "R" in state[-1] if isinstance(state, tuple) else state == "R"  # PTL does so for NE too.
    return wanted | {"substate": _RUNNING} if names_running else wanted


def _grouped(
    objects: list[Status], attrib: Attrib, op: int | None, attrop: int | None
) -> dict[str, list[Status]]:
    """Group the objects by the conditions given. If only names are given, group them by value."""
    if isinstance(attrib, Mapping) or op == SET:
        conditions = conditions_of(as_mapping(attrib), SET if op == SET else EQ)
        return dict(zip([c.label for c in conditions], select(objects, conditions, attrop), strict=True))
    groups: dict[str, list[Status]] = {}
    names = as_mapping(attrib).keys()
    for status in objects:
        for name in names & status.keys() if attrop != PTL_AND or names <= status.keys() else ():
            groups.setdefault(f"{name}={status[name]}", []).append(status)
    return groups


def _shown(objects: list[Status]) -> list[str]:
    """All the attributes, when the expectation was about one object."""
    if len(objects) != 1:
        return []
    return ["its attributes:", *(f"  {name} = {value[:200]}" for name, value in objects[0].items())]
