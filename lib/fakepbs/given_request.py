"""Shows the installed hooks a request that was recorded elsewhere, together with what they saw there."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fakepbs.api.constants import NUMBERS
from fakepbs.api.contract import (
    EVENTS,
    MOM_EVENTS,
    Attributes,
    BatchObject,
    HookRequest,
    Launch,
    ManagedAttribute,
    Management,
    MomEvent,
    MomJob,
    ObjectKind,
    OnHost,
    Outcome,
)
from fakepbs.api.runner import HookRunner
from fakepbs.cluster.hooks.view import HookView
from fakepbs.cluster.jobs import mom_hooks
from fakepbs.cluster.state.hook_store import USER_EVENTS
from fakepbs.cluster.state.server import Server
from fakepbs.trial import EventDidNotFire

Objects = Mapping[str, Attributes]
_NAMES = ("id", "resvid", "name")


@dataclass(frozen=True, kw_only=True)
class Request:
    """One hook event. Each object is its attributes as text, such as {"id": "7.mars", "queue": "gpu"}."""

    event: str
    requestor: str = "alice"
    requestor_host: str | None = None

    job: Attributes | None = None
    job_o: Attributes | None = None
    src_queue: str | None = None
    resv: Attributes | None = None
    resv_o: Attributes | None = None
    vnode: Attributes | None = None
    vnode_o: Attributes | None = None
    management: Mapping[str, Any] | None = None
    """The fields of `contract.Management`."""

    host: str | None = None
    """For an event of an execution host. By default it is the server's."""
    is_primary: bool = True
    job_list: Objects = field(default_factory=dict)
    vnode_list: Objects = field(default_factory=dict)
    vnode_list_fail: Objects = field(default_factory=dict)
    progname: str = ""
    argv: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    pid: int | None = None

    server: Attributes | None = None
    """This and the following are what `pbs.server()` gives. Each that is None is the cluster's own."""
    queues: Objects | None = None
    vnodes: Objects | None = None
    jobs: Objects | None = None
    reservations: Objects | None = None


def fire(server: Server, runner: HookRunner, request: Request) -> Outcome:
    """Run the hooks. What they decide or assign is only reported: the cluster stays as it is."""
    event = next((name for name in EVENTS if name == request.event), None)
    if event is None:
        raise ValueError(f"'{request.event}' is no event; name one of {', '.join(EVENTS)}")
    if event not in server.hooks.by_event:
        raise EventDidNotFire(f"no enabled hook has the event {event}")
    with runner.showing(_GivenView(server, request)):
        for mom_event in (name for name in MOM_EVENTS if name == event):
            return _fire_on_host(server, mom_event, request)
        server.logs.flush()
        shown = HookRequest(
            event,
            request.requestor,
            server.name if request.requestor_host is None else request.requestor_host,
            job=_object(request.job),
            job_o=_object(request.job_o),
            src_queue=request.src_queue,
            resv=_object(request.resv),
            resv_o=_object(request.resv_o),
            vnode=_object(request.vnode),
            vnode_o=_object(request.vnode_o),
            management=_management(request.management) if request.management else None,
        )
        return runner.run(shown, server.hooks.by_event[event])


def _fire_on_host(server: Server, event: MomEvent, request: Request) -> Outcome:
    host = request.host or server.name
    if host not in server.live_hosts():
        raise ValueError(f"the cluster has no running host {host}: add it with add_node()")
    mom, job = server.mom(host), _object(request.job)
    if event.startswith("execjob") and job is None:
        raise ValueError(f"an {event} request needs a job")
    jobs = [job] if job else _objects(request.job_list)
    launch = Launch(progname=request.progname, argv=request.argv, env=request.env)
    for hook in server.hooks.by_event[event]:
        as_user = job and hook.user == "pbsuser" and event in USER_EVENTS
        shown = OnHost(
            name=host,
            pbs_conf=mom.conf,
            user=job.attributes["euser"] if job and as_user else "root",
            jobs=[
                MomJob(
                    id=one.name,
                    attributes=one.attributes,
                    is_primary=request.is_primary,
                    spool_stem=os.path.join(mom.home, "spool", one.name),
                )
                for one in jobs
            ],
            vnodes=_objects(request.vnode_list),
            failed_vnodes=_objects(request.vnode_list_fail),
            launch=launch if event == "execjob_launch" else None,
            pid=request.pid,
        )
        outcome = mom_hooks.execute(server, event, hook, shown)
        if not outcome.accepted:
            break
    return outcome


def _object(attributes: Attributes | None) -> BatchObject | None:
    if attributes is None:
        return None
    name = next((attributes[key] for key in _NAMES if key in attributes), "")
    shown = {key: text for key, text in attributes.items() if key not in _NAMES}
    if shown.get("reserve_state") in NUMBERS:
        shown["reserve_state"] = str(NUMBERS[shown["reserve_state"]])
    return BatchObject(name, shown)


def _objects(listed: Objects) -> list[BatchObject]:
    return list(filter(None, (_object({**attributes, "id": name}) for name, attributes in listed.items())))


def _management(fields: Mapping[str, Any]) -> Management:
    attributes = tuple(ManagedAttribute(**one) for one in fields.get("attributes", ()))
    return Management(**{**fields, "attributes": attributes})


class _GivenView(HookView):
    def __init__(self, server: Server, request: Request) -> None:
        super().__init__(server)
        self._request = request
        self._given: dict[ObjectKind, Objects | None] = {
            "job": request.jobs,
            "resv": request.reservations,
            "queue": request.queues,
            "vnode": request.vnodes,
        }

    def server(self) -> BatchObject:
        return (
            super().server() if self._request.server is None else BatchObject(self.name, self._request.server)
        )

    def _own(self, kind: ObjectKind) -> list[BatchObject]:
        """The request's job or reservation as the server holds it. It does not hold a new one yet."""
        request = self._request
        if request.event in ("modifyjob", "modifyresv"):
            stored = {"job": request.job_o, "resv": request.resv_o}
        elif request.event == "movejob" and request.job:
            stored = {"job": {**request.job, "queue": request.src_queue or ""}}
        else:
            stored = (
                {} if request.event in ("queuejob", "resvsub") else {"job": request.job, "resv": request.resv}
            )
        own = _object(stored.get(kind))
        return [own] if own else []

    def find(self, kind: ObjectKind, name: str) -> BatchObject | None:
        given = self._given[kind]
        for one in (*_objects(given or {}), *self._own(kind)):
            if name == one.name or (kind in ("job", "resv") and name == one.name.partition(".")[0]):
                return one
        return super().find(kind, name) if given is None else None

    def all(self, kind: ObjectKind, queue: str | None = None) -> Iterable[BatchObject]:
        given = self._given[kind]
        if given is None:
            return super().all(kind, queue)
        found = {one.name: one for one in (*self._own(kind), *_objects(given))}.values()
        return [one for one in found if queue in (None, one.attributes.get("queue"))]
