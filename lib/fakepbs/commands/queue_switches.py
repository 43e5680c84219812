"""qenable, qdisable, qstart and qstop."""

import re

from fakepbs.api.contract import ManagedAttribute, Management
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.management import operations
from fakepbs.commands.invocation import Exit, Invocation

_CHANGES = {
    "qenable": ManagedAttribute("enabled", None, "TRUE"),
    "qdisable": ManagedAttribute("enabled", None, "FALSE"),
    "qstart": ManagedAttribute("started", None, "TRUE"),
    "qstop": ManagedAttribute("started", None, "FALSE"),
}


def switch(call: Invocation) -> int:
    if not call.arguments:
        raise Exit(1, f"Usage: {call.name} [queue][@server] ...\n       {call.name} --version")
    status = 0
    for destination in call.arguments:
        if not re.fullmatch(r"[^\s@]*(@\S+)?", destination):
            call.print_error(f"{call.name}: illegally formed destination: {destination}")
            status = 1
            continue
        queue, _, host = destination.partition("@")
        call.require_own_server(host)
        try:
            call.connect(status=1)
            for name in [queue] if queue else list(call.server.queues):
                operations.perform(
                    call.server, Management("SET", "QUEUE", name, (_CHANGES[call.name],)), call.user
                )
        except PbsError as error:
            call.print_error(f"{call.name}: {error.text} {destination}")
            status = 2
    return status
