"""Where a promise is broken on purpose, `pbslife doctor` is red, and says in which part."""

import shutil

import pytest

from tests.whole_site import admins
from tests.whole_site.site import whole_site

JOB = "qsub -A chem -l select=1:ncpus=2 -l walltime=00:10:00 -- /bin/sleep 300"


def stop_collector(site):
    site.stop_collector()


def hang_collector(site):
    site.pbs("alice", JOB)
    site.cluster.advance(120)


def disable_hook(site):
    site.qmgr("set hook pbslife_queuejob enabled=false")


def delete_move_hook(site):
    site.qmgr("delete hook pbslife_movejob")


def add_later_hook(site):
    site.qmgr("create hook later event=queuejob,order=1000")


def edit_sites_hook(site):
    site.qmgr("set hook policy enabled=false")


def remove_library(site):
    shutil.rmtree((site.host.server.folder / "lib").resolve())


def remove_records_of_a_job(site):
    log = site.host.server.accounting / site.stamp(0, "%Y%m%d")
    before = log.read_bytes()
    site.pbs("alice", JOB)
    log.write_bytes(before)
    let_a_minute_pass(site)


def remove_end_record(site):
    site.pbs("alice", JOB)
    site.wait(290)
    log = site.host.server.accounting / site.stamp(0, "%Y%m%d")
    before = log.read_bytes()
    site.cluster.advance(10)
    log.write_bytes(before)
    let_a_minute_pass(site)


def damage_spool(site):
    with (site.host.server.spool / "current.jsonl").open("a") as spool:
        spool.write('{"v": 1, "id": "cut sho\n')
    let_a_minute_pass(site)


def corrupt_store(site):
    """The file's first page stays whole, so that it still opens."""
    site.stop_collector()
    site.api.stop()
    with open(site.host.store_location, "r+b") as store:
        size = store.seek(0, 2)
        store.seek(size // 2)
        store.write(b"\xff" * (size - size // 2))


def misspell_setting(site):
    with site.host.config_file.open("a") as config:
        config.write("[bank]\ntresholds = [50]\n")


def lose_webhook_secret(site):
    (site.folder / "webhook.secret").unlink()


def turn_gate_off(site):
    (site.host.server.folder / "enforcing").unlink()


def keep_receiver_down(site):
    site.webhook.stop()
    site.pbs("alice", JOB)
    for _ in range(3):
        site.wait(1200)
    site.webhook.start()


def let_a_minute_pass(site):
    for _ in range(3):
        site.wait(20)


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (stop_collector, "collector: not running"),
        (hang_collector, "behind"),
        (disable_hook, "pbslife_queuejob is disabled"),
        (delete_move_hook, "pbslife_movejob is missing"),
        (add_later_hook, "later can run after ours"),
        (edit_sites_hook, "policy was edited"),
        (remove_library, "library:"),
        (remove_records_of_a_job, "1.mars"),
        (remove_end_record, "1.mars"),
        (damage_spool, "damaged"),
        (corrupt_store, "pbslife.db"),
        (misspell_setting, "tresholds"),
        (lose_webhook_secret, "secret_file"),
        (turn_gate_off, "bank:"),
        (keep_receiver_down, "portal"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_doctor_is_red(harm, said, tmp_path):
    with whole_site(1, tmp_path) as site:
        admins.open_bank(site)
        admins.set_mode(site, "enforce")
        site.wait(1)
        site.pbs("alice", JOB)
        site.wait(400)
        assert site.complaints() == []
        harm(site)
        assert said in "\n".join(site.complaints())
