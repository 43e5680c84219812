"""What chooses a tariff, and that the gate, the commitment and the charge agree on it."""

import pytest

from tests.support.gate import DAY, HOUR

pytestmark = pytest.mark.fake_only

BY_MODEL = """
[units.cpu-hours]
[units.gpu-hours]

[[tariffs]]
name = "a100"
when = { ngpus = true, gpu_model = ["A100", "3090"] }
unit = "gpu-hours"
sum = { ngpus = 3 }

[[tariffs]]
when = { ngpus = true }
unit = "gpu-hours"
sum = { ngpus = 1 }

[[tariffs]]
unit = "cpu-hours"
sum = { ncpus = 1, licences = 2.5, jobfs = "1/100gb" }
"""


def flat(factor, unit="su"):
    return f"[units.{unit}]\n[[tariffs]]\nsum = {{ ncpus = {factor} }}\n"


@pytest.fixture
def models(site):
    cluster = site.cluster
    cluster.add_resource("gpu_model", "string", "h")
    cluster.add_resource("jobfs", "size", "nh")
    cluster.add_resource("licences", "float", "q")
    cluster.add_node("a1", ngpus=2, gpu_model="a100")
    cluster.add_node("g1", ngpus=2, gpu_model="3090")
    cluster.add_node("v1", ngpus=2, gpu_model="v100", jobfs="1tb")
    site.qmgr("set node mars resources_available.ngpus=0")
    site.apply_policy(BY_MODEL)
    site.sbank("deposit -a chem -t 100 --unit gpu-hours")
    site.sbank("deposit -a chem -t 100")
    site.collect()
    return site


def spent(site, unit):
    """What the gate allows for, which `collect` checks against the commitments."""
    return 100 - site.enforced("chem", unit) / 36_000_000


def charges(site):
    return [(row["unit"], -row["hours"]) for row in site.rows("transactions") if row["job"]]


@pytest.mark.parametrize(
    ("options", "unit", "before", "placed"),
    [
        ("-l select=1:ngpus=1:gpu_model=v100", "gpu-hours", 1, 1),
        ("-l ngpus=1 -l gpu_model=v100", "gpu-hours", 1, 1),
        ("-l select=1:ngpus=2:gpu_model=a100", "gpu-hours", 6, 6),
        ("-l select=1:ngpus=1:host=g1", "gpu-hours", 3, 3),
        ("-l select=1:ngpus=1:jobfs=1gb", "gpu-hours", 3, 1),
        ("-l select=1:ngpus=1:host=v1+1:ngpus=1:host=a1", "gpu-hours", 6, 6),
        ("-l select=1:ncpus=2:host=a1", "cpu-hours", 2, 2),
        ("-l select=2:ncpus=1:jobfs=50gb -l licences=0.5", "cpu-hours", 4.25, 4.25),
        ("-l ncpus=1 -l jobfs=200gb -l licences=-3", "cpu-hours", 3, 3),
    ],
)
def test_a_job_pays_by_its_request_and_its_nodes(models, options, unit, before, placed):
    site = models
    job = site.submit(f"-h {options} -l walltime=1:00:00", seconds=HOUR)
    assert spent(site, unit) == site.committed("chem", unit) == before
    site.run(f"qrls {job}")
    site.started(job)
    assert site.committed("chem", unit) == placed
    site.run(f"qalter -l walltime=2:00:00 {job}", "root")
    assert spent(site, unit) == 2 * placed
    site.collect(after=2 * HOUR)
    assert (charges(site), site.findings()) == ([(unit, placed)], [])


def test_a_reservation_pays_by_its_nodes(models):
    site = models
    site.reserve("-D 1:00:00 -l select=1:ngpus=1:jobfs=1gb")
    site.reserve("-D 1:00:00 -l select=1:ngpus=2:gpu_model=a100")
    assert spent(site, "gpu-hours") == 3 + 6
    assert site.committed("chem", "gpu-hours") == 1 + 6
    site.collect(after=3 * HOUR)
    assert (sorted(charges(site)), site.findings()) == ([("gpu-hours", 1), ("gpu-hours", 6)], [])


