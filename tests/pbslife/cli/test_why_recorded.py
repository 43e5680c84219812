"""`pbslife why` on the logs of a real cluster of three nodes, where jobs were made to die in each way."""

import pytest

from tests.support.history import Site
from tests.support.logs import DATA, ended

RECORDING = DATA / "recordings" / "deaths"
# What was done to each job, its cause, and words of the answer.
DEATHS = {
    "0": ("true", "finished", "ran to its end"),
    "1": ("false", "exit_status", "exit status 1."),
    "2": ("kill -9 $$", "signal", "killed by SIGKILL"),
    "3": ("kill -SEGV", "crash", "segmentation fault"),
    "4": ("no such command", "command", "was not found"),
    "5": ("qsub -- /no/such", "command", "cannot run the job's program or shell"),
    "7": ("walltime=3", "walltime", "its walltime was 3 s"),
    "8": ("mem=20mb", "memory", "98 MB of its 20 MB of memory"),
    "9": ("cput=2", "cput", "its limit was 2 s"),
    "10[4]": ("walltime=4", "walltime", "its walltime was 4 s"),
    "13": ("qdel as root", "deleted", "deleted by root after it had started"),
    "14": ("afterok:13", "dependency", "job 13.wha, on which it depended"),
    "15": ("qdel as alice", "deleted_by_owner", "alice, deleted it before it ran"),
    "16": ("qsig -s TERM", "signal", "killed by SIGTERM"),
    "17": ("qdel -W force", "deleted", "deleted by root"),
    "18": ("its MoM killed", "node_failure", "Node whc went down at 2026-12-31 19:45"),
    "41": ("pbs_rdel", "reservation", "before it ran, because its reservation"),
    "45": ("runone", "dependency", "a dependency between it and job 46.wha"),
    "49": ("qrerun", "finished", "back in the queue"),
    "50": ("its MoM stopped", "node_failure", "Node whb went down at 2026-12-31 19:55"),
    "51": ("its MoM restarted", "node_failure", "Node whc went down at 2026-12-31 19:55"),
    "52": ("preempt_order=D", "preempted", "more urgent"),
    "55": ("outlasted its reservation", "reservation", "after it had started, because its reservation"),
    "59": ("job.delete() in execjob_begin", "site_hook", "the site's own checks"),
}


@pytest.fixture
def site(store_location, tmp_path):
    return Site(store_location, tmp_path)


def test_each_death_has_its_cause(site):
    site.load(RECORDING / "accounting")
    assert site.rows("why", "18")[1]["text"] == "Node whc went down while the job ran on it."
    assert "PBS was restarted on the job's node" in site.text("why", "51")
    site.load(RECORDING / "server_logs")
    for job, (done, cause, words) in DEATHS.items():
        assert site.rows("why", job)[1]["cause"] == cause, done
        assert words in site.text("why", job), done


def test_an_array_that_was_deleted_in_parts(site):
    site.load(RECORDING / "accounting")
    assert site.values("cause subjobs indices", "why", "47")[1:] == [
        ("deleted_by_owner", 5, [1, 2, 4, 5, 6]),
        ("deleted", 1, [3]),
    ]


def test_pbss_codes_that_the_recording_lacks(site):
    causes = {
        -1: "not_started",
        -10: "not_started",
        -14: "node_failure",
        -19: "site_hook",
        -25: "cpus",
        -26: "memory",
    }
    site.load(*(ended(9, f"{-status}.mars", 0, status=status) for status in causes))
    assert {status: site.rows("why", -status)[1]["cause"] for status in causes} == causes


def test_an_older_pbs_shows_only_the_signal_of_a_limit(site):
    site.load(
        ended(61, "1.mars", 0, status=271).replace("end=", "Resource_List.walltime=00:01:00 end="),
        ended(61, "2.mars", 0, status=265).replace(
            "end=", "Resource_List.mem=1gb resources_used.mem=1gb end="
        ),
        ended(61, "3.mars", 0, status=-99),
    )
    assert [site.rows("why", job)[1]["cause"] for job in "123"] == ["walltime", "memory", "aborted"]
