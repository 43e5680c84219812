"""plan, apply, rollback and export. They pass on a real server too."""

import random
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from pbslife.admin.server_hooks import list_hooks
from tests.support.fake import qmgr
from tests.support.site import Site
from tests.support.site_hooks import Repository

PYTHON_3_6 = next(Path.home().glob(".pyenv/versions/3.6*/bin/python"), None)


def by_hand(site, tmp_path, name, script, settings="event=queuejob", config=None):
    qmgr(site.cluster, f"create hook {name} {settings}")
    for kind, content in ("python", script), ("config", config):
        if content is not None:
            (tmp_path / "imported.txt").write_bytes(content)
            qmgr(site.cluster, f"import hook {name} application/x-{kind} default {tmp_path}/imported.txt")


def test_plan_shows_the_changes_and_makes_none(repository, site):
    repository.hook("cap", "e.reject('no')", order=5).apply()
    assert (repository.plan().returncode, repository.refusal()) == (0, "no")
    before = list_hooks(site.server)
    repository.hook("cap", "e.reject('never')", "queuejob modifyjob", order=6)
    plan = repository.plan()
    assert (plan.returncode, list_hooks(site.server)) == (1, before)
    assert plan.stdout.splitlines() == [
        "change hook cap",
        "  order: 5 -> 6",
        "  event: queuejob -> modifyjob,queuejob",
        "--- cap.py",
        "+++ cap.py",
        "@@ -1,3 +1,3 @@",
        " import pbs",
        " e = pbs.event()",
        "-e.reject('no')",
        "+e.reject('never')",
        "",
        "1 hook would change: cap.",
    ]
    repository.apply()
    assert (repository.plan().returncode, repository.refusal()) == (0, "never")


def test_only_hooks_that_a_manifest_has_named_are_touched(repository, site, tmp_path):
    by_hand(site, tmp_path, "theirs", b"pass\n")
    before = list_hooks(site.server)
    repository.hook("cap", "pass").apply()
    repository.drop("cap")
    assert "delete hook cap" in repository.apply()
    assert list_hooks(site.server) == before


def test_rollback_returns_to_before_the_last_apply_that_changed_something(repository, site, tmp_path):
    by_hand(site, tmp_path, "cap", b"# \xe5\r\npass\n", "event=queuejob,alarm=7", config=b"old")
    repository.hook("gone", "pass").apply()
    before = list_hooks(site.server)
    repository.drop("gone")
    repository.hook("cap", "e.reject('no')").hook("new", "pass").apply()
    assert "Nothing to change" in repository.apply()
    assert "3 hooks would change" in repository.succeed("rollback", "--dry-run")
    assert repository.refusal() == "no"
    repository.succeed("rollback")
    assert (list_hooks(site.server), site.complaints()) == (before, [])
    assert "no apply to roll back" in repository.type("rollback").stderr


def test_an_apply_that_fails_at_any_step_changes_nothing(repository, site):
    repository.write("a.json", "{}")
    repository.hook("a", "pass", config="a.json").hook("b", "pass").apply()
    before, server = list_hooks(site.server), site.server
    repository.drop("b")
    repository.hook("a", "e.reject('no')", alarm=5).hook("c", "pass", config="a.json")
    for failing in range(1, 9):
        changes = []

        def run(argv, stdin, failing=failing, changes=changes):
            if not argv[-1].startswith("list"):
                changes.append(argv)
                if len(changes) == failing:
                    return CompletedProcess(argv, 1, "", "No space left on device")
            return server.run(argv, stdin)

        site.server = replace(server, run=run)
        reply = repository.type("apply", repository.manifest)
        assert (reply.returncode, "The hooks are as they were" in reply.stderr) == (1, True)
        assert list_hooks(server) == before
    assert site.complaints() == []


@pytest.mark.parametrize("is_applied_again", [False, True])
def test_an_apply_that_the_server_breaks_off_can_be_rolled_back(repository, site, is_applied_again):
    repository.hook("a", "pass").hook("old", "pass").apply()
    before, server = list_hooks(site.server), site.server
    repository.drop("old")
    repository.hook("a", "e.reject('no')").hook("b", "pass")
    seen = []

    def run(argv, stdin):
        seen.append(argv[-1])
        if "create hook b" in seen:
            return CompletedProcess(argv, 1, "", "cannot connect to server")
        return server.run(argv, stdin)

    site.server = replace(server, run=run)
    assert "hooks rollback" in repository.type("apply", repository.manifest).stderr
    site.server = server
    assert ["was broken off" in complaint for complaint in site.complaints()] == [True]
    if is_applied_again:
        repository.apply()
        assert (sorted(set(list_hooks(server)) & {"a", "b", "old"}), site.complaints()) == (["a", "b"], [])
    repository.succeed("rollback")
    assert list_hooks(server) == before


