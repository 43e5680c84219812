"""The real collector, as a process that can be stopped, or killed at any of its commits."""

import threading
from contextlib import ExitStack, contextmanager, suppress

from pbslife.collector.loop import Collector
from pbslife.store.database import Store, StoreUnavailableError


class Killed(BaseException):
    """No handler of errors catches it, as none catches SIGKILL."""


class MortalStore(Store):
    """Counts the moments just before and just after each commit, and is gone from the chosen one on."""

    moments_left = None

    @property
    def is_dead(self):
        return self.moments_left == 0

    @contextmanager
    def read(self):
        self._stay_dead()
        with super().read() as connection:
            yield connection

    @contextmanager
    def write(self):
        self._stay_dead()
        with super().write() as connection:
            yield connection
            self._pass_moment()
        self._pass_moment()

    def _pass_moment(self):
        if self.moments_left and threading.current_thread() is threading.main_thread():
            self.moments_left -= 1
        self._stay_dead()

    def _stay_dead(self):
        if self.is_dead:
            is_main = threading.current_thread() is threading.main_thread()
            raise Killed if is_main else StoreUnavailableError("the collector was killed")


class CollectorProcess:
    def __init__(self, store_location, config, server):
        with ExitStack() as stack:
            self._store = stack.enter_context(MortalStore(store_location, create=True))
            self._collector = stack.enter_context(Collector(self._store, config, server))
            self._stack = stack.pop_all()

    def catch_up(self):
        self._collector.drain()

    def stop(self):
        self._stack.close()

    def kill(self, moment):
        """Let it work until that moment, or until it has caught up. It saves nothing on its way out."""
        self._store.moments_left = moment
        with suppress(Killed):
            self.catch_up()
        self._store.moments_left = 0
        with suppress(Killed):
            self.stop()
