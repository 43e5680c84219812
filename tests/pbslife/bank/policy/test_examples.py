"""Each example policy, from a refusal to a charge. These run on a real server too."""

from pathlib import Path

import pytest

from tests.support.gate import HOUR
from tests.support.receiver import wait_for

EXAMPLES = Path(__file__).parents[4] / "examples" / "policies"
NORMAL = "-q normal -l select=1:ncpus=8:mem=128gb -l walltime=5:00:00"
VOLTA = "-q gpuvolta -l select=1:ncpus=12:ngpus=1:mem=380gb -l walltime=5:00:00"


def adopt(site, name, *queues):
    for queue in queues:
        site.add_queue(queue, started=True)
    return site.sbank(f"policy apply {EXAMPLES / name}.toml")


def hourly_charge(site, options, user="alice"):
    """Run a short job. Returns its charge's account and unit, and the amount for an hour."""
    job = site.submit(options, user=user, seconds=3)

    def charges():
        site.collect(after=1)
        return site.rows(f"transactions -j {job}")

    wait_for(charges, 60)
    [charge], [run] = charges(), site.pbslife_rows(f"runs {job}")
    return (
        charge["account"],
        charge["unit"],
        pytest.approx(-charge["hours"] * HOUR / run["run_seconds"], abs=0.001),
    )


def test_service_units(site, tmp_path):
    assert "in service units, with 4 tariffs" in adopt(site, "service-units", "normal", "express", "gpuvolta")
    assert "chem has 300 service units available" in site.sbank("deposit -a chem -t 300")
    site.collect()
    assert "chem has 300 service units available; this job needs 320 " in site.refusal(f"qsub {NORMAL}")
    assert "this job needs 716.24 " in site.refusal(f"qsub {VOLTA}")
    assert "this job needs 960 " in site.refusal(f"qsub {NORMAL.replace('normal', 'express')}")

    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/sh\n#PBS {VOLTA}\ntrue\n")
    [estimate] = site.rows(f"balance checkscript -s {script} -u alice")
    assert (round(estimate["requested_hours"], 2), estimate["unit"]) == (716.23, "service-units")

    site.sbank("deposit -a chem -t 700 --unit SU")
    site.collect()
    assert hourly_charge(site, NORMAL) == ("chem", "service-units", 320 / 5)
    assert hourly_charge(site, VOLTA) == ("chem", "service-units", 716.23 / 5)
    assert site.findings() == []


@pytest.mark.fake_only
@pytest.mark.parametrize(("options", "cost"), [(NORMAL, 320), (VOLTA, 716.23)])
def test_five_hours_cost_what_nci_publishes(site, options, cost):
    adopt(site, "service-units", "normal", "gpuvolta")
    site.sbank("deposit -a chem -t 1000")
    site.collect()
    site.submit(options, seconds=5 * HOUR)
    assert round(site.committed("chem", "service-units"), 2) == cost
    site.collect(after=6 * HOUR)
    assert [round(row["hours"], 2) for row in site.rows("transactions")] == [1000, -cost]


def test_booking_is_no_way_round_a_dear_queue(site):
    adopt(site, "service-units", "normal", "express", "gpuvolta")
    site.sbank("deposit -a chem -t 300")
    site.collect()
    booking = f"pbs_rsub -R {site.stamp(HOUR)} -D 5:00:00 -l select=1:"
    assert "this reservation needs 960 " in site.refusal(booking + "ncpus=8:mem=128gb")
    assert "this reservation needs 716.24 " in site.refusal(booking + "ncpus=12:ngpus=1:mem=380gb")
    site.run(booking + "ncpus=4:ngpus=1")
    assert site.committed("chem", "service-units") == 3 * 4 * 5


def test_cpu_and_gpu(site):
    adopt(site, "cpu-and-gpu", "preempt")
    site.sbank("deposit -a chem -t 1000")
    site.collect()
    gpus = "-l select=1:ncpus=16:ngpus=2 -l walltime=10:00:00"
    assert "chem has 0 GPU hours available; this job needs 20 " in site.refusal(f"qsub {gpus}")
    assert "chem has 1,000 core hours available; this job needs 1,200 " in site.refusal(
        "qsub -l select=1:ncpus=48 -l walltime=25:00:00"
    )
    site.sbank("deposit -a chem -t 25 --unit 'GPU hours'")
    site.collect()
    assert hourly_charge(site, gpus) == ("chem", "gpu-hours", 2)
    assert hourly_charge(site, f"-q preempt {gpus}") == ("chem", "gpu-hours", 0.4)
    cpus = "-l select=1:ncpus=48 -l walltime=25:00:00"
    assert hourly_charge(site, f"-q preempt {cpus}") == ("chem", "cpu-hours", 9.6)
    # The whole node has gpus, but this job did not ask for them.
    assert hourly_charge(site, "-l select=1:ncpus=1 -l place=excl -l walltime=60") == (
        "chem",
        "cpu-hours",
        48,
    )
    limits = {row["unit"]: row["limit_hours"] for row in site.rows("balance statement -a chem")}
    assert limits == {"cpu-hours": 1000, "gpu-hours": 25}
    assert site.sbank("balance statement -b chem --unit gpu-hours") == "24\n"
    assert site.findings() == []


def test_node_hours(site):
    adopt(site, "node-hours", "backfill")
    site.create("polymers", parent="chem", members=["bob"])
    site.sbank("deposit -a chem -t 10")
    site.sbank("deposit -a polymers -t 4")
    site.collect()
    long = "-l select=1:ncpus=2 -l walltime=11:00:00"
    refusal = site.refusal(f"qsub -A polymers {long}", user="bob")
    assert "polymers has 4 node hours available; this job needs 11 " in refusal
    assert "has 4 node hours" in site.refusal(f"qsub -q backfill -A polymers {long}", user="bob")

    covered, uncovered = site.submit("-h -l walltime=9:00:00"), site.submit(f"-h {long}")
    site.collect()
    assert [site.job(job)["queue"] for job in (covered, uncovered)] == ["workq", "backfill"]
    assert site.holds(covered) == site.holds(uncovered) == {"u"}
    # Two chunks on one node are one node.
    assert hourly_charge(site, "-l select=2:ncpus=2 -l walltime=60") == ("chem", "node-hours", 1)
    assert site.findings() == []
