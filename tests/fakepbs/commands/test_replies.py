"""What the commands accept and refuse. All but the fake_only tests also pass on a real server."""

import tempfile
from pathlib import Path

import pytest

from fakepbs import NotModelledError
from tests.support.fake import attributes, later, qmgr, submit


@pytest.mark.parametrize(
    ("script", "options", "walltime"),
    [
        ("#PBS -l walltime=10\n#PBS -l walltime=20\n", "", "00:00:10"),
        ("#PBS -l walltime=10,walltime=20\n", "", "00:00:10"),
        ("#PBS -l walltime=10\n", "-l walltime=20 -l walltime=30", "00:00:30"),
        ("", "-l Walltime=40", "00:00:40"),
    ],
)
def test_first_resource_of_a_script_wins_and_the_last_option(cluster, script, options, walltime):
    job = cluster.run(f"qsub -h {options}", stdin=script + "true\n").stdout.strip()
    assert attributes(cluster, job)["Resource_List.walltime"] == walltime


def test_repeated_dependencies_add_up(cluster):
    first, second = submit(cluster, "-h"), submit(cluster, "-h")
    job = submit(cluster, f"-W depend=afterok:{first} -W Depend=afterok:{second}")
    assert attributes(cluster, job)["depend"] == f"afterok:{first}@{cluster.name}:{second}@{cluster.name}"


@pytest.mark.parametrize(("last_id", "plain", "detailed"), [(9_999_999, 18, 16), (10_000_000, 23, 21)])
def test_qstat_makes_room_for_the_longest_possible_id(cluster, last_id, plain, detailed):
    qmgr(cluster, f"set server max_job_sequence_id={last_id}")
    job = submit(cluster, "-h -N some")
    title, rule, row = cluster.run(f"qstat {job}").stdout.splitlines()
    assert (title.index("Name"), rule.index(" -") + 1, row.index("some")) == (plain,) * 3
    *_, title, rule, row = cluster.run(f"qstat -a {job}").stdout.splitlines()
    assert (title.index("Username"), rule.index(" -") + 1, row.index("alice")) == (detailed,) * 3


def test_qstat_with_a_user_prints_its_table_despite_f(cluster):
    assert "Req'd" in cluster.run(f"qstat -f -u alice {submit(cluster, '-h')}").stdout


@pytest.mark.parametrize(
    ("directive", "status", "message"),
    [
        ("set node comment=x", 0, "No Active Nodes, nothing done."),
        ("list queue", 0, "No Active Queues, nothing done."),
        ("delete hook", 32, "no hook name specified"),
        ("delete resource", 187, "Unknown resource"),
        ("set server managers=alice", 160, "Access from host not allowed"),
        ("set server comment=hello world", 4, "Syntax error"),
        ("set server comment=a; set server comment=b", 4, "Syntax error"),
        ('set queue workq acl_users="bob,bob"', 207, "Duplicate entry in list  acl_users"),
        ("set queue workq Priority=2000", 166, "Illegal attribute or resource value"),
        ("set queue workq resources_max.ncpus=-1", 166, "value resources_max.ncpus"),
        ("set queue workq resources_max=4", 187, "Unknown resource resources_max\n"),
        ('set queue workq max_run="[o:alice=1]"', 4, "Syntax error"),
        ('set queue workq max_run="[u:PBS_ALL=1]"', 4, "Syntax error"),
        ('set queue workq max_run_res.mem="[u:alice=4.5gb]"', 166, "value max_run_res.mem"),
        ('set queue workq max_run="[u:alice=x]"', 166, "value max_run"),
        ('set queue workq max_run="[u:alice=-1]"', 4, "Syntax error"),
        ('set queue workq max_run="[u:alice=1],[u:alice=2]"', 166, "value max_run"),
        ('set queue workq max_run_res.arch="[u:alice=x]"', 5, "resource is max_run_res.arch"),
        ("set server node_group_key=ncpus", 252, "not of type string"),
        ("export hook kept application/x-foo default", 32, "must be application/x-python"),
        ("create queue a.b", 68, "Error (15172)"),
        ("create queue 1q", 3, "Syntax error"),
        ("create hook a/b", 32, "Failed to store 'a/b' permanently."),
        ("create resource NCPUS type=long", 207, "Duplicate entry in list"),
    ],
)
def test_qmgr_changes_nothing_and_says_why(cluster, directive, status, message):
    def everything():
        return [
            cluster.run(["qmgr", "-c", f"print {what}"]).stdout
            for what in ("server", "node @default", "hook")
        ]

    qmgr(cluster, "create hook kept", "create resource kept")
    before = everything()
    reply = cluster.run(["qmgr", "-c", directive])
    assert (reply.returncode, message in reply.stderr) == (status, True), reply.stderr
    assert everything() == before


