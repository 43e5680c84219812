"""The typed views. All but the fake_only tests also pass on a real server."""

import pytest

from tests.support.fake import qmgr, submit


def test_held_job(cluster):
    job = cluster.job(submit(cluster, "-h -N solver -A 'a = b' -l walltime=1:00 -v X=1", user="bob"))
    assert (job.name, job.owner, job.state, job.queue, job.account) == (
        "solver",
        "bob",
        "H",
        "workq",
        "a = b",
    )
    assert (job.holds, job.walltime_seconds, job.variables["X"]) == ({"u"}, 60, "1")
    assert (job.exit_status, job.hosts, job.run_count) == (None, [], 0)
    assert cluster.jobs() == [job]


def test_node_follows_the_cluster(cluster):
    node = cluster.node(cluster.name)
    assert (node.state, node.comment, node.jobs, node.host) == ("free", None, [], cluster.name)
    job = submit(cluster, f"-l select=1:ncpus=2:host={cluster.name}")
    cluster.advance(1)
    cluster.run(["pbsnodes", "-o", "-C", "disk full", cluster.name])
    assert (node.state, node.comment, node.jobs) == ("offline", "disk full", [job])
    assert (node.resources_assigned["ncpus"], cluster.job(job).hosts) == ("2", [cluster.name])
    assert cluster.name in [one.name for one in cluster.nodes()]


def test_finished_job_and_its_records(cluster):
    qmgr(cluster, "set server job_history_enable=true")
    start = int(cluster.now)
    job = cluster.run(
        "qsub -A 'two words' -o /dev/null -e /dev/null", stdin="set -e\nbash -ec 'exit 4'\ntrue\n"
    ).stdout
    cluster.advance(4)
    assert (cluster.job(job).state, cluster.job(job).exit_status) == ("F", 4)
    assert [record.type for record in cluster.accounting(subject=job)] == ["Q", "S", "E"]
    [end] = cluster.accounting("E", job)
    assert cluster.accounting("E", job.partition(".")[0]) == [end]
    assert (end.fields["account"], end.fields["Exit_status"]) == ("two words", "4")
    assert start <= end.time <= cluster.now


def test_what_does_not_exist_raises(cluster):
    submit(cluster)
    for job_id in "99999", "", "workq":
        with pytest.raises(LookupError, match="there is no job"):
            cluster.job(job_id)
    with pytest.raises(LookupError, match="Unknown node"):
        cluster.node("nosuch")
    with pytest.raises(ValueError, match="one letter"):
        cluster.accounting("End")


@pytest.mark.fake_only
def test_a_misspelt_hook_or_event_does_not_give_an_empty_list(cluster, tmp_path):
    (tmp_path / "idle.py").write_text("import pbs\n")
    cluster.install_hook(tmp_path / "idle.py")
    assert cluster.hook_runs("idle", "queuejob") == []
    with pytest.raises(LookupError, match=r"no hook 'idle\.py'.*idle"):
        cluster.hook_runs("idle.py")
    with pytest.raises(ValueError, match="'execjob_start' is no event"):
        cluster.hook_runs(event="execjob_start")


@pytest.mark.fake_only
def test_each_run_of_a_hook_is_kept(cluster, tmp_path):
    (tmp_path / "tag.py").write_text(
        "import pbs\npbs.logmsg(pbs.LOG_DEBUG, 'seen')\npbs.event().job.project = 'p'\n"
    )
    (tmp_path / "never.py").write_text("import pbs\npbs.event().reject('not today')\n")
    cluster.install_hook(tmp_path / "tag.py")
    cluster.install_hook(tmp_path / "never.py", "runjob")
    job = submit(cluster)
    [tag], [never] = cluster.hook_runs("tag"), cluster.hook_runs(event="runjob")
    assert (tag.accepted, tag.changes, tag.log, tag.subject) == (True, {"project": "p"}, ["seen"], None)
    assert (never.hook, never.message, never.subject, never.host) == ("never", "not today", job, "mars")