def test_any_settings_can_follow_any_others(repository, site):
    chance = random.Random(1)
    repository.write("c.txt", "x")
    choices = [
        ("queuejob", {}),
        ("queuejob periodic", {"freq": 900, "debug": True}),
        ("periodic", {"order": 5}),
        ("exechost_periodic", {"config": "c.txt", "enabled": False}),
        ("execjob_prologue", {"user": "pbsuser", "fail_action": ["offline_vnodes"]}),
        ("execjob_begin exechost_startup", {"fail_action": "offline_vnodes,clear_vnodes_upon_recovery"}),
        ("", {"alarm": 3, "order": 999}),
    ]
    for _ in range(25):
        events, settings = chance.choice(choices)
        repository.hook("h", "pass", events, **settings).apply()
        assert repository.plan().returncode == 0, repository.plan().stdout


@pytest.mark.parametrize("file", ["cap.py", "lib/shared.py"])
def test_what_cannot_be_compiled_is_refused_first(repository, site, file):
    repository.write("lib/shared.py", "pass")
    repository.hook("fine", "pass").hook("cap", "pass", library="lib")
    repository.write(file, "import pbs\nif True\n    pass")
    before = list_hooks(site.server)
    for verb, status in ("plan", 2), ("apply", 1):
        reply = repository.type(verb, repository.manifest)
        assert (reply.returncode, f"{repository.folder / file}, line 2: " in reply.stderr) == (status, True)
    assert list_hooks(site.server) == before


@pytest.mark.skipif(not PYTHON_3_6, reason="needs Python 3.6, from pyenv")
def test_it_is_the_servers_python_that_must_compile_it(repository, site):
    site.server = replace(site.server, python=PYTHON_3_6)
    reply = repository.hook("cap", "if (job := e.job): pass").plan()
    assert "cap.py, line 3: invalid syntax\nThe server's Python, 3.6" in reply.stderr


@pytest.mark.parametrize(
    ("directive", "told"),
    [
        ("set hook cap enabled=false,alarm=3", "cap was edited (alarm, enabled) behind its manifest"),
        ("import hook cap application/x-python default {}", "cap was edited (script) behind its manifest"),
        ("delete hook cap", "cap was deleted behind its manifest"),
    ],
)
def test_doctor_reports_an_edit_behind_the_manifest(repository, site, directive, told):
    repository.hook("cap", "pass").apply()
    assert site.complaints() == []
    site.cluster.run(["qmgr", "-c", directive.format(repository.folder / "cap.py")])
    [complaint] = site.complaints()
    assert told in complaint
    repository.apply()
    assert site.complaints() == []


def test_what_is_exported_gives_the_same_hooks(repository, site, tmp_path):
    script = b"# \xe5\r\nimport pbs\r\npbs.event().reject('by hand')"
    by_hand(site, tmp_path, "site.cap", script, 'event="queuejob,modifyjob",order=7', config=b'{"a": 1}')
    settings = "event=execjob_begin,fail_action=offline_vnodes,enabled=false"
    by_hand(site, tmp_path, "node", b"pass\n", settings, config=b"a = 1")
    repository.succeed("export", repository.folder)
    assert {
        path.name: path.read_bytes() for path in repository.folder.iterdir() if path.suffix != ".toml"
    } == {
        "site.cap.py": script,
        "site.cap.json": b'{"a": 1}',
        "node.py": b"pass\n",
        "node.txt": b"a = 1",
    }
    assert repository.plan().stdout.splitlines()[:3] == ["change hook site.cap", "  watch: false -> true", ""]
    repository.apply()
    assert repository.refusal() == "by hand"


def test_an_applied_manifest_is_exported_with_its_own_files(repository, site, tmp_path):
    repository.write("lib/rules/sizes.py", "MOST = 4")
    repository.write("lib/words.py", "NO = 'no'")
    repository.hook("cap", "from pbslife.hook import guard", "queuejob execjob_begin", library="lib")
    repository.hook("quiet", "pass", watch=False).apply()
    repository.succeed("export", tmp_path / "copy")
    assert repository.type("plan", tmp_path / "copy").returncode == 0
    assert (tmp_path / "copy/lib/rules/sizes.py").read_text() == "MOST = 4\n"
    (tmp_path / "copy/cap.py").write_text("edited")
    assert "would overwrite" in repository.type("export", tmp_path / "copy").stderr


def test_files_from_outside_the_manifests_folder_are_exported_inside(repository, tmp_path):
    repository.write("../common/words.py", "NO = 'no'")
    repository.hook("cap", "import words\ne.reject(words.NO)", library="../common").apply()
    repository.succeed("export", tmp_path / "deep/copy")
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["copy"]
    repository.succeed("apply", tmp_path / "deep/copy")
    assert repository.refusal() == "no"


@pytest.mark.isolated_hooks
def test_a_site_needs_no_deploy_first(cluster, tmp_path):
    with Site(cluster, tmp_path, deployed=False) as site:
        repository = Repository(site, tmp_path / "repository")
        repository.hook("cap", "from pbslife.hook import effective_resources as r\ne.reject(str(r().cpus))")
        repository.apply()
        assert repository.refusal("qsub -l select=2:ncpus=3 -- /bin/true") == "6"


