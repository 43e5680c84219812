"""`pbslife store erase` as a process that is killed, and on records whose text is hard to take apart."""

import signal
import subprocess
import time

import pytest
from sqlalchemy import event

from pbslife.events.erasing import Eraser
from pbslife.events.fields import record_fields
from pbslife.history import erased_users
from pbslife.store.database import Store
from pbslife.store.erasures import all_erasures
from tests.benchmarks.generated_logs import BUSY_USER, write_logs
from tests.support import cli, erasure
from tests.support.collecting import PBSLIFE
from tests.support.erasure import places, pseudonym_in, store_bytes, unordered

postgresql_url = erasure.own_database

SLOWLY = "from pbslife.upkeep.erasure import sweep; sweep.BATCH_SIZE = 1; "


def test_a_killed_erasure_is_finished_in_every_cluster_by_running_it_again(
    tmp_path, store_location, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    at = "--store", store_location
    write_logs(tmp_path / "logs", 3000)
    for cluster in "mars", "venus":
        assert not cli.run("pbslife", "import", tmp_path / "logs", "--cluster", cluster, *at).returncode
    usage = cli.listing("pbslife", "usage", "--by", "user", *at)
    words = "store", "erase", "--user", BUSY_USER, "--yes", *at
    with (
        Store(store_location) as store,
        subprocess.Popen([*PBSLIFE[:-1], SLOWLY + PBSLIFE[-1], *words], stdout=subprocess.DEVNULL) as process,
    ):
        while process.poll() is None:
            with store.read() as connection:
                if begun := all_erasures(connection):
                    process.kill()
            time.sleep(0.02)
    assert process.returncode == -signal.SIGKILL
    assert places(store_bytes(store_location), BUSY_USER)
    pseudonym = pseudonym_in(cli.run("pbslife", *words))
    assert pseudonym == begun[0].pseudonym
    assert places(store_bytes(store_location), BUSY_USER) == []
    after = cli.listing("pbslife", "usage", "--by", "user", *at)
    assert unordered(after) == unordered(usage, BUSY_USER, pseudonym)


def test_the_filter_costs_one_statement_a_batch_while_nobody_is_erased(store):
    statements, events = [], [object()] * 1000
    with store.write() as connection:
        event.listen(connection, "before_cursor_execute", lambda *given: statements.append(given[2]))
        assert erased_users.filtered(connection, events) is events
    assert len(statements) == 1


TIMES = "ctime=1 qtime=1 etime=1 Resource_List.ncpus=2"


@pytest.mark.parametrize(
    "text",
    [
        'jobname="hush hush" queue=workq',
        "jobname='hush\"hush' queue=workq",
        'account="a b" project="c d" jobname=hush accounting_id="hush x=1" queue=workq',
        'jobname="hush" jobname=hush user=bob" queue=workq',
        'jobname="hush\nhush" queue=workq',
    ],
)
def test_quotes_and_imitated_fields_hide_nothing(text):
    eraser = Eraser("al", "gone", has_account=True, has_group=True, is_ambiguous=False)
    body = f"user=al group=al {text} {TIMES}"
    erased = eraser.record(body, True)
    assert "hush" not in erased
    theirs = {"user", "group", "jobname", "accounting_id"}
    assert record_fields(erased) == {
        key: "gone" if key in theirs else one for key, one in record_fields(body).items()
    }


@pytest.mark.parametrize(
    ("text", "usual", "ambiguous"),
    [
        ("held by al on Monday", "held by gone on Monday", "held by gone on Monday"),
        ("n1:/home/al/x", "n1:/home/gone/x", "n1:/home/gone/x"),
        ("ask al@example.org", "ask gone@example.org", "ask gone@example.org"),
        ("for Al's paper, says al.", "for gone's paper, says gone.", "for Al's paper, says al."),
        ("alice walltime al-x x.al al_1", "alice walltime al-x x.al al_1", "alice walltime al-x x.al al_1"),
    ],
)
def test_prose_loses_the_name_only_as_a_whole_word(text, usual, ambiguous):
    for is_ambiguous, expected in (False, usual), (True, ambiguous):
        eraser = Eraser("al", "gone", has_account=True, has_group=True, is_ambiguous=is_ambiguous)
        assert eraser.prose(text) == expected
