"""`pbslife why` on a simulated cluster. The causes are those that a real one of three nodes gave."""

import json
import time

import pytest

from pbslife.collector.watcher import job_conditions
from tests.support import cli
from tests.support.fake import later, qmgr, submit
from tests.support.gate import GatedSite
from tests.support.serving import serving
from tests.support.site_hooks import repository  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")


def settle(site):
    for _ in range(3):
        site.cluster.advance(6)
        site.drain()


def answers(site, *arguments):
    settle(site)
    reply = site.command("pbslife", "why", *arguments, "--format", "json")
    assert reply.returncode == 0, reply.stderr
    return [row for row in json.loads(reply.stdout) if row["cause"] not in ("state", "use", "charge")]


def told(site, *arguments):
    """The causes, and all that is said of them."""
    rows = answers(site, *arguments)
    return [row["cause"] for row in rows], " ".join(f"{row['text']} {row['next_step']}" for row in rows)


def minute(moment):
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


@pytest.mark.parametrize(
    ("options", "cause", "words"),
    [
        ("-h", "user_hold", "It was submitted on hold. Release it with `qrls 1.mars`."),
        ("-l select=1:ncpus=4", "resources", "not enough free cpus for it now (it needs 4)."),
        ("-l select=1:ncpus=99", "never", "more cpus than the cluster can give it"),
        ("-l select=1:mem=1tb", "never", "more memory than the cluster can give it"),
        ("-W depend=afterok:0.mars", "dependency", "job 0.mars (running) to finish without error"),
        ("-W depend=on:1", "dependency", "other jobs that name it"),
        ("-q stopped", "queue", "Its queue, stopped, is not starting jobs now."),
    ],
)
def test_each_kind_of_wait(site, options, cause, words):
    qmgr(site.cluster, "create queue stopped queue_type=execution,enabled=true")
    submit(site.cluster, "-l select=1:ncpus=7")
    causes, text = told(site, submit(site.cluster, options))
    assert causes == [cause] and words in text


@pytest.mark.parametrize(
    ("comment", "cause"),
    [
        ("Job would cross dedicated time boundary", "time_window"),
        ("Queue qlim per-user limit reached on resource ncpus", "limit"),
        ("Not enough free nodes available", "resources"),
        ("Waiting for a matlab license", "license"),
        ("Something new", "other"),
    ],
)
def test_a_reason_that_the_simulated_scheduler_does_not_give(site, comment, cause):
    site.cluster.stop_scheduler()
    job = submit(site.cluster)
    assert told(site, job)[0] == ["unknown"]
    start = int(site.now()) + 7200
    site.run(
        ["qalter", "-W", f"comment=Not Running: {comment}", "-W", f"estimated.start_time={start}", job],
        user="root",
    )
    causes, text = told(site, job)
    assert causes == [cause] and f'"{comment}"' in text and f"at about {minute(start)}" in text


def test_a_job_that_its_node_keeps_refusing(site, tmp_path):
    (tmp_path / "no.py").write_text("import pbs\npbs.event().reject('no')")
    site.cluster.install_hook(tmp_path / "no.py", "execjob_begin")
    job = submit(site.cluster)
    site.cluster.advance(15000)
    causes, text = told(site, job)
    assert causes[0] == "system_hold" and "tried many times" in text


def test_a_limit_is_quoted(site):
    qmgr(site.cluster, "set queue workq max_run=[u:PBS_GENERIC=1]")
    causes, text = told(site, [submit(site.cluster) for _ in range(2)][1])
    assert causes == ["limit"] and '"User has reached queue workq running job limit"' in text


def test_a_start_time_and_a_reservation_say_when(site):
    start = site.now() + 7200
    causes, text = told(site, submit(site.cluster, f"-a {later(site.cluster, 7200)}"))
    assert causes == ["start_time"] and f"before {minute(start)}" in text
    start = site.now() + 7200
    queue = site.run(f"pbs_rsub -R {later(site.cluster, 7200)} -D 600").partition(".")[0]
    causes, text = told(site, submit(site.cluster, f"-q {queue}"))
    assert causes == ["reservation"] and f"{queue}, to begin, at {minute(start)}" in text


def test_each_hold_has_its_author_until_it_is_released(site):
    job = submit(site.cluster, "-l select=1:ncpus=99")
    settle(site)
    site.run(f"qhold {job}")
    site.run(f"qhold -h os {job}", user="root")
    causes, text = told(site, job)
    assert causes == ["user_hold", "admin_hold", "admin_hold"]
    assert all(
        words in text for words in ("on hold by alice", "operator hold by root", "system hold by root")
    )
    site.run(f"qrls -h uos {job}", user="root")
    assert told(site, job)[0] == ["never"]


