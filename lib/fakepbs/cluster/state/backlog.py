"""The jobs that the scheduler may start, grouped so that a cycle never looks at them all.

Jobs of one group ask for the same things in the same queue. When the first cannot start for want of
room, none can, and all get its comment at once.
"""

import bisect
from collections.abc import Hashable
from dataclasses import dataclass, field
from operator import attrgetter

from fakepbs.cluster.state.clock import Clock
from fakepbs.cluster.state.model import Demand, Job

_rank = attrgetter("rank")


@dataclass(slots=True, eq=False)
class Group:
    key: Hashable
    jobs: list[Job] = field(default_factory=list)
    demand: Demand | None = None
    when_idle: tuple[dict[str, float], bool] | None = None
    """The capacity of the queue's nodes, and whether the demand fits them when they are idle."""
    comment: str = ""
    commented_in: int = -1
    commented_at: int = 0
    commented_from_rank: int = 0
    blocked_at: int = -1
    """The value of the backlog's `openings` when the group last found no room."""

    def after(self, rank: int) -> Job | None:
        at = bisect.bisect_right(self.jobs, rank, key=_rank)
        return self.jobs[at] if at < len(self.jobs) else None


class Backlog:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.groups: dict[Hashable, Group] = {}
        self.cycle = 0
        self.openings = 0
        """Counts the events that may have made room for a job, such as the end of another."""
        self._members: dict[Job, tuple[Group, int]] = {}

    def __contains__(self, job: Job) -> bool:
        return job in self._members

    def jobs(self) -> list[Job]:
        return list(self._members)

    def add(self, job: Job, key: Hashable) -> None:
        group = self.groups.get(key) or self.groups.setdefault(key, Group(key))
        bisect.insort(group.jobs, job, key=_rank)
        self._members[job] = group, self.cycle

    def discard(self, job: Job) -> None:
        if job not in self._members:
            return
        self.update_comment(job)
        group, _ = self._members.pop(job)
        del group.jobs[bisect.bisect_left(group.jobs, job.rank, key=_rank)]
        if not group.jobs:
            del self.groups[group.key]

    def forget_nodes(self) -> None:
        """Call after a change to the nodes or the resources."""
        self.openings += 1
        for group in self.groups.values():
            group.demand = group.when_idle = None

    def is_still_blocked(self, group: Group) -> bool:
        """Whether nothing was freed since the group found no room. If so, new members get its comment."""
        if group.blocked_at != self.openings:
            return False
        group.commented_in, group.commented_from_rank = self.cycle, 0
        group.commented_at = self._clock.seconds
        return True

    def comment_from(self, job: Job, comment: str, *, needs_room: bool) -> None:
        """Give the comment to this job and to those behind it in its group."""
        group, _ = self._members[job]
        group.comment, group.commented_in, group.commented_from_rank = comment, self.cycle, job.rank
        group.commented_at = self._clock.seconds
        group.blocked_at = self.openings if needs_room else -1

    def comment_on(self, job: Job, comment: str, at: int | None = None) -> None:
        if job.attributes.get("comment") != comment:
            job.attributes |= {"comment": comment, "mtime": str(self._clock.seconds if at is None else at)}
        if job in self._members:
            self._members[job] = self._members[job][0], self.cycle

    def update_comment(self, job: Job) -> None:
        """Copy the group's comment to the job, if it is newer than the job's own comment."""
        if job in self._members:
            group, since = self._members[job]
            if group.commented_in > since and job.rank >= group.commented_from_rank and job.state != "B":
                self.comment_on(job, group.comment, group.commented_at)
