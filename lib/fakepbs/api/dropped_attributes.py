"""What PBS loses of a client's request because a hook exists, even an empty one.

The server turns the request into Python objects and later back. An attribute that does not make it
into Python is logged and left out, and the request goes on without it.
"""

from collections.abc import Mapping

from fakepbs.api import resources
from fakepbs.api.contract import Attributes
from fakepbs.api.errors import UnsetAttributeNameError
from fakepbs.api.running import DEBUG2, Context


def surviving(context: Context, kind: str, table: Mapping[str, str], sent: Attributes) -> dict[str, str]:
    """Return the attributes of a job or resv request that reach the hooks."""
    kept = {}
    for key, text in sent.items():
        name, _, resource = key.partition(".")
        try:
            if not text.isascii():
                text.encode(errors="surrogateescape").decode()
            if name not in table:
                raise UnsetAttributeNameError(f"{kind} attribute '{name}' not found")
            if resource:
                resources.read(resource, text)
            kept[key] = text
        except (UnsetAttributeNameError, TypeError, ValueError) as error:
            what = "resource" if resource else "attribute"
            context.log_error("pbs_python_object_set_attr_string_value", error)
            context.write(0x0001, "Svr", context.daemon, f"{resource}:failed to set {what} <{name}>")
    if len(kept) < len(sent):
        gap = " " if kind == "job" else ""
        context.write(
            0x0001, "Svr", context.daemon, f"event:{gap}partially set remaining param['{kind}'] attributes"
        )
        context.note(DEBUG2, "Encountered an error while setting event")
    return kept
