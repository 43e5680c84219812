import json
from pathlib import Path

import pytest

from pbslife import __version__
from pbslife.bank import clusters
from pbslife.bank.rate_tariffs import PRICED
from pbslife.store.tables.bank import bank_totals
from tests.support import cli
from tests.support.bank import START, queued, whole_job

RECORDING = Path(__file__).parents[3] / "data" / "recordings" / "lifecycle-master"


def test_an_accounts_life_from_no_store(sbank):
    sbank("cluster create -c mars")
    sbank("project create -c mars -a chem")
    assert (
        sbank("deposit -c mars -a chem -t 1,000")
        == "Deposited 1,000 CPU hours. chem has 1,000 CPU hours available.\n"
    )
    sbank("deduct --cluster mars --account chem --time 0.5")
    assert sbank("balance statement -b chem") == "999\n"
    assert sbank("project list -c mars") == "mars  chem\n"
    sbank("project expire -c mars -a chem")
    assert sbank("balance statement -b chem") == "0\n"
    sbank("deposit -a chem -t 7")
    assert sbank("balance statement -b chem") == "7\n"
    sbank("project delete -c mars -a chem")
    assert sbank("project list") == ""
    assert "no account 'chem'" in sbank.refusal("balance statement -b chem")
    assert sbank("audit").startswith("mars: OK.")


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_recording_is_charged_the_same_whichever_comes_first(sbank, imported_first):
    def import_logs():
        assert cli.run("pbslife", "import", RECORDING / "accounting").returncode == 0

    if imported_first:
        import_logs()
    sbank("project create -c venus -a physics")
    sbank("deposit -a physics -t 100 --start 2020-01-01")
    import_logs()
    jobs = {row["id"]: row for row in cli.listing("pbslife", "jobs", "--subjobs")}
    expected = sum(
        row["cpu_seconds"] for row in jobs.values() if row["account"] == "physics" and not row["reservation"]
    )
    ((used,),) = sbank.rows("balance statement -a physics", "usage_hours")[:1]
    assert round(used * 3600) == expected > 0
    assert "sbank uncharged" in sbank("audit")
    assert ("R14.venus", "it names no account") in sbank.rows("uncharged", "job", "why")


def test_recorded_reservations_are_charged_from_the_log_alone(sbank):
    assert cli.run("pbslife", "import", RECORDING.with_name("corners") / "accounting").returncode == 0
    for name in ("chem", "phys"):
        sbank(f"project create -a {name}")
        sbank(f"deposit -a {name} -t 1 --start 2020-01-01")
    charges = [
        (job.partition(".")[0], account, round(hours * 3600))
        for job, account, hours in sbank.rows("transactions", "job", "account", "hours")
        if job
    ]
    # R8 was made from a running job of chem's. R11 gave up two of its four cpus after 6 of its 30 s.
    assert charges == [("R8", "chem", -12), ("R11", "phys", -72)]


def test_default_accounts(sbank, bank):
    for name in ("phys", "bio", "geo"):
        sbank(f"project create -a {name}")
    seen = []
    for line in (
        "user create -a geo",
        "project useradd -s -a bio",
        "project useradd -a phys",
        "project userdel -a phys",
    ):
        sbank(f"{line} -c mars -u alice")
        seen.append(sbank("user account"))
    assert seen == ["chem\n", "chem\n", "phys\n", "bio\n"]
    assert sbank("user list") == "alice  bio\nbob    chem\n"
    assert sbank.rows("user list -a geo", "user", "accounts") == [("alice", ["bio", "chem", "geo"])]
    assert "carol has no default account" in sbank.refusal("user account -u carol")


def test_several_clusters_are_told_apart(sbank, bank, monkeypatch, tmp_path):
    sbank("cluster create -c venus --mode enforce --account-from project")
    for name in ("chem", "bio"):
        sbank(f"project create -c venus -a {name}")
    assert sbank.rows("cluster list -a", "mode", "account_from") == [
        ("charge", "account"),
        ("enforce", "project"),
    ]
    assert sbank("balance statement -b bio") == sbank("balance statement -c venus -b chem") == "0\n"
    assert "choose one of mars, venus with -c" in sbank.refusal("deposit -a chem -t 1")
    (tmp_path / "pbs.conf").write_text("PBS_SERVER=mars.example.org\nPBS_HOME=/h\nPBS_EXEC=/e\n")
    monkeypatch.setenv("PBS_CONF_FILE", str(tmp_path / "pbs.conf"))
    assert (sbank("cluster list"), sbank("balance statement -b chem")) == ("mars\n", "10000\n")


def test_a_new_bank_is_named_after_the_local_server(sbank, monkeypatch, tmp_path):
    assert "sbank cluster create -c NAME" in sbank.refusal("cluster create")
    (tmp_path / "pbs.conf").write_text("PBS_SERVER=mars.example.org\nPBS_HOME=/h\nPBS_EXEC=/e\n")
    monkeypatch.setenv("PBS_CONF_FILE", str(tmp_path / "pbs.conf"))
    assert sbank("cluster create").startswith("The bank on mars charges without refusing.")


def test_a_deleted_accounts_entries_can_still_be_listed(sbank, bank):
    bank.create("bio", 5)
    sbank("project delete -a chem")
    assert sbank.rows("transactions -a CHEM", "kind", "hours") == [("deposit", 10000), ("expiry", 0)]
    assert "has no account 'typo'" in sbank.refusal("transactions -a typo")


