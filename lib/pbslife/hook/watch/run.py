"""One run of a watched hook. Nothing here may raise into the hook, or change what it decides."""

import os
import sys
import time

from pbslife.hook import faults, layout
from pbslife.hook.attributes import AS_ASKED, AsFound
from pbslife.hook.guarding import guard
from pbslife.hook.hooked_events import JOB, RESERVATION, SERVER_EVENTS
from pbslife.hook.watch import counts, redaction, reports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_KEPT = 64


class _Known:
    """What stays the same for one hook in one event."""

    def __init__(self, files: "dict[str, bytes]", pbs: "Any") -> None:
        event = pbs.event()
        self.files = files  # Held, so that the next version of the hook cannot get the same id().
        self.event_name = next(one for one in SERVER_EVENTS if getattr(pbs, one.upper(), 0) == event.type)
        self.subject = RESERVATION if "resv" in self.event_name else JOB
        self.folder = f"{pbs.pbs_conf['PBS_HOME']}{layout.FOLDER}/{layout.WATCHED}/{event.hook_name}"
        self.counter = counts.Counter(self.folder, self.event_name)


_known: "dict[tuple[int, str, int], _Known]" = {}


class WatchedRun:
    rejection: "str | None" = None
    escaped: "BaseException | None" = None
    guarded: "BaseException | None" = None
    """The first fault that a `guard` caught."""
    used_files: "set[str]"
    """The script, and those of its shared modules that it has imported."""

    def __init__(self, files: "dict[str, bytes]") -> None:
        pbs = sys.modules["pbs"]
        self.event = event = pbs.event()
        key = id(files), event.hook_name, event.type
        if key not in _known:
            if len(_known) >= _MOST_KEPT:
                _known.clear()
            _known[key] = _Known(files, pbs)
        self.hook = hook = _known[key]
        target = getattr(event, hook.subject.member, None)
        self.found = None if target is None else AsFound(target, hook.subject.all_names)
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

    def stored(self) -> "Any":
        """The job or reservation of an event that is no request. Only a runjob hook can change its own."""
        if self.hook.event_name == "runjob":
            return sys.modules["pbs"].server().job(self.event.job.id)
        return getattr(self.event, self.hook.subject.member)

    def without_copies(self, texts: "dict[str, str]") -> "dict[str, str]":
        """These attributes of the request, less any secret that an earlier hook has copied into one."""
        first: AsFound | None = vars(self.event)[AS_ASKED]
        if first is None or first is self.found:
            return texts
        sent = first.texts(self.hook.subject.all_names)
        changed = {name: text for name, text in texts.items() if text != sent.get(name)}
        sources = [source for known in _known.values() for source in known.files.values()]
        public = f"{self.event.requestor} {self.event.requestor_host} {sent} {sources}"
        return dict(texts, **redaction.with_stand_ins(changed, redaction.secrets_in(first.values), public))

    def _note_guarded(self, error: BaseException) -> None:
        self.guarded = self.guarded or error
        faults.offer_sources(self.hook.files)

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
            self.hook.counter.add(seconds)
        else:
            reports.report(self, seconds, fault, rejection, is_guarded=uncaught is None)
