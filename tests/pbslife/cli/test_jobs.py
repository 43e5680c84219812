import csv
import io
import json
import re
import subprocess
import sys

import pytest

from tests.support.history import RECORDING, Site, with_fields
from tests.support.logs import DATA, T0, ended, queued, started


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


@pytest.mark.parametrize("name", ["lifecycle-master", "lifecycle-23.06"])
def test_recorded_jobs_have_the_right_state_runs_and_usage(site, name):
    folder = DATA / "recordings" / name
    rows = site.load(folder / "accounting").rows("jobs", "--subjobs")
    found = {
        row["id"].partition(".")[0]: {key: row[key] for key in ("state", "runs", "cpu_seconds")}
        for row in rows
    }
    assert found == json.loads((folder / "expected.json").read_text())


def test_comments_are_those_that_pbs_gave_and_those_that_it_lost(site):
    comments = dict(site.load(RECORDING / "accounting").values("id comment", "jobs", "--subjobs"))
    listing = (RECORDING / "qstat-xtf.txt").read_text(errors="replace").replace("\n\t", "")
    real = dict(re.findall(r"Job Id: (\S+)\n(?: .*\n)*?    comment = (Job run .*)", listing))
    del real["13[5].venus"]  # PBS dated it by the server's restart.
    assert len(real) == 10
    assert {name: comments[name] for name in real} == real
    assert comments["13[2].venus"] == "Job run at Thu Dec 31 at 05:21 on (venus:ncpus=4) and failed"
    assert comments["13[3].venus"].endswith("and terminated by bob@venus")
    assert comments["13[6].venus"] == "Subjob terminated"


def test_comment_tells_of_the_last_run_in_the_sites_zone(site):
    site.load(ended(60, "1.mars", 0, "R"), ended(7300, "1.mars", 7200, count=2, host="n2"))
    assert site.values("comment", "jobs", "--timezone", "Asia/Tokyo") == [
        ("Job run at Mon Mar 02 at 21:00 on (n2:ncpus=4) and finished",)
    ]


def test_filters(site):
    site.load(RECORDING / "accounting")
    for options, expected in {
        "--user bob": "13[]",
        "--user bob --subjobs --state terminated,failed": "13[2] 13[3] 13[6]",
        "--account chem --account fysik-åäö": "2 6 13[]",
        "--project chem": "5",
        "--queue R14": "15",
        "--name f?r*": "0",
        "--name First": "",
        "--name f_rst": "",
        "--exit-status -29,1": "2 12",
        "--since 2026-12-31T05:22:00": "13[] 15",
        "--until 2026-12-31T05:20:54": "0 1 2",
        "--cluster mars": "",
        "1 13": "1 13[]",
        "13[2] 15.venus": "13[2] 15",
        "--sort -cpu_hours,-id --limit 3": "13[] 10 9",
        "--sort exit_status --limit 1": "12",
        "--sort -exit_status --limit 1": "8",
        "--sort -id --subjobs --limit 3": "15 13[6] 13[5]",
    }.items():
        assert site.ids("jobs", *options.split()) == expected.split(), options


def test_node_is_a_whole_host_of_any_run_or_subjob(site):
    site.load(
        ended(10, "1.mars", 0, "R", host="n1"),
        ended(30, "1.mars", 20, count=2, host="n10"),
        ended(40, "2.mars", 0, host="n10/0+m5"),
        ended(50, "3[1].mars", 0, host="n1"),
        ended(50, "3[2].mars", 0, host="n2"),
    )
    assert site.ids("jobs", "--node", "n1") == ["1", "3[]"]
    assert site.ids("jobs", "--node", "n1", "--subjobs") == ["1", "3[1]"]
    assert site.ids("jobs", "--node", "m*") == ["2"]
    assert site.ids("jobs", "--node", "n*5") == []


def test_live_jobs_are_listed(site):
    site.load(queued(0, "1.mars"), queued(0, "2.mars"), started(5, "2.mars"))
    assert site.values("state wait_seconds", "jobs", "--since", "2030-01") == [
        ("queued", None),
        ("running", 5),
    ]


def test_columns_mean_the_same_in_every_format(site):
    site.load(with_fields(ended(5400, "1.mars", 0), "resources_used.cput=03:00:00 resources_used.mem=1536mb"))
    options = ("jobs", "--columns", "comment,ended_at,elapsed,cpu_hours,efficiency,used_memory")
    (row,) = site.rows(*options)
    assert list(row.values())[1:] == [T0 + 5400, "01:30:00", 6, 0.5, "1.5gb"]
    assert site.text(*options, "--format", "csv").endswith(
        ",2026-03-02 11:30:00+00:00,01:30:00,6.0,0.5,1.5gb\n"
    )
    assert site.text(*options).split()[-6:] == ["2026-03-02", "11:30:00", "01:30:00", "6.00", "50%", "1.5gb"]


def test_users_text_stays_text(site):
    site.load(ended(9, "1.mars", 0, account="=1+1\x1b[2J,x"))
    assert "\x1b" not in site.text("jobs") + site.text("trace", "1") + site.text("usage", "--by", "account")
    (row,) = csv.DictReader(io.StringIO(site.text("jobs", "--format", "csv")))
    assert row["account"] == "'=1+1\\x1b[2J,x"
    assert site.ids("jobs", "--account", "=1+1\x1b[2J,x") == ["1"]


def test_bad_options_are_explained_before_any_output(site):
    site.load(ended(9, "1.mars", 0))
    for options, message in {
        ("--columns", "id,colour"): "unknown column 'colour'; choose from id,",
        ("--sort", "comment"): "unknown column to sort by",
        ("--state", "R"): "choose from queued, running",
        ("--exit-status", "zero"): "whole number",
        ("--since", "2026-04", "--until", "2026-03"): "the period is empty",
        ("--user", "\udcff"): "UTF-8",
        ("--name", "*a*a*a*a*b"): "at most 4 stars",
        ("--limit", "9" * 30): "too large",
    }.items():
        reply = site.run("jobs", "--format", "csv", *options)
        assert (reply.returncode, reply.stdout) == (1, ""), options
        assert message in reply.stderr


@pytest.mark.parametrize(("query", "other"), [("jobs", "usage"), ("usage", "jobs")])
def test_queries_start_without_heavy_imports(tmp_path, query, other):
    site = Site(str(tmp_path / "pbslife.db"), tmp_path).load(ended(9, "1.mars", 0))
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    code += "; from pbslife.cli.main import main; main()"
    command = [sys.executable, "-c", code, query, "--store", site.location]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert f"pbslife.history.queries.{query}" in loaded
    assert not loaded & {f"pbslife.history.queries.{other}", "pbslife.history.pruned"}
    assert not loaded & {"jinja2", "alembic", "requests", "fakepbs", "rich.console"}
