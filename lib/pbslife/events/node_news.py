"""What the server's log or the watcher says of a node, and the state that follows from it."""

from typing import NamedTuple

from pbslife.events.model import Json

UP, OFFLINE, DOWN, DOWN_AND_OFFLINE = STATES = ("up", "offline", "down", "down,offline")
REMOVED = "removed"

_PBS_OWN_COMMENT = "node down"


class NodeNews(NamedTuple):
    """A log's line tells of one or two things, and the watcher of all. What is None is not told."""

    down: bool | None = None
    offline: bool | None = None
    removed: bool | None = None
    cpus: int | None = None
    gpus: int | None = None
    comment: str | None = None
    host: str | None = None
    mom: str | None = None
    """Only the watcher tells this and `host`."""
    from_mom: bool | None = None
    """True if the line names a MoM, and so means each of its vnodes."""

    @property
    def is_from_watcher(self) -> bool:
        return self.host is not None

    def details(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value is not None}


class NodeState(NamedTuple):
    """One vnode. It is `down` while the server has no contact with it, and `offline` by someone's choice."""

    state: str = UP
    host: str | None = None
    mom: str | None = None
    cpus: int | None = None
    gpus: int | None = None
    comment: str | None = None
    """Why it is out of service."""

    def after(self, news: NodeNews) -> "NodeState":
        is_down = DOWN in self.state if news.down is None else news.down
        is_offline = OFFLINE in self.state if news.offline is None else news.offline
        # Why a node was taken offline says more than that it then went down, and outlasts that.
        comments = sorted(filter(None, (news.comment, self.comment)), key=is_pbs_own)
        fitting = (text for text in comments if is_down or (is_offline and not is_pbs_own(text)))
        return NodeState(
            state=STATES[2 * is_down + is_offline],
            host=news.host or self.host,
            mom=news.mom or self.mom,
            cpus=self.cpus if news.cpus is None else news.cpus,
            gpus=self.gpus if news.gpus is None else news.gpus,
            comment=next(fitting, None),
        )


def is_pbs_own(comment: str) -> bool:
    return comment.startswith(_PBS_OWN_COMMENT)


def change_between(before: NodeState | None, after: NodeState | None) -> str:
    """The word for a change. None stands for a node that the server does not have."""
    if after is None:
        return REMOVED
    before = before or NodeState()
    if after.mom and not before.mom:
        return "added"
    if (after.state, after.comment) == (before.state, before.comment):
        return "resized"
    if after.state == UP:
        return "back"
    return (
        OFFLINE if after.state == OFFLINE or (before.state, after.state) == (DOWN, DOWN_AND_OFFLINE) else DOWN
    )
