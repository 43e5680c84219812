import json
import os
import pwd
import re
import tomllib
from dataclasses import replace

import pytest
import trustme

from pbslife.api import pages
from pbslife.config import Config, parse_config
from pbslife.store.database import Store
from tests.support.bank import START, Bank, whole_job
from tests.support.cli import listing, run
from tests.support.serving import serving


@pytest.fixture
def login_node(tmp_path, monkeypatch):
    def configure(api, role="admin", user=None, **keys):
        if role:
            (tmp_path / "token").write_bytes(f"\ufeff{api.token(role, user)}\r\n".encode())
            keys = {"token_file": tmp_path / "token"} | keys
        lines = "".join(f'{key} = "{value}"\n' for key, value in ({"url": api.url} | keys).items())
        (tmp_path / "login.toml").write_text(f"[client]\n{lines}")
        monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "login.toml"))

    return configure


@pytest.fixture
def one_row_pages(monkeypatch):
    cut = pages._cut
    monkeypatch.setattr(pages, "_cut", lambda answer, size, key: cut(answer, 1, key))


@pytest.mark.parametrize(
    "command",
    [
        "pbslife jobs",
        "pbslife jobs --subjobs --sort=-cpus --format json",
        "pbslife jobs --user bob,alice --name pl*&=+é --since 2026-01 --format csv",
        "pbslife jobs --state sleeping",
        "pbslife jobs --name " + "*" * 9,
        "pbslife usage --by day,account --format json",
        "pbslife reservations --format json",
        "pbslife reservations --occurrences",
        "pbslife trace 2[]",
        "pbslife trace R6 --format json",
        "pbslife trace 1",
        "pbslife trace 404",
        "pbslife why 2[]",
        "pbslife why 1",
        "pbslife why 404",
        "pbslife why --user bob --since 2026-01 --format json",
        "pbslife wait 8 4.mars",
        "pbslife events",
        "pbslife events --job 2 --type queued --format json",
        "pbslife events --user bob --format csv",
        "pbslife usage --by node,year,group --sort=-jobs",
        "sbank balance statement -A",
        "sbank balance statement -u alice -s 2026-01-02 --format json",
        "sbank balance statement -b chem",
        "sbank balance statement -a absent",
        "sbank balance request -u alice -t 5 -v",
        "sbank project list --format json",
        "sbank transactions -a chem --format csv",
        "sbank committed",
        "sbank deposits",
        "sbank user list",
        "sbank rate list",
        "sbank cluster list",
    ],
)
def test_a_command_answers_as_on_the_servers_host(
    site, login_node, one_row_pages, monkeypatch, tmp_path, command
):
    (tmp_path / "server.toml").write_text(f'store = "{site.store.location}"\ntimezone = "UTC"\n')
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "server.toml"))
    local = run(*command.split())
    assert local.returncode in (0, 1), local.stderr
    login_node(site)
    remote = run(*command.split())
    assert (remote.returncode, remote.stdout, remote.stderr) == (local.returncode, local.stdout, local.stderr)


@pytest.fixture
def shared_account(api, login_node):
    """Alice's login node. She and bob are in chem, and bob alone in classified."""
    bank = Bank(api.store)
    bank.create("chem", 100, members=["alice", "bob"])
    bank.create("classified", 100, members=["bob"])
    bank.feed(
        *whole_job("1.mars", START, 1),
        *whole_job("2.mars", START, 4, user="bob", account="CHEM", queue="secret"),
        *whole_job("3.mars", START, 8, user="bob", account="classified"),
        *whole_job("4.mars", START, 16, account="CLASSIFIED"),
    )
    login_node(api, "user", "alice")


def test_another_members_running_job_leaves_no_row(api, login_node):
    bank = Bank(api.store)
    bank.create("chem", 100, members=["alice", "bob"])
    bank.feed(*whole_job("1.mars", START, 1), *whole_job("2.mars", START, 4, user="bob")[:-1])
    for role, user, shown in (("admin", None, {"alice", "bob"}), ("user", "alice", {"alice"})):
        login_node(api, role, user)
        assert {row["user"] for row in listing("pbslife", "usage", "--by", "user,account")} == shown


