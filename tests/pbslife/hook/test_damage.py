"""What PBS damages merely because a hook exists is repaired or refused."""

import itertools
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from pbslife.admin.deploy import uninstall
from pbslife.hook import damage
from tests.support.site import Site

LATIN_1 = os.fsdecode(b"fysik-\xe5")
VARYING = re.compile(r"^(Job Id|    (\wtime|queue_rank|Error_Path|Output_Path)).*\n", re.MULTILINE)
# As OpenPBS logs them, without the stamp.
REQUEST = "0100;Server@mars;Req;;Type 1 request received from alice@mars, sock=18"
DROPPED = [
    "0001;Server@mars;Svr;Server@mars;:failed to set attribute <Account_Name>",
    "0001;Server@mars;Svr;Server@mars;fl:failed to set resource <Resource_List>",
    "0001;Server@mars;Svr;Server@mars;:failed to set attribute <Submit_arguments>",
    "0001;Server@mars;Svr;Server@mars;event: partially set remaining param['job'] attributes",
]
CHATTER = ["0006;Server@mars;Hook;Server@mars;a site's hook has much to say"] * 100


@pytest.mark.parametrize(
    ("lines", "age_seconds", "expected"),
    [
        ([REQUEST, *DROPPED], 0, ["Account_Name", "Resource_List.fl"]),
        ([REQUEST, *DROPPED, *CHATTER], 1, ["Account_Name", "Resource_List.fl"]),
        ([REQUEST, *DROPPED[2:]], 0, ["Submit_arguments"]),
        ([REQUEST, *DROPPED, REQUEST], 0, []),
        ([REQUEST, *DROPPED], 60, []),
        (DROPPED, 0, []),
        ([REQUEST.replace("alice", "root"), *DROPPED], 0, []),
        ([REQUEST, DROPPED[0], DROPPED[3].replace("event", "7.mars")], 0, []),
    ],
)
def test_only_this_requests_failures_are_read_from_the_log(tmp_path, lines, age_seconds, expected):
    now = 1_800_000_000
    stamp = time.strftime("%m/%d/%Y %H:%M:%S", time.localtime(now - age_seconds))
    (tmp_path / "server_logs").mkdir()
    (tmp_path / "server_logs" / "20270115").write_text("".join(f"{stamp};{line}\n" for line in lines))
    request = SimpleNamespace(home=str(tmp_path), day=20270115, time=now, requestor="alice")
    assert damage._logged_as_dropped(request) == expected


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("options", "value", "complaint"),
    [
        ("-V", LATIN_1, "PBS would run the job with no environment at all"),
        ("-V", "x\\,y", ""),
        ("-V", "C:\\Users\\x\\", ""),
        ("-v X", "C:\\", ""),
        ("-vA=1,X", "C:\\", ""),
        ("-V", "a,b \"c\" 'd'\ne\\f", ""),
        ("-V", "fysik-å", ""),
    ],
)
def test_environment_on_the_simulated_server(site, options, value, complaint):
    reply = site.cluster.run(f"qsub -h {options} -- /bin/true", env={"X": value})
    assert complaint in reply.stderr
    assert bool(reply.returncode) == bool(complaint)


@pytest.mark.parametrize("value", ["4", "None"])
def test_an_earlier_hook_may_set_a_variable_to_something_other_than_text(site, tmp_path, value):
    script = tmp_path / "threads.py"
    script.write_text(f'import pbs\npbs.event().job.Variable_List["OMP_NUM_THREADS"] = {value}\n')
    site.cluster.install_hook(script, event="queuejob")
    site.run("qsub -h -- /bin/true")
    assert site.complaints() == []


def test_arguments_that_pbs_drops_are_refused_even_if_it_logs_nothing(site):
    site.run('qmgr -c "set server log_events=0"', user="root")
    assert "valid UTF-8" in site.cluster.run(f"qsub -h -A {LATIN_1} -- /bin/true", user="alice").stderr
    site.run("qsub -h -- /bin/true")
    site.run("qsub", stdin="#PBS -h\ntrue\n")


def as_alice(words, variables=None, stdin=b"true\n", cwd="/tmp"):
    environment = {"PATH": os.environ["PATH"], "PBS_TZID": "UTC", **(variables or {})}
    return subprocess.run(words, input=stdin, env=environment, user="alice", cwd=cwd, capture_output=True)


def status_of(job):
    return VARYING.sub("", subprocess.check_output(["qstat", "-fw", job]).decode("latin-1"))


def outcome(options, variables=None, stdin=b"true\n", then=None):
    """The job's qstat -f, or else the complaint."""
    reply = as_alice(["qsub", "-f", "-h", *options], variables, stdin)
    job = reply.stdout.strip()
    if then and job:
        reply = as_alice(["qalter", *then, job])
    return reply.stderr.decode("latin-1") or status_of(job)


