"""What a user is told must not depend on what others have in the store."""

import json
import os
import pwd
import re
import subprocess
import sys
from itertools import combinations

import pytest

from pbslife.store.database import Store
from tests.support.bank import DAY, HOUR, START, queued, whole_job
from tests.support.serving import fill_site, serving

IDS = ["1", "2[1]", "R3", "4.mars", "5", "5[1]", "6", "R6"]
PROBES = {
    "id": IDS,
    "ids": [IDS],
    "job": ["4", ["5", "R6"]],
    "user": ["bob"],
    "author": ["pbslife"],
    "users": [["bob", "alice"]],
    "account": ["Classified", "chem"],
    "accounts": ["classified"],
    "names": ["*", "class*"],
    "nodes": ["*"],
    "period": ["2026-01"],
    "parent": ["classified"],
    "appointed": ["true"],
    "unit": ["cpu-hours"],
    "state": ["ok"],
    "ahead": ["true"],
    "before": [10**6],
    "ended": ["true"],
    "queues": ["R6"],
    "states": [["queued", "running"], "?"],
    "outcomes": [["running", "finished"]],
    "exit_statuses": [0],
    "subjobs": ["true"],
    "by": [
        ["user", "account", "queue", "project", "cluster", "day"],
        ["account", "group"],
        ["account", "node"],
    ],
    "cloudevents": ["true"],
    "sort": ["-cpus", "?"],
    "types": ["*", "site", "requested"],
    "cluster": ["venus"],
    "since": [START + 5 * DAY],
    "until": [START + 100],
    "submitted_at": [START + 9 * DAY],
    "limit": [3],
    "offset": [1],
    "search": ["class", "4"],
    "first_index": [1],
    "last_index": [1],
    "members": ["false"],
    "singles": [9],
    "imported": ["true"],
}
NOT_FILTERS = {"cpus", "title", "page_size", "timezone", "columns", "projects", "after", "before"}


def answers(api):
    """Alice's answer to each route, with each filter aimed at bob. Serial numbers are blanked."""
    alice, found = api.caller("user", "alice", name="alice"), {}
    for path, item in api.server.app.openapi()["paths"].items():
        if "get" not in item or path.endswith(("live", "}")):
            continue
        names = [parameter["name"] for parameter in item["get"].get("parameters", [])]
        needed = {"id": "1"} if "id" in names else {"account": "chem"} if "daily" in path else {}
        probes = [{name: value} for name in names if name not in NOT_FILTERS for value in PROBES[name]]
        for probe in [{}, *probes]:
            reply = alice(path, params=needed | probe)
            text = re.sub(r'"(sequence|after|id)": ?"?\d+"?(?=[,}])', "", reply.text)
            text = re.sub(r'"end": ?\d+, ?"complete": ?false', "", text)  # It is the present.
            text = re.sub(r'"time": ?\d+(?=, ?"balance_hours")', "", text)
            found[path, str(probe)] = (reply.status_code, text)
    return found


def test_no_route_filter_or_error_shows_that_another_user_exists(store, tmp_path):
    fill_site(store)
    with Store(tmp_path / "alone.db", create=True) as alone:
        fill_site(alone, second=None)
        with serving(store) as together_api, serving(alone) as alone_api:
            together, by_herself = answers(together_api), answers(alone_api)
            assert "classified" in together_api.caller("admin")("/v1/jobs").text
    assert {key: text for key, text in together.items() if text != by_herself[key]} == {}
    for path in ("/v1/jobs", "/v1/trace", "/v1/events", "/v1/transactions"):
        assert "1.mars" in together[path, "{}"][1]


def test_members_of_one_account_see_each_others_totals_and_not_jobs(store):
    bank = fill_site(store)
    bank.create("shared", 500, members=["alice", "bob"])
    start, bobs = START + 11 * DAY + 4321, {"user": "bob", "account": "shared"}
    bank.feed(
        *whole_job("71.mars", start, 2, **bobs), *(queued(f"{n}.mars", start, **bobs) for n in (72, 73))
    )
    bank.refund("4.mars", to="shared")
    with serving(store) as api:
        alice = api.caller("user", "alice")
        [balance] = alice("/v1/balances?account=shared").json()["items"]
        assert balance["users"] == {"alice": 0, "bob": 2}
        assert [row["hours"] for row in alice("/v1/commitments?account=shared").json()["items"]] == [2]
        for path in (
            "transactions",
            "commitments",
            "deposits",
            "balances",
            "users",
            "jobs",
            "usage",
            "events",
        ):
            reply = alice(f"/v1/{path}")
            assert reply.ok
            assert not re.search(rf"\b(7\d|4)\.mars|classified|{start}", reply.text), path


