"""Writes the demo's store as the current schema's dump. Run it as `python -m tests.support.dump_store`."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from pbslife.admin.demo import STORE, run_demo
from pbslife.store.schema import REVISION
from tests.support.logs import DATA

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run_demo(Path(folder))
        with closing(sqlite3.connect(Path(folder, STORE))) as database:
            (DATA / "stores" / f"{REVISION}.sql").write_text("\n".join(database.iterdump()) + "\n")
