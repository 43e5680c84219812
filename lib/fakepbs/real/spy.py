"""Runs a hook inside a real server and writes down what it did, which PBS tells nobody.

This file's text becomes the server's hook, so it keeps to Python 3.6 and the standard library.
"""

import json
import sys
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Spy:
    def __init__(self, pbs: "Any") -> None:
        self.pbs = pbs
        self.event = pbs.event()
        self.subject = getattr(self.event, "job", None) or getattr(self.event, "resv", None)
        self.variables = str(getattr(self.subject, "Variable_List", None))
        self.report: Any = {"rejection": None, "changes": {}, "vnode_changes": {}, "log": [], "traceback": ""}
        self.is_on_host = bool(self.event.type & pbs.MOM_EVENTS)
        self.jobs = list(getattr(self.event, "job_list", {}).values())
        is_primary = self.is_on_host and self.subject is not None and bool(self.subject.in_ms_mom())
        self.report.update(is_primary=is_primary, job_changes={}, fates={}, launches=[], reboot=None)
        self.replaced: Any = []
        self.note_launch()

    def note_launch(self) -> None:
        event = self.event
        if event.type == self.pbs.EXECJOB_LAUNCH:
            env = {name: str(value) for name, value in event.env.items() if value is not None}
            argv = [str(word) for word in event.argv]
            self.report["launches"].append({"progname": str(event.progname), "argv": argv, "env": env})

    def note_fate(self, job: "Any", fate: str) -> None:
        if any(job is one for one in [self.subject, *self.jobs]):
            self.report["fates"][job.id] = fate

    def after(self, owner: "Any", name: str, note: "Any") -> None:
        """Wrap a function, so that `note` gets the arguments of each call that PBS does not refuse."""
        original = getattr(owner, name)

        def call(*given: object, **named: object) -> None:
            try:
                original(*given, **named)
            except SystemExit:
                note(*given, **named)
                raise
            note(*given, **named)

        self.replaced.append((owner, name, original))
        setattr(owner, name, call)

    def prevent_reboot(self) -> None:
        """Each of PBS's modules has its own name for the function. None is put back: the process is ours."""

        def reboot(reboot_cmd: str = "") -> None:
            self.report["reboot"] = str(reboot_cmd)
            raise SystemExit("0")

        for name, module in list(sys.modules.items()):
            if name.split(".")[0] in ("pbs", "_pbs_v1") and hasattr(module, "reboot"):
                vars(module)["reboot"] = reboot

    def note_verdict(self, rejection: object) -> None:
        self.report["rejection"] = rejection

    def note_log(self, _: object, message: object) -> None:
        self.report["log"].append(message.decode(errors="replace") if isinstance(message, bytes) else message)

    def note_change(self, owner: "Any", name: str, value: "Any") -> None:
        # PBS makes the same calls when it fills in its own objects, which it does outside "Python mode".
        if name.startswith("_") or not self.pbs.in_python_mode():
            return
        if isinstance(value, self.pbs.pbs_bool):
            value = bool(value)
        elif isinstance(value, self.pbs.vnode_state):
            value = self.pbs.vnode_state_to_str(value)
        if owner is self.subject:
            self.report["changes"][name] = str(value) or None
        elif any(owner is job for job in self.jobs):
            self.report["job_changes"].setdefault(owner.id, {})[name] = str(value) or None
        elif isinstance(owner, self.pbs.vnode) and name != "name" and self.counts(owner):
            self.report["vnode_changes"].setdefault(owner.name, {})[name] = str(value) or None

    def counts(self, vnode: object) -> bool:
        if self.event.type != self.pbs.PERIODIC and not self.is_on_host:
            return True
        return any(vnode is one for one in self.event.vnode_list.values())

    def note_attribute(self, owner: "Any", name: str, _: object) -> None:
        self.note_change(owner, name, getattr(owner, name, None))

    def note_resource(self, resources: "Any", name: str, _: object) -> None:
        if name.startswith("_") or not self.pbs.in_python_mode():
            return
        name = next((known for known in resources.attributes if known.lower() == name.lower()), name)
        attribute, value = resources._name, getattr(resources, name)
        for owner in [self.subject, *self.jobs, *getattr(self.event, "vnode_list", {}).values()]:
            if getattr(owner, attribute, None) is resources:
                self.note_change(owner, attribute + "." + name, value)

    def run(self, source: bytes, path: str, report_path: str) -> None:
        self.after(type(self.event), "accept", lambda _, ecode=0: self.note_verdict(None))
        self.after(type(self.event), "reject", lambda _, emsg="", ecode=0: self.note_verdict(emsg))
        self.after(self.pbs, "logmsg", self.note_log)
        self.after(self.pbs, "logjobmsg", self.note_log)
        self.after(self.pbs.pbs_resource, "__setattr__", self.note_resource)
        self.after(self.pbs.vnode, "__setattr__", self.note_attribute)
        for kind in {type(one) for one in [self.subject, *self.jobs] if one is not None}:
            self.after(kind, "__setattr__", self.note_attribute)
            if self.is_on_host:
                self.after(kind, "rerun", lambda job: self.note_fate(job, "rerun"))
                self.after(kind, "delete", lambda job: self.note_fate(job, "delete"))
        if self.is_on_host:
            self.prevent_reboot()
        try:
            exec(compile(source, path, "exec"), {})
        except SystemExit:
            raise
        except BaseException as error:
            trace = error.__traceback__ and error.__traceback__.tb_next
            self.report["traceback"] = "".join(traceback.format_exception(type(error), error, trace))
            self.report["alarm"] = isinstance(error, KeyboardInterrupt)
            raise
        finally:
            self.finish(report_path)

    def finish(self, report_path: str) -> None:
        for owner, name, original in self.replaced:
            setattr(owner, name, original)
        self.note_launch()
        variables = str(getattr(self.subject, "Variable_List", None))
        if variables != self.variables:
            self.report["changes"]["Variable_List"] = variables
        with open(report_path, "a") as report:
            report.write(json.dumps(self.report) + "\n")


def watch(source: bytes, path: str, report_path: str) -> None:
    Spy(sys.modules["pbs"]).run(source, path, report_path)
