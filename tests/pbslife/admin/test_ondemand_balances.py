"""`pbslife ondemand balances`, read as each user's OnDemand dashboard would read it."""

import json
import os
import subprocess
import time

import pytest

from tests.support.bank import HOUR, START, queued, whole_job
from tests.support.login_node import USERS, as_user, public_folder
from tests.support.people import running_centre

FIRST, SECOND = USERS
POLICY = """
[units.cpu-hours]
[units.gpu-hours]
label = "GPU hours"

[[tariffs]]
name = "gpu"
queues = ["gpu"]
unit = "gpu-hours"
sum = { ngpus = 1 }

[[tariffs]]
name = "cpu"
unit = "cpu-hours"
sum = { ncpus = 1 }
"""


@pytest.fixture
def shared_folder():
    with public_folder() as folder:
        folder.chmod(0o1777)
        yield folder


@pytest.fixture
def folder(shared_folder):
    return shared_folder / "balances"


@pytest.fixture
def centre(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path) as centre:
        for account, user in (("chem", "alice"), ("chem", "bob"), ("classified", "bob")):
            centre.admin(f"project userdel -a {account} -u {user}")
        centre.admin("project useradd -a chem -u elsewhere")
        centre.admin(f"project useradd -a chem -u {FIRST}")
        centre.admin(f"project useradd -a classified -u {SECOND}")
        centre.bank.feed(*whole_job("1.mars", START, 10.5, user=FIRST))
        centre.bank.feed(queued("2.mars", START + 11 * HOUR, user=FIRST, walltime=4))
        yield centre


def typed_by(user, *command):
    return subprocess.run(command, capture_output=True, text=True, **as_user(user))


def read(folder, user):
    document = json.loads(typed_by(user, "cat", folder / f"{user}.json").stdout)
    assert {one["user"] for one in document["balances"]} == {user}
    return document["config"]["unit"], {one["project"]: one["value"] for one in document["balances"]}


@pytest.mark.parametrize("asks_server", [False, True])
def test_each_user_reads_what_sbank_shows_and_nobody_elses(centre, folder, asks_server):
    admin = centre.user(None, "admin") if asks_server else centre.admin
    before = int(time.time())
    reply = admin.run(f"pbslife ondemand balances {folder}")
    assert reply.stdout == f"Wrote the balances of 2 users in {folder}.\n"
    assert reply.stderr == "pbslife: left out 1 member with no login here: elsewhere\n"
    assert centre.admin("balance statement -b chem") == "285\n"
    assert read(folder, FIRST) == ("CPU hours", {"chem": 285})
    assert json.loads((folder / f"{SECOND}.json").read_text()) | {"timestamp": 0} == {
        "version": 1,
        "timestamp": 0,
        "config": {"unit": "CPU hours", "project_type": "account"},
        "balances": [{"user": SECOND, "project": "classified", "value": 777}],
    }
    assert before <= json.loads((folder / f"{FIRST}.json").read_text())["timestamp"] <= time.time()
    for command in (("cat", folder / f"{SECOND}.json"), ("ls", folder), ("touch", folder / "new.json")):
        assert "Permission denied" in typed_by(FIRST, *command).stderr
    assert len({path.stat().st_size for path in folder.glob("*.json")}) == 1


def test_a_cap_counts_where_it_leaves_less_than_the_account(centre, folder):
    centre.admin(f"project useradd -a chem -u {SECOND}")
    for cap, shown in ((20, {"chem (your cap)": 5}), (1, {"chem (your cap)": 0}), (900, {"chem": 285})):
        centre.admin(f"cap -a chem -u {FIRST} -t {cap}")
        centre.admin(f"pbslife ondemand balances {folder}")
        assert read(folder, FIRST)[1] == shown
        assert read(folder, SECOND)[1] == {"chem": 285, "classified": 777}
        if cap < 900:
            assert f"with {shown['chem (your cap)']} left" in centre.admin("balance statement -a chem")


def test_an_overdrawn_account_is_rounded_as_sbank_rounds_it(centre, folder):
    centre.bank.feed(*whole_job("3.mars", START, 777.5, user=SECOND, account="classified"))
    centre.admin(f"pbslife ondemand balances {folder}")
    assert read(folder, SECOND)[1] == {"classified": int(centre.admin("balance statement -b classified"))}
    assert read(folder, SECOND)[1] == {"classified": -1}


