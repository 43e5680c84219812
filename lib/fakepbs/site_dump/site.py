"""`Site`: a dump's statements, checked and applied once, so that each new cluster only copies the result."""

import functools
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from fakepbs.api.contract import ManagedAttribute, Management, NotModelledError
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.management import configuration, operations
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.scheduling import sched_config
from fakepbs.cluster.state import settings
from fakepbs.cluster.state.model import Queue
from fakepbs.cluster.state.server import SERVER_DEFAULTS, Server
from fakepbs.cluster.state.settings import Settings
from fakepbs.rules import values
from fakepbs.rules.resources import BUILT_IN_RESOURCES, Resource
from fakepbs.site_dump import statements
from fakepbs.site_dump.statements import Statement, blaming

_OF_OTHER_RELEASES = frozenset(
    """FLicenses pbs_license_file_location lictype name sched_port sched_user resources_cost system_cost
    single_signon_password_enable provision_enable provision_timeout has_runjob_hook
    node_idle_limit webapi_enable webapi_auth_issuers webapi_oidc_clientid
    webapi_oidc_provider_url est_start_time_freq reserve_retry_cutoff python_gc_min_interval""".split()  # noqa: SIM905
)
"""Attributes of PBS Professional or of older releases that this server lacks, and that decide no reply."""
_UNMODELLED_UNLESS = {"require_cred": "", "require_cred_enable": "False", "elim_on_subjobs": "True"}
"""More such attributes, each with the only value that leaves PBS's behaviour as it is here."""
_OF_THE_REAL_HOST = ("sched_host", "sched_priv", "sched_log")
_OF_THE_HARDWARE = ("pcpus", "sharing")
_DOWN = {"down", "state-unknown", "stale", "unresolvable", "sleep"}
_SCHED_CONFIG = re.compile(r"^resources\s*:", re.MULTILINE)


@dataclass(slots=True)
class _Hook:
    place: str
    changes: list[ManagedAttribute] = field(default_factory=list)
    contents: dict[str, bytes] = field(default_factory=dict)


@dataclass(slots=True)
class _Node:
    settings: Settings = field(default_factory=lambda: Settings(settings.NODE))
    flags: set[str] = field(default_factory=set)
    capacity: dict[str, float] = field(default_factory=dict)


