"""The table of the PBS events that pbslife hooks. The handlers, the collector and deploy all read it."""

from pbslife.hook import attributes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Subject:
    """What a PBS event is about."""

    def __init__(
        self,
        member: str,
        *,
        id_attribute: str,
        names: "Sequence[str]",
        all_names: "Sequence[str]" = (),
        refused_type: str = "",
    ) -> None:
        self.member = member
        """Its attribute of `pbs.event()`. For an alteration, PBS has the original at this name plus `_o`."""
        self.id_attribute = id_attribute
        self.names = names
        """The attributes that describe it in full."""
        self.all_names = all_names
        """Those, and the others that are recorded when a site's hook fails."""
        self.refused_type = refused_type
        """The type of our event when the hook refuses a request about it."""


JOB = Subject(
    "job",
    id_attribute="id",
    names=attributes.JOB,
    all_names=attributes.WHOLE_JOB,
    refused_type="pbs.job.refused",
)
RESERVATION = Subject(
    "resv",
    id_attribute="resvid",
    names=attributes.RESERVATION,
    all_names=attributes.WHOLE_RESERVATION,
    refused_type="pbs.reservation.refused",
)

SUBMIT, ALTER, MOVE, OBSERVE = "submit", "alter", "move", "observe"


class HookedEvent:
    def __init__(
        self, name: str, event_type: str, subject: Subject, action: str, names: "Sequence[str]" = ()
    ) -> None:
        self.name = name
        """PBS's name for the event, and that of its script in hooks/."""
        self.event_type, self.subject = event_type, subject
        self.action = action
        """A SUBMIT or an ALTER is checked for text that PBS would mishandle, and judged by the bank.

        A MOVE is only judged, so it is deployed only with the bank. An OBSERVE is only recorded.
        """
        self.names = names or subject.names
        """The attributes that are recorded."""


HOOKED_EVENTS = {
    event.name: event
    for event in (
        HookedEvent("queuejob", "pbs.job.submit.requested", JOB, SUBMIT, attributes.SUBMITTED_JOB),
        HookedEvent("modifyjob", "pbs.job.alter.requested", JOB, ALTER, attributes.ALTERED_JOB),
        HookedEvent(
            "resvsub",
            "pbs.reservation.submit.requested",
            RESERVATION,
            SUBMIT,
            attributes.SUBMITTED_RESERVATION,
        ),
        HookedEvent("modifyresv", "pbs.reservation.alter.requested", RESERVATION, ALTER),
        HookedEvent("resv_confirm", "pbs.reservation.confirm.observed", RESERVATION, OBSERVE),
        HookedEvent("resv_begin", "pbs.reservation.begin.observed", RESERVATION, OBSERVE),
        HookedEvent("resv_end", "pbs.reservation.end.observed", RESERVATION, OBSERVE),
        HookedEvent("movejob", "pbs.job.move.requested", JOB, MOVE),
    )
}
ALL_EVENTS = tuple(HOOKED_EVENTS)
DEFAULT_EVENTS = tuple(name for name, event in HOOKED_EVENTS.items() if event.action != MOVE)
BANK_EVENTS = tuple(name for name, event in HOOKED_EVENTS.items() if event.action != OBSERVE)

# A site's hooks can have any event. These are the server's, apart from provision, which cannot be watched.
SERVER_EVENTS = (
    "queuejob",
    "postqueuejob",
    "modifyjob",
    "movejob",
    "runjob",
    "jobobit",
    "resvsub",
    "modifyresv",
    "resv_confirm",
    "resv_begin",
    "resv_end",
    "periodic",
    "management",
    "modifyvnode",
)
HOOK_FAILED, HOOK_REJECTED = "pbs.hook.failed", "pbs.hook.rejected"
