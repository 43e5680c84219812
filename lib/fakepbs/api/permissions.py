"""What a hook may assign in each event, and in which words PBS refuses the rest."""

import time

from fakepbs.api import schema
from fakepbs.api.errors import BadAttributeValueError
from fakepbs.api.running import Context

_JOB_WRITABLE = frozenset(
    """Job_Name Account_Name Checkpoint depend Error_Path Execution_Time group_list Hold_Types Join_Path
    Keep_Files Mail_Points Mail_Users no_stdio_sockets Output_Path Priority Remove_Files Rerunable
    Shell_Path_List sandbox stagein stageout User_List sched_hint comment gridname umask cred eligible_time
    Submit_arguments executable argument_list array_indices_submitted node_set project forward_x11_cookie
    ptime topjob_ineligible release_nodes_on_stageout tolerate_node_failures Submit_Host credential_id
    create_resv_from_job max_run_subjobs _other_ run_count Resource_List estimated""".split()  # noqa: SIM905
)
_RESV_READONLY = frozenset(
    """Reserve_Owner reserve_state reserve_substate reservation_Tag reserve_ID queue schedselect
    resources_used resv_nodes server ctime mtime hashname hop_count euser egroup schedselect_orig partition
    reserve_alter_revert reserve_standing_revert""".split()  # noqa: SIM905
)
_RUNJOB_WRITABLE = (
    "Hold_Types|Execution_Time|project|Error_Path|Output_Path|Resource_List|Variable_List|depend|"
    "create_resv_from_job"
)
_NOT_IN_THE_SERVER = ("failed_mom_list", "succeeded_mom_list", "_connect_server")


def part_of_readonly(name: str) -> BadAttributeValueError:
    return BadAttributeValueError(f"attribute '{name}' is part of a readonly object")


def check(context: Context, kind: str, name: str, resource: str | None, value: object) -> None:
    """Raise unless the event lets a hook assign this to an object that is not read-only as a whole.

    `kind` is job, resv, queue or vnode. `resource` names the item, if `name` is a resource list.
    """
    if context.decided:
        raise AssertionError(
            f"Not permitted to modify attributes (name={name},res={resource or ''}): "
            "an event.accept() or event.reject() already called."
        )
    match context.request.event:
        case event if context.request.host:
            _check_on_host(event, kind, resource)
        case "queuejob" | "modifyjob" | "postqueuejob":
            _check_job_request(context, kind, name, resource)
        case "resvsub" | "modifyresv":
            _check_resv_request(kind, name, resource)
        case "movejob":
            _check_move(kind, name, resource)
        case "runjob":
            _check_run(kind, name)
        case "periodic" if kind != "vnode" and resource is None:
            raise AssertionError("Can only set node,resource attributes under periodic event.")
        case "periodic":
            pass
        case _:
            raise AssertionError("Unexpected event")
    if kind == "job" and not isinstance(value, str):
        _check_job_value(context, name, value)


def _check_on_host(event: str, kind: str, resource: str | None) -> None:
    if event in ("execjob_resize", "execjob_attach"):
        raise AssertionError(f"nothing is settable inside an {event} hook!")
    if resource or kind == "vnode" or (kind == "job" and event != "exechost_startup"):
        return
    allowed = {
        "exechost_periodic": "node,resource,job attributes under exechost_periodic",
        "exechost_startup": "node,resource attributes under exechost_startup",
    }.get(event, "job,resource,vnode attributes under mom hook")
    raise AssertionError(f"Can only set {allowed} event.")


def _check_job_request(context: Context, kind: str, name: str, resource: str | None) -> None:
    is_new = context.request.event == "queuejob"
    if kind != "job" and resource is None:
        event = "queuejob" if is_new else "modifyjob"
        raise AssertionError(f"Can only set job,resource attributes under {event} event.")
    if name not in schema.JOB or name in _NOT_IN_THE_SERVER:
        raise LookupError(f"job attribute '{name}' not found")
    if name == "id":
        raise BadAttributeValueError("attribute 'id' is readonly")
    if name not in _JOB_WRITABLE and not (is_new and name == "queue"):
        raise BadAttributeValueError(f"job attribute '{name}' is readonly")
    if schema.JOB[name] == "pbs_resource" and resource is None:
        raise AssertionError(f"can't set the head resource '{name}' directly ")


def _check_resv_request(kind: str, name: str, resource: str | None) -> None:
    if kind != "resv" and resource is None:
        raise AssertionError("Can only set job attributes under resvsub event.")
    if name not in schema.RESV or name in _NOT_IN_THE_SERVER:
        raise LookupError(f"resv attribute '{name}' not found")
    if name == "resvid":
        raise BadAttributeValueError("attribute 'resvid' is readonly")
    if name in _RESV_READONLY:
        raise BadAttributeValueError(f"resv attribute '{name}' is readonly")
    if schema.RESV[name] == "pbs_resource" and resource is None:
        raise AssertionError(f"can't set the head resv resource '{name}' directly ")


def _check_move(kind: str, name: str, resource: str | None) -> None:
    if kind != "job" and resource is None:
        raise AssertionError("Can only set job attributes under MOVEJOB event.")
    if name != "queue":
        raise AssertionError(f"Can only set job's 'queue' attribute under MOVEJOB event - got <{name}>")


def _check_run(kind: str, name: str) -> None:
    if name not in _RUNJOB_WRITABLE.split("|") and (kind, name) != ("vnode", "state"):
        raise AssertionError(
            f"Can only set job's ({_RUNJOB_WRITABLE}) attribute, or a vnode's (state) attribute "
            f"under RUNJOB event - got <{name}>"
        )


def _check_job_value(context: Context, name: str, value: object) -> None:
    if name == "Execution_Time" and isinstance(value, int | float) and value < int(context.time()):
        raise BadAttributeValueError(f"exec_time '{time.ctime(int(value))}' not in the future")
    if name == "run_count" and (value is None or (isinstance(value, int | float) and value < 0)):
        raise BadAttributeValueError("run_count value must be >= 0")
