"""What the commands accept and refuse. All but the fake_only tests also pass on a real server."""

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
