"""What `--help` lists, and what a command loads."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from pbslife.cli import main as pbslife_main
from pbslife.cli.sbank import main as sbank_main
from pbslife.store.database import Store
from tests.support.cli import run
from tests.support.people import running_centre


def loaded(line, **environment):
    program, *arguments = line.split()
    command = [sys.executable, "-X", "importtime", Path(sys.executable).with_name(program), *arguments]
    reply = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    return set(re.findall(r"^import time:.*\| +(\S+)$", reply.stderr, re.MULTILINE))


@pytest.mark.parametrize("menu", [pbslife_main.MENU, sbank_main.MENU], ids=lambda menu: menu.program)
def test_help_lists_every_command_and_loads_none(menu):
    listed = re.findall(r"^\W ([a-z]+)  ", run(menu.program, "--help").stdout, re.MULTILINE)

    assert sorted(listed) == sorted(typer.main.get_command(menu.whole_app()).commands)
    assert loaded(f"{menu.program} --help").isdisjoint({"sqlalchemy", "requests", "pbslife.config"})


def test_a_misspelt_command_gets_a_suggestion():
    reply = run("pbslife", "jbos")

    assert reply.returncode == 2
    assert "Did you mean 'jobs'" in reply.stderr


def test_a_command_after_two_dashes_is_run():
    assert run("sbank", "--", "version").stdout == run("sbank", "version").stdout != ""


def test_a_users_commands_on_a_login_node_load_no_sqlalchemy(tmp_path):
    location = str(tmp_path / "pbslife.db")
    with Store(location, create=True) as store, running_centre(store, location, tmp_path) as centre:
        for line in (
            *(
                f"pbslife {name}"
                for name in ("jobs", "why", "runs", "reservations", "usage", "events", "nodes")
            ),
            *(f"sbank {name}" for name in ("balance statement", "statement", "transactions", "project list")),
        ):
            modules = loaded(line, **centre.user("alice").environment)
            assert ("requests" in modules, "sqlalchemy" in modules) == (True, False), line


def test_listing_a_stores_jobs_loads_neither_other_queries_nor_the_fold(tmp_path):
    Store(tmp_path / "pbslife.db", create=True).close()
    modules = loaded(f"pbslife jobs --user alice --store {tmp_path}/pbslife.db")

    assert "pbslife.history.queries.jobs" in modules
    assert modules.isdisjoint({"pbslife.history.queries.usage", "pbslife.history.jobs", "alembic"})


def test_a_listing_with_standard_output_closed_ends_quietly(tmp_path):
    Store(tmp_path / "pbslife.db", create=True).close()
    line = f"{Path(sys.executable).with_name('pbslife')} jobs --format csv --store {tmp_path}/pbslife.db >&-"

    reply = subprocess.run(line, shell=True, capture_output=True, text=True)

    assert (reply.returncode, reply.stderr) == (0, "")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [("pbslife store rebuild 2>&-", 0, "0"), ("pbslife trace 9 2>&-", 1, ""), ("sbank sync - <&-", 1, "")],
)
def test_closing_another_stream_breaks_nothing(tmp_path, words, status, said):
    location = tmp_path / "pbslife.db"
    Store(location, create=True).close()
    run("sbank", "cluster", "create", "-c", "mars", "--store", location)
    line = f"{Path(sys.executable).parent}/{words} --store {location}"

    reply = subprocess.run(line, shell=True, capture_output=True, text=True)

    assert reply.returncode == status
    assert said in reply.stdout if said else not reply.stdout
    assert "Traceback" not in reply.stderr
