"""Assembles the module that `import pbs` gives inside a hook."""

import operator
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import NoReturn, SupportsIndex

from fakepbs.api import constants, errors, event, objects, permissions, quantities, resources, running, values
from fakepbs.api.contract import BatchObject

_LOG_CLASS_OF = {
    **{number: number for number in constants.LOG_CLASSES.values()},
    **dict.fromkeys(constants.LOG_LEVELS.values(), 0x0006),
}
_NOT_MODELLED = (
    "Power PbsAttributeDescriptor PbsReadOnlyDescriptor EXPORTED_TYPES_DICT get_job get_job_static get_queue "
    "get_queue_static get_resv get_resv_static get_server_data_file get_server_data_fp get_server_static "
    "get_vnode get_vnode_static is_attrib_val_settable iter_nextfunc load_resource_value mark_vnode_set "
    "pbs_statobj release_nodes resource_str_value set_c_mode set_pbs_statobj set_python_mode validate_input"
)


def _log_text(function: str, message: object) -> str:
    if isinstance(message, str):
        message = message.encode()
    if isinstance(message, bytearray):
        raise TypeError(f"{function}() argument 2 must be read-only bytes-like object, not bytearray")
    if not isinstance(message, bytes):
        raise TypeError(f"a bytes-like object is required, not '{type(message).__name__}'")
    return message.partition(b"\0")[0].decode(errors="replace")


def logmsg(loglevel: SupportsIndex, message: object) -> None:
    level = operator.index(loglevel)
    text = _log_text("logmsg", message)
    if level not in _LOG_CLASS_OF:
        raise TypeError(f"Invalid severity or eventtype value <{level}>")
    context = running.context()
    context.write(_LOG_CLASS_OF[level], "Hook", context.daemon, text, by_hook=True)


def logjobmsg(jobid: object, message: object) -> None:
    if not isinstance(jobid, str):
        raise errors.wrong_argument("logjobmsg", 1, jobid)
    text = _log_text("logjobmsg", message)
    if not jobid:
        raise ValueError("no jobid given!")
    running.context().write(0x0008, "Job", jobid, text, by_hook=True)


class _VnodeMaker(type):
    """`pbs.vnode` is the class of vnodes, but making one counts as assigning its name."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, objects._vnode)

    def __call__(cls, name: str) -> objects._vnode:
        permissions.check(running.context(), "vnode", "name", None, name)
        return objects.writable_vnode(BatchObject(name, {}), is_listed=True)


def configuration(conf: Mapping[str, str]) -> dict[str, str]:
    """`pbs.pbs_conf`, which has these keys and no others, whatever pbs.conf holds."""
    defaults = {
        "PBS_HOME": "",
        "PBS_EXEC": "",
        "PBS_ENVIRONMENT": conf["PBS_HOME"] + "/pbs_environment",
        "PBS_RCP": conf["PBS_EXEC"] + "/sbin/pbs_rcp",
        "PBS_CP": "/bin/cp",
        "PBS_SCP": "",
        "PBS_SCP_ARGS": "",
        "PBS_MOM_HOME": "",
        "PBS_TMPDIR": "/var/tmp",
        "PBS_SERVER": "",
        "PBS_SERVER_HOST_NAME": "",
        "PBS_PRIMARY": "",
        "PBS_SECONDARY": "",
    }
    return {key: conf.get(key, default) for key, default in defaults.items()}


def _host_name() -> str:
    return running.context().host_name


def _reboot(reboot_cmd: str = "") -> None:
    if running.is_on_host():
        running.context().acts.reboot = str(reboot_cmd)
        raise SystemExit("0")
    objects.only_for_mom_hooks("reboot")


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "event": lambda: running.context().event,
    "server": objects.server,
    "logmsg": logmsg,
    "logjobmsg": logjobmsg,
    "reboot": _reboot,
    "scheduler_restart_cycle": lambda name=None: objects.server().scheduler_restart_cycle(),
    "get_local_nodename": _host_name,
    "get_local_host_name": _host_name,
    "get_pbs_server_name": lambda: running.context().server.name,
    "get_python_daemon_name": lambda: running.context().daemon,
    "get_pbs_conf": lambda: configuration(running.context().pbs_conf),
    "in_site_hook": lambda: running.context().hook.type == "site",
    "in_python_mode": lambda: True,
    "use_static_data": lambda: False,
    "duration_to_secs": quantities.duration_to_secs,
    "size_to_kbytes": quantities.size_to_kbytes,
    "to_bytes": quantities.to_bytes,
    "wordsize": quantities.wordsize,
    "vnode_state_to_str": values.vnode_state._word,
    "vnode_sharing_to_str": values.vnode_sharing._word,
    "vnode_ntype_to_str": values.vnode_ntype._word,
    "str_to_vnode_state": lambda text: str(values.vnode_state._number(text)),
    "str_to_vnode_sharing": lambda text: str(values.vnode_sharing._number(text)),
    "str_to_vnode_ntype": lambda text: str(values.vnode_ntype._number(text)),
}


def _missing(name: str) -> NoReturn:
    if name in _NOT_MODELLED.split():
        running.not_modelled(f"pbs.{name}")
    raise AttributeError(f"module 'pbs' has no attribute '{name}'")


def _missing_in_ifl(name: str) -> NoReturn:
    if name.startswith("__"):
        raise AttributeError(name)
    running.not_modelled(f"pbs_ifl.{name}: hooks here cannot call the C library")


def _assemble() -> dict[str, ModuleType]:
    top = ModuleType("pbs")
    modules = {"pbs": top, "pbs.v1": top, "pbs_ifl": ModuleType("pbs_ifl")}
    vars(modules["pbs_ifl"])["__getattr__"] = _missing_in_ifl
    members = vars(top)
    for source in (errors, values, quantities, resources, objects, event):
        for kind in vars(source).values():
            if isinstance(kind, type) and kind.__module__.startswith("pbs.v1."):
                part = modules.setdefault(kind.__module__, ModuleType(kind.__module__))
                setattr(part, kind.__name__, kind)
                members[kind.__module__.removeprefix("pbs.v1.")] = part
                if kind.__name__[0] != "_" and kind.__name__ not in (
                    "job_state",
                    "queue_type",
                    "server_state",
                ):
                    members[kind.__name__] = kind
    members.update(constants.NUMBERS | constants.REVERSE | _FUNCTIONS)
    members.update(management=event._management, server_attribute=event._server_attribute)
    members.update(vnode=_VnodeMaker("_vnode", (), {}), v1=top, pbs_conf={}, hook_config_filename=None)
    members.update(__file__=__file__, __path__=[], __getattr__=_missing)
    return modules


MODULES = _assemble()
"""All that `sys.modules` must hold for a hook's imports of PBS's own modules to work."""
pbs = MODULES["pbs"]