def test_the_banks_hold_shows_no_balance(cluster, tmp_path):
    with GatedSite(cluster, tmp_path) as site:
        site.create("chem", 777)
        site.add_queue("parked")
        job = site.submit("-q parked -l walltime=10:00:00")
        site.collect()
        site.deduct("chem", 773)
        causes, text = told(site, job)
    assert causes == ["bank_hold"] and text.endswith("covers it. A deposit releases it.") and "4" not in text


def test_the_banks_hold_has_its_present_reason_and_the_step_for_that(cluster, tmp_path):
    with GatedSite(cluster, tmp_path) as site:
        site.create("chem", 777)
        site.add_queue("parked")
        job = site.submit("-q parked -l walltime=10:00:00")
        site.collect()
        site.deduct("chem", 773)
        settle(site)
        assert site.command("sbank", "project", "userdel", "-a", "chem", "-u", "alice").returncode == 0
        settle(site)
        (row,) = answers(site, job)
    assert row["text"] == "The allocation bank holds it: alice is not a member of chem."
    assert row["next_step"].startswith("Ask to be added")


def test_a_job_in_a_routing_queue_until_it_moves_on(site):
    qmgr(site.cluster, "create queue shut queue_type=execution")
    qmgr(site.cluster, "create queue door queue_type=route,route_destinations=shut,enabled=true,started=true")
    job = submit(site.cluster, "-q door")
    causes, text = told(site, job)
    assert causes == ["routing"] and "routing queue door" in text
    site.cluster.stop_scheduler()
    site.run(f"qmove workq {job}", user="root")
    assert told(site, job)[0] == ["unknown"]


def test_files_that_could_not_be_copied_in(site, monkeypatch):
    """The simulated cluster copies no files. Real PBS shows such a job as after -a, but in substate 37."""
    shown = job_conditions._shown
    monkeypatch.setattr(job_conditions, "_shown", lambda *job: shown(*job[:2], {**job[2], "substate": "37"}))
    again = minute(site.now() + 1800)
    causes, text = told(site, submit(site.cluster, f"-a {later(site.cluster, 1800)}"))
    assert causes == ["stage_in"] and f"try again at {again}. Check that the files" in text


def test_a_job_that_was_to_run_only_after_a_failure_needs_no_next_step(site):
    (row,) = answers(site, submit(site.cluster, f"-W depend=afternotok:{submit(site.cluster, seconds=3)}"))
    assert row["text"].endswith("only if job 0.mars failed.") and row["next_step"] is None


def test_a_running_job_whose_node_is_down(site):
    site.cluster.add_node("n1")
    job = submit(site.cluster, "-l select=1:host=mars+1:host=n1")
    site.run("pbsnodes -o n1", user="root")
    assert told(site, job)[0] == []
    down = f"Node n1 went down at {minute(site.now())}"
    site.cluster.stop_node("n1")
    causes, text = told(site, job)
    assert causes == ["node_out"] and down in text
    site.cluster.advance(600)
    site.run("pbsnodes -C 'bad power supply' n1", user="root")
    text = told(site, job)[1]
    assert "bad power supply" in text and down in text


def test_a_node_that_is_out_of_service(site):
    site.cluster.add_node("n1")
    site.run("pbsnodes -o -C 'bad disk' n1", user="root")
    causes, text = told(site, submit(site.cluster, "-l select=1:host=n1"))
    assert causes == ["node_out"] and "node n1" in text and '"bad disk"' in text


def test_a_node_that_fails_ends_one_job_and_requeues_another(site):
    site.cluster.add_node("n1")
    qmgr(site.cluster, "set server node_fail_requeue=10")
    lost, again = (submit(site.cluster, f"-r {rerun} -l select=1:host=n1") for rerun in "ny")
    array = submit(site.cluster, "-J 1-2 -l select=1:host=mars")
    settle(site)
    down = f"Node n1 went down at {minute(site.now())}"
    site.cluster.stop_node("n1")
    for job, expected in ((lost, ["node_failure"]), (again, ["node_out", "requeued"])):
        causes, text = told(site, job)
        assert causes == expected and down in text
    assert told(site, array)[0] == []


def test_a_suspended_job_and_a_rerun(site):
    paused, again = submit(site.cluster), submit(site.cluster)
    settle(site)
    site.run(f"qsig -s suspend {paused}", user="root")
    site.run(f"qrerun {again}", user="root")
    assert (told(site, paused)[0], told(site, again)[0]) == (["suspended"], ["requeued"])


