"""One hook event, read once into plain text and written to the spool as one line."""

import os
import time

from pbslife.hook import attributes, layout, spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbs import _job, _resv

DAEMONS = ("Server", "PBS_Server", "Scheduler")

_LONG_TEXT = 4096


_days: "dict[tuple[float, int], int]" = {}


def _local_day(now: float) -> int:
    """As yyyymmdd. It is worked out once a minute, because that is a twentieth of what a hook costs."""
    minute = now // 60, time.timezone
    if minute not in _days:
        year, month, day = time.localtime(now)[:3]
        _days.clear()
        _days[minute] = year * 10000 + month * 100 + day
    return _days[minute]


class Request:
    """The current event. `attributes` and `previous` are empty until `read` is called.

    | event                | attributes                 | previous                      |
    |----------------------|----------------------------|-------------------------------|
    | queuejob, resvsub    | what was asked for         |                               |
    | modifyjob, modifyresv| the changes; an unset is ""| the whole, if PBS knows it    |
    | movejob              | the destination, as queue  | the job, in its present queue |
    | resv_*               | the reservation            |                               |
    """

    def __init__(self, name: str) -> None:
        import pbs

        self.pbs = pbs
        self.event = pbs.event()
        self.name = name
        self.is_about_job = name.endswith("job")
        self.home = pbs.pbs_conf["PBS_HOME"]
        self.folder = self.home + layout.FOLDER
        self.key = os.urandom(10).hex()
        self.time = time.time()
        self.day = _local_day(self.time)
        try:
            self.size = os.stat(f"{self.home}/server_priv/accounting/{self.day}").st_size
        except OSError:
            self.size = 0
        self.requestor = self.event.requestor
        self.requestor_host = self.event.requestor_host
        self.subject: str | None = None
        self.attributes: dict[str, str] = {}
        self.previous: dict[str, str] = {}
        self.details: dict[str, object] = {}
        self.is_read = False

    @property
    def target(self) -> "_job | _resv":
        return self.event.job if self.is_about_job else self.event.resv

    @property
    def submitter(self) -> str:
        """Who asks: the requestor, or the owner of a job that comes from another server."""
        if self.name == "queuejob" and "Job_Owner" in self.attributes:
            return self.attributes["Job_Owner"].partition("@")[0]
        return self.requestor

    def runs_as(self, owner: str) -> str:
        """The user that `-u` names for this server, or the owner if there is no `-u`. "" if it names none."""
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

    def read(self) -> None:
        # For an unknown id, PBS leaves `job` out of a movejob, and `resv_o` out of a modifyresv.
        target = getattr(self.event, "job" if self.is_about_job else "resv", None)
        if target is not None:
            (self._read_job if self.is_about_job else self._read_reservation)(target)
        self.is_read = True

    def _read_job(self, job: "_job") -> None:
        self.subject = job.id or None
        if self.name == "queuejob":
            self.attributes = attributes.flatten(job, attributes.SUBMITTED_JOB)
            if self.subject and self.requestor in ("root", *DAEMONS):
                # Another server is passing the job on. Anyone else could claim any owner with -W.
                self.attributes["Job_Owner"] = str(job.Job_Owner or self.requestor)
                self.attributes["euser"] = self.runs_as(self.submitter)
        elif self.name == "movejob":
            self.previous = attributes.flatten(job)
            self.attributes = {"queue": self.previous.get("queue", "")}
            self.previous["queue"] = str(self.event.src_queue)
        else:
            self.attributes = attributes.flatten(job, attributes.ALTERED_JOB)
            original = getattr(self.event, "job_o", None)
            self.previous = {} if original is None else attributes.flatten(original)

    def _read_reservation(self, reservation: "_resv") -> None:
        self.subject = reservation.resvid or None
        names = attributes.SUBMITTED_RESERVATION if self.name == "resvsub" else attributes.RESERVATION
        self.attributes = attributes.flatten(reservation, names)
        original = getattr(self.event, "resv_o", None) if self.name == "modifyresv" else None
        if original is not None:
            self.previous = attributes.flatten(original, attributes.RESERVATION)

    def set(self, name: str, text: str) -> None:
        """Change the request itself, and what is recorded of it."""
        if name.startswith(attributes.RESOURCE):
            resource = name[len(attributes.RESOURCE) :]
            self.target.Resource_List[resource] = self.pbs.duration(text) if "walltime" in name else text
        else:
            setattr(self.target, name, self.pbs.hold_types(text) if name == "Hold_Types" else text)
        self.attributes[name] = text

    def line(self, refusal: "str | None" = None) -> bytes:
        """The spool's line for this event. Long texts give way if it would pass the limit."""
        record: dict[str, object] = {
            "v": spool.VERSION,
            "id": self.key,
            "event": self.name,
            "time": int(self.time),
            "day": self.day,
            "size": self.size,
            "subject": self.subject,
            "requestor": self.requestor,
            "requestor_host": self.requestor_host,
            "attributes": self.attributes,
            "previous": self.previous,
            "details": self.details,
            "refusal": refusal,
        }
        line = spool.line_of(record)
        if len(line) <= spool.MAX_LINE_BYTES:
            return line
        omitted = set()
        for key, texts in (("attributes", self.attributes), ("previous", self.previous)):
            record[key] = {name: text for name, text in texts.items() if len(text) <= _LONG_TEXT}
            omitted |= {name for name, text in texts.items() if len(text) > _LONG_TEXT}
        record["details"] = dict(self.details, omitted=sorted(omitted))
        return spool.line_of(record)