@pytest.mark.parametrize(
    ("options", "hours", "note"),
    [
        ("--account chem", {"bob": 4, "alice": 1}, ""),
        ("--account Chem --by account", {"chem": 5}, ""),
        ("--account chem --user bob", {"bob": 4}, ""),
        (
            "--by account",
            {"CLASSIFIED": 16, "chem": 5},
            "everyone's use of chem, and otherwise only alice's own",
        ),
        ("--account classified", {"alice": 16}, "only the use of alice"),
        ("--account chem --by queue", {"workq": 1}, "only alice's own use"),
        ("--account chem --queue secret", {}, "only alice's own use"),
        ("--by user", {"alice": 17}, "only alice's own use"),
        ("--user alice", {"alice": 17}, ""),
    ],
)
def test_a_member_gets_the_accounts_whole_use_or_is_told_that_it_is_not(shared_account, options, hours, note):
    reply = run("pbslife", "usage", *options.split(), "--format", "json")
    rows = json.loads(reply.stdout)
    assert {next(iter(row.values())): row["cpu_hours"] for row in rows} == hours
    assert note in reply.stderr and bool(note) == bool(reply.stderr)
    assert all(row["max_wait_seconds"] is None for row in rows if row.get("user") == "bob")


def test_a_member_is_told_that_anothers_default_account_is_private(shared_account):
    refused = run("sbank", "user", "account", "-u", "bob")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "only bob and admins may see bob's default account" in refused.stderr
    assert run("sbank", "user", "account", "-u", "alice").stdout.lower() == "chem\n"


def test_every_listing_that_is_kept_to_the_caller_says_so(shared_account):
    for command in (
        *("pbslife jobs --account chem", "pbslife reservations", "pbslife trace 2"),
        *("sbank transactions -a chem", "sbank user list -a chem", "sbank committed -j 2"),
        *("sbank balance statement -A", "sbank project list", "sbank deposits", "sbank committed"),
    ):
        assert re.search("this shows only.* alice", run(*command.split()).stderr), command
    for command in ("pbslife jobs -u alice", "sbank balance statement", "sbank deposits -a chem"):
        assert run(*command.split()).stderr == "", command


def test_money_does_not_move_from_a_login_node(site, login_node):
    login_node(site)
    reply = run("sbank", "deposit", "-c", "mars", "-a", "chem", "-t", 5)
    assert reply.returncode == 1 and "needs the store itself" in reply.stderr


def test_a_script_is_priced_with_or_without_a_bank(site, login_node, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\n#PBS -l select=2:ncpus=4\n#PBS -l walltime=3:00:00\ntrue\n")
    with Store(tmp_path / "empty.db", create=True) as empty, serving(empty) as without:
        for api in (site, without):
            login_node(api, "user", "alice")
            assert run("sbank", "time", "estimatescript", "-s", script).stdout == "24\n"


def test_munge_over_verified_tls(site_store, login_node, munge_socket, tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    me = pwd.getpwuid(os.geteuid()).pw_name
    keys = {"munge_socket": munge_socket, "server_user": me}
    settings = {"munge_socket": munge_socket, "cert_file": str(tmp_path / "server.pem")}
    with serving(site_store, **settings, admins=[me]) as api:
        login_node(api, None, **keys)
        assert "its certificate is not trusted" in run("pbslife", "jobs").stderr
        login_node(api, None, **keys, ca_file=tmp_path / "ca.pem")
        assert [job["id"] for job in listing("pbslife", "jobs", "2[1]", "4")] == ["2[1].mars", "4.mars"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"url": "http://pbs.example.org"}, "must begin with https://"),
        ({"url": "pbs:8742"}, "url must be an address"),
        ({"url": "https://pbs.example.org/api"}, "must have only a host and port"),
        ({"token_file": "/absent"}, "token_file names a file that cannot be read"),
        ({"token": "x"}, "token is not a setting"),
        ({"role": "monitor"}, "reads only /metrics and /health"),
        ({"role": None, "server_user": "no such"}, "server_user must be a uid"),
        ({"role": None, "munge_socket": "/absent"}, "(?i)munge"),
    ],
)
def test_a_wrong_setting_is_explained(site, login_node, keys, message):
    login_node(site, **keys)
    reply = run("pbslife", "jobs", "--format", "json")
    assert (reply.returncode, reply.stdout) == (1, "")
    assert re.search(message, reply.stderr)


def test_a_server_that_is_down_is_named(site_store, login_node):
    with serving(site_store) as api:
        login_node(api)
    assert f"cannot reach `pbslife serve` at {api.url}: Connection refused" in run("pbslife", "jobs").stderr


def test_a_store_that_is_named_and_readable_wins(request):
    example = tomllib.loads((request.config.rootpath / "deploy" / "login-node.toml").read_text())
    assert parse_config(example).asks_server()
    assert not Config().asks_server()
    assert not replace(parse_config(example), store="/absent").asks_server()
    assert not parse_config(example | {"store": __file__}).asks_server()
    assert parse_config(example | {"store": "/absent"}).asks_server()
