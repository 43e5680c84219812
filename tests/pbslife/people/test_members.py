"""Accounts' details, members, caps and the record of changes, from typed commands to what is read."""

import csv
import subprocess
import sys
import time

import pytest

from pbslife.bank import orders, passes
from pbslife.bank.model import Act, Purse
from tests.support.bank import START, queued, whole_job


def test_an_account_has_details_and_managers(admin):
    admin(
        "project create -a Geo -p science --title 'Rocks,\n and more' --cost-centre 4711 --pi gus"
        " --deputy dee --deputy dan --address 'gus@example.org, office@example.org'"
    )
    admin("project useradd -a geo -u alice -u bob")
    admin("deposit -a geo -t 100")
    admin("credit -a geo -t 25")
    admin("cap -a geo -u bob -t 40")
    assert admin("project show -a geo") == (
        "Account:      Geo on mars\n"
        "Title:        Rocks, and more\n"
        "Cost centre:  4711\n"
        "Parent:       science\n"
        "PI:           gus\n"
        "Deputies:     dan, dee\n"
        "Addresses:    gus@example.org, office@example.org\n"
        "Credit:       25.00 cpu-hours\n"
        "\n"
        "MEMBER  CAP_HOURS  LEFT_HOURS  UNIT\n"
        "alice           -           -  -\n"
        "bob         40.00       40.00  cpu-hours\n"
    )
    assert admin("project modify -a geo --pi dee --clear title").endswith("are: dan, dee (PI).\n")
    admin("project modify -a geo --clear deputy --clear address")
    shown = admin.rows("project show -a geo", "title", "cost_centre", "pi", "deputies", "addresses", "parent")
    assert shown == [(None, "4711", ["dee"], [], [], "science")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "say what to change"),
        ("--title x --address 'a@b.org\nBcc:c@d.org'", "is not a mail address"),
        ("--title x --pi 'a b'", "cannot name a user"),
        ("--pi a --clear pi", "give either --pi or --clear pi"),
        ("--pi a --deputy a", "not both"),
        ("--title " + "x" * 1001, "at most 1000"),
        ("--title x --parent chem", "its own ancestor"),
    ],
    ids=range(7),
)
def test_a_bad_change_changes_nothing(admin, options, message):
    before = admin("project show"), admin("changes")
    assert message in admin.refusal(f"project modify -a science {options}")
    assert (admin("project show"), admin("changes")) == before


def test_a_title_stays_text(admin):
    admin("project modify -a chem --title '=1+1 \x1b[2J'")
    assert "\x1b" not in admin("project show") + admin("changes")
    [row] = csv.DictReader(admin("project show -a chem --format csv").splitlines())
    assert row["title"] == r"'=1+1 \x1b[2J"


def test_every_change_is_on_record_once(admin):
    known = len(admin.rows("changes"))
    admin("project create -a geo --title Rocks --pi gus -r 'proposal 7'")
    for line in (
        "project useradd -a geo -u alice",
        "project modify -a geo --parent science",
        "cap -a geo -u alice -t 5",
        "user default -a chem -u alice",
        "cluster set --mode enforce",
    ):
        admin(line), admin(line)
    admin("project delete -a geo")
    assert admin.rows("changes", "account", "action", "details")[known:] == [
        ("geo", "created", {"parent": None}),
        ("geo", "details", {"title": "Rocks"}),
        ("geo", "manager", {"user": "gus", "role": "pi"}),
        ("geo", "member-added", {"user": "alice"}),
        ("geo", "default", {"user": "alice"}),
        ("geo", "parent", {"old": None, "new": "science"}),
        ("geo", "cap", {"user": "alice", "unit": "cpu-hours", "hours": 5}),
        ("chem", "default", {"user": "alice"}),
        (None, "cluster-set", {"mode": "enforce", "account_from": "account"}),
        ("geo", "member-removed", {"user": "alice"}),
        ("geo", "manager", {"user": "gus", "role": None}),
        ("geo", "deleted", {}),
    ]
    assert admin.rows("changes -a geo -u gus", "reason") == ["proposal 7", ""]
    assert admin.rows("changes -u alice --limit 1", "action") == ["member-removed"]
    admin("cluster delete -c mars")
    admin("cluster create -c mars")
    assert admin.rows("changes --limit 2", "action") == ["cluster-deleted", "cluster-set"]