def test_each_run_pays_by_its_own_nodes(models):
    site = models
    site.qmgr("set node a1 state=offline", "set node g1 state=offline")
    job = site.started(site.submit("-l select=1:ngpus=1 -l walltime=2:00:00", seconds=HOUR))
    site.crash()
    site.cluster.advance(HOUR / 2 - 1)
    for command in ("pbsnodes -o v1", "pbsnodes -r a1", f"qrerun {job}"):
        site.run(command, "root")
    site.collect(after=2 * HOUR)
    assert charges(site) == [("gpu-hours", 0.5), ("gpu-hours", 3)]


def test_qalter_is_judged_in_the_unit_that_it_leads_to(models):
    site = models
    job = site.submit("-q parked -l select=1:ncpus=1:jobfs=100gb -l walltime=40:00:00")
    assert "needs 100 more" in site.refusal(f"qalter -l licences=1 {job}")
    assert "100 GPU hours available; this change needs 120 " in site.refusal(
        f"qalter -l select=1:ngpus=1 {job}"
    )
    site.run(f"qalter -l select=1:ngpus=1:gpu_model=v100 {job}")
    assert [site.committed("chem", unit) for unit in ("cpu-hours", "gpu-hours")] == [0, 40]
    # PBS keeps the old total of gpus.
    site.run(f"qalter -l select=1:ncpus=2 {job}")
    assert [site.committed("chem", unit) for unit in ("cpu-hours", "gpu-hours")] == [80, 0]
    site.run(f"qmove workq {job}")
    site.collect(after=HOUR)
    assert charges(site) == [("cpu-hours", pytest.approx(2000 / HOUR))]


def test_a_started_jobs_priced_resource_cannot_change(models):
    job = models.started(models.submit("-l walltime=1:00:00 -l licences=1"))
    assert "charged for that resource as it was" in models.refusal(f"qalter -l licences=9 {job}", "root")


def test_a_job_must_be_covered_in_each_unit_that_its_nodes_could_lead_to(models):
    site = models
    site.apply_policy(BY_MODEL.replace("ngpus = true, gpu", "gpu").replace("ngpus = 3", "ncpus = 1"))
    site.sbank("deduct -a chem -t 95")
    site.collect()
    assert "5 CPU hours available; this request may need 6 " in site.refusal("qsub -l walltime=6:00:00")
    site.submit("-l select=1:gpu_model=a100 -l walltime=6:00:00")


def test_jobs_are_held_once_a_unit_that_they_may_pay_in_is_overdrawn(models):
    site = models
    site.apply_policy(BY_MODEL.replace("ngpus = true, gpu", "gpu").replace("ngpus = 3", "ncpus = 1"))
    site.sbank("deduct -a chem -t 90")
    site.qmgr(*(f"set node {name} state=offline" for name in ("a1", "g1")))
    jobs = [site.submit("-h -l walltime=6:00:00", seconds=6 * HOUR) for _ in range(3)]
    for job in jobs[:2]:
        site.run(f"qrls {job}")
        site.started(job)
    site.collect()
    assert (site.committed("chem", "cpu-hours"), site.holds(jobs[2])) == (12, {"u", "o"})
    assert "A deposit of CPU hours releases it" in site.job(jobs[2])["comment"]
    site.sbank("deposit -a chem -t 8")
    site.collect()
    assert site.holds(jobs[2]) == {"u"}


def test_a_run_keeps_the_policy_of_its_start(site):
    site.apply_policy(flat(1))
    site.sbank("deposit -a chem -t 100")
    assert "prices all that starts from" in site.apply_policy(flat(3), f"--start {site.iso(HOUR)}")
    site.collect()
    site.submit("-l walltime=2:00:00", seconds=2 * HOUR)
    site.submit("-q parked -l walltime=10:00:00")
    site.reserve("-D 1:00:00", wait=DAY)
    assert spent(site, "su") == site.committed("chem", "su") == 2 + 10 + 3
    site.crash()
    site.cluster.advance(HOUR + 1)
    assert "needs 120 " in site.refusal("qsub -l walltime=40:00:00")
    site.collect(after=2 * HOUR)
    assert (charges(site), site.committed("chem", "su")) == ([("su", 2)], 30 + 3)


