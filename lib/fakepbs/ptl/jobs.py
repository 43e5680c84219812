"""Job and Reservation: what a test submits, and what `Server.status` then keeps up to date."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import ClassVar

from fakepbs.ptl.options import command_options
from fakepbs.ptl.placement import PbsTypeExecHost, PbsTypeExecVnode
from fakepbs.ptl.shell import DshUtils
from fakepbs.ptl.unmodelled import PartlyModelled
from fakepbs.ptl.users import TEST_USER, User
from fakepbs.ptl.utils import BatchUtils

SLEEP = "/bin/sleep"
_HOUR = 3600


class PBSObject(PartlyModelled):
    """`attributes` holds all that is known of an object, and `custom_attrs` what the test asked for."""

    dflt_attributes: ClassVar[dict[str, object]] = {}
    utils = BatchUtils()

    def __init__(self, name: str | None = None, attrs: Mapping[str, object] | None = None) -> None:
        self.name = name
        self.attributes = dict(self.dflt_attributes)
        self.custom_attrs: dict[str, object] = {}
        self.set_attributes(attrs or {})

    def remember(self, status: Mapping[str, str]) -> None:
        """Tests read these both ways: `job.attributes["exec_vnode"]` and `job.exec_vnode`."""
        self.attributes.update(status)
        vars(self).update(status)

    def set_attributes(self, a: Mapping[str, object] | Iterable[tuple[str, object]] = ()) -> None:
        changes = dict(a)
        self.attributes.update(changes)
        self.custom_attrs.update(changes)

    def unset_attributes(self, attrl: Iterable[str] = ()) -> None:
        for name in attrl:
            self.attributes.pop(name, None)
            self.custom_attrs.pop(name, None)


class ResourceResv(PBSObject):
    def __init__(self, username: User | None, attrs: Mapping[str, object] | None) -> None:
        super().__init__(None, attrs)
        self.username = str(username or "root")

    def execvnode(self, attr: str = "exec_vnode") -> PbsTypeExecVnode | None:
        return PbsTypeExecVnode(str(self.attributes[attr])) if attr in self.attributes else None

    def exechost(self) -> PbsTypeExecHost | None:
        return PbsTypeExecHost(self.attributes["exec_host"]) if "exec_host" in self.attributes else None

    def resvnodes(self) -> object:
        return self.attributes.get("resv_nodes")

    def get_vnodes(self, execvnode: str | None = None) -> list[str]:
        text = execvnode or self.attributes.get("exec_vnode") or self.attributes.get("resv_nodes") or ""
        return list(dict.fromkeys(re.findall(r"(?:^|\+)\(?([^:+()]+)", str(text))))

    @staticmethod
    def get_hosts(exechost: str | None = None) -> list[str]:
        return list(dict.fromkeys(re.findall(r"(?:^|\+)([^/+]+)", exechost or "")))


class Job(ResourceResv):
    """Unless told otherwise, it sleeps for 100 seconds."""

    dflt_attributes: ClassVar[dict[str, object]] = {"Job_Name": "STDIN"}

    def __init__(
        self,
        username: User | None = TEST_USER,
        attrs: Mapping[str, object] | None = None,
        jobname: str | None = None,
    ) -> None:
        super().__init__(username, attrs)
        self.script: str | None = None
        self.script_body: str | None = None
        if jobname is not None:
            self.set_attributes({"Job_Name": jobname})
        self.set_sleep_time(100)

    def set_sleep_time(self, duration: int | str) -> None:
        self.set_execargs(SLEEP, duration)

    def set_execargs(self, executable: str, arguments: object = None) -> None:
        listed = arguments if isinstance(arguments, list) else [] if arguments is None else [arguments]
        self._command = [executable, *map(str, listed)]

    def create_script(
        self, body: str | list[str] | None = None, asuser: User | None = None, hostname: str | None = None
    ) -> str | None:
        if body is None:
            return None
        self.script_body = body if isinstance(body, str) else "\n".join(body)
        self.script = DshUtils().create_temp_file(prefix="PtlPbsJobScript", body=self.script_body)
        return self.script

    def create_eatcpu_job(self, duration: int | None = None, hostname: str | None = None) -> None:
        """It lasts as long as the real one, though a simulated job uses no processor time."""
        self.set_sleep_time(duration or 365 * 24 * _HOUR)

    def create_subjob_id(self, job_array_id: str, subjob_index: int | str) -> str:
        return job_array_id.replace("[]", f"[{subjob_index}]")

    def command(self, script: str | None) -> list[str]:
        """The qsub command that submits the job."""
        attributes = dict(self.custom_attrs)
        executable, arguments = attributes.pop("executable", None), attributes.pop("argument_list", "")
        program = (
            [str(executable), *re.findall(r">([^<]+)</", str(arguments))] if executable else self._command
        )
        script = script or self.script
        return ["qsub", *command_options(attributes), *([script] if script else ["--", *program])]


class Reservation(ResourceResv):
    """Unless told otherwise, it lasts from 36 to 72 hours from now."""

    def __init__(
        self,
        username: User | None = TEST_USER,
        attrs: Mapping[str, object] | None = None,
        hosts: list[str] | None = None,
    ) -> None:
        attributes = dict(attrs or {})
        if "reserve_job" not in attributes:
            attributes.setdefault("reserve_start", int(time.time()) + 36 * _HOUR)
            if "reserve_duration" not in attributes:
                attributes.setdefault("reserve_end", int(time.time()) + 72 * _HOUR)
        super().__init__(username, attributes)
        self.hosts = hosts or []

    def command(self) -> list[str]:
        """The pbs_rsub command that submits it. The time zone is passed in the environment instead."""
        attributes = dict(self.custom_attrs)
        for name in attributes.keys() & {"reserve_start", "reserve_end"}:
            attributes[name] = self.utils.convert_seconds_to_datetime(float(str(attributes[name])))
        if "reserve_rrule" in attributes:
            attributes["reserve_rrule"] = str(attributes["reserve_rrule"]).strip("'\"")
        if "reserve_job" in attributes:
            attributes["--job"] = attributes.pop("reserve_job")
        for name in ("reserve_timezone", "reserve_standing"):
            attributes.pop(name, None)
        return ["pbs_rsub", *command_options(attributes), *(["--hosts", *self.hosts] if self.hosts else [])]