def test_a_manager_runs_their_accounts_from_a_login_node(centre, pia):
    centre.bank.feed(*whole_job("1.mars", START, 2, cpus=3), queued("2.mars", START + 9, cpus=4))
    assert pia("project useradd -a bio -u carol -r student") == "carol is a member of bio.\n"
    assert "alice may use 25 CPU hours of chem, and has 15 CPU hours left" in pia(
        "cap -a CHEM -u alice -t 25"
    )
    assert pia("project userdel -a chem -u bob") == "Removed bob from chem.\n"
    assert pia.rows("project show", "account", "members", "sub_accounts") == [
        ("bio", ["carol"], []),
        ("chem", ["alice"], []),
        ("science", [], ["bio", "chem"]),
    ]
    assert pia.rows("changes --author pia", "action", "reason", "author") == [
        (action, reason, "pia (token:pia.user-write)")
        for action, reason in (
            ("member-added", "student"),
            ("cap", ""),
            ("member-removed", ""),
        )
    ]
    assert set(pia.rows("changes", "account")) == {"science", "chem", "bio"}
    for line in ("balance statement", "balance statement -A"):
        assert pia.rows(line, "account") == ["bio", "chem", "science"]
    assert pia.rows("balance statement -U", "account") == []


def test_a_manager_neither_learns_nor_chooses_anothers_default(admin, pia):
    said = pia("project useradd -a bio -u bob") + pia("project userdel -a chem -u bob")
    assert "choose their own default" in pia.refusal("project useradd -a bio -u bob --setdefault")
    assert "only bob and admins" in pia.refusal("user default -a bio -u bob")
    assert admin("user account -u bob") == "classified\n"
    assert "classified" not in said + pia("changes") + pia("project show") + pia("user list -v")


def test_a_user_chooses_their_default_and_nothing_else(centre):
    bob = centre.user("bob")
    assert bob("user default -a CHEM") == "The default account of bob is chem.\n"
    assert bob("user account") == "chem\n"
    assert "bob is a member of no account 'bio'" in bob.refusal("user default -a bio")
    for line in ("project useradd -u eve", "project userdel -u alice", "cap -u bob --remove", "changes"):
        assert "bob manages no account 'chem'" in bob.refusal(f"{line} -a chem")
    assert bob.rows("changes") == []


def test_a_member_sees_only_their_own_cap(centre, admin):
    admin("project modify -a chem --address pi@example.org")
    admin("cap -a chem -u alice -u bob -t 9")
    [shown] = centre.user("alice").rows("project show")
    assert ([cap["user"] for cap in shown["caps"]], shown["addresses"], shown["managed"]) == (
        ["alice"],
        [],
        False,
    )


@pytest.mark.parametrize("several", [False, True])
def test_a_foreign_account_is_as_one_that_does_not_exist(admin, pia, several):
    if several:
        admin("cluster create -c venus")
        admin("project create -c venus -a remote")
    before = admin("changes -c mars"), admin("transactions -c mars")
    for line in (
        "project show -a {}",
        "project useradd -a {} -u pia",
        "project userdel -a {} -u bob",
        "cap -a {} -u bob -t 1",
        "user default -a {}",
        "changes -a {}",
        "transfer --from {} --to chem -t 1",
        "transfer --from chem --to {} -t 1",
    ):
        said = {
            pia.refusal(line.format(name)).replace(name, "X") for name in ("classified", "remote", "absent")
        }
        assert len(said) == 1, said
    assert (admin("changes -c mars"), admin("transactions -c mars")) == before


def test_a_right_on_one_cluster_is_none_on_another(admin, pia):
    admin("cluster create -c venus")
    admin("project create -c venus -a chem")
    assert "manages no account 'chem' on venus" in pia.refusal("project useradd -c venus -a chem -u pia")
    pia("project useradd -a chem -u eve")
    assert admin.rows("user list -u eve", "cluster") == ["mars"]


