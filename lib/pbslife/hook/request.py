"""One hook event, read once into plain text and written to the spool as one line."""

import os
import time

from pbslife.hook import attributes, layout, spool
from pbslife.hook.hooked_events import ALTER, HOOKED_EVENTS, JOB, MOVE, OBSERVE, SUBMIT
from pbslife.rules.names import RESOURCE_PREFIX, SERVER_DAEMONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbs import _job, _resv

    from pbslife.hook.hooked_events import HookedEvent

_LONG_TEXT = 4096


class HookRequest:
    """The current event. `attributes` and `previous` are empty until `read` is called.

    | action  | attributes                   | previous                      |
    |---------|------------------------------|-------------------------------|
    | SUBMIT  | what was asked for           |                               |
    | ALTER   | the changes; an unset is ""  | the whole, if PBS knows it    |
    | MOVE    | the destination, as `queue`  | the job, in its present queue |
    | OBSERVE | the whole job or reservation |                               |
    """

    def __init__(self, name: str) -> None:
        import pbs

        self.pbs = pbs
        self.event = pbs.event()
        self.name = name
        self.home = pbs.pbs_conf["PBS_HOME"]
        self.folder = self.home + layout.FOLDER
        self.key = os.urandom(10).hex()
        self.time = time.time()
        self.day = int(time.strftime("%Y%m%d", time.localtime(self.time)))
        # The accounting file's size tells the collector that the request's outcome is logged after here.
        try:
            self.log_bytes = os.stat(f"{self.home}/server_priv/accounting/{self.day}").st_size
        except OSError:
            self.log_bytes = 0
        self.requestor = self.event.requestor
        self.requestor_host = self.event.requestor_host
        self.subject: str | None = None
        self.attributes: dict[str, str] = {}
        self.previous: dict[str, str] = {}
        self.asked: dict[str, str | None] = {}
        """What the user had sent, for each attribute that a watched hook or the gate has changed since."""
        self.details: dict[str, object] = {}
        self.is_read = False

    @property
    def hooked(self) -> "HookedEvent":
        """Its row in the table of hooked events. An event that a site's hook emits has none."""
        return HOOKED_EVENTS[self.name]

    @property
    def is_about_job(self) -> bool:
        return self.hooked.subject is JOB

    @property
    def target(self) -> "_job | _resv":
        target: _job | _resv = getattr(self.event, self.hooked.subject.member)
        return target

    @property
    def submitter(self) -> str:
        """The user who makes the request. For a job that another server passes on, this is its owner."""
        if self.name == "queuejob" and "Job_Owner" in self.attributes:
            return self.attributes["Job_Owner"].partition("@")[0]
        return self.requestor

    def runs_as(self, owner: str) -> str:
        """The user that `-u` names for this server, or "" if it names none. Without `-u`, the owner."""
        listed = self.attributes.get("User_List")
        if not listed:
            return owner
        found, own_host = "", str(self.pbs.server().server_host).lower() if "@" in listed else ""
        for entry in listed.split(","):
            name, has_host, host = entry.strip().partition("@")
            if not has_host:
                found = name
            elif host.lower() == own_host:
                return name
        return found

    def read(self, found: "attributes.AsFound | None" = None) -> None:
        """With `found`, a request's attributes are those from before a hook changed them."""
        hooked = self.hooked
        # For an unknown id, PBS leaves `job` out of a movejob, and `resv_o` out of a modifyresv.
        target = getattr(self.event, hooked.subject.member, None)
        if target is not None:
            self.subject = getattr(target, hooked.subject.id_attribute) or None
            self.attributes = attributes.flatten(target, hooked.names)
            if found and hooked.action in (SUBMIT, ALTER):
                self.attributes = found.texts(hooked.names)
            self._note_changes(vars(self.event).get(attributes.AS_ASKED))
            if hooked.action == ALTER:
                original = getattr(self.event, hooked.subject.member + "_o", None)
                self.previous = {} if original is None else attributes.flatten(original, hooked.subject.names)
            elif hooked.action == MOVE:
                self.previous = self.attributes
                self.attributes = {"queue": self.previous.get("queue", "")}
                self.previous["queue"] = str(self.event.src_queue)
            elif self.name == "queuejob" and self.subject and self.requestor in ("root", *SERVER_DAEMONS):
                # Another server is passing the job on. From anyone else, Job_Owner could be forged with -W.
                self.attributes["Job_Owner"] = str(target.Job_Owner or self.requestor)
                self.attributes["euser"] = self.runs_as(self.submitter)
        self.is_read = True

    def _note_changes(self, first: "attributes.AsFound | None") -> None:
        if first is None or self.hooked.action == OBSERVE:
            return
        sent = first.texts(self.hooked.names)
        names = ["queue"] if self.hooked.action == MOVE else {**sent, **self.attributes}
        self.asked = {name: sent.get(name) for name in names if sent.get(name) != self.attributes.get(name)}

    def set(self, name: str, text: str, value: object = None) -> None:
        """Set an attribute in the recorded event, and in PBS's request: to `value`, if text will not do."""
        if name.startswith(RESOURCE_PREFIX):
            resource = name[len(RESOURCE_PREFIX) :]
            self.target.Resource_List[resource] = self.pbs.duration(text) if "walltime" in name else text
        else:
            setattr(self.target, name, self.pbs.hold_types(text) if name == "Hold_Types" else value or text)
        self.asked.setdefault(name, self.attributes.get(name))
        self.attributes[name] = text

    def line(self, refusal: "str | None" = None) -> bytes:
        """The spool's line for this event. If it would be too long, its longest values are left out."""
        fields: dict[str, object] = {
            "v": spool.version_for(self.name),
            "id": self.key,
            "event": self.name,
            "time": int(self.time),
            "day": self.day,
            "size": self.log_bytes,
            "subject": self.subject,
            "requestor": self.requestor,
            "requestor_host": self.requestor_host,
            "attributes": self.attributes,
            "previous": self.previous,
            "details": dict(self.details, asked=self.asked) if self.asked else self.details,
            "refusal": refusal,
        }
        line = spool.line_of(fields)
        if len(line) <= spool.MAX_LINE_BYTES:
            return line
        omitted = set()
        for key, texts in (("attributes", self.attributes), ("previous", self.previous)):
            fields[key] = {name: text for name, text in texts.items() if len(text) <= _LONG_TEXT}
            omitted |= {name for name, text in texts.items() if len(text) > _LONG_TEXT}
        fields["details"] = dict(self.details, omitted=sorted(omitted))
        return spool.line_of(fields)
