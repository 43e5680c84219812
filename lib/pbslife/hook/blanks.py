"""Spares the server much of the work that it does after any queuejob hook. This is there only for speed.

PBS then reads some 500 attributes and resources of the job, nearly all unset. For each, OpenPBS's Python
works out the default, None or an empty list of resources, and stores it in the object's dictionary. Storing
them all at once leaves the job just as reading them would have. They are learnt from the first job after each
start of PBS's Python.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pbs

_VALUES = "__pad_values"


class _Defaults:
    def __init__(self, job: "pbs._job") -> None:
        self.of_resources = {name: None for name, value in _unset(job.Resource_List).items() if value is None}
        unset = _unset(job)
        self.plain = {name: None for name, value in unset.items() if value is None}
        self.lists = {name: _copy(value) for name, value in unset.items() if hasattr(value, _VALUES)}
        for empty in self.lists.values():
            _unset(empty)


_defaults: "list[_Defaults]" = []


def fill_in(job: "pbs._job") -> None:
    """A release of PBS that keeps its values in another way is left alone."""
    if not hasattr(job, _VALUES) or not hasattr(job.Resource_List, _VALUES):
        return
    if not _defaults:
        _defaults.append(_Defaults(job))
    values, resources = getattr(job, _VALUES), getattr(job.Resource_List, _VALUES)
    lists = {name: _copy(empty) for name, empty in _defaults[0].lists.items() if name not in values}
    values.update({**_defaults[0].plain, **lists, **values})
    resources.update({**_defaults[0].of_resources, **resources})


def _unset(source: object) -> "dict[str, object]":
    """Read the attributes that have no value yet, and return what that has stored."""
    values = getattr(source, _VALUES)
    names = [name for name in getattr(source, "attributes", ()) if name not in values]
    for name in names:
        getattr(source, name, None)
    return {name: values[name] for name in names if name in values}


def _copy(source: object) -> object:
    """The `copy` module is slower, and would have to be imported after each restart."""
    new = object.__new__(type(source))
    vars(new).update({name: one.copy() if type(one) is dict else one for name, one in vars(source).items()})
    return new