def test_the_record_names_no_foreign_account(admin, pia):
    admin("project create -a spin -p classified")
    admin("project modify -a spin -p science")
    admin("transfer --from chem --to classified -t 1")
    admin("transfer --from classified --to chem -t 2")
    assert pia.rows("changes -a spin", "details")[1] == {"old": "(another account)", "new": "science"}
    assert "classified" not in pia("changes") + pia("transactions") + pia("deposits")


def test_a_cap_outlasts_leaving(centre, admin, pia):
    centre.bank.feed(*whole_job("1.mars", START, 4))
    pia("cap -a chem -u alice -t 5")
    pia("project userdel -a chem -u alice")
    assert "alice (former)" in pia("project show -a chem")
    assert "Their cap holds" in pia("project useradd -a chem -u alice")
    cap = {"user": "alice", "unit": "cpu-hours", "hours": 5, "left_hours": 1}
    assert pia.rows("project show -a chem", "caps") == [[cap]]
    assert "has no cap" in pia("cap -a chem -u alice --remove")
    assert pia.rows("project show -a chem", "caps") == [[]]


def test_a_cap_is_for_members_and_all_or_none(pia):
    assert "eve is not a member of chem" in pia.refusal("cap -a chem -u alice -u eve -t 5")
    assert "either -t HOURS or --remove" in pia.refusal("cap -a chem -u alice")
    assert "no unit 'gpu'" in pia.refusal("cap -a chem -u alice -t 1 --unit gpu")
    assert pia.rows("project show -a chem", "caps") == [[]]
    assert "has 0 CPU hours left" in pia("cap -a chem -u alice -t 0")


def unused_passes(centre):
    found = centre.bank.do(passes.passes, None)
    return [one.user for one in found if one.ends_at > time.time()]


def test_whoever_is_removed_keeps_no_right(centre, admin, pia):
    admin("project modify -a chem --deputy bob")
    for user in ("alice", "bob"):
        centre.bank.do(passes.give_pass, Purse("chem", "cpu-hours"), user, Act(int(time.time()), "root"))
    assert "only an admin can remove them" in pia.refusal("project userdel -a chem -u bob")
    assert "and from its managers" in admin("project userdel -a chem -u bob")
    assert unused_passes(centre) == ["alice"]
    assert "manages no account" in centre.user("bob").refusal("project useradd -a chem -u bob")


def test_a_deleted_account_leaves_no_right_to_the_next_of_its_name(centre, admin, pia):
    admin("project modify -a chem --pi carl --address carl@example.org")
    admin("credit -a chem -t 50")
    centre.bank.do(passes.give_pass, Purse("chem", "cpu-hours"), "alice", Act(int(time.time()), "root"))
    admin("project delete -a chem")
    assert "manages no account" in pia.refusal("project useradd -a chem -u eve")
    admin("project create -a chem")
    admin("deposit -a chem -t 1")
    assert admin.rows("project show -a chem", "pi", "members", "addresses", "credit") == [([], [], [], [])]
    assert admin.rows("changes -a chem", "details")[-1] == {"old": "science", "new": None}
    assert unused_passes(centre) == []
    for former in (pia, centre.user("carl")):
        assert "manages no account" in former.refusal("project useradd -a chem -u eve")


def test_a_manager_cannot_swell_an_account(admin, pia, monkeypatch):
    monkeypatch.setattr(orders, "MAX_MEMBERS", 3)
    assert "more than 3 members" in pia.refusal("project useradd -a chem -u eve -u fay")
    admin("project useradd -a chem -u eve -u fay")


def test_a_login_node_does_not_load_sqlalchemy(centre, pia, tmp_path):
    script = """
import sys
from tests.support.cli import run
for line in sys.argv[1:]:
    assert run("sbank", *line.split()).returncode == 0, line
assert "sqlalchemy" not in sys.modules
"""
    lines = ["project show", "project useradd -a bio -u pia", "user default -a bio", "changes"]
    lines += ["cap -a bio -u pia -t 1", "transfer --from chem --to bio -t 1", "project userdel -a bio -u pia"]
    lines += ["cluster list"]
    environment = {"PBSLIFE_CONFIG": str(tmp_path / "pia.user-write.toml")}
    subprocess.run([sys.executable, "-c", script, *lines], env=environment, check=True)