def test_a_deleted_cluster_loses_nothing(sbank, bank):
    sbank("cluster delete -c mars")
    assert sbank("cluster list -a") == ""
    sbank("cluster create -c mars")
    assert sbank("balance statement -b chem") == "10000\n"


def test_an_end_date_is_the_last_day_in_the_sites_time_zone(sbank, bank, monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Oslo")
    assert "from 2099-01-01 00:00:00 until 2100-01-01 00:00:00" in sbank(
        "deposit -a chem -t 5 --start 2099-01-01 --end 2099-12-31"
    )
    sbank("deposit -a chem -t 6 --every quarter --end 2099-06")
    assert sbank.rows("deposits", "left_hours", "end", "every") == [
        (10000, None, None),
        (None, 4102441200, None),
        (6, 4086540000, "quarter"),
    ]
    sbank("project expire -a chem --deposit 3")
    assert sbank.rows("deposits -a chem", "id") == [(1,), (2,)]


@pytest.mark.parametrize("resource", PRICED, ids=lambda resource: resource.name)
def test_each_priced_resource_has_an_option_for_its_rate(sbank, bank, resource):
    sbank(f"rate set --{resource.rate} 7")
    assert sbank.rows("rate list", resource.rate) == [(7,)]


def test_rates(sbank, bank):
    sbank("rate set --cpu 2")
    sbank("rate set -q gpuq --gpu 12.5 --memory 0.125")
    assert sbank.rows("rate list", "queue", "cpu", "gpu", "memory") == [
        (None, 2, 0, 0),
        ("gpuq", 2, 12.5, 0.125),
    ]
    sbank("rate unset -q gpuq")
    assert sbank.rows("rate list", "queue") == [(None,)]


def test_parents(sbank, bank):
    sbank("project create -a sub --parent CHEM")
    assert sbank.rows("project list", "account", "parent") == [("chem", None), ("sub", "chem")]
    assert "still has sub under it" in sbank.refusal("project delete -a chem")
    sbank("project modify -a sub --no-parent")
    bank.feed(queued("1.mars", START))
    assert "has live jobs" in sbank.refusal("project delete -a chem")
    sbank("project delete -a chem --force")
    assert sbank("user list") == ""


def test_the_size_of_the_cluster(sbank, bank):
    assert "the nodes of mars are not known" in sbank.refusal("cluster cpupernode")
    like = {"exclusive": False, "queue": "", "labels": {}}
    kinds = [
        like | {"size": [cpus, 0, 0], "host_size": [cpus, 0, 0], "vnodes": hosts, "hosts": hosts}
        for cpus, hosts in ((8, ["a", "a"]), (32, ["b", "c"]))
    ]
    bank.do(clusters.save_listed_settings, {"nodes": kinds})
    assert (sbank("cluster cpupernode"), sbank("cluster cpupernode -m -c mars")) == ("32\n", "8\n")
    assert " ".join(sbank("cluster cpuhrs").split()).endswith("Cores = 72 Period = day Avail = 1,728 hrs")
    assert sbank("time estimate -N 2 -t 3") == "192\n"


def test_an_audit_that_disagrees_fails(sbank, bank):
    bank.feed(*whole_job("1.mars", START, 1))
    with bank.store.write() as connection:
        connection.execute(bank_totals.delete())
    reply = sbank.run("audit --format json")
    assert (reply.returncode, [row["account"] for row in json.loads(reply.stdout)]) == (1, ["chem"])
    assert sbank("audit --repair").startswith("mars: OK.")


def test_bad_input_is_refused_and_changes_nothing(sbank, bank):
    for line, message in {
        "deposit -a chem -t 0": "greater than 0",
        "deposit -a chem -t -5": "positive number",
        "deposit -a chem -t 1,5": "not '1,5'",
        "deposit -a chem -t nan": "positive number",
        "deposit -a chem -t 99999999999999999999": "at most 10,000,000,000",
        "deposit -a chem -t 1 --end 2001-01-01": "end before it starts",
        "deposit -a chem -t 1 --start 01/02/2026": "cannot read the time",
        "deposit -a chem -t 1 --end 9999-12-31": "1970 and 2199",
        "deposit -a chem -t 1 -r \udcff": "UTF-8",
        "deposit -a chm -t 1": "no account 'chm'",
        "deduct -c venus -a chem -t 1": "no cluster 'venus'",
        "project create -c venus -a chem": "no cluster 'venus'",
        "project create -a CHEM": "already has the account chem",
        "project create -a 'a b'": "cannot name an account",
        "project create -a new -p nothing": "no account 'nothing'",
        "project useradd -a chem -u ''": "cannot name a user",
        "project userdel -a chem -u carol": "carol is not a member",
        "refund job -j 7": "no charge for 7",
        "refund job -j ''": "no charge for",
        "rate set --cpu 0.00001": "multiple of 0.0001",
        "balance statement -b chem -s 2026-01-01": "give one of them",
        "balance statement -a \udcff": "UTF-8",
        "balance request -t 0": "greater than 0",
    }.items():
        assert message in sbank.refusal(line)
    assert (bank.entries(), sbank("project list")) == ([("deposit", 10000)], "mars  chem\n")


def test_version_and_help(sbank):
    assert sbank("version") == __version__ + "\n"
    assert "transactions" in sbank("help")
    assert "checkscript" in sbank("balance -h")
    assert "there is no store" in sbank.refusal("balance statement")