def test_several_units_are_named_beside_their_accounts(centre, folder, tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    centre.admin(f"policy apply {tmp_path}/policy.toml")
    centre.admin("deposit -a classified -t 40 --unit gpu-hours")
    centre.admin(f"pbslife ondemand balances {folder}")
    assert read(folder, SECOND) == ("", {"classified (CPU hours)": 777, "classified (GPU hours)": 40})
    refusal = centre.admin.refusal(f"pbslife ondemand balances {folder} --unit gpus")
    assert "no account has the unit gpus; they have cpu-hours, gpu-hours" in refusal
    centre.admin(f"pbslife ondemand balances {folder} --unit gpu-hours")
    assert read(folder, SECOND) == ("GPU hours", {"classified": 40})


def test_an_account_with_only_gpu_hours_has_no_figure_for_cpus(centre, folder, tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY)
    centre.admin(f"policy apply {tmp_path}/policy.toml")
    centre.admin("project create -a vision")
    centre.admin(f"project useradd -a vision -u {SECOND}")
    centre.admin("deposit -a vision -t 5 --unit gpu-hours")
    centre.admin(f"pbslife ondemand balances {folder}")
    assert read(folder, SECOND)[1] == {"classified (CPU hours)": 777, "vision (GPU hours)": 5}


def test_several_clusters_are_named_beside_their_accounts(centre, folder):
    centre.admin("cluster create -c venus")
    centre.admin("project create -c venus -a chem")
    centre.admin(f"project useradd -c venus -a chem -u {FIRST}")
    centre.admin("deposit -c venus -a chem -t 9")
    centre.admin(f"pbslife ondemand balances {folder}")
    assert read(folder, FIRST)[1] == {"chem on mars": 285, "chem on venus": 9}
    centre.admin(f"pbslife ondemand balances {folder} --cluster venus")
    assert read(folder, FIRST)[1] == {"chem": 9}


def test_a_former_member_loses_the_file(centre, folder):
    centre.admin(f"pbslife ondemand balances {folder}")
    centre.admin(f"project userdel -a chem -u {FIRST}")
    centre.admin(f"pbslife ondemand balances {folder}")
    assert [path.name for path in folder.glob("*.json")] == [f"{SECOND}.json"]


def test_a_file_that_its_owner_opened_is_private_again(centre, folder):
    centre.admin(f"pbslife ondemand balances {folder}")
    assert typed_by(FIRST, "chmod", "644", folder / f"{FIRST}.json").returncode == 0
    (folder / ".draft").write_text("left by a run that was killed")
    centre.admin(f"pbslife ondemand balances {folder}")
    assert "Permission denied" in typed_by(SECOND, "cat", folder / f"{FIRST}.json").stderr


def test_a_run_that_fails_leaves_the_old_files(centre, folder):
    centre.admin(f"pbslife ondemand balances {folder}")
    assert "need an admin" in centre.user("alice").refusal(f"pbslife ondemand balances {folder}")
    assert "venus" in centre.admin.refusal(f"pbslife ondemand balances {folder} --cluster venus")
    assert read(folder, FIRST)[1] == {"chem": 285}


def test_it_writes_in_no_folder_but_its_own(centre, shared_folder):
    roots = shared_folder / "roots"
    roots.mkdir(0o755)
    (roots / "precious.json").write_text("{}")
    typed_by(FIRST, "mkdir", "-m", "755", shared_folder / "planted")
    typed_by(FIRST, "ln", "-s", roots, shared_folder / "link")
    typed_by(FIRST, "touch", shared_folder / "file")
    before = {path: path.lstat().st_mode for path in shared_folder.rglob("*")}
    for name, fault in (
        (".", "others than root can write in"),
        ("planted", "others than root can write in"),
        ("link", "is a link or a file"),
        ("file", "is a link or a file"),
        ("roots", "holds something else"),
        ("no/parent", "No such file or directory"),
    ):
        assert fault in centre.admin.refusal(f"pbslife ondemand balances {shared_folder / name}")
    assert {path: path.lstat().st_mode for path in shared_folder.rglob("*")} == before


def test_only_root_may_run_it(centre, folder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "run this as root" in centre.admin.refusal(f"pbslife ondemand balances {folder}")
