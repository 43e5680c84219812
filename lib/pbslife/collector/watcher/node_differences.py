"""Compares the server's nodes with their history, to find the changes that its log does not show."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import tzinfo
from functools import partial

from sqlalchemy import select

from pbslife.collector.log_start import day_of
from pbslife.collector.tasks import FollowUp, TaskContext, TaskSlot, Timer
from pbslife.collector.watcher.findings import Finding, log_mark, spool_findings
from pbslife.events import types
from pbslife.events.node_news import DOWN, NodeNews, NodeState, is_pbs_own
from pbslife.events.values import amount
from pbslife.history.nodes import present_nodes
from pbslife.history.progress import Progress
from pbslife.server.session import Listing
from pbslife.sources.line_readers import Change
from pbslife.sources.node_lines import NODES
from pbslife.sources.server_log import ServerLogFollower, recent_start
from pbslife.store.stream import last_seq
from pbslife.store.tables.events import events

SURVEY_SECONDS = 5
NODES_PER_SECOND = 250
"""A server with more nodes is asked less often."""
CONTACT_SECONDS = 60
"""How long a node may be down, with no word of why, before that counts as an outage from its start."""

_AVAILABLE = "resources_available."
ATTRIBUTES = ("state", "comment", "Mom", *(_AVAILABLE + name for name in ("host", "ncpus", "ngpus")))
_DOWN = {"down", "state-unknown", "Stale", "unresolvable"}
_OFFLINE = {"offline", "offline_by_mom", "maintenance"}


class NodeWatcher:
    def __init__(self, context: TaskContext, zone: tzinfo, clock: Callable[[], float]) -> None:
        self._context, self._zone, self._clock = context, zone, clock
        self.slot, self.timer = TaskSlot(context.thread), Timer(SURVEY_SECONDS)
        self._shown: Listing = {}
        self._doubted_since: dict[str, int] = {}
        self._log_positions: dict[str, int] = {}
        """How long the server's log was before the last survey."""

    def step(self, progress: Progress) -> None:
        self.slot.step(progress)
        if progress.caught_up and not self.slot.is_busy and self.timer.is_due(progress.now):
            self.timer.restart(progress.now)
            self.slot.start(self._survey)

    def _survey(self) -> FollowUp | None:
        context, now = self._context, int(self._clock())
        with context.store.read() as connection:
            seq, known = last_seq(connection), present_nodes(connection, context.cluster)
        mark = log_mark(context.server.home / "server_logs", day_of(now, self._zone))
        shown = context.session.status("node", ATTRIBUTES)
        self.timer.seconds = max(SURVEY_SECONDS, len(shown) // NODES_PER_SECOND)
        doubted = self._doubted_since
        self._doubted_since = {
            name: doubted.get(name, now)
            for name, node in shown.items()
            if _may_be_connecting(node, known.get(name))
        }
        differing = dict(self._differences(shown, known, now))
        deletions = self._deletions(now) if any(news.removed for news in differing.values()) else {}
        findings = []
        for name, news in differing.items():
            logged = deletions.get(name) if news.removed else None
            finding = Finding(
                types.NODE_CHANGED, name, {}, news.details(), requestor=logged.requestor if logged else None
            )
            findings.append((logged.line.time if logged else self._doubted_since.get(name, now), finding))
        self._shown, self._log_positions = shown, {str(mark.day): mark.size}
        return partial(self._conclude, findings, seq, now) if findings else None

    def _deletions(self, now: int) -> dict[str, Change]:
        """PBS logs a deletion even if it refuses it. So that line only adds who and when."""
        home = self._context.server.home
        log = ServerLogFollower(home, self._zone, self._log_positions or recent_start(home))
        changes = NODES.start()(log.read(re.compile(NODES.marker), now))
        return {change.subject: change for change in changes if change.details.get("removed")}

    def _differences(
        self, shown: Listing, known: Mapping[str, NodeState], now: int
    ) -> Iterator[tuple[str, NodeNews]]:
        for name, node in shown.items():
            if name in self._doubted_since and abs(now - self._doubted_since[name]) < CONTACT_SECONDS:
                continue
            news, before = _news(name, node), known.get(name)
            # PBS keeps a comment when the node is back, so an old one is no reason for a later outage.
            is_old_comment = self._shown.get(name, node).get("comment") == news.comment
            if before and is_old_comment and before.after(news).state == before.state:
                news = news._replace(comment=None)
            if before is None or before.after(news) != before:
                yield name, news
        for name in sorted(known.keys() - shown.keys()):
            yield name, NodeNews(removed=True, host=known[name].host or name)

    def _conclude(self, findings: list[tuple[int, Finding]], seq: int, now: int) -> None:
        """By now the log is stored. Its news has the author, and may be newer than the answer."""
        context = self._context
        newer = select(events.c.subject).filter_by(cluster=context.cluster, type=types.NODE_CHANGED)
        with context.store.read() as connection:
            overtaken = set(connection.scalars(newer.where(events.c.seq > seq)))
        accounting = log_mark(context.server.accounting, day_of(now, self._zone))
        for time, finding in findings:
            if finding.subject not in overtaken:
                spool_findings(context.server, [finding], time, accounting)


def _may_be_connecting(node: Mapping[str, str], known: NodeState | None) -> bool:
    """When the server starts or gets a new node, all nodes are down until their MoMs have called again."""
    words = set(node["state"].split(","))
    if known and DOWN in known.state:
        return "initializing" in words
    return bool(words & (_DOWN | {"initializing"})) and not is_pbs_own(node.get("comment", ""))


def _news(name: str, node: Mapping[str, str]) -> NodeNews:
    words = set(node["state"].split(","))
    return NodeNews(
        down=bool(words & _DOWN),
        offline=bool(words & _OFFLINE),
        cpus=amount("ncpus", node.get(_AVAILABLE + "ncpus")) or 0,
        gpus=amount("ngpus", node.get(_AVAILABLE + "ngpus")) or 0,
        comment=node.get("comment"),
        host=node.get(_AVAILABLE + "host", name),
        mom=node.get("Mom", name).partition(",")[0],
    )
