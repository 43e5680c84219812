"""PTL's Server. This adds qmgr, hooks and resources to the methods in `requests` and `queries`."""

import json
import logging
from collections.abc import Mapping

from fakepbs.ptl import errors
from fakepbs.ptl.conditions import Attrib
from fakepbs.ptl.constants import (
    HOOK,
    JOB,
    MGR_CMD_CREATE,
    MGR_CMD_DELETE,
    MGR_CMD_IMPORT,
    MGR_CMD_LIST,
    MGR_CMD_SET,
    NODE,
    PBS_CMD_MAP,
    PBS_OBJ_MAP,
    PTL_CLI,
    RESV,
    RSC,
    SERVER,
    SET,
    SHUT_DELAY,
    SHUT_QUICK,
    SHUT_WHO_MOM,
    SHUT_WHO_SCHED,
)
from fakepbs.ptl.listing import parse_listing
from fakepbs.ptl.options import Names, names_of, qmgr_operands
from fakepbs.ptl.requests import Requests
from fakepbs.ptl.service import PBSService
from fakepbs.ptl.unmodelled import not_modelled
from fakepbs.ptl.users import User


class Hosts(dict[str, PBSService]):
    """Daemons by host name. Tests index `keys()` and `values()`."""

    def keys(self) -> list[str]:  # type: ignore[override]
        return list(self)

    def values(self) -> list[PBSService]:  # type: ignore[override]
        return [self[host] for host in self]

    host_keys = keys


