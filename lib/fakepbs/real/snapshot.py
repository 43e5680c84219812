"""What a real server holds before a test, and putting it back afterwards.

What the test created is deleted, and settings return to their old values. Jobs and reservations
that were there before are left alone, and a hook's script is not restored.
"""

import re
import time
from dataclasses import dataclass

from fakepbs.real.host import Host

_PATIENCE_SECONDS = 60
# They are deleted in this order, because the server's settings may name any of the later kinds.
_KINDS = ("hook", "server", "sched", "node", "queue", "resource")
_DIRECTIVE = re.compile(r"^set (server|sched|\w+ \S+) (\S+) \+?= .*$|^create (\w+ \S+).*$", re.MULTILINE)

_Settings = dict[str, list[str]]
"""For each attribute, the qmgr directives that set it. The key "" has the object's `create`."""


@dataclass(frozen=True)
class Snapshot:
    host: Host
    jobs: set[str]
    reservations: set[str]
    objects: dict[str, dict[str, _Settings]]

    @classmethod
    def take(cls, host: Host) -> "Snapshot":
        return cls(host, _jobs(host), _reservations(host), {kind: _objects(host, kind) for kind in _KINDS})

    def restore(self) -> None:
        self.host.start_server()
        self._restore("hook")  # First, so that no hook can refuse the rest.
        self.host.wait_for_mom_hooks()
        self._delete_work()
        for kind in _KINDS[1:]:
            self._restore(kind)

    def _delete_work(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            jobs = sorted(_jobs(self.host) - self.jobs)
            reservations = sorted(_reservations(self.host) - self.reservations)
            if not jobs and not reservations:
                return
            if time.monotonic() > deadline:
                raise RuntimeError(f"cannot delete what the test left: {' '.join(jobs + reservations)}")
            if jobs:
                self.host.run(["qdel", "-x", "-W", "force", *jobs])
            if reservations:
                self.host.run(["pbs_rdel", *reservations])
            time.sleep(0.05)

    def _restore(self, kind: str) -> None:
        before, after = self.objects[kind], _objects(self.host, kind)
        for name in after.keys() - before.keys():
            if kind == "hook":
                self.host.delete_hook(name.removeprefix("hook "))
            else:
                self.host.qmgr(f"delete {name}")
        for name, old in before.items():
            new = after.get(name, {})
            for attribute in new.keys() - old.keys():
                # qmgr prints no state for a node that is busy or unknown, and cannot unset one.
                is_state = attribute == "state"
                self.host.qmgr(f"set {name} state -= offline" if is_state else f"unset {name} {attribute}")
            for attribute, directives in old.items():
                for directive in directives if directives != new.get(attribute) else ():
                    self.host.qmgr(directive)


def _objects(host: Host, kind: str) -> dict[str, _Settings]:
    everyone = " @default" if kind in ("node", "queue") else ""
    objects: dict[str, _Settings] = {}
    for match in _DIRECTIVE.finditer(host.run(["qmgr", "-c", f"print {kind}{everyone}"]).stdout):
        name, attribute = match[1] or match[3], match[2] or ""
        if name == "sched":  # qmgr leaves out the name of the default scheduler.
            name = "sched default"
        if (kind, attribute) == ("sched", "state"):
            continue
        if attribute == "state":  # Only `offline` is a setting. PBS sets the other states itself.
            objects[name][attribute] = [f"set {name} state {'+=' if 'offline' in match[0] else '-='} offline"]
        elif name.split()[0] == kind:
            directives = objects.setdefault(name, {}).setdefault(attribute, [])
            # qmgr prints each of an attribute's limits with `=`, which would replace the ones before it.
            directives.append(match[0].replace(f" {attribute} = ", f" {attribute} += ", bool(directives)))
    return objects


def _jobs(host: Host) -> set[str]:
    """All job ids. Jobs in the history count: they keep a resource busy, and the next test sees them."""
    return set(host.run(["qselect"]).stdout.split()) | set(host.run(["qselect", "-x"]).stdout.split())


def _reservations(host: Host) -> set[str]:
    return set(re.findall(r"^Resv ID: (\S+)", host.run(["pbs_rstat", "-B"]).stdout, re.MULTILINE))
