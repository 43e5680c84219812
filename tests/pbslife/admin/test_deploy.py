"""`pbslife deploy`. These run on the simulated cluster, and with --pbs-host on a real one."""

import dataclasses
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import pbslife
from pbslife.admin import library
from pbslife.admin.deploy import deploy
from pbslife.admin.server_hooks import SHIPPED, hook_name, list_hooks, our_hook, ours
from pbslife.bank import management
from pbslife.bank.model import ENFORCE, Act
from pbslife.errors import PbslifeError
from pbslife.hook.hooked_events import ALL_EVENTS, DEFAULT_EVENTS
from tests.support.site import Site

QSUB = "qsub -h -- /bin/true"
ROOT = Path(__file__).parents[3]


@pytest.fixture
def bare(cluster, tmp_path):
    """A site that has a hook of its own, and none of ours."""
    script = tmp_path / "own.py"
    script.write_text("import pbs\n")
    cluster.install_hook(script, event="queuejob,modifyjob", order=7)
    with Site(cluster, tmp_path, deployed=False) as site:
        yield site


def deploy_command(site, *arguments):
    reply = site.command("pbslife", "deploy", *arguments)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout


def hooked_events(site):
    return tuple(hook.events[0] for hook in ours(list_hooks(site.server)).values())


def everything(site):
    files = {path: path.read_bytes() for path in site.server.folder.glob("*") if path.is_file()}
    return list_hooks(site.server), files, library._sources(site.server.folder / "lib" / "pbslife")


def test_deploy_adds_seven_hooks_and_leaves_the_sites_own_alone(bare):
    before = list_hooks(bare.server)
    deploy_command(bare)
    assert list_hooks(bare.server) == before | {
        hook_name(event): our_hook(event, 10) for event in DEFAULT_EVENTS
    }
    assert "Nothing to change" in deploy_command(bare)


def test_dry_run_prints_the_commands_and_changes_nothing(bare):
    before = list_hooks(bare.server)
    planned = re.findall(r"^qmgr .*", deploy_command(bare, "--dry-run"), re.MULTILINE)
    assert list_hooks(bare.server) == before
    assert not bare.server.folder.exists()
    assert planned[0] == "qmgr -c 'create hook pbslife_queuejob'"
    assert planned == re.findall(r"^qmgr .*", deploy_command(bare), re.MULTILINE)


def test_chosen_events_outlast_an_upgrade(bare):
    deploy_command(bare)
    deploy_command(bare, "--events", "resv_begin, resv_end")
    deploy_command(bare)
    assert hooked_events(bare) == ("resv_begin", "resv_end")
    assert bare.complaints() == []
    deploy_command(bare, "--events", "all")
    assert hooked_events(bare) == DEFAULT_EVENTS


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ('events = ["runjob"]', "pbslife has no hook for 'runjob'"),
        ("events = []", "no event is named"),
        ('events = "queuejob"', "must be a list"),
        ("alarm_seconds = 0", "must be from 1 to 600"),
        ("alarm = 5", "is not a setting"),
    ],
)
def test_a_wrong_setting_changes_nothing(bare, config, complaint):
    bare.configure(f"[hooks]\n{config}")
    reply = bare.command("pbslife", "deploy")
    assert (reply.returncode, hooked_events(bare)) == (1, ())
    assert complaint in reply.stderr


def test_the_bank_adds_movejob_and_needs_its_events(bare):
    with bare.store.write() as connection:
        management.set_up_cluster(connection, bare.server.cluster, Act(0, "root"), mode=ENFORCE)
    with pytest.raises(PbslifeError, match="needs hooks for resvsub, modifyresv"):
        bare.deploy(("queuejob", "modifyjob"))
    bare.deploy()
    assert hooked_events(bare) == ALL_EVENTS


def test_deploy_mends_hooks_that_were_edited(site):
    wanted = list_hooks(site.server)
    for directive in ("set hook pbslife_queuejob enabled=false,order=3", "delete hook pbslife_resvsub"):
        site.server.output("qmgr", "-c", directive)
    site.server.output(
        "qmgr", "-c", "import hook pbslife_resv_end application/x-python default -", stdin="pass\n"
    )
    assert len(site.complaints()) == 3
    site.deploy()
    assert list_hooks(site.server) == wanted


