"""The data that a simulated server and the hooks that it runs pass to each other.

The server decides when an event fires, what it shows, and what becomes of the verdict and the
changes. `runner.HookRunner` runs the hooks of one event and reports; it never changes the server.

Attributes cross as the flat text that PBS's commands print, unset ones left out:

    {"Account_Name": "physics", "Resource_List.ncpus": "2", "job_state": "Q", "Rerunable": "True"}

Times are epoch seconds, `Variable_List` is `A=1,B=x` with PBS's backslash escapes, a reservation's
state is its number, and a vnode's is its words (`offline,down`). A hook sees a text as it is given,
so a request keeps the user's spelling (`10:00`) and a stored job the server's (`00:10:00`).
"""

import pwd
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from fakepbs.rules.resources import Resource

EventName = Literal[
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
]
SERVER_EVENTS: tuple[EventName, ...] = get_args(EventName)

ObjectKind = Literal["job", "resv", "queue", "vnode"]
Attributes = Mapping[str, str]
Changes = Mapping[str, str | None]
"""The attributes that hooks assigned, with None for one that they unset."""


class NotModelledError(BaseException):
    """A hook or a command used a part of PBS that fakepbs does not imitate.

    It is no `Exception`, so that a hook's `except Exception` cannot turn it into a verdict.
    """


@dataclass(frozen=True, slots=True)
class BatchObject:
    """A job, reservation, queue, vnode or server. A new job or reservation has the name ""."""

    name: str
    attributes: Attributes


@dataclass(frozen=True, slots=True)
class ManagedAttribute:
    """One assignment of a qmgr command. `op` names a `pbs.BATCH_OP_*`: SET, UNSET, INCR or DECR."""

    name: str
    resource: str | None
    value: str
    op: str = "SET"


@dataclass(frozen=True, slots=True)
class Management:
    """A finished qmgr operation. `command` names a `pbs.MGR_CMD_*`, `object_type` a `pbs.MGR_OBJ_*`."""

    command: str
    object_type: str
    object_name: str
    attributes: tuple[ManagedAttribute, ...] = ()
    reply_code: int = 0
    reply_text: str | None = None


@dataclass(frozen=True, slots=True)
class HookRequest:
    """What the server hands to the hooks of one event. Only the objects that the event has are set.

    | event                                | objects                                                 |
    |--------------------------------------|---------------------------------------------------------|
    | queuejob                             | job: as sent; "queue" is the destination, if any        |
    | modifyjob                            | job: the changes (an unset is ""); job_o, if it exists  |
    | movejob                              | job: "queue" is the destination; src_queue              |
    | postqueuejob, runjob, jobobit        | job                                                     |
    | resvsub, resv_confirm, _begin, _end  | resv                                                    |
    | modifyresv                           | resv: the changes; resv_o                               |
    | modifyvnode                          | vnode, vnode_o                                          |
    | management                           | management                                              |
    | periodic                             | none: its lists are read from the `ServerView`          |

    For modifyjob and modifyresv the runner shows the original's Variable_List, as PBS does.
    """

    event: EventName
    requestor: str
    requestor_host: str
    job: BatchObject | None = None
    job_o: BatchObject | None = None
    src_queue: str | None = None
    resv: BatchObject | None = None
    resv_o: BatchObject | None = None
    vnode: BatchObject | None = None
    vnode_o: BatchObject | None = None
    management: Management | None = None


@dataclass(frozen=True, slots=True)
class Hook:
    """An enabled hook that has a script."""

    name: str
    source: bytes
    path: str
    """The file that tracebacks, pdb and coverage name: the imported file, or else the server's copy."""
    config_path: str | None = None
    """The server's copy of the configuration file, PBS_HOME/server_priv/hooks/NAME.CF."""
    alarm: int = 30
    freq: int = 120
    type: str = "site"


@dataclass(frozen=True, slots=True)
class LogLine:
    """A line of the server's log: `TIME;event_class;Server@HOST;object_type;object_name;message`."""

    event_class: int
    object_type: str
    object_name: str
    message: str
    delay_seconds: float = 0.0
    """How long to wait before writing it. A periodic hook sleeps while the server goes on."""
    by_hook: bool = False
    """Whether the hook wrote it with logmsg or logjobmsg. The server writes all other lines."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the hooks of one event decided. PBS ignores parts of it for some events."""

    request: HookRequest
    accepted: bool
    message: str = ""
    """The reason for a refusal: the whole text that the client prints after `qsub: `."""
    hooks_run: tuple[str, ...] = ()
    """The hooks' names, in the order they ran. If the request was refused, the last one refused it."""
    changes: Changes = field(default_factory=dict)
    """The changes that PBS applies to the job or reservation. It applies some even if runjob refuses."""
    withdrawn: frozenset[str] = frozenset()
    """The attributes that a hook took out of an alteration, so that their old values stay."""
    vnode_changes: Mapping[str, Changes] = field(default_factory=dict)
    """For each vnode, the state that a refusing runjob hook set, or what a periodic hook assigned."""
    log: tuple[LogLine, ...] = ()
    """The lines that have already been written through `ServerView.log`."""
    error: BaseException | None = None
    """The exception that ended the last hook, with its traceback. An alarm is a KeyboardInterrupt."""


class ServerView(Protocol):
    """What a running hook can learn from its server."""

    name: str
    pbs_conf: Mapping[str, str]
    """The settings of pbs.conf, with at least PBS_HOME, PBS_EXEC and PBS_SERVER."""
    resources: Mapping[str, Resource]
    """The built-in resources and the site's own."""

    def time(self) -> float:
        """The virtual clock, in epoch seconds."""

    def passwd(self, name: str) -> pwd.struct_passwd | None:
        """The entry of one of the cluster's users."""

    def stall(self, seconds: float) -> None:
        """Move the clock while a hook sleeps. No timer may fire, because the server is blocked."""

    def log(self, line: LogLine) -> None:
        """Write to the server's log, if its log_events let this class through."""

    def server(self) -> BatchObject: ...

    def find(self, kind: ObjectKind, name: str) -> BatchObject | None:
        """`name` is as the hook typed it: for a job, `7`, `7.mars` or `7[2].mars`. None if it is unknown."""

    def all(self, kind: ObjectKind, queue: str | None = None) -> Iterable[BatchObject]:
        """Jobs include those in the history, and can be limited to one queue."""
