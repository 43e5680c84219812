"""What the commands read: scripts, the environment and standard input. Their replies are in data/sessions."""

import contextlib
import json
import random

import pytest

from fakepbs import Cluster, NotModelledError
from fakepbs.api.contract import SERVER_EVENTS
from fakepbs.commands.dispatch import COMMANDS
from tests.support.fake import attributes, later, qmgr, submit

SCRIPT = """#!/bin/bash
#PBS -N solver -A physics
# A comment.

#PBS -l select=2:ncpus=2
#PBS -l walltime=1:00:00
sleep 100
#PBS -q ignored
"""


@pytest.mark.parametrize("text", [SCRIPT, SCRIPT.replace("#PBS ", "#PBS\t")])
def test_directives_count_until_the_first_command_and_options_win(cluster, tmp_path, text):
    (tmp_path / "my job.sh").write_bytes(text.encode())
    job = attributes(cluster, cluster.run(["qsub", "-A", "chem", tmp_path / "my job.sh"]).stdout)
    names = "Job_Name", "Account_Name", "Resource_List.ncpus", "Resource_List.walltime", "queue"
    assert [job[name] for name in names] == ["solver", "chem", "4", "01:00:00", "workq"]


def test_job_is_named_after_its_script(cluster, tmp_path):
    (tmp_path / "run.sh").write_text("sleep 9\n")
    job = attributes(cluster, cluster.run("qsub run.sh", cwd=tmp_path).stdout)
    assert job["Output_Path"] == f"mars:{tmp_path}/run.sh.o0"


def test_variables_are_passed_escaped(cluster):
    job = cluster.run("""qsub -h -v "A='a,b',LANG" -V -- /bin/true""", env={"Q": 'q"r'}).stdout
    assert r",A=a\,b,LANG=C.UTF-8," in attributes(cluster, job)["Variable_List"]
    assert r",Q=q\"r," in attributes(cluster, job)["Variable_List"]


def test_any_queuejob_hook_damages_some_environments(cluster, tmp_path):
    def variables(value):
        return attributes(cluster, cluster.run("qsub -h -V -- /bin/true", env={"X": value}).stdout)[
            "Variable_List"
        ]

    assert r"X=x\\,y," in variables(r"x\,y")
    assert "X=\udce5" in variables("\udce5")
    (tmp_path / "empty.py").write_text("import pbs\n")
    cluster.install_hook(tmp_path / "empty.py")
    assert r"X=x\\,PBS_O_QUEUE" in variables(r"x\,y")
    assert variables("\udce5") == "PBS_O_QUEUE=workq,PBS_O_HOST=mars"


def test_json_has_nested_resources_and_numbers(cluster):
    submit(cluster, "-l ncpus=2,walltime=100 -v A=1")
    job = json.loads(cluster.run("qstat -f -F json").stdout)["Jobs"]["0.mars"]
    assert (job["Resource_List"]["ncpus"], job["Resource_List"]["walltime"]) == (2, "00:01:40")
    assert job["Variable_List"]["A"] == 1
    node = json.loads(cluster.run("pbsnodes -av -F json").stdout)["nodes"]["mars"]
    assert (node["jobs"], node["resources_assigned"]) == (["0.mars"], {"ncpus": 2})


def test_printed_configuration_makes_the_same_server(cluster):
    qmgr(
        cluster,
        "create resource ngpus type=long,flag=nh",
        "create queue gpu queue_type=e,enabled=t,acl_users='alice,bob',resources_max.ngpus=4,comment='a, b'",
        "set server max_run='[u:PBS_GENERIC=2]'",
        "create hook policy event='queuejob,modifyjob',order=7",
    )
    cluster.run(
        "qmgr -c 'import hook policy application/x-python default -'",
        stdin="import pbs\n\npbs.event().reject('no')\n",
    )
    printed = "".join(cluster.run(f"qmgr -c 'print {kind}'").stdout for kind in ("server", "hook"))
    with Cluster() as other:
        other.run("qmgr", stdin=printed)
        assert "".join(other.run(f"qmgr -c 'print {kind}'").stdout for kind in ("server", "hook")) == printed
        assert other.run("qsub -- /bin/true").stderr == "qsub: no\n"


def test_hook_files_follow_qmgr(cluster, tmp_path):
    (tmp_path / "site.json").write_text("{}")
    qmgr(cluster, "create hook h", f"import hook h application/x-config default {tmp_path}/site.json")
    folder = cluster.home / "server_priv" / "hooks"
    assert (
        (folder / "h.CF").read_text()
        == cluster.run("qmgr -c 'export hook h application/x-config default'").stdout
        == "{}"
    )
    qmgr(cluster, "delete hook h")
    assert not list(folder.glob("h.*"))


def test_all_fourteen_events_fire(cluster, tmp_path):
    (tmp_path / "note.py").write_text(
        "import pbs\npbs.logmsg(pbs.LOG_DEBUG, 'fired %d' % pbs.event().type)\n"
    )
    cluster.install_hook(tmp_path / "note.py", ",".join(SERVER_EVENTS))
    submit(cluster, "-h", seconds=5)
    for command in (
        "qalter -N x 0",
        "qmove workq 0",
        "qrls 0",
        f"pbs_rsub -R {later(cluster, 60)} -D 9",
        "pbs_ralter -D 5 R1",
    ):
        assert cluster.run(command).returncode == 0
    cluster.advance(130)
    log = "".join(path.read_text() for path in (cluster.home / "server_logs").iterdir())
    assert len({line.split()[-1] for line in log.splitlines() if ";fired " in line}) == 14


ODD_WORDS = """
    0 1[] 1[1] 1[9-2] 1[1-3:0] R2 S3 ² é ' " = , @ - -- -h -l -W -J -a -R -D -E -r -s -f -x -t -q -v -H
    -I select= select=² select=1:mem=1x nodes=² nodes=1:ppn=x nodes=1:zz place=: walltime=:: depend=on:²
    depend=after: qmove=0 Hold_Types=z Priority=x umask=9 Execution_Time=9999999999999999 1-² 2500
    FREQ=DAILY;COUNT=x workq
"""


@pytest.mark.parametrize("seed", range(3))
def test_odd_arguments_get_a_reply_and_never_a_traceback(cluster, seed):
    choose = random.Random(seed)
    names = [name for name in COMMANDS if name != "qterm"]
    for line in (
        "qsub -h -- /bin/true",
        "qsub -J 1-3 -- /bin/sleep 9",
        f"pbs_rsub -R {later(cluster, 99)} -D 9",
    ):
        cluster.run(line)
    replies = []
    for _ in range(1500):
        words = [choose.choice(names), *choose.choices(ODD_WORDS.split(), k=choose.randint(1, 3))]
        with contextlib.suppress(NotModelledError):
            replies.append(cluster.run([*words, "0"] if words[0] == "qalter" else words))
    assert all(reply.stderr for reply in replies if reply.returncode)