class Site:
    """A site's resources, queues, nodes, hooks and settings. Give it to any number of clusters."""

    def __init__(self, texts: Iterable[tuple[str, str]], ignore: Collection[str] = ()) -> None:
        """`texts` has each file's name and its content."""
        self.no_effect: list[str] = []
        """The settings that are kept, but that the simulated scheduler does not follow."""
        self._ignored = {name.lower() for name in ignore}
        self._resources = dict(BUILT_IN_RESOURCES)
        self._scheduled: set[str] | None = None
        self._server: Settings | None = None
        self._scheduler = Settings(settings.SCHEDULER)
        self._queues: dict[str, Settings] = {}
        self._nodes: dict[str, _Node] = {}
        self._hooks: dict[str, _Hook] = {}
        found: list[Statement] = []
        for file, text in texts:
            if _SCHED_CONFIG.search(text):
                self._scheduled, others = sched_config.parse(text)
                self.no_effect += (line.partition(":")[0] for line in others)
            elif not text.strip():
                raise ValueError(f"{file} is empty. Save it again as root, or leave it out")
            else:
                found += statements.read(file, text)
        if not found:
            raise ValueError("the site's files have no directive and no node")
        # The files can come in any order, and a resource must be defined before it is used.
        for statement in sorted(found, key=lambda statement: statement.kind != "resource"):
            self._apply(statement)
        self._complete()
        self.no_effect = sorted(set(self.no_effect))
        if self.no_effect:
            settings.warn_of_no_effect(self.no_effect)

    @staticmethod
    def read(*files: str | os.PathLike[str], ignore: Collection[str] = ()) -> "Site":
        """Read dumps, or all the files in a folder. Files with the same content are parsed only once.

        `ignore` names attributes or hooks to leave out. Raises ValueError or NotModelledError, with the line.
        """
        if isinstance(ignore, str):
            raise ValueError(f"ignore is a list of names, not {ignore!r}")
        paths = [
            path
            for given in map(Path, files)
            for path in (sorted(filter(Path.is_file, given.glob("[!.]*"))) if given.is_dir() else [given])
        ]
        texts = tuple((str(path), path.read_text("utf-8-sig", "surrogateescape")) for path in paths)
        return _parsed(texts, frozenset(ignore))

    def _apply(self, statement: Statement) -> None:
        place, verb, kind, name, changes, content = statement
        if kind == "sched" and name not in ("", "default"):
            self.no_effect.append(f"the scheduler {name}")
            return
        if kind == "hook" and name.lower() in self._ignored:
            return
        if verb == "create":
            self._create(statement)
        elif kind in self._objects and name not in self._objects[kind]:
            raise ValueError(f"{place}: no earlier line creates the {kind} {name}")
        if verb == "import":
            self._hooks[name].contents[changes[0].name] = content
        elif kind == "hook":
            self._hooks[name].changes += changes
        elif kind == "resource":
            with blaming(place):
                self._resources[name] = configuration.redefined(self._resources[name], changes)
        else:
            for change in changes:
                try:
                    self._set(kind, name, change)
                except (PbsError, ValueError, NotModelledError):
                    whole = ".".join(filter(None, (change.name, change.resource)))
                    advice = f'. To go on without it, give Site.read ignore=["{whole}"]'
                    if change.resource and change.resource not in self._resources:
                        advice = f". The output of `qmgr -c 'print server'` defines the resources{advice}"
                    with blaming(place, advice):
                        raise

    @functools.cached_property
    def _objects(self) -> dict[str, Collection[str]]:
        return {"queue": self._queues, "node": self._nodes, "hook": self._hooks, "resource": self._resources}

    def _create(self, statement: Statement) -> None:
        name = statement.name
        if statement.kind == "queue":
            self._queues[name] = Settings(settings.QUEUE)
        elif statement.kind == "node":
            self._nodes.setdefault(name, _Node())
        elif statement.kind == "hook":
            self._hooks[name] = _Hook(statement.place)
        elif statement.kind == "resource":
            self._resources[name] = Resource(name, "string")

    def _set(self, kind: str, owner: str, change: ManagedAttribute) -> None:
        table = settings.TABLES[kind]
        name = settings.spelling(table, change.name)
        if self._ignored and self._ignored & {
            change.name.lower(),
            f"{change.name}.{change.resource}".lower(),
        }:
            return
        if name is None:
            if _UNMODELLED_UNLESS.get(change.name) != change.value and change.name not in _OF_OTHER_RELEASES:
                raise NotModelledError(f"fakepbs does not model the {kind} attribute {change.name}")
            return
        if settings.only_steers(kind, change):
            self.no_effect.append(f"{name} of a node" if kind == "node" else name)
        if kind == "node" and name == "state":
            words = set(values.split_list(change.value.lower()))
            self._nodes[owner].flags |= {"down"} if words & _DOWN else set()
            self._nodes[owner].flags |= {"offline"} if words & {"offline", "offline_by_mom"} else set()
        elif name in _OF_THE_HARDWARE:
            self._nodes[owner].settings.plain[name] = change.value
        elif table[name] != "status" and name not in _OF_THE_REAL_HOST:
            if table[name] in ("limit", "limits") and change.op == "SET":
                change = replace(change, op="INCR")  # Some releases print each of several limits with `=`.
            self._settings_of(kind, owner).apply(change, self._resources)

    def _settings_of(self, kind: str, owner: str) -> Settings:
        if kind == "node":
            return self._nodes[owner].settings
        if kind == "queue":
            return self._queues[owner]
        if kind == "sched":
            return self._scheduler
        if self._server is None:
            self._server = Settings(settings.SERVER, dict(SERVER_DEFAULTS))
        return self._server

    def _complete(self) -> None:
        for name, queue in self._queues.items():
            with blaming(f"the queue {name}"):
                configuration.spell_queue_type(queue)
        for name, node in self._nodes.items():
            plain = node.settings.plain
            host = plain.setdefault("Mom", name).partition(".")[0]
            # `print node` leaves out what MoM reports. It does so for a host, not for its other vnodes.
            reported = vnodes.DEFAULT_RESOURCES if name == host and "pcpus" not in plain else {}
            given = node.settings.group("resources_available")
            available = {**reported, "host": host, "vnode": name, **given}
            node.settings.groups["resources_available"] = available
            plain.setdefault("Port", "15002")
            plain.setdefault("resv_enable", "True")
            node.capacity = {
                key: resource.amount(text)
                for key, text in available.items()
                if (resource := self._resources[key]).is_consumable
            }

    def install(self, server: Server) -> None:
        """Put the site on a new server. What the files do not describe stays as it is."""
        server.resources.update(self._resources)
        if self._server:
            server.settings = self._server.copy()
        if self._queues:
            server.queues.clear()
        for name, queue in self._queues.items():
            server.queues[name] = Queue(name, queue.copy(), next(server.serial))
        for name, value in self._scheduler.plain.items():
            owner = server.settings if name in configuration.SHARED else server.scheduler_settings
            owner.plain[name] = value
        self._install_nodes(server)
        named = {server.settings.plain.get("default_queue") if self._server else None}
        named |= {node.settings.plain.get("queue") for node in self._nodes.values()}
        for missing in sorted(filter(None, named - server.queues.keys())):
            raise ValueError(f"the site's files name the queue {missing}, but do not create it")
        own = self._resources.keys() - BUILT_IN_RESOURCES.keys()
        server.scheduled_resources = set(self._scheduled or server.scheduled_resources | own)
        sched_config.write_sched_config(server)
        configuration.reschedule(server)
        for name, hook in self._hooks.items():
            with blaming(hook.place, f'. To go on without this hook, give Site.read ignore=["{name}"]'):
                operations.perform(server, Management("CREATE", "HOOK", name, tuple(hook.changes)), "root")
                for content_type in operations.CONFIG, operations.SCRIPT:
                    if content := hook.contents.get(content_type):
                        operations.import_content(server, name, content_type, content, None, "root")

    def _install_nodes(self, server: Server) -> None:
        if self._nodes:
            server.nodes.clear()
        for name, given in self._nodes.items():
            node = server.nodes[name] = vnodes.new(server, name, given.settings.plain["Mom"])
            node.settings, node.flags = given.settings.copy(), set(given.flags)
            node.capacity = dict(given.capacity)
        running = {node.mom for node in server.nodes.values() if "down" not in node.flags}
        for node in server.nodes.values():
            if node.mom not in running:
                server.stopped_moms[node.mom] = server.clock.steady


_parsed = functools.lru_cache(maxsize=8)(Site)
