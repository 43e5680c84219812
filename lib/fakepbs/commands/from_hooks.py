"""PBS's commands as a hook runs them: the `PbsCommands` protocol of `fakepbs.api.hosts.model`."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fakepbs.api.contract import NotModelledError
from fakepbs.api.hosts.model import Call
from fakepbs.cluster import lookup
from fakepbs.cluster.attributes import status
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.state.server import Server
from fakepbs.commands import dispatch
from fakepbs.commands.invocation import Invocation, Reply

_NOT_MODELLED = "pbs_attach pbs_rmget pbs_tmrsh pbsdsh printjob qdisable qenable qmsg qstart qstop"


@dataclass(slots=True)
class _FromHook(Invocation):
    locate: Callable[[str], Path] = Path

    def path(self, name: str) -> Path:
        return self.locate(name)


class HookCommands:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.names: Collection[str] = {*dispatch.COMMANDS, *_NOT_MODELLED.split()}

    def run(self, call: Call, host: str, locate: Callable[[str], Path]) -> Reply:
        """What follows from the command happens after the hook's own event."""
        server, name = self._server, os.path.basename(call.argv[0])
        if call.user not in server.users:
            raise NotModelledError(
                f"fakepbs does not model {name} by {call.user}, whom the server does not know"
            )
        invocation = _FromHook(
            server, name, call.argv[1:], call.user, call.stdin, call.env, Path(call.cwd), locate=locate
        )
        with server.serving(host):
            return dispatch.execute(invocation, settle=False)

    def run_later(self, call: Call, host: str, locate: Callable[[str], Path]) -> None:
        def run() -> None:
            self.run(call, host, locate)

        self._server.pending.append(run)

    def needs_mom(self, call: Call, host: str) -> bool:
        name = os.path.basename(call.argv[0])
        changes_resources = name == "qalter" and any(word.startswith("-l") for word in call.argv)
        if name not in ("qdel", "qsig", "qrerun", "pbs_release_nodes") and not changes_resources:
            return False
        jobs = []
        for word in call.argv[1:]:
            with suppress(PbsError):
                jobs += lookup.find_jobs(self._server, word) if word[:1].isdigit() else []
        running = (status.of_job(self._server, job) for job in jobs if job in self._server.running)
        return any(shown.get("exec_host", "").startswith(host + "/") for shown in running)