def test_an_array_is_grouped_by_cause(site):
    array = submit(site.cluster, "-J 1-20 -l walltime=10", seconds=1)
    for index in range(9, 17):
        site.cluster.set_behaviour(array.replace("[]", f"[{index}]"), 100)
    site.cluster.set_behaviour(array.replace("[]", "[17]"), 1, exit_status=3)
    site.run(f"qdel {array.replace('[]', '[20]')}", user="root")
    site.cluster.advance(300)
    rows = answers(site, array)
    assert [(row["cause"], row["subjobs"], row["indices"]) for row in rows] == [
        ("walltime", 8, [9, 10, 11, 12, 13]),
        ("exit_status", 1, [17]),
        ("deleted", 1, [20]),
    ]
    text = site.command("pbslife", "why", array).stdout
    assert "It has 20 subjobs: 10 finished, 9 failed and 1 deleted." in text
    assert "  8 subjobs [9, 10, 11, 12, 13, ...]: PBS stopped the job because it ran out of time" in text


def test_subjobs_that_exit_by_themselves_are_grouped_by_their_status(site):
    array = submit(site.cluster, "-J 1-14", seconds=1)
    for index in range(2, 15):
        site.cluster.set_behaviour(array.replace("[]", f"[{index}]"), 1, exit_status=(3, 127)[index % 2])
    site.cluster.advance(300)
    assert [(row["cause"], row["subjobs"], row["indices"]) for row in answers(site, array)] == [
        ("exit_status", 7, [2, 4, 6, 8, 10]),
        ("command", 6, [3, 5, 7, 9, 11]),
    ]


def test_the_subjobs_that_wait_share_their_arrays_hold(site):
    array = submit(site.cluster, "-J 1-20")
    assert [(row["cause"], row["subjobs"]) for row in answers(site, array)] in (
        [("turn", 12)],
        [("resources", 12)],
    )
    site.run(f"qhold {array}")
    causes, text = told(site, array.replace("[]", "[20]"))
    assert causes == ["user_hold"] and f"`qrls '{array}'`" in text


@pytest.mark.allow_hook_failures
def test_a_user_learns_of_their_own_troubles_and_of_nothing_else(site, repository, tmp_path, monkeypatch):  # noqa: F811
    body = """
        if str(e.job.Job_Name) == "big":
            e.reject("Too big")
        if str(e.job.Job_Name) == "odd":
            {}["secret"]
        """
    repository.hook("cap", body).apply()
    foreign = submit(site.cluster, "-h -N classified", user="bob")
    submit(site.cluster, f"-W depend=afterok:{foreign}")
    site.run("qsub -- /bin/false")
    site.run(f"qdel {submit(site.cluster)}")
    for user, name in (("alice", "big"), ("alice", "big"), ("alice", "odd"), ("bob", "big")):
        assert site.cluster.run(f"qsub -N {name} -- /bin/true", user=user).returncode
    settle(site)
    with serving(site.store) as api:
        (tmp_path / "token").write_text(api.token("user", "alice"))
        (tmp_path / "login.toml").write_text(f'[client]\nurl = "{api.url}"\ntoken_file = "{tmp_path}/token"')
        monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "login.toml"))
        causes = [row["cause"] for row in cli.listing("pbslife", "why")]
        assert causes == ["state", "dependency", "state", "exit_status", "hook_failed", "refused"]
        text = cli.run("pbslife", "why").stdout
        assert "was refused: Too big." in text and f"It waits for job {foreign} to finish" in text
        assert not any(word in text for word in ("secret", "KeyError", "cap", "classified", "queued"))
        assert "found no job" in cli.run("pbslife", "why", foreign).stderr
        assert "private" in cli.run("pbslife", "why", "--user", "bob").stderr
        assert "hook.failed" not in cli.run("pbslife", "events").stdout


def test_many_troubles_are_cut_short_and_none_is_said_so(site):
    assert "No job of alice is waiting" in site.command("pbslife", "why", "--user", "alice").stdout
    for _ in range(8):
        submit(site.cluster, "-h")
    causes, text = told(site, "--user", "alice")
    assert causes == ["user_hold"] * 5 + ["more"] and "3 more are waiting." in text


def test_an_answer_from_a_stopped_collector_says_that_it_is_old(site, mocker):
    job = submit(site.cluster, "-h")
    settle(site)
    mocker.patch("pbslife.history.why.answers.time").time.return_value = site.now() + 3600
    assert f"This is how it stood at {minute(site.now())}" in site.command("pbslife", "why", job).stdout
