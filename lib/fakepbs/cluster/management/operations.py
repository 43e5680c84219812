"""Carries out one qmgr operation: checks the user's rights, logs it, and fires the management event."""

from collections.abc import Callable
from dataclasses import replace

from fakepbs.api.contract import ManagedAttribute, Management, NotModelledError
from fakepbs.cluster import access
from fakepbs.cluster.errors import Code, PbsError
from fakepbs.cluster.hooks import events
from fakepbs.cluster.management import configuration, periodic_hooks
from fakepbs.cluster.state.hook_store import hook_error
from fakepbs.cluster.state.logs import LogClass
from fakepbs.cluster.state.server import Server

SCRIPT, CONFIG = "application/x-python", "application/x-config"
_LOG_KINDS = {
    "SERVER": "Svr",
    "SCHED": "Sched",
    "QUEUE": "Que",
    "NODE": "Node",
    "HOST": "Node",
    "HOOK": "Hook",
    "RSC": "Resc",
}
_OPERATORS = {"SET": "=", "UNSET": "=", "INCR": "+", "DECR": "-"}
_MANAGERS_ONLY = (
    "acl_",
    "managers",
    "operators",
    "job_history",
    "flatuid",
    "query_other_jobs",
    "route_destinations",
)

_CREATE = {
    "QUEUE": configuration.create_queue,
    "NODE": configuration.create_node,
    "RSC": configuration.create_resource,
}
_CHANGE = {
    "SCHED": configuration.change_scheduler,
    "QUEUE": configuration.change_queue,
    "NODE": configuration.change_node,
    "HOST": configuration.change_node,
    "RSC": configuration.change_resource,
}
_DELETE = {
    "QUEUE": configuration.delete_queue,
    "NODE": configuration.delete_node,
    "RSC": configuration.delete_resource,
}


def require_root(server: Server, user: str) -> None:
    if user != "root":
        raise hook_error(
            f"{server.at_host(user)} is unauthorized to access hooks data from server {server.name}"
        )


def perform(server: Server, operation: Management, user: str) -> None:
    """Carry out a CREATE, SET, UNSET or DELETE."""
    _reported(server, operation, user, lambda: _perform(server, operation, user))


def _reported(server: Server, operation: Management, user: str, action: Callable[[], None]) -> None:
    # The server logs a command's attributes, and shows them to hooks, in reverse order.
    operation = replace(operation, attributes=operation.attributes[::-1])
    try:
        action()
    except PbsError as error:
        if (operation.command, operation.object_type, error.number) == ("DELETE", "NODE", Code.BUSY.number):
            _log(server, operation, user)  # PBS has logged the deletion before it refuses it.
        events.fire_for_management(
            server, replace(operation, reply_code=error.number, reply_text=error.text), user
        )
        raise
    _log(server, operation, user)
    events.fire_for_management(server, operation, user)


def _perform(server: Server, operation: Management, user: str) -> None:
    command, kind = operation.command, operation.object_type
    name, changes = operation.object_name, operation.attributes
    if kind == "HOOK":
        require_root(server, user)
        _manage_hook(server, operation)
        return
    _check_rights(server, operation, user)
    if kind == "SERVER" and command in ("SET", "UNSET"):
        configuration.change_server(server, changes)
    elif command in ("SET", "UNSET"):
        _CHANGE[kind](server, name, changes)
    elif kind not in _CREATE:
        raise NotModelledError("fakepbs has one server and one scheduler")
    elif command == "CREATE":
        _CREATE[kind](server, name, changes)
    else:
        _DELETE[kind](server, name)


def _check_rights(server: Server, operation: Management, user: str) -> None:
    if access.is_manager(server, user):
        return
    access.require_operator(server, user)
    if operation.command in ("CREATE", "DELETE") or operation.object_type == "RSC":
        raise Code.UNAUTHORIZED.error()
    for change in operation.attributes:
        is_queue_acl = operation.object_type == "QUEUE" and change.name.startswith("acl_")
        if change.name.startswith(_MANAGERS_ONLY) and not is_queue_acl:
            raise Code.READ_ONLY.error(f" {change.name}")


def _manage_hook(server: Server, operation: Management) -> None:
    name = operation.object_name
    if operation.command == "CREATE":
        server.hooks.create(name, operation.attributes)
    elif operation.command == "DELETE":
        server.hooks.delete(name)
    else:
        server.hooks.change(name, operation.attributes)
    periodic_hooks.schedule(server, name)


def import_content(
    server: Server, name: str, content_type: str, content: bytes, origin: str | None, user: str
) -> None:
    """Give a hook its script or its configuration file. `origin` is the file that it came from."""

    def store() -> None:
        require_root(server, user)
        server.hooks.get(name)
        if content_type == CONFIG:
            server.hooks.import_config(name, content)
            periodic_hooks.schedule(server, name)
        elif content_type != SCRIPT:
            raise hook_error(f"<content_type> must be {SCRIPT} or {CONFIG}")
        elif server.check_script(content, origin or str(server.hooks.path(name, "PY"))):
            kept = (
                "" if server.hooks.get(name).source is None else f", hook '{name}' contents not overwritten"
            )
            raise hook_error(f"Failed to compile script{kept}")
        else:
            server.hooks.import_script(name, content, origin)
            periodic_hooks.schedule(server, name)

    details = {
        "output-file": str(server.hooks.path(name, "CF" if content_type == CONFIG else "PY")),
        "content-type": content_type,
        "content-encoding": "default",
        "input-file": f"qmgr_hook{next(server.serial)}",
    }
    attributes = tuple(ManagedAttribute(key, None, value) for key, value in details.items())
    _reported(server, Management("IMPORT", "HOOK", name, attributes), user, store)


def _log(server: Server, operation: Management, user: str) -> None:
    kind = _LOG_KINDS[operation.object_type]
    name = f"Server@{server.name}" if kind == "Svr" else operation.object_name
    verb = "attributes unset: " if operation.command == "UNSET" else "attributes set: "
    done = {"CREATE": "created", "DELETE": "deleted", "IMPORT": "mgr_hook_import"}.get(
        operation.command, verb
    )
    if (kind, done) != ("Node", "created"):  # Of a new node, PBS logs only the attributes.
        server.log(LogClass.ADMIN, kind, name, f"{done} at request of {server.at_host(user)}")
    for change in operation.attributes if operation.command != "IMPORT" else ():
        attribute = f"{change.name}.{change.resource}" if change.resource else change.name
        server.log(LogClass.ADMIN, kind, name, f"{verb}{attribute} {_OPERATORS[change.op]} {change.value}")