def test_an_outdated_library_needs_a_deploy_first(repository, site):
    (site.server.folder / "lib/pbslife/hook/layout.py").write_text("")
    assert "Run `pbslife deploy` first" in repository.hook("cap", "pass").plan().stderr


def test_a_deleted_hook_of_the_nodes_can_come_back_at_once(repository, site):
    repository.hook("node", "pass", "execjob_begin").apply()
    site.cluster.advance(2)
    before = list_hooks(site.server)
    repository.drop("node")
    repository.apply()
    repository.succeed("rollback")
    assert list_hooks(site.server) == before


@pytest.mark.parametrize("events", ["periodic", "exechost_periodic", "periodic execjob_begin"])
@pytest.mark.parametrize("then", ["queuejob", None])
def test_no_timer_outlives_its_hook(repository, site, events, then):
    """One that does makes a real server loop for ever."""
    server, directives = site.server, []
    site.server = replace(
        server, run=lambda argv, stdin: directives.append(argv[-1]) or server.run(argv, stdin)
    )
    repository.hook("timed", "pass", events, freq=2).apply()
    if then:
        repository.hook("timed", "pass", then).apply()
    repository.drop("timed")
    repository.apply()
    assert ("set hook timed event-=periodic" in directives) == (bool(then) or events == "exechost_periodic")
    site.cluster.advance(3)
    assert (site.cluster.run("qstat -B").returncode, "run_periodic_hook" in site.server_log()) == (0, False)


@pytest.mark.parametrize("events", ["periodic", "exechost_periodic"])
@pytest.mark.parametrize("change", [{"enabled": False}, {"order": 4}, {"events": "periodic queuejob"}])
def test_a_periodic_hook_keeps_its_freq_through_other_changes(repository, site, events, change):
    repository.hook("timed", "pass", events, freq=300).apply()
    repository.hook("timed", "pass", **({"events": events} | change), freq=300).apply()
    assert list_hooks(site.server)["timed"].freq_seconds == 300
    repository.succeed("rollback")
    assert list_hooks(site.server)["timed"].freq_seconds == 300


@pytest.mark.parametrize("by_hand", ["delete hook timed", "set hook timed event+=periodic"])
def test_a_rollback_leaves_a_periodic_hook_that_the_apply_did_not_change(repository, site, by_hand):
    repository.hook("timed", "pass", "exechost_periodic", freq=300).hook("cap", "pass").apply()
    repository.hook("cap", "e.accept()").apply()
    site.run(f"qmgr -c '{by_hand}'", user="root")
    site.cluster.advance(2)
    before = list_hooks(site.server).get("timed")
    repository.succeed("rollback")
    assert list_hooks(site.server).get("timed") == before


def test_a_periodic_hook_of_the_nodes_does_not_run_on_the_server(repository, real_cluster, site):
    body = "pbs.logmsg(pbs.LOG_ERROR, 'timed has run')"
    repository.hook("timed", body, "exechost_periodic", freq=1).apply()
    repository.hook("timed", body, "exechost_periodic", freq=1, alarm=9).apply()
    real_cluster.advance(3)
    assert "timed has run" not in site.server_log()


def test_nor_does_one_that_was_made_by_hand_once_it_is_applied(repository, real_cluster, site):
    repository.hook("timed", "pbs.logmsg(pbs.LOG_ERROR, 'timed has run')", "exechost_periodic", freq=3)
    for directive in (
        "create hook timed event=exechost_periodic",
        f"import hook timed application/x-python default {repository.folder}/timed.py",
        "set hook timed freq=3",
    ):
        site.run(f"qmgr -c '{directive}'", user="root")
    repository.apply()
    runs = site.server_log().count("timed has run")
    real_cluster.advance(7)
    assert site.server_log().count("timed has run") == runs


def test_a_hook_of_the_nodes_is_not_deleted_to_lose_its_configuration(repository, site):
    repository.write("node.json", '{"a": 1}')
    repository.hook("node", "pass", "execjob_begin", config="node.json").apply()
    repository.hook("node", "pass", "execjob_begin").apply()
    site.cluster.advance(3)
    on_node = site.cluster.mom_home(site.cluster.name) / "mom_priv/hooks"
    assert ((on_node / "node.CF").read_text().strip(), repository.plan().returncode) == ("{}", 0)


@pytest.mark.fake_only
def test_while_a_node_is_down_a_hook_of_the_nodes_is_only_disabled(repository, site):
    site.cluster.add_node("n1")
    site.cluster.stop_node("n1")
    repository.hook("node", "pass", "execjob_begin").apply()
    assert "only disabled" in repository.succeed("rollback")
    assert (list_hooks(site.server)["node"].enabled, site.complaints()) == (False, [])
    repository.apply()
    assert "cannot be undone while n1 is down" in repository.hook("node", "pass").plan().stderr
    repository.drop("node")
    repository.apply()
    assert (list_hooks(site.server)["node"].enabled, repository.plan().returncode) == (False, 0)
    site.cluster.start_node("n1")
    assert "delete hook node" in repository.apply()
