"""What `pbs.event()` returns, and the changes that hooks have made to it."""

from typing import ClassVar, NoReturn

from fakepbs.api import constants, dropped_attributes, mom_event, objects, permissions, schema, values
from fakepbs.api.contract import BatchObject, ManagedAttribute, Management
from fakepbs.api.errors import (
    BadAttributeValueError,
    EventIncompatibleError,
    UnsetAttributeNameError,
    shown_in,
    wrong_argument,
)
from fakepbs.api.objects import ObjectState, _job, _resv, _vnode, from_server
from fakepbs.api.running import Context


@shown_in("_svr_types")
class _event:
    attributes: ClassVar[dict[str, None]] = dict.fromkeys(
        ("type", "hook_name", "hook_type", "requestor", "requestor_host", "_param", "freq")
    )
    _context: Context
    _param: dict[str, object]

    def __init__(self, context: Context) -> None:
        request = context.request
        is_periodic = request.event == "periodic"
        members = _members(context)
        context.resources_are_text = False
        self.__dict__.update(
            members,
            _param=members,
            _context=context,
            type=constants.EVENTS[request.event.upper()],
            requestor=None if is_periodic else request.requestor,
            requestor_host=None if is_periodic else request.requestor_host,
            freq=context.hook.freq if is_periodic else None,
        )

    @property
    def hook_name(self) -> str:
        return self._context.hook.name

    @property
    def hook_type(self) -> str:
        return self._context.hook.type

    def __getattr__(self, name: str) -> NoReturn:
        raise EventIncompatibleError(f'"{name}" not found in self._param')

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.attributes:
            raise permissions.part_of_readonly(name)
        if name in self._param and name in mom_event.ASSIGNABLE:
            self.__dict__[name] = self._param[name] = value
            return
        if name in self._param:
            raise BadAttributeValueError(f"event attribute '{name}' is readonly")
        raise UnsetAttributeNameError(f"event attribute '{name}' not found")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"'_event' object has no attribute '{name}'")

    def accept(self, ecode: object = 0) -> NoReturn:
        self._context.decided, self._context.rejection = True, None
        raise SystemExit(str(ecode))

    def reject(self, emsg: object = "", ecode: object = 255) -> NoReturn:
        if not isinstance(emsg, str):
            raise wrong_argument("_event_reject", 1, emsg)
        self._context.decided, self._context.rejection = True, str(emsg)
        raise SystemExit(str(ecode))


class _Frozen:
    attributes: ClassVar[dict[str, None]] = {"_connect_server": None}
    _connect_server: str | None = None

    def __setattr__(self, name: str, value: object) -> None:
        raise BadAttributeValueError(
            f"'{name}' attribute in the {type(self).__name__[1:]} object is readonly"
        )


@shown_in("_svr_types")
class _server_attribute(_Frozen):
    _FIELDS = ("name", "resource", "value", "op", "flags", "sisters")
    _connect_server = ""

    def __init__(self, given: ManagedAttribute) -> None:
        op = constants.NUMBERS["BATCH_OP_" + given.op]
        self.__dict__.update(name=given.name, resource=given.resource, value=given.value, op=op)
        self.__dict__.update(flags=0, sisters=[])

    def tup(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self._FIELDS)

    def extract_flags_int(self) -> list[int]:
        """A qmgr request carries no flags."""
        return []

    def extract_flags_str(self) -> list[str]:
        return []

    def __str__(self) -> str:
        return ":".join(f"{name}={getattr(self, name)}" for name in self._FIELDS)


@shown_in("_svr_types")
class _management(_Frozen):
    cmd: int
    objtype: int
    objname: str

    def __init__(self, given: Management, request_time: int) -> None:
        self.__dict__.update(
            cmd=constants.NUMBERS["MGR_CMD_" + given.command],
            objtype=constants.NUMBERS["MGR_OBJ_" + given.object_type],
            objname=given.object_name,
            request_time=request_time,
            reply_code=given.reply_code,
            reply_auxcode=0,
            reply_choice=constants.NUMBERS["BRP_CHOICE_Text" if given.reply_text else "BRP_CHOICE_NULL"],
            reply_text=given.reply_text,
            attribs=[_server_attribute(attribute) for attribute in given.attributes],
        )

    def __str__(self) -> str:
        names = constants.REVERSE
        return (
            f"{names['REVERSE_MGR_CMDS'][self.cmd]}:{names['REVERSE_MGR_OBJS'][self.objtype]}:{self.objname}"
        )


