"""Opens the centre, and plays its stories in the order of their times."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from pbslife.admin.demo.centre.awards import open_bank
from pbslife.admin.demo.centre.chemistry import chemistry_awards, chemistry_stories
from pbslife.admin.demo.centre.course import COURSE_AWARD, course_story
from pbslife.admin.demo.centre.incidents import incident_stories
from pbslife.admin.demo.centre.machine import apply_site_hooks, set_up_machine
from pbslife.admin.demo.centre.projects import USERS
from pbslife.admin.demo.centre.site import HOUR, Calendar, Site, Story
from pbslife.admin.demo.centre.user import user_stories
from pbslife.admin.demo.centre.workload import everyday_stories
from pbslife.admin.demo.folder import STORE, new_cluster
from pbslife.admin.deploy import deploy
from pbslife.collector.loop import Collector
from pbslife.config import Config
from pbslife.config.tables import EfficiencySettings
from pbslife.history.queries.periods import local_zone_name
from pbslife.store.database import Store


class Centre:
    def __init__(self, site: Site) -> None:
        self._site = site
        stories = [
            *everyday_stories(site),
            *chemistry_stories(site),
            *user_stories(site),
            *incident_stories(site),
            course_story(site),
        ]
        self._agenda: list[tuple[float, int, Story]] = list(zip([site.now] * len(stories), count(), stories))

    def play_past(self, report: Callable[[float], None]) -> None:
        """`report` is told what share is done. The collector looks more often as the present comes near."""
        site = self._site
        start, end = site.now, site.calendar.ready_at
        while site.now < end:
            self.play_until(min(end, site.now + min(12 * HOUR, max(HOUR // 2, (end - site.now) // 4))))
            site.collector.drain()
            report((site.now - start) / (end - start))

    def play_until(self, time: float) -> None:
        cluster = self._site.cluster
        while self._agenda[0][0] <= time:
            due, rank, story = heapq.heappop(self._agenda)
            cluster.advance(max(0, int(due) - cluster.now))
            if (goes_on_at := next(story, None)) is not None:
                heapq.heappush(self._agenda, (goes_on_at, rank, story))
        cluster.advance(max(0, int(time) - cluster.now))


@contextmanager
def open_centre(folder: Path, ready_at: int) -> Iterator[Centre]:
    """The centre on its first day, some weeks before `ready_at`. It replaces an earlier demo in `folder`."""
    config = Config(store=str(folder / STORE), efficiency=EfficiencySettings(gpu_percent="gpu_util"))
    calendar = Calendar(zone=config.zone, ready_at=ready_at)
    with (
        new_cluster(folder, calendar.day(0)) as (cluster, server),
        Store(config.store_location, create=True) as store,
    ):
        for user in USERS:
            cluster.add_user(user)
        set_up_machine(cluster, server)
        with store.write() as connection:
            open_bank(connection, calendar, chemistry_awards(calendar) | COURSE_AWARD)
        deploy(server, config, clock=lambda: cluster.now)
        apply_site_hooks(server)
        with Collector(store, config, server, clock=lambda: cluster.now) as collector:
            collector.drain()
            environment = {"PBS_TZID": local_zone_name() or "UTC"}
            yield Centre(
                Site(
                    cluster=cluster,
                    store=store,
                    collector=collector,
                    calendar=calendar,
                    environment=environment,
                )
            )
