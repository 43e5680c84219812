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
    assert "in service units, with 5 tariffs" in adopt(site, "service-units", "normal", "express", "gpuvolta")
    assert "chem has 300 service units available" in site.sbank("deposit -a chem -t 300")
    site.collect()
    assert site.refusal(f"qsub {NORMAL}") == (
        "qsub: chem has 300 service units available; this job needs 320 (8 cpus for 05:00:00). "
        "Lower walltime or mem, or ask for a deposit.\n"
    )
    assert "this job needs 716.24 " in site.refusal(f"qsub {VOLTA}")
    assert "this job needs 960 " in site.refusal(f"qsub {NORMAL.replace('normal', 'express')}")
    assert "this job needs 2,850 " in site.refusal(f"qsub {VOLTA.replace('gpuvolta', 'express')}")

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


def reserved_queue(site, options):
    queue = site.reserve(f"-D 1:00:00 {options}").partition(".")[0]
    site.collect(after=2)
    return queue


def test_a_reservation_of_cpus_gives_its_jobs_no_gpus(site):
    adopt(site, "cpu-and-gpu")
    for unit in ("cpu-hours", "gpu-hours"):
        site.sbank(f"deposit -a chem -t 100 --unit {unit}")
    site.collect()
    queue, gpu = reserved_queue(site, "-l select=1:ncpus=4"), "-l select=1:ngpus=1 -l walltime=60"
    inside, outside = site.submit(f"-q {queue} -l walltime=60"), site.submit(f"-q parked {gpu}")
    for command in (f"qsub -q {queue} {gpu}", f"qalter {gpu} {inside}", f"qmove {queue} {outside}"):
        assert f"the reservation {queue} does not pay for the ngpus " in site.refusal(command)
    site.run(f"qorder {inside} {outside}")
    wait_for(lambda: site.collect(after=5) or site.holds(outside), 60)
    assert "does not pay for the ngpus" in site.job(outside)["comment"]
    site.run(f"qmove parked {outside}")
    wait_for(lambda: site.collect(after=1) or not site.holds(outside), 60)

    queue = reserved_queue(site, "-l select=1:ncpus=4+1:ncpus=1:ngpus=1")
    site.submit(f"-q {queue} {gpu}")
    assert "without any ngpus" in site.refusal(f"pbs_ralter -l select=1:ncpus=4 {queue}")
    site.run(f"pbs_ralter -l select=1:ncpus=1:ngpus=1 {queue}")


@pytest.mark.parametrize(
    ("reserved", "allowed", "refused"),
    [
        ("ncpus=8", "ncpus=2:mem=8gb", "ncpus=2:mem=9gb"),
        ("ncpus=8", "ncpus=0", "ncpus=0:mem=1gb"),
        ("ncpus=8:mem=64gb", "ncpus=1:mem=64gb", None),
        ("ncpus=8 -l place=excl", "ncpus=1:mem=382gb", None),
    ],
)
def test_a_reservations_jobs_get_the_memory_that_it_pays_for(site, reserved, allowed, refused):
    adopt(site, "service-units")
    site.sbank("deposit -a chem -t 1000")
    site.collect()
    queue = reserved_queue(site, f"-l select=1:{reserved}")
    site.submit(f"-q {queue} -l select=1:{allowed}")
    if refused:
        assert "does not pay for the mem " in site.refusal(f"qsub -q {queue} -l select=1:{refused}")


def test_cpu_and_gpu(site):
    adopt(site, "cpu-and-gpu", "preempt")
    site.sbank("deposit -a chem -t 1000")
    site.collect()
    gpus = "-l select=1:ncpus=16:ngpus=2 -l walltime=10:00:00"
    assert "chem has 0 GPU hours available; this job needs 20 " in site.refusal(f"qsub {gpus}")
    assert "chem has 1,000 core hours available; this job needs 1,200 " in site.refusal(
        "qsub -l select=1:ncpus=48 -l walltime=25:00:00"
    )
    assert "Lower walltime or ngpus, or" in site.refusal(f"qsub {gpus}")
    mixed = "qsub -l select=1:ncpus=32:ngpus=1+26:ncpus=48 -l walltime=10:00:00"
    assert "0 GPU hours available; this job needs 200 " in site.refusal(mixed)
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
    assert "Lower walltime or the number of nodes, or" in refusal
    assert "has 4 node hours" in site.refusal(f"qsub -q backfill -A polymers {long}", user="bob")

    covered, uncovered = site.submit("-h -l walltime=9:00:00"), site.submit(f"-h {long}")
    site.collect()
    assert [site.job(job)["queue"] for job in (covered, uncovered)] == ["workq", "backfill"]
    assert site.holds(covered) == site.holds(uncovered) == {"u"}
    # Two chunks on one node are one node.
    assert hourly_charge(site, "-l select=2:ncpus=2 -l walltime=60") == ("chem", "node-hours", 1)
    assert site.findings() == []
