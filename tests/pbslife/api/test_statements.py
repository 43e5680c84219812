"""What a member, a manager and an admin each read of the bank through the API."""

import json

import pytest
import time_machine

from pbslife.bank import limits, management, managers
from pbslife.bank.model import Purse
from tests.support import cli
from tests.support.bank import DAY, HOUR, START, Bank, queued, units, whole_job


@pytest.fixture
def bank(store):
    """Pia manages chem without being a member. Alice and bob are members, and only carol is one of `sub`."""
    made = Bank(store)
    made.create("chem", 1000, members=["alice", "bob"])
    made.create("sub", 500, parent="chem", members=["carol"])
    made.create("foreign", 500, members=["bob"])
    made.do(managers.set_managers, {"chem": {"pia": True}}, made.act)
    for user in ("alice", "bob"):
        made.do(limits.set_cap, Purse("chem", "cpu-hours"), user, units(50), made.act)
    for number, (user, account) in enumerate([("bob", "chem"), ("carol", "sub"), ("bob", "foreign")], 1):
        made.feed(
            *whole_job(f"{number}.mars", START, number, user=user, account=account),
            queued(f"1{number}.mars", START, user=user, account=account),
        )
    return made


def items(api, user, target):
    return api.caller("user", user)(f"/v1/{target}").json()["items"]


def test_a_manager_sees_every_charge_and_commitment_of_their_accounts_and_a_member_none(api, bank):
    def jobs(user, target):
        return [row["job"] for row in items(api, user, target) if row["job"]]

    assert jobs("pia", "transactions") == ["1.mars", "2.mars"]
    assert jobs("pia", "commitments") == jobs("pia", "commitments?account=chem") == ["11.mars", "12.mars"]
    assert jobs("alice", "transactions") == jobs("alice", "commitments") == []
    notes = [
        api.caller("user", user)("/v1/transactions?account=chem").json()["note"] for user in ("pia", "alice")
    ]
    assert notes == [None, "this shows only alice's own charges; other users' are private"]


def test_a_member_sees_only_their_own_cap(api, bank):
    def caps(user):
        return [(one["user"], one["left_hours"]) for one in items(api, user, "balances")[0]["caps"]]

    assert (caps("alice"), caps("pia")) == ([("alice", 50)], [("alice", 50), ("bob", 48)])


def test_a_statement_names_no_account_that_its_reader_may_not_see(api, bank):
    def below(user):
        [row] = items(api, user, "statements?period=2026-01&account=chem")
        return [(one["account"], one["charges"]) for one in row["sub_accounts"]]

    assert (below("alice"), below("pia")) == ([(None, 2)], [("sub", 2)])
    for user in ("alice", "pia"):
        assert api.caller("user", user)("/v1/statements?account=foreign").status_code == 400
    assert items(api, "nobody", "statements") == []
    bank.now = START + 40 * DAY
    bank.do(management.set_parent, "sub", "foreign", act=bank.act)
    assert below("pia") == [(None, 2)]
    assert [row["parent"] for row in items(api, "carol", "statements?period=2026-01")] == [None]


def test_the_pace_does_not_tell_when_in_a_day_another_ran(api, bank):
    bank.feed(*whole_job("4.mars", START + 5 * DAY + HOUR, 1, cpus=300, user="bob"))

    def used(now):
        with time_machine.travel(now, tick=False):
            return round(items(api, "alice", "balances")[0]["pace_hours"] * (30 + now % DAY / DAY))

    assert [used(START + 35 * DAY + hours * HOUR) for hours in (0, 1, 3, 23, 24)] == [300] * 4 + [0]


@pytest.mark.parametrize("form", ["table", "json", "csv", "html"])
def test_a_manager_on_a_login_node_reads_what_the_store_gives(
    api, bank, store_location, tmp_path, monkeypatch, form
):
    line = ["sbank", "statement", "--period", "2026-01", "--format", form]
    monkeypatch.setenv("TZ", "UTC")
    direct = cli.run(*line, "-a", "chem", "-a", "sub", "--store", store_location)
    token = tmp_path / "token"
    token.write_text(api.token("user", "pia"))
    token.chmod(0o600)
    (tmp_path / "login.toml").write_text(
        f"[client]\nurl = '{api.url}'\ntoken_file = {json.dumps(str(token))}"
    )
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "login.toml"))
    assert "carol" in direct.stdout or form == "csv"
    assert cli.run(*line).stdout == direct.stdout != ""