@pytest.fixture
def newer_release(tmp_path, monkeypatch):
    """Gives a function that makes deploy install a library which marks its events."""

    def switch():
        package = tmp_path / "newer"
        for name, source in library._sources(Path(pbslife.__file__).parent).items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_bytes(source.replace(b"else self.details,", b'else {"new": 1},'))
        monkeypatch.setattr(pbslife, "__file__", str(package / "__init__.py"))

    return switch


@pytest.mark.isolated_hooks
def test_an_upgrade_takes_effect_at_the_next_event(site, newer_release):
    site.run(QSUB)
    newer_release()
    site.deploy()
    site.run(QSUB)
    assert [event["data"].get("new") for event in site.events("submit.requested")] == [None, 1]
    assert len(list(site.server.folder.glob("lib-*"))) == 1


@pytest.mark.parametrize("failing", range(7))
def test_a_failure_at_any_step_puts_everything_back(bare, newer_release, failing):
    bare.deploy(("queuejob", "modifyjob"))
    bare.server.output(
        "qmgr", "-c", "import hook pbslife_queuejob application/x-python default -", stdin="pass\n"
    )
    before = everything(bare)
    newer_release()
    bare.configure("[hooks]\nalarm_seconds = 5\nrefuse_unsafe_text = false")
    steps = iter(range(100))

    def run(argv, stdin):
        # There are six steps. The seventh case is an interrupt just after the last.
        is_failing = not argv[2].startswith("list") and next(steps) == min(failing, 5)
        if is_failing and failing == 6:
            bare.server.run(argv, stdin)
            raise KeyboardInterrupt
        return bare.server.run(["qmgr", "-c", "list hook nowhere"] if is_failing else argv, stdin)

    with pytest.raises(PbslifeError, match="The hooks are as they were before"):
        deploy(dataclasses.replace(bare.server, run=run), bare.config, ("queuejob", "resvsub"))
    assert everything(bare) == before


def test_uninstall_keeps_the_data(bare):
    before = list_hooks(bare.server)
    bare.deploy()
    bare.run(QSUB)
    assert "delete hook pbslife_queuejob" in deploy_command(bare, "--uninstall", "--dry-run")
    assert hooked_events(bare) == DEFAULT_EVENTS
    deploy_command(bare, "--uninstall")
    assert list_hooks(bare.server) == before
    assert sorted(path.name for path in bare.server.folder.iterdir()) == ["losses", "spool", "uninstalled"]
    assert bare.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]


def test_uninstall_keeps_the_library_for_the_sites_own_hooks(site):
    site.cluster.install_hook(ROOT / "examples/hooks/default_project.py")
    assert "these hooks import it: default_project" in deploy_command(site, "--uninstall")
    assert library.is_present(site.server.folder)


def test_the_plain_qmgr_script_installs_the_same_hooks(bare):
    script = (SHIPPED / "deploy/hooks.qmgr").read_text()
    steps = "\n".join(re.findall(r"^#     (?!\. |qmgr)(.*)", script, re.MULTILINE))
    subprocess.run(f"PBS_HOME={bare.server.home}\n{steps}", shell=True, cwd=ROOT, check=True)
    bare.server.output(
        "qmgr",
        stdin=script.replace(
            " hooks/", f" {shutil.copytree(ROOT / 'hooks', bare.config_file.parent / 'h')}/"
        ),
    )
    bare.run(QSUB)
    # A real server's log still has the faults that other tests caused.
    assert [text for text in bare.complaints() if not text.startswith("server log")] == []
    assert bare.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]
    assert bare.deploy().commands == []
    library.remove(bare.server.folder)
    assert not list(bare.server.folder.glob("lib*"))


def test_every_setting_in_the_example_configuration_is_accepted(bare):
    text = (SHIPPED / "deploy/pbslife.toml").read_text()
    bare.configure(re.sub(r"^# (\[[\w.]+\]$|\w+ = )", r"\1", text, flags=re.MULTILINE))
    assert bare.config.cluster == "mars"
    assert bare.deploy().events == ("modifyjob", "resvsub")
