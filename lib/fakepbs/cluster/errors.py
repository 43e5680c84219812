"""PBS's refusals: each has a number, a standard text, and the number's low byte as exit status."""

from enum import Enum


class Code(Enum):
    UNKNOWN_JOB = 15001, "Unknown Job Id"
    UNKNOWN_ATTRIBUTE = 15002, "Undefined attribute "
    READ_ONLY = 15003, "Cannot set attribute, read only or insufficient permission "
    INVALID_REQUEST = 15004, "Invalid request"
    UNAUTHORIZED = 15007, "Unauthorized Request "
    BAD_HOST = 15008, "Access from host not allowed, or unknown host"
    SYSTEM = 15010, "System error: "
    UNKNOWN_SIGNAL = 15013, "Unknown/illegal signal name"
    BAD_VALUE = 15014, "Illegal attribute or resource value"
    RUNNING = 15015, "Cannot modify attribute while job running "
    BAD_STATE = 15016, "Request invalid for state of job"
    UNKNOWN_QUEUE = 15018, "Unknown queue"
    QUEUE_DISABLED = 15021, "Queue is not enabled"
    QUEUE_DENIED = 15022, "Access to queue is denied"
    BAD_USER = 15023, "Bad UID for job execution"
    QUEUE_EXISTS = 15025, "Queue already exists"
    WRONG_TYPE = 15026, "Incompatible type"
    BUSY = 15027, "Cannot delete busy object"
    QUEUE_NAME_TOO_LONG = 15028, "Queue name too long"
    UNSUPPORTED = 15029, "No support for requested service"
    INCOMPLETE_QUEUE = 15030, "Cannot enable queue, incomplete definition"
    UNKNOWN_RESOURCE = 15035, "Unknown resource"
    OVER_LIMIT = 15036, "Job violates queue and/or server resource limits"
    NO_DEFAULT_QUEUE = 15037, "No default queue specified"
    NOT_RERUNNABLE = 15038, "job is not rerunnable"
    NO_ROUTE = 15039, "Job rejected by all possible destinations"
    MOM_REFUSED = 15041, "Execution server rejected request"
    UNAVAILABLE = 15044, "Resource temporarily unavailable"
    BAD_GROUP = 15045, "Bad GID for job execution"
    QUEUE_FULL = 15046, "Maximum number of jobs already in queue"
    BAD_DEPENDENCY = 15054, "Invalid Job Dependency"
    DUPLICATE = 15055, "Duplicate entry in list "
    UNKNOWN_NODE = 15062, "Unknown node "
    NODE_EXISTS = 15066, "Node name already exists"
    BAD_NODE_VALUE = 15067, "Illegal value for node"
    NO_MOM = 15070, "Server could not connect to MOM"
    UNKNOWN_RESERVATION = 15084, "Unknown Reservation Id"
    BAD_TIMES = 15086, "Bad time specification(s)"
    BAD_NODES = 15089, "node(s) specification error"
    RESERVATION_HOST = 15092, "Host machine not authorized to submit reservations"
    RESERVATION_GROUP = 15093, "Requestor's group not authorized to submit reservations"
    RESERVATION_USER = 15094, "Requestor not authorized to make reservations"
    BAD_RESERVATION_USER = 15095, "Bad effective UID for reservation"
    BAD_RESERVATION_GROUP = 15096, "Bad effective GID for reservation"
    NO_SCHEDULER = 15099, "Could not contact Scheduler"
    NOT_A_STRING = 15100, "Resource is not of type string or array_of_strings"
    ARRAY_TOO_BIG = 15107, "Array job exceeds server or queue size limit"
    NOT_IN_SELECT = 15108, 'Resource invalid in "select" specification'
    ONLY_IN_SELECT = 15109, '"-lresource=" cannot be used with "select" or "place", resource is'
    NODES_WITH_SELECT = 15110, "Cannot be used with select or place"
    PLACE_WITHOUT_SELECT = 15111, 'Cannot have "place" without "select"'
    REPEATED_IN_CHUNK = 15116, "duplicated resource within a section of a select specification, resource is"
    BAD_RULE = 15133, "Undefined iCalendar syntax"
    ENDLESS_RULE = 15134, "Undefined iCalendar syntax. A valid COUNT or UNTIL is required"
    BAD_TIMEZONE = 15135, "Unrecognized PBS_TZID environment variable"
    HOOK = 15136, "hook error"
    FINISHED = 15139, "Job has finished"
    NO_HISTORY = 15140, "PBS is not configured to maintain job history"
    MIXED_LIMITS = 15141, "Cannot mix old and new style queue/run limit enforcement types"
    TOO_MANY_JOBS = 15142, ""
    TOO_MANY_RESOURCES = 15143, ""
    CONFLICTS_WITH_RESERVATION = 15156, "job and reservation have conflicting specification"
    FINISHED_SUBJOB = 15159, "Request invalid for finished array subjob"
    MAX_WITHOUT_MIN = 15162, 'Cannot have "max_walltime" without "min_walltime"'
    MIN_OVER_MAX = 15163, '"min_walltime" can not be greater than "max_walltime"'
    SHRINKING_RESERVATION = (
        15164,
        '"min_walltime" and "max_walltime" are not valid resources for a reservation',
    )
    SHRINKING_ARRAY = 15165, '"min_walltime" and "max_walltime" are not valid resources for a job array'
    NO_LIMIT_POSSIBLE = 15166, "Resource limits can not be set for the resource"
    RESOURCE_BUSY = 15174, "Resource busy"
    RESERVATION_NOT_EMPTY = 15178, "Reservation not empty"
    LATER_OCCURRENCE = 15179, "Requested time(s) will interfere with a later occurrence"
    SOFT_AND_SHRINKING = 15180, "soft_walltime is not supported with Shrink to Fit jobs"
    JOB_IN_RESERVATION = 15181, "Reservation may not be created from a job already within a reservation"
    RESERVATION_FROM_ARRAY = 15182, "Reservation may not be created from an array job"
    NOT_A_SUBSET = 15183, "New select must be made up of a subset of the original chunks"
    WRONG_RESUME = 15177, "Job can not be resumed with the requested resume signal"
    UNKNOWN_SCHEDULER = 15213, "Unknown Scheduler"
    FINISHED_DEPENDENCY = 15229, "Finished job did not satisfy dependency"
    NOT_AN_ARRAY = 15231, "Attribute has to be set on an array job"

    def __init__(self, number: int, text: str) -> None:
        self.number = number
        self.text = text

    def error(self, suffix: str = "") -> "PbsError":
        """The refusal, with `suffix` (such as " Resource_List.mem") after the standard text."""
        return PbsError(self.number, self.text + suffix)


WORTH_RETRYING = (Code.QUEUE_DISABLED, Code.QUEUE_FULL, Code.TOO_MANY_JOBS, Code.TOO_MANY_RESOURCES)
"""A queue's refusals that may not last, so that routing tries the queue again later."""


class PbsError(Exception):
    """The server refused a request."""

    def __init__(self, number: int, text: str) -> None:
        super().__init__(text)
        self.number = number
        self.text = text

    @property
    def exit_status(self) -> int:
        return self.number & 0xFF

    def matches(self, *codes: Code) -> bool:
        return any(self.number == code.number for code in codes)
