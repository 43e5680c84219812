"""Whatever is broken, qsub succeeds, the server's log says why, and doctor reports it."""

import errno
import os
import shutil
import subprocess
import time
from unittest import mock

import pytest

from pbslife.admin.doctor import examine
from pbslife.admin.doctor.findings import Status
from pbslife.hook import damage, spool
from pbslife.sources.spool import losses
from tests.support.site import Site

pytestmark = pytest.mark.allow_hook_failures

QSUB = "qsub -h -- /bin/true"
HELD_BY_BANK = "Held by the allocation bank"


@pytest.fixture(autouse=True)
def faults_are_meant(hook_faults):
    yield
    hook_faults.clear()


def submit_and_see_log(site):
    before = len(site.server_log())
    site.run(QSUB)
    return site.server_log()[before:]


def complains_of(site, text):
    return any(text in complaint for complaint in site.complaints())


def restart_server(site):
    site.cluster.stop_server()
    site.cluster.start_server()


@pytest.fixture
def full_disk(site):
    """Fills the spool's disk, and gives a function that frees it."""
    if not site.is_real:
        patch = mock.patch.object(
            spool.os, "write", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        )
        patch.start()
        yield patch.stop
        mock.patch.stopall()
        return
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8k,mode=700", "full", site.server.spool], check=True)
    (site.server.spool / "filler").write_bytes(bytes(8192))
    restart_server(site)  # It may have been started in another mount namespace.

    def free():
        subprocess.run(["umount", "--quiet", site.server.spool])

    yield free
    free()


def test_full_disk(site, full_disk):
    log = submit_and_see_log(site)
    site.run(QSUB)
    assert "pbslife: a queuejob event was lost" in log
    assert "No space left on device" in log
    assert complains_of(site, "lost 2 events in all; the last because of [Errno 28] No space left on device")
    full_disk()
    site.run(QSUB)
    assert site.types().count("pbs.job.submit.requested") == 1
    assert site.types().count("pbs.job.queued") == 3


def test_spool_folder_missing(site):
    shutil.rmtree(site.server.spool)
    assert "spool is missing" in site.command("pbslife", "doctor").stdout
    assert "the spool's folder was missing" in submit_and_see_log(site)
    assert complains_of(site, "the spool's folder was missing")
    assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]


def test_spool_folder_missing_when_the_collector_needs_it(site):
    site.run(QSUB)
    shutil.rmtree(site.server.spool)
    assert complains_of(site, "a missing spool folder")


def test_spool_folder_is_a_file(site):
    site.server.spool.rmdir()
    site.server.spool.touch()
    assert "Not a directory" in submit_and_see_log(site)
    assert complains_of(site, "lost 1 event in all")


@pytest.mark.isolated_hooks
def test_library_missing(site):
    site.run(QSUB)
    (site.server.folder / "lib").unlink()
    assert "the hook library is missing, and runs from memory" in submit_and_see_log(site)
    restart_server(site)
    assert "could not use" in (log := submit_and_see_log(site))
    assert "No module named 'pbslife'" in log
    assert complains_of(site, "lib is missing")
    assert complains_of(site, "the queuejob hook could not use")
    site.deploy()
    assert "pbslife:" not in submit_and_see_log(site)
    assert site.complaints() == []
    assert site.types().count("pbs.job.submit.requested") == 3


@pytest.mark.isolated_hooks
def test_library_missing_while_the_bank_is_enforced(site):
    earlier = site.run(QSUB)
    (site.server.folder / "lib").unlink()
    (site.server.folder / "enforcing").touch()
    restart_server(site)
    status = site.run(QSUB), site.run("qsub -- /bin/true")
    held, unheld = (site.cluster.run(f"qstat -fw {job}").stdout for job in status)
    assert "Hold_Types = ou" in held
    assert "Hold_Types = o" in unheld
    assert HELD_BY_BANK in unheld
    assert "PBSLIFE_HELD=unjudged" in unheld
    for command in (f"qalter -l walltime=9:00:00 {earlier}", "pbs_rsub -R 203001010000 -D 60"):
        assert "the allocation bank cannot check" in site.cluster.run(command, user="alice").stderr
    site.run(f"qalter -l walltime=9:00:00 {earlier}", user="root")


@pytest.mark.parametrize("content", [b"{{{", b"refuse_unsafe_text = maybe", b"\xff\xfe"])
def test_settings_broken(site, content):
    (site.server.folder / "settings").write_bytes(content)
    assert "settings is broken, so the defaults apply" in submit_and_see_log(site)
    assert site.cluster.run("qsub -A 'a\"b' -- /bin/true", user="alice").returncode != 0
    assert complains_of(site, "settings is broken")
    assert sorted(site.types()) == [
        f"pbs.job.{one}" for one in ("held", "queued", "refused", "submit.requested")
    ]


def test_configuration_file_broken(site):
    site.config_file.write_text("[hooks\n")
    site.run(QSUB)
    reply = site.command("pbslife", "doctor")
    assert reply.returncode == 1
    assert f"configuration  wrong   {site.config_file}: " in reply.stdout
    assert "library        ok" in reply.stdout


def test_alarm(cluster, tmp_path, monkeypatch):
    with Site(cluster, tmp_path, "[hooks]\nalarm_seconds = 1") as site:
        if site.is_real:
            # Opening a pipe that has no writer waits for ever, like a file system that hangs.
            (site.server.folder / "settings").unlink()
            os.mkfifo(site.server.folder / "settings")
        else:
            monkeypatch.setattr(damage, "repair_or_refuse", lambda request: time.sleep(5))
        log = submit_and_see_log(site)
        assert "pbslife: the queuejob hook could not check a request: the hook alarm fired" in log
        assert complains_of(site, "the hook alarm fired")
        assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]


@pytest.mark.fake_only
def test_a_bug_is_logged_with_its_traceback_and_counted(site):
    with mock.patch("pbslife.hook.attributes.flatten", side_effect=KeyError("x\nforged line")):
        log = submit_and_see_log(site)
    assert "in read" in log
    assert "\nforged line" not in log
    assert losses(site.server.folder)[0] == 1


@pytest.mark.fake_only
def test_losses_that_could_not_be_counted_at_the_time_are_counted_later(site, full_disk):
    with mock.patch.object(spool.os, "pwrite", side_effect=OSError(errno.ENOSPC, "full")):
        site.run(QSUB)
        site.run(QSUB)
    full_disk()
    site.run(QSUB)
    assert losses(site.server.folder)[0] == 2


@pytest.mark.fake_only
def test_a_failure_is_only_a_note_after_the_next_deploy(site, full_disk):
    site.run(QSUB)
    full_disk()
    assert site.complaints()
    site.deploy()
    assert site.complaints() == []
    findings = examine(site.server, site.config, site.now())
    assert any(found.status is Status.NOTE and "lost 1 event" in found.message for found in findings)
