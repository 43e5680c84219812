"""What renews a job's mtime. These tests also pass on a real server."""

import pytest

from tests.support.fake import attributes, qmgr, submit


def renews(cluster, job, command):
    cluster.advance(2)
    before = attributes(cluster, job)["mtime"]
    cluster.advance(1)
    reply = cluster.run(command)
    assert reply.returncode == 0, reply.stderr
    return attributes(cluster, job)["mtime"] != before


def test_waiting_job_is_renewed_unless_only_its_holds_change(cluster):
    qmgr(cluster, "set server scheduling=false")
    job, other = submit(cluster), submit(cluster)
    for command in "qhold", "qrls", "qalter -N x", "qmove workq", f"qorder {other}", "qhold":
        assert renews(cluster, job, f"{command} {job}"), command
    for command in "qhold -h o", "qrls -h o":
        assert not renews(cluster, job, f"{command} {job}"), command


@pytest.mark.parametrize("command", ["qhold", "qalter -N x", "qsig -s suspend", "qrerun"])
def test_running_job_is_renewed(cluster, command):
    job = submit(cluster)
    assert renews(cluster, job, f"{command} {job}")


def test_release_of_a_running_job_does_not_renew_it(cluster):
    job = submit(cluster)
    cluster.advance(1)
    cluster.run(f"qhold {job}")
    assert not renews(cluster, job, f"qrls {job}")


def test_running_job_is_renewed_by_its_moms_reports(cluster):
    job = submit(cluster)
    cluster.advance(2)
    before = attributes(cluster, job)["mtime"]
    cluster.advance(12)
    assert attributes(cluster, job)["mtime"] != before


def test_schedulers_new_comment_renews_a_job(cluster):
    qmgr(cluster, "set server scheduling=false")
    job = submit(cluster, "-l ncpus=999")
    before = attributes(cluster, job)["mtime"]
    cluster.advance(2)
    qmgr(cluster, "set server scheduling=true")
    cluster.advance(2)
    assert attributes(cluster, job)["mtime"] != before


def test_array_is_renewed_by_the_deletion_of_subjobs(cluster):
    array = submit(cluster, "-h -J 1-9")
    for indices in "[2-4]", "[5]":
        assert renews(cluster, array, "qdel " + array.replace("[]", indices))