class Server(Requests):
    daemon = "server"
    default_queue = "workq"
    client = Requests.hostname

    def __init__(self, name: str | None = None) -> None:
        if not self.du.is_localhost(name):
            not_modelled(f"a second server, {name}")
        super().__init__()
        self.moms = Hosts()
        self.schedulers = Hosts()

    @property
    def client_conf(self) -> dict[str, str]:
        return self.pbs_conf

    def get_op_mode(self) -> str:
        return PTL_CLI

    def set_op_mode(self, mode: str) -> str:
        """Always returns PTL_CLI, as the real PTL does when it has no bindings to PBS's library."""
        return PTL_CLI

    def manager(
        self,
        cmd: int,
        obj_type: int,
        attrib: Attrib = None,
        id: Names = None,
        extend: str | None = None,
        level: int = logging.INFO,
        sudo: bool | None = None,
        runas: User | None = None,
        logerr: bool = True,
    ) -> int:
        __tracebackhide__ = True
        names = "@default" if (cmd, obj_type, id) == (MGR_CMD_DELETE, NODE, "") else ",".join(names_of(id))
        if cmd == MGR_CMD_IMPORT and isinstance(attrib, Mapping):
            operands = " ".join(
                str(attrib[key]) for key in ("content-type", "content-encoding", "input-file")
            )
        else:
            operands = "" if cmd == MGR_CMD_LIST else qmgr_operands(attrib)
        directive = " ".join(filter(None, [PBS_CMD_MAP[cmd], PBS_OBJ_MAP[obj_type], names, operands]))
        self._request(["qmgr", "-c", directive], runas, errors.PbsManagerError)
        if cmd == MGR_CMD_LIST:
            self._remember(obj_type, parse_listing("\n".join(self.last_out)))
        return 0

    def create_hook(self, name: str, attrs: Mapping[str, object]) -> bool:
        if self._exists(HOOK, name):
            return False
        self.manager(MGR_CMD_CREATE, HOOK, None, name)
        self.manager(MGR_CMD_SET, HOOK, attrs, name)
        return True

    def import_hook(self, name: str, body: str, level: int = logging.INFO) -> bool:
        return self._import(name, "application/x-python", self.du.create_temp_file(suffix=".py", body=body))

    def import_hook_config(self, hook_name: str, hook_conf: object, hook_type: str = "site") -> bool:
        path = self.du.create_temp_file(body=json.dumps(hook_conf, indent=4))
        return self._import(hook_name, "application/x-config", path)

    def export_hook_config(self, hook_name: str, hook_type: str = "site") -> object:
        directive = f"export hook {hook_name} application/x-config default"
        self._request(["qmgr", "-c", directive], None, errors.PbsManagerError)
        return json.loads("\n".join(self.last_out))

    def create_import_hook(
        self,
        name: str,
        attrs: Mapping[str, object],
        body: str,
        overwrite: bool = True,
        level: int = logging.INFO,
    ) -> bool:
        if "event" not in attrs:
            return False
        if not self.create_hook(name, attrs):
            if not overwrite:
                return False
            self.manager(MGR_CMD_SET, HOOK, attrs, name)
        return self.import_hook(name, body)

    def delete_hook(self, name: str) -> bool:
        if self._exists(HOOK, name):
            self.manager(MGR_CMD_DELETE, HOOK, id=name)
        return True

    def delete_site_hooks(self) -> None:
        self._delete_all(HOOK)

    def add_resource(self, name: str, type: str | None = None, flag: str | None = None) -> bool:
        definition = {key: value for key, value in {"type": type, "flag": flag}.items() if value}
        self.manager(MGR_CMD_SET if self._exists(RSC, name) else MGR_CMD_CREATE, RSC, definition, name)
        return True

    def remove_resource(self, name: str) -> bool:
        return self.manager(MGR_CMD_DELETE, RSC, id=name) == 0

    def delete_resources(self) -> None:
        self._delete_all(RSC)

    def delete_nodes(self) -> None:
        if self._names(NODE):
            self.manager(MGR_CMD_DELETE, NODE, id="@default")

    def is_history_enabled(self) -> bool:
        return self.status(SERVER)[0].get("job_history_enable") == "True"

    def cleanup_jobs(self) -> bool:
        history = self.is_history_enabled()
        if jobs := [status["id"] for status in self.status(JOB, extend="x" if history else None)]:
            self.du.run_cmd(cmd=["qdel", "-Wforce", *(["-x"] if history else []), *jobs])
        return self.expect(JOB, {"job_state": 0}, op=SET, count=True)

    def cleanup_reservations(self) -> None:
        self.delete(self._names(RESV), wait=True)

    def cleanup_jobs_and_reservations(self) -> bool:
        self.cleanup_reservations()
        return self.cleanup_jobs()

    def qterm(
        self, manner: int | str | None = None, *, runas: User | None = None, logerr: bool = True
    ) -> int:
        flags = ["-t", manner] if isinstance(manner, str) else []
        if isinstance(manner, int):
            flags = [
                "-t",
                "delay" if manner & SHUT_DELAY else "quick" if manner & SHUT_QUICK else "immediate",
            ]
            flags += [
                flag for who, flag in {SHUT_WHO_SCHED: "-s", SHUT_WHO_MOM: "-m"}.items() if manner & who
            ]
        return self._request(["qterm", *flags], runas, errors.PbsQtermError)

    def stop(self, sig: str | None = None) -> bool:
        if sig is not None:
            self.signal(sig)
        elif self.isUp():
            self.qterm("quick")
        return True

    def restart(self, args: list[str] | None = None) -> bool:
        return super().restart(args) and self.expect(NODE, {"state=state-unknown,down": 0})

    def _names(self, obj_type: int) -> list[str]:
        return [status["id"] for status in self._look(obj_type)[0]]

    def _exists(self, obj_type: int, name: str) -> bool:
        return name in self._names(obj_type)

    def _delete_all(self, obj_type: int) -> None:
        if names := self._names(obj_type):
            self.manager(MGR_CMD_DELETE, obj_type, id=names)

    def _import(self, hook: str, content_type: str, path: str) -> bool:
        content = {"content-type": content_type, "content-encoding": "default", "input-file": path}
        return self.manager(MGR_CMD_IMPORT, HOOK, content, hook) == 0
