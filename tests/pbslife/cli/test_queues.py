"""An admin asks what waits in the queues, and why."""

from tests.support.watching import listed

SLEEP = "-l walltime=1:00:00 -- /bin/sleep 3000"


def test_jobs_are_counted_by_state_and_by_reason(site):
    first = site.run(f"qsub -l ncpus=8 {SLEEP}")
    for options in ("-l ncpus=2", "-l ncpus=3", "-h", f"-W depend=afterok:{first}", "-h -J 1-3"):
        site.run(f"qsub {options} {SLEEP}")
    site.cluster.advance(10)
    site.drain()
    [queue] = listed(site, "pbslife", "queues")
    assert [(queue[f"{state}_jobs"], queue[f"{state}_cpus"]) for state in ("running", "queued", "held")] == [
        (1, 8),
        (2, 5),
        (5, 5),
    ]
    assert [(row["waiting_for"], row["jobs"]) for row in listed(site, "pbslife", "queues", "--why")] == [
        ("hold", 4),
        ("resources", 2),
        ("dependency", 1),
    ]