def _members(context: Context) -> dict[str, object]:
    request = context.request
    if request.host:
        return mom_event.members(context, request.host)
    if request.job:
        return _job_members(context, request.job)
    if request.resv:
        return _resv_members(context, request.resv)
    if request.vnode and request.vnode_o:
        return {"vnode": from_server(_vnode, request.vnode), "vnode_o": from_server(_vnode, request.vnode_o)}
    if request.management:
        return {"management": _management(request.management, int(context.time()))}
    return {
        "vnode_list": {
            each.name: objects.writable_vnode(each, is_listed=True) for each in context.server.all("vnode")
        },
        "resv_list": {
            each.name: _resv(ObjectState(each.name, each.attributes, is_request=True))
            for each in context.server.all("resv")
        },
    }


def _job_members(context: Context, job: BatchObject) -> dict[str, object]:
    request = context.request
    if request.event == "queuejob":
        state = _requested(context, "job", job)
        state.texts = {"queue": "", **state.texts}
        return {"job": _job(state)}
    if request.event == "modifyjob":
        original = from_server(_job, request.job_o) if request.job_o else None
        return {"job": _job(_requested(context, "job", job, request.job_o)), "job_o": original}
    subject = from_server(_job, job, readonly=request.event == "jobobit")
    if request.event != "movejob":
        subject._state.writable_lists = ("Resource_List",)
        return {"job": subject}
    subject._state.writable_lists, subject._state.links = (), ("server", "resv")
    context.made.discard(("queue", job.attributes.get("queue", "")))
    return {"src_queue": objects.find_queue(request.src_queue or ""), "job": subject}


def _resv_members(context: Context, resv: BatchObject) -> dict[str, object]:
    before = context.request.resv_o
    if context.request.event == "resvsub":
        return {"resv": _resv(_requested(context, "resv", resv))}
    if context.request.event == "modifyresv":
        altered = _resv(_requested(context, "resv", resv, before))
        return {"job": None, "job_o": None, "resv": altered, "resv_o": before and from_server(_resv, before)}
    return {"resv": from_server(_resv, resv)}


def _requested(
    context: Context, kind: str, sent: BatchObject, original: BatchObject | None = None
) -> ObjectState:
    """A client's request, which the server rebuilds from what the hooks leave of it."""
    texts = dropped_attributes.surviving(
        context, kind, schema.JOB if kind == "job" else schema.RESV, sent.attributes
    )
    lost: dict[str, str | None] = {name: None for name in sent.attributes if name not in texts}
    context.withdrawn.update(lost)
    if original and "Variable_List" not in sent.attributes and "Variable_List" in original.attributes:
        texts["Variable_List"] = original.attributes["Variable_List"]
    return ObjectState(sent.name, texts, is_request=True, changes=lost)


def take_changes(event: _event) -> dict[str, str | None]:
    """Return what hooks have changed in the event's job or reservation since the last call."""
    subject = event._param.get("job") or event._param.get("resv")
    if not isinstance(subject, _job | _resv) or subject._state.readonly:
        return {}
    state = subject._state
    changes = dict(state.changes)
    state.changes.clear()
    before = state.texts.get("Variable_List")
    # A request's variables are parsed and printed again even if no hook reads them, which damages some.
    if before and ("Variable_List" in vars(subject) or (state.is_request and "\\" in before)):
        variables = getattr(subject, "Variable_List")  # noqa: B009
        if isinstance(variables, values.pbs_env) and str(variables) != before:
            changes["Variable_List"] = str(variables)
            state.texts = {**state.texts, "Variable_List": str(variables)}
    return changes
