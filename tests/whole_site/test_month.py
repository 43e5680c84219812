"""An allocations manager's March at a whole site, from the spreadsheet to the invoices."""

import json
import os
import shlex
from contextlib import contextmanager
from unittest import mock

from pbslife.store.database import Store
from tests.support import cli
from tests.support.serving import serving
from tests.support.smtp import smtp, text_of  # noqa: F401
from tests.whole_site.site import whole_site

HOUR = 3600
POLICY = """
[units.su]
label = "service units"
price = 0.5
currency = "EUR"
when_empty = { credit = 10, queue = "backfill", sub_accounts = "refuse" }

[[tariffs]]
queues = ["backfill"]
sum = { ncpus = 0.5 }

[[tariffs]]
sum = { ncpus = %d }
"""
SHEET = """\
Spring round;;;;;;
Account;Parent;PI;Members;Award;Amount;End
chem;;alice;alice;spring;200;30.06.2026
lab1;chem;;bob;spring;60;30.06.2026
lab2;chem;;bob;spring;10;30.06.2026
geo;;dave;dave;pilot;20;31.03.2026
"""
FIGURES = (
    "opening",
    "deposits",
    "charges",
    "refunds",
    "expired",
    "transfers",
    "corrections",
    "closing",
    "cost",
)


def run_job(site, user, options, hours, walltime=None):
    """Returns its id, or None if it is refused."""
    limit = f"-l walltime={walltime or hours}:00:00"
    return site.pbs(user, f"qsub {options} {limit} -- /bin/sleep {hours * HOUR}")


def write(site, name, text):
    (site.folder / name).write_text(text)
    return site.folder / name


@contextmanager
def login_node(site, user):
    """Gives a function that types a command there as that user."""
    token = write(site, "token", site.admin(f"pbslife token create {user} --user {user} --write"))
    token.chmod(0o600)
    with Store(site.host.store_location) as store, serving(store, writes=True) as api:
        config = write(site, "login.toml", f'[client]\nurl = "{api.url}"\ntoken_file = "{token}"\n')

        def type_command(line):
            with mock.patch.dict(os.environ, PBSLIFE_CONFIG=str(config)):
                return cli.run(*shlex.split(line))

        yield type_command


def statement(site, period):
    rows = site.listing(f"sbank statement -A --period {period}")
    return {row["account"]: tuple(float(row[name]) for name in FIGURES) for row in rows}


def test_a_month_from_the_spreadsheet_to_the_invoices(tmp_path, smtp):  # noqa: F811
    with whole_site(1, tmp_path, more_config=smtp.settings(kinds=["fallback", "statements"])) as site:
        site.qmgr("create queue backfill queue_type=execution,priority=-100,enabled=true,started=true")
        site.admin("sbank cluster create -c mars")
        site.admin(f"sbank policy apply {write(site, 'policy.toml', POLICY % 2)}")
        for _ in range(2):
            site.admin(f"sbank sync {write(site, 'awards.csv', SHEET)}")
        site.deploy()
        site.wait(1)

        # The bank only charges, and notes what it would refuse.
        site.pbs("carol", "qdel " + run_job(site, "carol", "-h -A chem", 1))
        site.wait(1)
        assert [(row["outcome"], row["user"]) for row in site.listing("sbank refusals")] == [
            ("would be refused", "carol")
        ]
        site.admin("sbank cluster set --mode enforce")
        site.wait(1)

        # The PI runs her account from a login node.
        assert not run_job(site, "bob", "-A lab2 -l ncpus=4", 2)
        with login_node(site, "alice") as as_alice:
            for line in (
                "transfer -a lab1 --to lab2 -t 20",
                "project useradd -a lab1 -u carol",
                "cap -a lab1 -u carol -t 8",
            ):
                assert as_alice(f"sbank {line}").returncode == 0
            assert as_alice("sbank transfer -a geo --to lab2 -t 1").returncode == 1
            site.wait(1)
            bobs = run_job(site, "bob", "-A lab2 -l ncpus=4", 2)
            carols, over_cap = (run_job(site, "carol", "-l ncpus=2", 2) for _ in range(2))
            assert (bool(carols), over_cap) == (True, None)
            site.wait(3 * HOUR)
            assert {row["id"] for row in json.loads(as_alice("pbslife jobs --format json").stdout)} >= {
                bobs,
                carols,
            }

        # geo uses its credit, then the fallback queue, and then a pass.
        daves = [run_job(site, "dave", "-l ncpus=7", 2), run_job(site, "dave", "-l ncpus=4", 2)]
        site.admin("sbank allow -a geo -u dave -t 10")
        site.wait(1)
        daves.append(run_job(site, "dave", "-l ncpus=1", 2))
        site.wait(400)
        assert [site.cluster.job(job).queue for job in daves] == ["workq", "backfill", "workq"]
        site.wait(2 * HOUR)

        # A node fails an hour into a job, which runs again.
        alices = run_job(site, "alice", "-l select=1:ncpus=5:host=n1", 2)
        site.wait(HOUR)
        site.cluster.stop_node("n1")
        site.wait(1)
        site.cluster.start_node("n1", keep_jobs=False)
        for _ in range(4):
            site.wait(HOUR)
        [lost, _] = (round(-row["hours"], 6) for row in site.listing(f"sbank transactions -j {alices}"))
        assert 10 <= lost < 10.1

        site.wait(30 * 24 * HOUR)
        march = statement(site, "2026-03")
        assert march["geo"] == (0, 20, 28 + 4 + 4, 0, 0, 0, 0, -16, 18)
        assert march["lab1"] == (0, 60, 8, 0, 0, -20, 0, 32, 4)
        assert march["lab2"] == (0, 10, 16, 0, 0, 20, 0, 14, 8)
        assert round(march["chem"][2] - lost, 6) == 8 + 16 + 20
        mail = smtp.take()
        assert [one["To"] for one in mail] == ["alice@uni.example"] * 3 + ["dave@uni.example"] * 2
        assert sum("backfill" in text_of(one) for one in mail[3:]) == 1

        # April's corrections leave March as it was invoiced.
        site.admin("sbank refund outage -n n1 --yes")
        site.admin(f"sbank move -j {carols} --to lab2")
        site.admin("sbank amend -a geo --award pilot -t 50 --end 2026-04")
        site.admin(f"sbank policy apply {write(site, 'policy.toml', POLICY % 1)} --start 2026-03")
        site.admin("sbank reprice --period 2026-03 -a geo --yes")
        site.wait(1)
        april = statement(site, "2026-04")
        assert statement(site, "2026-03") == march
        assert april["geo"] == (-16, 0, 0, 0, 0, 0, 30 + 14 + 2, 30, -8)
        assert april["lab2"] == (14, 0, 0, 0, 0, 0, -8, 6, 4)
        assert round(april["chem"][3], 6) == lost
        assert (site.listing("sbank audit"), site.complaints()) == ([], [])
