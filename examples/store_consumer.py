"""Reads events straight from the store, and goes on from where it stopped last time.

    python store_consumer.py /var/lib/pbslife/pbslife.db position.txt --type pbs.job.ended --follow

Events become visible in the order of their sequence numbers, even with several collectors, so the last
number is all that this program has to remember. It saves that number only after it has handled the events.
A crash may therefore repeat some events, but never skips one.
"""

import argparse
import json
import time
from pathlib import Path

from pbslife.events.cloudevent import cloudevent
from pbslife.events.model import Json
from pbslife.store.database import Store, StoreUnavailableError
from pbslife.store.errors import StoreGoneError
from pbslife.store.stream import EventFilter, events_after


def handle(event: Json) -> None:
    print(json.dumps(event), flush=True)


def catch_up(store: Store, wanted: EventFilter, position_file: Path) -> None:
    position = int(position_file.read_text()) if position_file.exists() else 0
    while True:
        with store.read() as connection:
            events, reached = events_after(connection, position, wanted)
        if reached == position:
            return
        for event in events:
            handle(cloudevent(event))
        position = reached
        draft = position_file.with_name(position_file.name + ".new")
        draft.write_text(f"{position}\n")
        draft.replace(position_file)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the events stored since the last run.")
    parser.add_argument("store", help="a SQLite file or PostgreSQL URL")
    parser.add_argument("position_file", type=Path)
    parser.add_argument("--type", action="append", default=[], help="only events of this type")
    parser.add_argument("--follow", action="store_true", help="wait for more")
    options = parser.parse_args()
    with Store(options.store) as store:
        while True:
            try:
                catch_up(store, EventFilter(types=options.type), options.position_file)
            except (StoreUnavailableError, StoreGoneError):
                if not options.follow:
                    raise
            if not options.follow:
                return
            time.sleep(0.5)


if __name__ == "__main__":
    main()
