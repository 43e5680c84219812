"""One run of a watched hook. Nothing here may raise into the hook, or change what it decides."""

import os
import sys
import time

from pbslife.hook import faults, layout
from pbslife.hook.attributes import AS_ASKED, AsFound
from pbslife.hook.guarding import guard
from pbslife.hook.hooked_events import JOB, RESERVATION, SERVER_EVENTS
from pbslife.hook.watch import counts, reports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_event_names: "dict[int, str]" = {}


class WatchedRun:
    def __init__(self, files: "dict[str, bytes]") -> None:
        pbs = sys.modules["pbs"]
        if not _event_names:
            _event_names.update((getattr(pbs, name.upper(), 0), name) for name in SERVER_EVENTS)
        self.files = files
        self.event = event = pbs.event()
        self.event_name = _event_names[event.type]
        self.folder = f"{pbs.pbs_conf['PBS_HOME']}{layout.FOLDER}/{layout.WATCHED}/{event.hook_name}"
        self.rejection: str | None = None
        self.escaped: BaseException | None = None
        self.guarded: BaseException | None = None
        """The first fault that a `guard` caught."""
        self.subject = RESERVATION if "resv" in self.event_name else JOB
        target = getattr(event, self.subject.member, None)
        self.found = None if target is None else AsFound(target, self.subject.all_names)
        # The hooks of one event share this object. Its own __setattr__ would refuse these names.
        members = event.__dict__
        members.setdefault(AS_ASKED, self.found)
        members["accept"], members["reject"] = self._accept, self._reject
        guard._on_fault = self._note_guarded
        self._process, self._began = os.getpid(), time.monotonic()

    def _accept(self, *arguments: "Any", **named: "Any") -> None:
        try:
            type(self.event).accept(self.event, *arguments, **named)
        except SystemExit:
            self.rejection = None
            raise

    def _reject(self, emsg: str = "", *arguments: "Any", **named: "Any") -> None:
        """A hook can catch the SystemExit and go on, so only the calls tell its verdict."""
        try:
            type(self.event).reject(self.event, emsg, *arguments, **named)
        except SystemExit:
            self.rejection = str(emsg)
            raise

    def _note_guarded(self, error: BaseException) -> None:
        self.guarded = self.guarded or error
        faults.offer_sources(self.files)

    def end(self) -> None:
        try:
            seconds = time.monotonic() - self._began
            guard._on_fault = None
            del self.event.__dict__["accept"], self.event.__dict__["reject"]
            if os.getpid() == self._process:  # A hook that forks ends in its child too.
                self._record(seconds)
        except faults.FAULTS as error:
            faults.report(f"a run of the hook {self.event.hook_name} could not be recorded", error)

    def _record(self, seconds: float) -> None:
        uncaught = None if isinstance(self.escaped, SystemExit) else self.escaped
        fault = uncaught or self.guarded
        rejection = None if uncaught else self.rejection
        self.escaped = self.guarded = None  # Their frames lead back to this object.
        if fault is None and rejection is None:
            counts.add_run(self.folder, self.event_name, seconds)
        else:
            reports.report(self, seconds, fault, rejection, is_guarded=uncaught is None)
