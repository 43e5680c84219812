"""What `why`, `trace` and `jobs` say of a job's use, and when there is advice."""

from pathlib import Path

import pytest

from tests.support import cli
from tests.support.bank import START, Bank, queued, whole_job
from tests.support.bank import ended as ended_record
from tests.support.history import HOUR, Site, with_fields
from tests.support.logs import ended, line, started
from tests.support.logs import queued as queued_line

POLICY = Path(__file__).parents[3] / "examples" / "policies" / "cpu-and-gpu.toml"
ASKED = "Resource_List.mem=64gb Resource_List.walltime=10:00:00 Resource_List.nodect=1"


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def run(job="1.mars", seconds=HOUR, mem="1945mb", cput=HOUR, asked=ASKED, start=0, more="", **end):
    used = f"{asked} resources_used.mem={mem} resources_used.cput={cput} {more}"
    return started(start, job, asked, cpus=8) + with_fields(
        ended(start + seconds, job, start, cpus=8, **end), used
    )


def told(site, cause, job="1"):
    return [(row["text"], row["next_step"]) for row in site.rows("why", job) if row["cause"] == cause]


def test_a_wasteful_job_is_told_what_to_ask_for(site):
    assert site.load(run()).text("why", "1").splitlines() == [
        "Job 1.mars (job) finished at 2026-03-02 11:00.",
        "  The job ran to its end, and reported no error.",
        "  It used 1 h of its 10 h of walltime (10%), 12% of its cpu time"
        " and 1.9 GB of its 64 GB of memory (3%).",
        "  It used only 1.9 GB of its 64 GB.",
        "    Next: For the same work, ask for mem=3gb.",
        "  It used only one cpu's worth of its 8 cpus.",
        "    Next: Ask for ncpus=1, or tell the program to use them all.",
        "  It used only 1 h of its 10 h.",
        "    Next: For the same work, ask for walltime=02:00:00. It may start sooner.",
    ]
    assert "ask for mem=3gb" in site.text("trace", "1")
    shares = site.values("efficiency memory_efficiency walltime_efficiency", "jobs", "--efficiency")
    assert shares == [(0.125, 0.0297, 0.1)]


@pytest.mark.parametrize(
    "log",
    [
        run(status=1),
        run(seconds=300, cput=300),
        run(asked=ASKED.replace("nodect=1", "nodect=2")),
        run(letter="R") + run(start=2 * HOUR, count=2),
        run(seconds=3 * HOUR, mem="30gb", cput=12 * HOUR),
        run(seconds=3 * HOUR, mem="0kb", cput=0),
    ],
    ids=["failed", "short", "two chunks", "rerun", "fair", "not measured"],
)
def test_no_advice_unless_it_is_sure(site, log):
    assert told(site.load(log), "advice") == []
    assert told(site, "use")


@pytest.mark.parametrize(
    ("second", "walltime", "share"),
    [("10:00:00", "1 h of its 10 h of walltime (10%)", 0.1), ("02:00:00", "1 h of walltime", 0.5)],
)
def test_an_altered_array_is_judged_by_what_its_subjobs_asked_for(site, second, walltime, share):
    site.load(
        queued_line(0, "1[].mars", f"array_indices=1-3 {ASKED}", cpus=8),
        run("1[1].mars"),
        line(HOUR + 1, "a", "1[].mars", f"Resource_List.walltime={second}"),
        run("1[2].mars", start=2 * HOUR, asked=ASKED.replace("10:00:00", second)),
        line(4 * HOUR, "a", "1[].mars", "Resource_List.walltime=00:30:00"),
        line(4 * HOUR + 1, "a", "1[].mars", "Resource_List.mem=1gb"),
    )
    assert site.values("walltime_seconds memory_bytes", "jobs") == [(1800, 1 << 30)]
    assert site.values("walltime_efficiency memory_efficiency", "jobs") == [
        (share, pytest.approx(0.03, 0.02))
    ]
    [(spread, _)] = told(site, "use")
    assert spread.startswith(f"Each subjob used {walltime}, 12% of its cpu time and 1.9 GB of its 64 GB")