def test_running_jobs_that_are_alike_each_commit_the_price_of_their_own_start(site):
    site.apply_policy(flat(1))
    site.sbank("deposit -a chem -t 100")
    site.apply_policy(flat(3), f"--start {site.iso(HOUR)}")
    for wait in (0, 60, HOUR):
        site.collect(after=wait)
        site.started(site.submit("-l walltime=2:00:00", seconds=2 * HOUR))
    site.collect()
    assert site.committed("chem", "su") == 2 + 2 + 6


def states(site):
    return [row["state"] for row in site.rows("policy list")]


def test_policies_are_kept_with_their_dates(site):
    assert "Policy 1 prices all that runs" in site.apply_policy(flat(1))
    assert "nothing has changed" in site.apply_policy(flat(1))
    site.sbank("deposit -a chem -t 100")
    site.apply_policy(flat(9), f"--start {site.iso(30 * DAY)}")
    site.cluster.advance(HOUR)
    site.apply_policy(flat(20))
    assert states(site) == ["past", "to come", "in force"]

    site.collect()
    site.submit("-l walltime=1:00:00", seconds=HOUR)
    site.collect(after=2 * HOUR)
    assert "dry run" in site.apply_policy(flat(2), f"--start {site.iso(-DAY)} --dry-run")
    assert "`sbank reprice` charges it anew" in site.apply_policy(flat(2), f"--start {site.iso(-DAY)}")
    assert states(site) == ["past", "to come", "replaced", "in force"]
    assert (charges(site), site.findings()) == ([("su", 20)], [])

    assert site.sbank("policy file 3") == flat(20)
    assert "Another policy starts at" in site.sbank("policy show")
    assert "Policy 4 is in force" in site.sbank("policy withdraw 2")
    assert [row["per_hour"] for row in site.rows(f"policy show --at {site.iso(40 * DAY)}")] == ["ncpus * 2"]
    assert "a policy sets the prices" in site.sbank("rate set --cpu 2", fails=True)


def test_a_bank_in_use_keeps_its_hours_and_its_running_jobs_prices(site):
    site.sbank("rate set --cpu 2")
    site.sbank("deposit -a chem -t 100")
    site.collect()
    site.started(site.submit("-l walltime=1:00:00", seconds=HOUR))
    assert "leaves 1 account with none" in site.apply_policy(flat(1))
    site.collect(after=2 * HOUR)
    assert charges(site) == [("cpu-hours", 2)]
    assert "chem has 0 su available" in site.refusal("qsub -l walltime=60")
    assert {row["unit"]: row["available_hours"] for row in site.rows("balance statement -A")} == {
        "su": 0,
        "cpu-hours": 98,
    }


def test_a_run_in_a_unit_that_its_account_lacks_is_listed_as_uncharged(models):
    site = models
    site.create("bio", 10)
    site.sbank("cluster set --mode charge")
    site.collect()
    site.submit("-A bio -l ngpus=1 -l walltime=1:00:00")
    site.collect(after=HOUR)
    assert [row["why"] for row in site.rows("uncharged")] == ["the account has no deposit in gpu-hours"]


def test_apply_says_what_the_server_lacks(models, tmp_path):
    path = tmp_path / "other.toml"
    path.write_text(
        '[units.su]\n[[tariffs]]\nqueues = "exprss"\nsum = { ngpu = 1 }\n[[tariffs]]\nsum = { ncpus = 1 }'
    )
    warnings = models.command("sbank", "policy", "apply", path, "--dry-run").stderr
    assert "has no queue exprss" in warnings
    assert "has no resource ngpu" in warnings
    path.write_text("[units.su]\n[[tariffs]]\nsum = { jobfs = 1 }")
    assert "jobfs is a size, so say how much" in models.sbank(f"policy apply {path}", fails=True)


@pytest.mark.parametrize("array", ["", "-J 1-2"])
def test_gpus_that_a_qalter_has_taken_out_are_not_charged(site, array):
    site.apply_policy("[units.su]\n[[tariffs]]\nsum = { ncpus = 1, ngpus = 10 }")
    site.sbank("deposit -a chem -t 100")
    site.collect()
    job = site.submit(f"-h {array} -l select=1:ngpus=3 -l walltime=1:00:00", seconds=HOUR)
    site.run(f"qalter -l select=1:ncpus=2 {job}")
    site.run(f"qrls {job}")
    site.collect(after=2 * HOUR)
    assert charges(site) == [("su", 2)] * (2 if array else 1)
