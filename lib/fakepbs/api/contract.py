"""The data that a simulated server and the hooks that it runs pass to each other.

The server decides when an event fires, what it shows, and what becomes of the verdict and the
changes. `runner.HookRunner` runs the hooks of one event and reports; it never changes the server.

Attributes cross as the flat text that PBS's commands print, unset ones left out:

    {"Account_Name": "physics", "Resource_List.ncpus": "2", "job_state": "Q", "Rerunable": "True"}

Times are epoch seconds, `Variable_List` is `A=1,B=x` with PBS's backslash escapes, a reservation's
state is its number, and a vnode's is its words (`offline,down`). A hook sees a text as it is given,
so a request keeps the user's spelling (`10:00`) and a stored job the server's (`00:10:00`).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from fakepbs.rules.resources import Resource

ServerEvent = Literal[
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
MomEvent = Literal[
    "execjob_begin",
    "execjob_prologue",
    "execjob_epilogue",
    "execjob_end",
    "execjob_preterm",
    "execjob_launch",
    "execjob_attach",
    "execjob_resize",
    "execjob_abort",
    "execjob_postsuspend",
    "execjob_preresume",
    "exechost_periodic",
    "exechost_startup",
]
EventName = ServerEvent | MomEvent
SERVER_EVENTS: tuple[ServerEvent, ...] = get_args(ServerEvent)
MOM_EVENTS: tuple[MomEvent, ...] = get_args(MomEvent)
EVENTS: tuple[EventName, ...] = (*SERVER_EVENTS, *MOM_EVENTS)
IN_BACKGROUND = ("execjob_end", "exechost_periodic")
"""The events during which MoM goes on with other work."""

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


@dataclass(frozen=True, slots=True, kw_only=True)
class MomJob:
    """A job as one of its execution hosts knows it."""

    id: str
    attributes: Attributes
    is_primary: bool
    spool_stem: str
    """The path of its output files without `.OU` or `.ER`, or "" before MoM has named them."""
    failed_hosts: Sequence[str] = ()
    joined_hosts: Sequence[str] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Launch:
    """A program that MoM is about to start for a job."""

    progname: str
    argv: Sequence[str]
    env: Mapping[str, str]
    is_runnable: bool | None = True
    """Whether the node can run a `progname` that a hook has set. None if the test has not said."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OnHost:
    """What an execution host's MoM hands to one hook."""

    name: str
    pbs_conf: Mapping[str, str]
    """That host's pbs.conf. Its PBS_HOME is a real folder."""
    user: str
    """Who the hook runs as: root, or the job's user."""
    jobs: Sequence[MomJob]
    """The event's job, or all the jobs on the host for exechost_periodic."""
    vnodes: Sequence[BatchObject]
    failed_vnodes: Sequence[BatchObject] = ()
    launch: Launch | None = None
    pid: int | None = None
    prune: Callable[[str], tuple[Attributes | None, Sequence[str]]] | None = None
    """Given a select, returns what would change if the job kept only that, or None and why not."""


@dataclass(slots=True, kw_only=True)
class MomActs:
    """What one hook asked its MoM to do, beyond changing vnodes."""

    job_changes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    fates: dict[str, Literal["rerun", "delete"]] = field(default_factory=dict)
    """The jobs on which it called rerun() or delete()."""
    launch: Launch | None = None
    kept_select: str | None = None
    """What it gave to release_nodes(), if that succeeded."""
    reboot: str | None = None
    """The command that it gave to pbs.reboot(), which is empty for the system's own."""
    is_garbled: bool = False
    """Whether a newline kept MoM from reading the hook's results. They are all lost, its verdict too."""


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
    | execjob_*, exechost_*                | host                                                    |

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
    host: OnHost | None = None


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
    user: str = "pbsadmin"
    fail_actions: tuple[str, ...] = ()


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
    host: str | None = None
    """The execution host whose MoM log gets the line, in place of the server's log."""
    program: str = ""
    """The name that stands for Server@HOST there."""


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
    acts: MomActs = field(default_factory=MomActs)
    seconds: float = 0
    """How long an exechost_periodic hook slept, while everything else went on."""


class ServerView(Protocol):
    """What a running hook can learn from its server."""

    name: str
    pbs_conf: Mapping[str, str]
    """The settings of pbs.conf, with at least PBS_HOME, PBS_EXEC and PBS_SERVER."""
    resources: Mapping[str, Resource]
    """The built-in resources and the site's own."""

    def time(self) -> float:
        """The virtual clock, in epoch seconds."""

    def stall(self, seconds: float) -> None:
        """Move the clock while a hook sleeps. No timer may fire, because the server is blocked."""

    def log(self, line: LogLine) -> None:
        """Write to the server's log, if its log_events let this class through."""

    def server(self) -> BatchObject: ...

    def find(self, kind: ObjectKind, name: str) -> BatchObject | None:
        """`name` is as the hook typed it: for a job, `7`, `7.mars` or `7[2].mars`. None if it is unknown."""

    def all(self, kind: ObjectKind, queue: str | None = None) -> Iterable[BatchObject]:
        """Jobs include those in the history, and can be limited to one queue."""
