"""Spares the server much of the work that it does after any queuejob hook. This is there only for speed.

PBS then reads some 500 attributes and resources of the job, nearly all unset. For each, OpenPBS's Python works
out the default, None, and stores it in the object's dictionary. Storing those beforehand, all at once, leaves
the job just as reading them would have. The first job after each start of PBS's Python shows which they are.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

_VALUES = "__pad_values"


class Blanks:
    """What reading an object's unset attributes stores in it."""

    def __init__(self, source: "pbs._job | pbs.pbs_resource") -> None:
        values = getattr(source, _VALUES)
        unset = [name for name in source.attributes if name not in values]
        found = {name: getattr(source, name, False) for name in unset}
        self.plain = {name: None for name in unset if found[name] is None and name in values}
        self.lists = [name for name in unset if type(found[name]).__name__ == "pbs_resource"]

    def fill(self, source: object) -> None:
        values = getattr(source, _VALUES, {})  # An earlier hook may have unset a list.
        values.update({**self.plain, **values})


_known: "list[Blanks]" = []


def fill_in(job: "pbs._job") -> None:
    """A release of PBS that keeps its values in another way is left alone."""
    if not hasattr(job, _VALUES) or not hasattr(job.Resource_List, _VALUES):
        return
    if not _known:
        _known[:] = Blanks(job), Blanks(job.Resource_List)
    of_job, of_list = _known
    of_job.fill(job)
    for name in ("Resource_List", *of_job.lists):
        of_list.fill(getattr(job, name))
