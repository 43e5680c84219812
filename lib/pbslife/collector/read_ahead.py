"""Reads and folds a large import in a second process, while the first stores what came before."""

import gc
import multiprocessing
import pickle
import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

from pbslife.errors import PbslifeError
from pbslife.events.model import Event
from pbslife.history.fold_ahead import FoldedAhead, folded_parts
from pbslife.sources.files import FileBatch, ImportPlan, read_batches
from pbslife.store.database import batches

SECOND_PROCESS_BYTES = 4 * 2**20
_EVENTS_A_PART = 500
"""Events are pickled by column and in small parts, which takes half the time."""


def read_ahead(wanted: ImportPlan) -> Iterator[tuple[FileBatch, FoldedAhead | None]]:
    """Each batch, with what a second process had time to fold of it, if there is one."""
    # A pipe, such as /dev/stdin, has no size, and only this process can read it.
    sizes = [path.stat().st_size if path.is_file() else None for path in wanted.files]
    if None in sizes or sum(filter(None, sizes)) < SECOND_PROCESS_BYTES:
        return ((batch, None) for batch in read_batches(wanted))
    return _receive(wanted)


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """A batch is very many small objects with no cycles among them, which are not worth scanning."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _receive(wanted: ImportPlan) -> Iterator[tuple[FileBatch, FoldedAhead]]:
    context = multiprocessing.get_context("fork")
    pipe, other_end = context.Pipe()
    process = context.Process(target=_send, args=(wanted, other_end, pipe), daemon=True)
    process.start()
    other_end.close()
    try:
        yield from iter(partial(_next_batch, pipe), None)
    except (EOFError, ConnectionError):
        raise PbslifeError("the process that reads the logs has died; run the import again") from None
    finally:
        process.terminate()
        process.join()
        pipe.close()


def _next_batch(pipe: Connection) -> tuple[FileBatch, FoldedAhead] | None:
    pipe.send("next")
    if not (batch := pipe.recv()):
        return None
    # All is received before any is unpacked, so that the second process can go on meanwhile.
    events, folded = (list(iter(pipe.recv_bytes, b"")) for _ in range(2))
    for part in events:
        batch.events += map(Event._make, zip(*pickle.loads(part), strict=True))
    ahead = FoldedAhead()
    for part in folded:
        ahead.add(pickle.loads(part))
    return batch, ahead


def _send(wanted: ImportPlan, pipe: Connection, inherited: Connection) -> None:
    inherited.close()  # Or this process would not notice if the first were killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        for batch in read_batches(wanted):
            # The first process waits for whatever is done after it has asked, so this is done before.
            messages = _packed(batch.events, pipe.poll)
            batch.events = []
            pipe.recv()
            pipe.send(batch)
            while messages:
                pipe.send_bytes(messages.popleft())
        pipe.recv()
        pipe.send(None)


def _packed(events: list[Event], is_asked_for: Callable[[], bool]) -> deque[bytes]:
    """The parts of the events, and then those of their fold. An empty message ends each."""
    messages = deque(pickle.dumps(list(zip(*some, strict=True))) for some in batches(events, _EVENTS_A_PART))
    messages.append(b"")
    for part in folded_parts(events):
        messages.append(pickle.dumps(part))
        if is_asked_for():  # Leaving the rest to the first process shares the work evenly.
            break
    messages.append(b"")
    return messages