def test_an_array_gives_its_spread_and_advice_that_fits_every_subjob(site):
    site.load(
        queued_line(0, "1[].mars", f"array_indices=1-2 {ASKED}", cpus=8),
        run("1[1].mars"),
        run("1[2].mars", seconds=2 * HOUR, mem="10gb", cput=16 * HOUR),
    )
    [(spread, _)] = told(site, "use")
    assert spread == (
        "Each subjob used 1 h to 2 h of its 10 h of walltime (10% to 20%), 12% to 100% of its cpu time"
        " and 1.9 GB to 10 GB of its 64 GB of memory (3% to 16%)."
    )
    steps = " ".join(step for _, step in told(site, "advice"))
    assert "mem=15gb" in steps and "walltime=04:00:00" in steps and "ncpus" not in steps
    assert told(site, "advice", "1[1]") == []
    assert site.values("memory_efficiency walltime_efficiency", "jobs") == [
        pytest.approx((10 / 64, 0.2), abs=1e-4)
    ]


def test_gpu_use_and_energy_are_read_from_the_resources_that_the_site_names(site, tmp_path, monkeypatch):
    asked = f"{ASKED} Resource_List.ngpus=1"
    site.load(
        run(asked=asked, letter="R", more="resources_used.busy=100 resources_used.energy=0.5"),
        run(
            asked=asked,
            start=2 * HOUR,
            seconds=3 * HOUR,
            count=2,
            more="resources_used.busy=20.0 resources_used.energy=2",
        ),
    )
    assert site.values("gpu_efficiency energy_kwh", "jobs") == [(None, None)]
    (tmp_path / "site.toml").write_text('[efficiency]\ngpu_percent = "busy"\nenergy_kwh = "energy"')
    monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "site.toml"))
    assert site.rows("jobs", "--columns", "energy_kwh,gpu_efficiency") == [
        {"energy_kwh": 2.5, "gpu_efficiency": 0.4}
    ]
    assert [text for text, _ in told(site, "use")[1:]] == [
        "Its gpus were busy 40% of the time.",
        "It took 2.5 kWh.",
    ]


def test_the_charge_is_the_ledgers_less_refunds(store, store_location):
    bank = Bank(store)
    bank.create("chem", 100)
    bank.feed(
        *whole_job("1.mars", START, 2, cpus=4),
        queued("10[].mars", START, more="array_indices=1-2"),
        *whole_job("10[1].mars", START, 1)[1:],
        *whole_job("10[2].mars", START, 2)[1:],
        queued("11.mars", START),
    )
    bank.refund("1.mars", hours=3)
    rows = cli.listing("pbslife", "jobs", "--store", store_location)
    assert [row["charged_hours"] for row in rows] == [5, 3, None]
    assert [row["charged_unit"] for row in rows] == ["cpu-hours", "cpu-hours", None]
    assert "It was charged 5 cpu-hours." in cli.run("pbslife", "why", "1", "--store", store_location).stdout


def test_charges_in_different_units_are_not_added(store, store_location):
    def typed(line):
        done = cli.run(*line.split(), "--store", store_location)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def charges():
        rows = cli.listing("pbslife", "jobs", "--efficiency", "--store", store_location)
        return [(row["charged_hours"], row["charged_unit"]) for row in rows]

    bank = Bank(store)
    typed(f"sbank policy apply {POLICY}")
    bank.create("chem", 100)
    bank.deposit("chem", 100, unit="gpu-hours")
    gpus = {"more": "Resource_List.ngpus=2 Resource_List.select=1:ncpus=1:ngpus=2"}
    on_gpus = {"vnode": "(mars:ncpus=1:ngpus=2)", **gpus}
    bank.feed(
        queued("1.mars", START, **gpus),
        ended_record("1.mars", START, 3, **on_gpus),
        queued("10[].mars", START, more="array_indices=1-2"),
        ended_record("10[1].mars", START, 1),
        ended_record("10[2].mars", START, 2, **on_gpus),
    )
    assert charges() == [(6, "gpu-hours"), (None, "(several)")]
    assert "It was charged 6 gpu-hours." in typed("pbslife why 1")
    assert "in several units, which `sbank transactions -j '10[].mars'` lists." in " ".join(
        typed("pbslife why 10[]").split()
    )
    bank.refund("10[2].mars")
    assert charges()[1] == (1, "cpu-hours")
