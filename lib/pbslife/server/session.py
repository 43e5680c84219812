"""What pbslife asks of a PBS server, and tells it, over one connection.

PBS's commands open a connection for each job id, from a privileged port. A few hundred ids use those up, and
every command on the host then waits. They also follow an id to the server that it names. A session does
neither.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, Protocol

Attributes = dict[str, str]
"""PBS's names and text, as in a hook's event: {"Resource_List.ncpus": "2"}. Times are epoch seconds."""
Listing = dict[str, Attributes]
"""The attributes of several objects, by each object's name or id."""
Kind = Literal["server", "queue", "node", "reservation", "resource"]


class Session(Protocol):
    """No answer is partial. If the server cannot be reached or breaks off, a call raises ConnectionError.

    The next call then connects again. A call that changes a job returns PBS's reason if it refuses.
    """

    def status(self, kind: Kind, names: Sequence[str] = ()) -> Listing:
        """All objects of that kind, with the named attributes, or with all."""

    def jobs(self, names: Sequence[str], since: int | None = None, until: int | None = None) -> Listing:
        """Unfinished jobs and arrays, and the subjobs that are on nodes.

        `since` and `until` are the earliest and the latest `mtime`, which PBS renews at each change of a job.
        """

    def job(self, job_id: str, names: Sequence[str]) -> Attributes | None:
        """None if this server has no such job, or it has finished."""

    def hold(self, job_id: str, holds: str) -> str | None: ...

    def release(self, job_id: str, holds: str) -> str | None: ...

    def alter(self, job_id: str, attributes: Mapping[str, str]) -> str | None: ...

    def move(self, job_id: str, queue: str) -> str | None: ...

    def rerun(self, job_id: str) -> str | None:
        """Requeue a running job, even one that was submitted as not rerunnable."""

    def close(self) -> None: ...