def test_one_limit_is_removed_without_its_value(cluster):
    qmgr(cluster, 'set queue workq max_run="[u:alice=1],[u:bob=2]"', 'set queue workq max_run-="[u:alice]"')
    assert cluster.run("qmgr -c 'list queue workq max_run'").stdout.split()[2:] == [
        "max_run",
        "=",
        "[u:bob=2]",
    ]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("-D 60 -r FREQ=DAILY;COUNT=2;", 0),
        ("-D 60 -r FREQ=DAILY;COUNT=0", 29),
        ("-D 60 -r FREQ=WEEKLY;INTERVAL=0;BYDAY=MO;COUNT=2", 29),
        ("-D 60 -r FREQ=MONTHLY;BYMONTHDAY=1;COUNT=2", 29),
        ("-D 60 -r FREQ=DAILY;BYMINUTE=5;COUNT=2", 29),
        ("-D 30:00:00 -r FREQ=DAILY;INTERVAL=2;COUNT=2", 25),
        ("-D 60 -r FREQ=DAILY;COUNT=2;UNTIL=20990101", 29),
        ("-D 60 -g nosuch", 248),
        ("-D 60 -m xyz", 2),
        ("-D 60 -m abce", 0),
    ],
)
def test_pbs_rsub_checks_its_options(cluster, options, status):
    assert cluster.run(["pbs_rsub", "-R", later(cluster, 3600), *options.split()]).returncode == status


@pytest.mark.parametrize("change", ['["ncpus"] = -1', '["select"] = pbs.select("2:ncpus=-1")'])
def test_hook_cannot_ask_for_a_negative_amount(cluster, tmp_path, change):
    (tmp_path / "slip.py").write_text(f"import pbs\npbs.event().job.Resource_List{change}\n")
    cluster.install_hook(tmp_path / "slip.py")
    assert cluster.run("qsub -h -- /bin/true").returncode == 166


@pytest.mark.fake_only
@pytest.mark.parametrize(
    "command",
    [
        "qdel 0@nosuch",
        "qstat @nosuch",
        "qstat -B nosuch",
        "qstat -Q workq@nosuch",
        "qselect -q @nosuch",
        "pbsnodes -s nosuch -o mars",
        "qmgr -c 'set server comment=x' nosuch",
        "pbs_rsub -q @nosuch -R 2359 -D 60",
        "qsub -l select=1:NCPUS=2 -- /bin/true",
    ],
)
def test_another_server_or_a_miscased_chunk_is_not_taken_for_what_it_resembles(cluster, command):
    job = submit(cluster)
    with pytest.raises(NotModelledError, match=r"nosuch|NCPUS"):
        cluster.run(command)
    assert cluster.run("qselect").stdout == f"{job}\n"


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("#PBS -N a # a comment\n", "qsub: directive error: -N a # a comment \n"),
        ("#PBS # a comment\n", "qsub: directive error: # a comment \n"),
        ("#PBS -x\n", "qsub: invalid option -- 'x'\nqsub: directive error: -x \n"),
        ("#PBS -N a\r\ntrue\r\n", "qsub: script contains cr, lf\n"),
        ("true\n# end\r\n", "qsub: script contains cr, lf\n"),
    ],
)
def test_qsub_refuses_a_script(cluster, script, complaint):
    reply = cluster.run("qsub -h", stdin=script)
    assert (reply.returncode, reply.stderr) == (1, complaint)


def test_quoted_hash_in_a_directive_is_text(cluster):
    assert cluster.job(cluster.run("qsub -h", stdin="#PBS -A 'a # b'\n").stdout).account == "a # b"


def test_script_whose_name_is_no_job_name_needs_one(cluster):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "my job.sh").write_text("true\n")
        assert cluster.run("qsub -h 'my job.sh'", cwd=folder).stderr.startswith("qsub: illegal -N value")
        job = cluster.job(cluster.run(f"qsub -h -N mine -o {folder} 'my job.sh'", cwd=folder).stdout)
    assert job.attributes["Output_Path"] == f"{cluster.name}:{folder}/"


@pytest.mark.parametrize(
    ("listed", "value"),
    [
        *((refused, None) for refused in ("A=it's", 'A="it\'s"', 'A=a\\"b', "=1", "A=1,,B=2")),
        ('A=a"b"c', "abc"),
        ("A='x y'", "x y"),
        ('A=x"a,b"', "xa,b"),
        ("A=a\\,b", "a,b"),
        ("A='a\"b\"c'", "a\\b\\c"),
        ("A=1,", "1"),
        ("B=2, A=", ""),
    ],
)
def test_quotes_in_qsub_v(cluster, listed, value):
    reply = cluster.run(["qsub", "-h", "-v", listed, "--", "/bin/true"])
    if value is None:
        assert (reply.returncode, reply.stderr) == (1, "qsub: cannot send environment with the job\n")
    else:
        assert cluster.job(reply.stdout).variables["A"] == value


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("server max_run=[u:alice=1]", "queue workq max_user_run=3"),
        ("server max_run=[u:alice=1]", "queue workq max_queuable=3"),
        ("queue workq max_user_res.ncpus=3", "server max_run=[u:alice=1]"),
        ("queue workq max_user_run=3", "queue workq max_queued=[u:alice=1]"),
    ],
)
def test_old_and_new_limits_do_not_mix(cluster, first, second):
    qmgr(cluster, f"set {first}")
    reply = cluster.run(["qmgr", "-c", f"set {second}"])
    assert (reply.returncode, "Cannot mix old and new style" in reply.stderr) == (37, True)


