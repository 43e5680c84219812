"""Opens the centre, and plays its stories in the order of their times."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from pbslife.admin.demo.centre.awards import open_bank
from pbslife.admin.demo.centre.chemistry import chemistry_awards, chemistry_stories
from pbslife.admin.demo.centre.course import COURSE_AWARD, course_story
from pbslife.admin.demo.centre.incidents import incident_stories
from pbslife.admin.demo.centre.machine import apply_site_hooks, set_up_machine
from pbslife.admin.demo.centre.projects import USERS
from pbslife.admin.demo.centre.settings import read_settings, write_settings
from pbslife.admin.demo.centre.site import DAY, HOUR, Calendar, Site, Story
from pbslife.admin.demo.centre.subscriber import subscriber
from pbslife.admin.demo.centre.user import user_stories
from pbslife.admin.demo.centre.workload import everyday_stories, quick_jobs
from pbslife.admin.demo.folder import new_cluster
from pbslife.admin.deploy import deploy
from pbslife.collector.loop import Collector
from pbslife.config import Config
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
            quick_jobs(site),
        ]
        self._agenda: list[tuple[float, int, Story]] = list(zip([site.now] * len(stories), count(), stories))

    def play_past(self) -> Iterator[float]:
        """Yields the share that is done. The collector looks more often as the present comes near."""
        site = self._site
        start, end = site.now, site.calendar.ready_at
        while site.now < end:
            self.catch_up(min(end, site.now + min(DAY, max(HOUR, (end - site.now) // 3))))
            yield (site.now - start) / (end - start)

    def catch_up(self, time: float) -> None:
        self._play_until(time)
        self._site.collector.drain()

    def tick(self, time: float) -> None:
        """As `catch_up`, but the collector does only what is due, as a running one would."""
        self._play_until(time)
        self._site.collector.step()

    def _play_until(self, time: float) -> None:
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
    calendar = Calendar(zone=Config().zone, ready_at=ready_at)
    with ExitStack() as stack:
        cluster, server = stack.enter_context(new_cluster(folder, calendar.day(0)))
        secret_file = cluster.home / "webhook.secret"
        write_settings(folder, url=stack.enter_context(subscriber(secret_file)), secret_file=secret_file)
        config = read_settings(folder)
        store = stack.enter_context(Store(config.store_location, create=True))
        for user in USERS:
            cluster.add_user(user)
        set_up_machine(cluster, server)
        with store.write() as connection:
            open_bank(connection, calendar, chemistry_awards(calendar) | COURSE_AWARD)
        deploy(server, config, clock=lambda: cluster.now)
        apply_site_hooks(server)
        collector = stack.enter_context(Collector(store, config, server, clock=lambda: cluster.now))
        collector.drain()
        yield Centre(Site(cluster=cluster, store=store, collector=collector, calendar=calendar))