UNHARMED = [
    *[
        (["-V"], {"X": text})
        for text in ("a,b", "a,", 'a\\"b', "a\nb", " a ", "", "() { echo a;\n}", "å", "a\\nb")
    ],
    *[(["-v", text],) for text in ("X=x\\,y", "X='x,y'", "X=x\\\\,Y=2", "X=a b", "X='a,'")],
    (["-v", "X"], {"X": "C:\\"}),
    (["-A", "fysik-åäö", "-P", "two words"],),
    (["--", "/bin/echo", "a,b\\,'\"<&"],),
    (["-l", "select=2:ncpus=1:mem=1GB+mem=2kw", "-l", "place=scatter:excl,walltime=90.6"],),
    (["-l", "nodes=1:ppn=2", "-l", "site='a,b'", "-W", "umask=027,stagein=a@h:b"],),
    (["-J", "1-10:3%2", "-a", "203001010000", "-m", "abe", "-M", "a@b,c@d", "-r", "y", "-p", "-5", "-koed"],),
    (["-l", "walltime=5"], None, b"true\n", ["-l", "walltime=", "-r", "n", "-N", "x", "-A", "it's mine"]),
]
HARMED = [
    (["-v", f"X={LATIN_1}"],),
    (["-A", LATIN_1],),
    (["-P", LATIN_1],),
    (["--", "/bin/echo", LATIN_1],),
    (["-W", "account_name=physics"],),
    ([], None, os.fsencode(f"#PBS -A {LATIN_1}\ntrue\n")),
    ([], None, b"true\n", ["-A", LATIN_1, "-l", "walltime=1:00:00"]),
]
# Some releases' qsub -V sends no variables, and then there is nothing to harm.
HARMED_IF_SENT = [(["-V"], {"X": LATIN_1})]


def test_a_job_is_the_same_with_the_hooks_or_else_refused(real_cluster, tmp_path):
    cases = [*UNHARMED, *HARMED, *HARMED_IF_SENT]
    without = [outcome(*case) for case in cases]
    with Site(real_cluster, tmp_path):
        hooked = [outcome(*case) for case in cases]
    for case, before, after in zip(cases, without, hooked, strict=True):
        assert "Job_Owner" in before, case
        if case in HARMED or (case in HARMED_IF_SENT and ",X=" in before):
            assert re.fullmatch(r"q\w+: .*UTF-8.*\n", after), case
        else:
            assert after == before, case


def environment_of_job(options, variables):
    """The variables, as the job's own process has them."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        command = ["/bin/cp", "/proc/self/environ", folder]
        waiting = ["-W", "block=true", "-o", "/dev/null", "-e", "/dev/null"]
        reply = as_alice(["qsub", "-f", *waiting, *options, "--", *command], variables)
        assert reply.returncode == 0, reply.stderr
        found = Path(folder, "environ").read_bytes().split(b"\0")
    return sorted(one for one in found if not one.startswith((b"PBS_", b"TMPDIR")))


def test_a_job_gets_the_same_environment_with_the_hooks(real_cluster, tmp_path):
    awkward = ["".join(one) for one in itertools.product("a\\,'\" =\n", repeat=3)]
    many = {f"X{number}": text for number, text in enumerate(["C:\\Users\\x\\", "x\\,y=z", *awkward])}
    last = ("a,", "a,,", "a\\,", "a\\", "a ,", "a,\\,b")
    cases = [(["-V"], many), *((how, {"X": text}) for text in last for how in (["-V"], ["-v", "X"]))]
    without = [environment_of_job(*case) for case in cases]
    with Site(real_cluster, tmp_path):
        assert [environment_of_job(*case) for case in cases] == without


def test_qalter_keeps_the_unreadable_environment_of_a_job_older_than_the_hooks(real_cluster, tmp_path):
    job = as_alice(["qsub", "-f", "-h", "-v", f"X={LATIN_1}"]).stdout.strip()
    before = status_of(job)
    with Site(real_cluster, tmp_path) as site:
        assert as_alice(["qalter", "-p", "0", job]).returncode == 0
        uninstall(site.server)
    assert status_of(job) == before


def test_a_dropped_attribute_of_a_reservation_is_refused(real_cluster, tmp_path):
    with Site(real_cluster, tmp_path):
        reply = as_alice(["pbs_rsub", "-R", "203001010000", "-D", "60", "-W", f"Account_Name={LATIN_1}"])
    assert b"PBS cannot read Account_Name" in reply.stderr


def test_altering_a_waiting_subjob_gets_pbss_own_answer(site):
    subjob = site.run("qsub -h -J 1-2 -- /bin/true").replace("[]", "[1]")
    reply = site.cluster.run(f"qalter -N other '{subjob}'", user="alice")
    assert reply.returncode != 0
    assert "cannot read" not in reply.stderr