def test_attribute_of_the_other_type_of_queue_is_kept_with_an_error(cluster):
    qmgr(cluster, "create queue front queue_type=route")
    reply = cluster.run("qmgr -c 'set queue front kill_delay=2'")
    assert (
        reply.returncode == 178
        and "type of queue front incompatible with attribute kill_delay" in reply.stderr
    )
    assert "kill_delay = 2" in cluster.run("qstat -Qf front").stdout


def test_until_without_a_time_leaves_that_day_out(cluster):
    first, until = later(cluster, 86400)[:8], later(cluster, 3 * 86400)[:8]
    reply = cluster.run(f"pbs_rsub -R {first}1200 -D 60 -I 5 -r FREQ=DAILY;UNTIL={until}")
    assert attributes(cluster, reply.stdout.split()[0])["reserve_count"] == "2"


def test_modifyresv_shows_a_duration_as_it_was_typed(cluster, tmp_path):
    (tmp_path / "show.py").write_text(
        "import pbs\npbs.event().reject(str(pbs.event().resv.reserve_duration))\n"
    )
    reservation = cluster.run(f"pbs_rsub -R {later(cluster, 3600)} -D 60 -I 5").stdout.split()[0]
    assert cluster.try_hook(tmp_path / "show.py", f"pbs_ralter -D 4:00:00 {reservation}").message == "4:00:00"


def test_reservation_hosts_are_checked(cluster):
    qmgr(cluster, "set server acl_resv_host_enable=true", "set server acl_resv_hosts=*.example.org")
    assert cluster.run(f"pbs_rsub -R {later(cluster, 3600)} -D 60").returncode == 244


def test_eligible_time_grows_only_while_others_keep_a_job_waiting(cluster):
    qmgr(cluster, "set server eligible_time_enable=true")
    qmgr(cluster, "create queue capped queue_type=e,enabled=t,started=t,max_run=[u:alice=0]")
    jobs = [submit(cluster, options) for options in ("-l ncpus=999", "-h", "-q capped")]
    cluster.advance(3)
    waiting, held, capped = (cluster.job(job).attributes["eligible_time"] for job in jobs)
    assert waiting >= "00:00:02" and held == "00:00:00" and capped <= "00:00:01"


@pytest.mark.parametrize(
    ("command", "user", "status", "complaint"),
    [
        ("qstat -x", "root", 0, "qstat: PBS is not configured to maintain job history \n"),
        ("qselect -x", "root", 0, "qselect: PBS is not configured to maintain job history\n"),
        ("qstat -Q -B", "root", 2, "qstat: conflicting options."),
        ("qstat -r -i", "root", 2, "qstat: conflicting options."),
        ("qselect -s Z", "root", 2, "qselect: illegal -s value"),
        ("pbsnodes -o -r any", "root", 1, "usage:"),
        ("pbs_rdel 5", "root", 236, "pbs_rdel: Unknown Reservation Id 5."),
        ("qsub /", "alice", 1, "qsub: script not a file\n"),
        ("qenable", "root", 1, "Usage: qenable [queue][@server] ...\n"),
        ("qenable nosuch workq", "root", 2, "qenable: Unknown queue nosuch\n"),
        ("qstart 'a b'", "root", 1, "qstart: illegally formed destination: a b\n"),
        ("qstop workq", "alice", 2, "qstop: Unauthorized Request  workq\n"),
    ],
)
def test_command_complains(cluster, command, user, status, complaint):
    reply = cluster.run(command, user)
    assert (reply.returncode, reply.stderr[: len(complaint)]) == (status, complaint)


def test_queue_is_switched_off_and_on(cluster):
    cluster.run("qdisable workq")
    assert cluster.run("qsub -- /bin/true").stderr == "qsub: Queue is not enabled\n"
    cluster.run("qenable workq")
    cluster.run(f"qstop @{cluster.name}")
    job = submit(cluster)
    cluster.advance(1)
    assert cluster.job(job).comment == "Not Running: Queue not started."
    cluster.run("qstart workq")
    submit(cluster)  # On a real server, only this starts a scheduling cycle.
    cluster.advance(1)
    assert cluster.job(job).state == "R"


@pytest.mark.fake_only
def test_interactive_job_gets_its_verdict_and_runs_until_it_is_ended(cluster):
    assert cluster.run("qsub -I -q nosuch").stderr == "qsub: Unknown queue\n"
    assert "cannot be used together" in cluster.run("qsub -I -J 1-2").stderr
    assert cluster.run("qsub -I -l walltime=1:00:00").stdout == "qsub: waiting for job 1.mars to start\n"
    cluster.advance(3599)
    assert (cluster.job("1").state, cluster.job("1").attributes["Rerunable"]) == ("R", "False")
    cluster.advance(60)
    assert cluster.jobs() == []
