"""A small machine, whose history ended an hour ago, and the people who look at it."""

import time
from typing import NamedTuple

import pytest

from pbslife.delivery.webhooks.subscriptions import Subscription, put_aside, subscribe
from pbslife.events.model import Problem
from pbslife.store.clusters import ClusterStatus, save_cluster, save_problems
from pbslife.store.site_hooks import Activity, HookFault, HookFigures, save_activity
from tests.support.bank import DAY, HOUR, ended, queued, record, started
from tests.support.nodes import node_event
from tests.support.people import running_centre
from tests.support.portal import Reader
from tests.support.serving import reservation

HOSTILE = "<script>alert(1)</script>"


class Machine(NamedTuple):
    centre: object
    start: int
    """Midnight, three days ago."""

    @property
    def since(self):
        """Unlike `7d`, it means the same to a page and to a command that is typed a second later."""
        return time.strftime("%Y-%m-%d", time.gmtime(self.start))


@pytest.fixture
def machine(store, store_location, tmp_path):
    now = int(time.time())
    start, end = now - now % DAY - 3 * DAY, now - HOUR
    with running_centre(store, store_location, tmp_path) as centre:
        centre.bank.feed(*sorted(_story(start, end), key=lambda event: event.time))
        with store.write() as connection:
            save_cluster(connection, ClusterStatus("mars", "mars", "UTC", seen_at=end, caught_up_at=end))
            save_problems(connection, "mars", [Problem("lost", "spool", HOSTILE, 4)], end)
            broken = {"failures": 2, "error": "HTTP 500"}
            subscribe(connection, Subscription("billing", "https://billing", "", None, **broken))
            put_aside(connection, "billing", {1: "HTTP 400"}, end)
            figures = HookFigures("cap", "queuejob", True, 8, 2, 3, 20_000, 9_000, start, end)
            fault = HookFault("cap", "queuejob", "cap.py:3", "KeyError", HOSTILE, 3, start, end)
            save_activity(connection, "mars", Activity([figures], [fault]))
        yield Machine(centre, start)


def _story(start, end):
    yield from (node_event(name, start) for name in ("mars", "n2", "n3"))
    yield node_event("gpu1", start, gpus=2)
    mine = {"cpus": 4, "ctime": start, "more": "resources_used.cput=02:00:00"}
    yield queued("1.mars", start, cpus=4)
    yield from _ran("1.mars", start + HOUR, 2, "mars", **mine)
    theirs = {"user": "bob", "account": "classified", "cpus": 8, "queue": "long", "ctime": start + 60}
    yield from _ran("2.mars", start + DAY, 3, "n2", 271, more="resources_used.cput=01:00:00", **theirs)
    yield node_event("n2", start + DAY + 3 * HOUR, down=True, comment=HOSTILE)
    yield node_event("n2", start + DAY + 5 * HOUR)
    yield node_event("n3", start + 2 * DAY, offline=True, comment="bad dimm")
    yield from reservation("R3.mars", start + 10 * HOUR, "bob", "classified")
    yield started("4.mars", end - 100, ctime=end - 400, cpus=2, more="exec_host=mars/0*2")
    yield from (queued(f"{number}.mars", end - 50, cpus=3) for number in (5, 6))


def _ran(job, start, hours, node, status=0, more="", **request):
    placed = {"vnode": f"({node}:ncpus={request['cpus']})", "more": f"{more} exec_host={node}/0", **request}
    end = ended(job, start, hours, **placed)
    yield started(job, start, **placed)
    yield record(end.time, "E", job, end.body.replace("Exit_status=0", f"Exit_status={status}"))


@pytest.fixture(params=["on the store", "on a login node"])
def admin(request, machine):
    return machine.centre.admin if request.param == "on the store" else machine.centre.user(None, "admin")


@pytest.fixture
def look(admin):
    return Reader(admin)