def test_no_period_or_zone_tells_a_member_when_in_a_day_another_ran(tmp_path):
    day = START + 11 * DAY
    edges = [day - 1, day, day + HOUR, day + HOUR + 1, day + 13 * HOUR, day + DAY, 2**62]
    paths = [f"usage?accounts=shared&since={since}&until={until}" for since, until in combinations(edges, 2)]
    paths += [f"usage?by=account&until={edge}" for edge in (-(2**62), *edges)]
    paths += [f"balances?account=shared&since={edge}" for edge in edges]
    paths += [f"usage?by=account&by=day&timezone={zone}" for zone in ("Asia/Tokyo", "America/Denver")]

    def told(start, hours, cpus):
        with Store(tmp_path / f"{start}.db", create=True) as store:
            bank = fill_site(store)
            bank.create("shared", 500, members=["alice", "bob"])
            bank.feed(*whole_job("71.mars", start, hours, cpus=cpus, user="bob", account="shared"))
            with serving(store) as api:
                alice = api.caller("user", "alice")
                replies = [alice(f"/v1/{path}") for path in paths]
                exact = api.caller("admin")(f"/v1/usage?accounts=shared&since={start}&until={start + 1}")
        assert [row["cpu_seconds"] for row in exact.json()["items"]] == [cpus]
        assert all(reply.ok for reply in replies)
        return {path: reply.json() for path, reply in zip(paths, replies, strict=True)}

    early, late = told(day + HOUR, 2, 4), told(day + 20 * HOUR, 2, 4)
    assert early == late
    second = early[f"usage?accounts=shared&since={day + HOUR}&until={day + HOUR + 1}"]
    whole = early[f"usage?accounts=shared&since={day}&until={day + DAY}"]
    assert [row["cpu_hours"] for row in whole["items"]] == [8]
    assert second["items"] == whole["items"]
    assert "whole days in UTC" in second["note"]
    assert whole["note"] is None


COMMANDS = [
    "pbslife jobs --format json",
    "pbslife jobs --subjobs --user {other} --format json",
    "pbslife reservations --format json",
    "pbslife usage --by user,account --format json",
    *(f"pbslife trace {job} --format json" for job in ("1", "4", "5", "R3", "R6", "8")),
    "sbank balance statement --all --format json",
    "sbank balance statement --all --user {other} --format json",
    "sbank project list",
    "sbank balance statement -a {foreign}",
    "pbslife jobs --store {store}",
]
# A first pass as root loads the code, which may lie where the user cannot read it.
AS_USER = """
import json, os, pwd, sys
from tests.support.cli import run
user, commands = pwd.getpwnam(sys.argv[1]), [line.split() for line in sys.argv[2:]]
for command in commands:
    run(*command)
os.setgroups([]), os.setgid(user.pw_gid), os.setuid(user.pw_uid)
os.environ.update(USER="root", LOGNAME="root")
replies = [run(*command) for command in commands]
print(json.dumps([[reply.returncode, reply.stdout, reply.stderr] for reply in replies]))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two Unix users")
def test_two_unix_users_on_a_login_node(tmp_path, munge_socket, request):
    first, second = (pwd.getpwnam(name).pw_name for name in ("daemon", "nobody"))
    with (
        Store(tmp_path / "pbslife.db", create=True) as store,
        serving(store, munge_socket=munge_socket) as api,
    ):
        fill_site(store, first, second)
        settings = os.path.join(os.path.dirname(munge_socket), "login-node.toml")
        with open(settings, "w") as file:
            file.write(
                f'[client]\nurl = "{api.url}"\nmunge_socket = "{munge_socket}"\nserver_user = "root"\n'
            )
        os.chmod(settings, 0o644)

        def session(user, **names):
            typed = [command.format(store=store.location, **names) for command in COMMANDS]
            command = [sys.executable, "-c", AS_USER, user, *typed]
            environment = os.environ | {"PBSLIFE_CONFIG": settings}
            return json.loads(subprocess.check_output(command, env=environment, cwd=request.config.rootpath))

        firsts = session(first, other=second, foreign="classified")
        seconds = session(second, other=first, foreign="chem")

    assert [job["id"] for job in json.loads(firsts[0][1])] == ["1.mars", "2[].mars", "8.mars"]
    assert [job["id"] for job in json.loads(seconds[0][1])] == ["4.mars", "5[].mars", "7.mars", "1.mars"]
    assert [code for code, *_ in firsts] == [0, 0, 0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0, 1, 1]
    assert [code for code, *_ in seconds] == [0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 1, 1]
    assert "is a member of no account" in firsts[-2][2] and "is a member of no account" in seconds[-2][2]
    assert f"only {first}'s own jobs" in firsts[0][2]
    assert not re.search(f"classified|{second}", str(firsts[:-2]))
    assert not re.search("chem|plain", str(seconds[:-2]))
