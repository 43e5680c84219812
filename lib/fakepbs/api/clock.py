"""Time as a running hook sees it: the cluster's clock, sleeps that cost nothing, and the alarm.

time-machine changes the C functions that tell the time, so it does not matter who holds them. Stand-ins
replace the few others, such as `sleep`. All give real time outside a hook and in the test's other threads.
A mock that the test has put there stays.
"""

import bdb
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import NoReturn, Protocol

import time_machine

from fakepbs.api.hosts import visit
from fakepbs.api.running import Context
from fakepbs.api.stand_ins import StandIns

REAL = dict(vars(time))
_real_alarm = signal.alarm
_FREE_READINGS = 100_000
_BUSY_WAIT_STEP_SECONDS = 0.001


class Clock(Protocol):
    thread: int
    """The thread that sees this clock. So do those that a hook starts."""
    slept_seconds: float

    def time(self) -> float: ...
    def sleep(self, seconds: float) -> None: ...


class _HookClock:
    """The clock of one run of one hook."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.thread = threading.get_ident()
        self.slept_seconds = 0.0
        self.readings = 0
        self.has_rung = False
        self.own_alarm_at = math.inf
        """When `signal.alarm` is due, in seconds of sleep."""
        self.is_over = False
        self._one_thread = threading.Lock()

    def time(self) -> float:
        """The clock stands still, unless the hook waits in a loop by reading it again and again."""
        self.readings += 1
        if self.readings > _FREE_READINGS:
            self.sleep(_BUSY_WAIT_STEP_SECONDS)
        return self.context.time()

    def sleep(self, seconds: float) -> None:
        if threading.get_ident() != self.thread:
            self._sleep_in_thread(seconds)
            return
        own_left = max(0, self.own_alarm_at - self.slept_seconds)
        if own_left <= seconds:
            self.set_own_alarm(0)
            self.sleep(own_left)
            handler = signal.getsignal(signal.SIGALRM)
            if callable(handler):
                handler(signal.SIGALRM, None)
            seconds -= own_left
        left = max(0, self.context.hook.alarm - self.slept_seconds)
        rings = seconds >= left and not self.has_rung
        self._move(left if rings else seconds)
        if rings:
            self.ring()

    def _sleep_in_thread(self, seconds: float) -> None:
        """It really waits, or it would overtake a `join` with a timeout. Sleeps that overlap count once."""
        due = self.slept_seconds + seconds
        REAL["sleep"](seconds)
        with self._one_thread:
            if due > self.slept_seconds and not self.is_over:
                self._move(due - self.slept_seconds)

    def _move(self, seconds: float) -> None:
        if running := visit.current():
            running.stamp_files()
        self.slept_seconds += seconds
        self.context.wait(seconds)

    def set_own_alarm(self, seconds: int) -> int:
        before, self.own_alarm_at = self.own_alarm_at, self.slept_seconds + seconds if seconds else math.inf
        _real_alarm(seconds)
        return 0 if before == math.inf else math.ceil(before - self.slept_seconds)

    def ring(self) -> NoReturn:
        self.has_rung = True
        self.context.note_alarm()
        raise KeyboardInterrupt

    def on_real_alarm(self, _: int, frame: FrameType | None) -> None:
        if not self.has_rung and not _is_debugging(frame):
            self.sleep(self.context.hook.alarm)


_running: Clock | None = None


def _clock() -> Clock | None:
    clock = _running
    if clock is None or clock.thread == threading.get_ident():
        return clock
    return clock if isinstance(clock, _HookClock) and visit.current() else None


def _is_debugging(frame: FrameType | None) -> bool:
    if "pydevd" in sys.modules or isinstance(getattr(sys.gettrace(), "__self__", None), bdb.Bdb):
        return True
    while frame and frame.f_globals.get("__name__") not in ("bdb", "pdb"):
        frame = frame.f_back
    return frame is not None


def _real_time_ns() -> int:
    try:
        return time_machine.escape_hatch.time.time_ns()
    except ValueError:  # No hook is running, or it has ended since this thread asked.
        return int(REAL["time_ns"]())


def _time_ns() -> int:
    clock = _clock()
    return round(clock.time() * 1e6) * 1000 if clock else _real_time_ns()


def _sleep(seconds: float) -> None:
    clock = _clock()
    # subprocess sleeps while it polls a real child, which virtual time cannot hurry.
    if clock and seconds >= 0 and sys._getframe(1).f_globals.get("__name__") != "subprocess":
        clock.sleep(seconds)
    else:
        REAL["sleep"](seconds)


def _stopwatch(name: str, per_second: int) -> Callable[[], float]:
    def read() -> float:
        clock = _clock()
        real: float = REAL[name]()
        return real + type(real)(clock.slept_seconds * per_second) if clock else real

    return read


def _any_clock(name: str, per_second: int) -> Callable[[int], float]:
    def read(which: int) -> float:
        clock = _clock()
        is_wall = which in (time.CLOCK_REALTIME, REAL.get("CLOCK_TAI"))
        real: float = REAL[name](time.CLOCK_REALTIME if clock and is_wall else which)
        if not clock or is_wall or which in (time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID):
            return real
        return real + type(real)(clock.slept_seconds * per_second)

    return read


STAND_INS: dict[str, Callable[..., object]] = {
    "clock_gettime": _any_clock("clock_gettime", 1),
    "clock_gettime_ns": _any_clock("clock_gettime_ns", 10**9),
    "sleep": _sleep,
    "asctime": lambda moment=None: REAL["asctime"](moment or REAL["localtime"]()),
    "ctime": lambda seconds=None: REAL["asctime"](REAL["localtime"](seconds)),
    **{name: _stopwatch(name, 1) for name in ("monotonic", "perf_counter")},
    **{name: _stopwatch(name, 10**9) for name in ("monotonic_ns", "perf_counter_ns")},
}


def _alarm(seconds: int) -> int:
    clock = _clock()
    return clock.set_own_alarm(seconds) if isinstance(clock, _HookClock) else _real_alarm(seconds)


_EVERYWHERE = StandIns(
    {
        **{(time, name): stand_in for name, stand_in in STAND_INS.items()},
        (signal, "alarm"): _alarm,
    }
)


@contextmanager
def virtual_time(clock: Clock) -> Iterator[None]:
    """Inside the block, `time` and `datetime` read and move this clock. Blocks can be nested."""
    global _running
    outer, _running = _running, clock
    try:
        with _EVERYWHERE.placed(), ExitStack() as journey:
            with suppress(RuntimeError):  # The test has frozen the time with freezegun, and so it stays.
                # The test's other threads read this time until the next line has run.
                traveller = journey.enter_context(time_machine.travel(_real_time_ns() / 1e9, tick=False))
                traveller.time_ns = _time_ns  # type: ignore[method-assign]
            yield
    finally:
        _running = outer


@contextmanager
def hook_time(context: Context) -> Iterator[None]:
    """Run one hook on the cluster's clock, under its alarm.

    A hook that computes or blocks, and does not sleep, gets its alarm after as many real seconds,
    unless a debugger has it or it runs outside the main thread.
    """
    clock = _HookClock(context)
    can_signal = threading.current_thread() is threading.main_thread()
    if can_signal:
        handler = signal.signal(signal.SIGALRM, clock.on_real_alarm)
        timer = signal.setitimer(signal.ITIMER_REAL, context.hook.alarm)
    try:
        with virtual_time(clock):
            yield
    finally:
        clock.is_over = True
        if can_signal:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)
