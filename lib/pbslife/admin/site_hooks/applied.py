"""What the last `pbslife hooks apply` put on the server, and what was there before it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from pbslife.admin.server_hooks import Hook
from pbslife.errors import PbslifeError
from pbslife.events.model import Json

FILE = "site-hooks.json"


@dataclass(frozen=True, kw_only=True)
class Applied:
    manifest: str = ""
    """Its whole path."""
    hooks: dict[str, Hook] = field(default_factory=dict)
    """The hooks that the manifest names, as it wants them."""
    replaced: dict[str, Hook | None] = field(default_factory=dict)
    """The hooks that the apply changed, as they were. None for one that it created."""
    retired: tuple[str, ...] = ()
    """Hooks of the nodes that are only disabled, because they were to be deleted while a node was down."""
    is_unfinished: bool = False
    """Whether an apply or a rollback has begun to change the hooks, and has not ended."""
    earlier: "Applied | None" = None
    """The record before the apply. None if there is nothing to roll back."""

    def content(self) -> bytes:
        return json.dumps(self._fields()).encode() + b"\n"

    def _fields(self) -> Json:
        return {
            "manifest": self.manifest,
            "hooks": {name: hook._asdict() for name, hook in self.hooks.items()},
            "replaced": {name: hook and hook._asdict() for name, hook in self.replaced.items()},
            "retired": self.retired,
            "is_unfinished": self.is_unfinished,
            "earlier": self.earlier and self.earlier._fields(),
        }


def last_applied(folder: Path) -> Applied:
    try:
        return _applied(json.loads((folder / FILE).read_bytes()))
    except FileNotFoundError:
        return Applied()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise PbslifeError(
            f"{folder / FILE} is damaged. Delete it and apply the manifest again; only the rollback is lost."
        ) from None


def _applied(fields: Json) -> Applied:
    return Applied(
        manifest=fields["manifest"],
        hooks={name: _hook(hook) for name, hook in fields["hooks"].items()},
        replaced={name: hook and _hook(hook) for name, hook in fields["replaced"].items()},
        retired=tuple(fields["retired"]),
        is_unfinished=fields["is_unfinished"],
        earlier=fields["earlier"] and _applied(fields["earlier"]),
    )


def _hook(fields: Json) -> Hook:
    hook = Hook(**fields)
    return hook._replace(events=tuple(hook.events), fail_actions=tuple(hook.fail_actions))
