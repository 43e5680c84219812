"""Reads and folds a large import in a second process, while the first stores what came before."""

import gc
import multiprocessing
import pickle
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection

from pbslife.errors import PbslifeError
from pbslife.events.model import Event
from pbslife.history.fold_ahead import FoldedAhead, fold_ahead
from pbslife.sources.files import FileBatch, ImportPlan, read_batches

SECOND_PROCESS_BYTES = 4 * 2**20


def read_ahead(wanted: ImportPlan) -> Iterator[tuple[FileBatch, FoldedAhead | None]]:
    """Each batch, with its `fold_ahead` if a second process has done that."""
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
    batch.events = list(map(Event._make, pipe.recv()))
    return batch, pipe.recv()


def _send(wanted: ImportPlan, pipe: Connection, inherited: Connection) -> None:
    inherited.close()  # Or this process would not notice if the first were killed.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        for batch in read_batches(wanted):
            events, batch.events = batch.events, []
            # The first process waits for whatever is done after it has asked, so this is done before.
            packed = pickle.dumps(list(map(tuple, events)))
            # Folding until the next batch is asked for shares the work evenly.
            ahead = fold_ahead(events, pipe.poll)
            pipe.recv()
            pipe.send(batch)
            pipe.send_bytes(packed)
            pipe.send(ahead)
            del events, packed, ahead  # Or they would stay in memory while the next batch is read.
        pipe.recv()
        pipe.send(None)
