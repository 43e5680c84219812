import json
import math

import pytest

from pbslife.bank import clusters
from pbslife.rules import values
from tests.support.logs import DATA

SCRIPT = "#!/bin/sh\n#PBS -N demo\n#PBS -A chem\n#PBS -l select=2:ncpus=8\n#PBS -l walltime=10:00:00\n./run\n"


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.sh").write_text(SCRIPT)
    return tmp_path / "job.sh"


@pytest.mark.parametrize(
    ("line", "hours"),
    [
        ("calc -t 4-00:00:00", 96),
        ("calc -t 1-12", 36),
        ("calc -t 1-01:45", 26),
        ("calc --time 48:00:00", 48),
        ("calc -t 120:00", 2),
        ("calc -t 180", 3),
        ("calc -t 00:00:01", 1),
        ("estimate -N 4 -c 8 -t 24", 768),
        ("estimate --ntasks 32 --time 96", 3072),
        ("estimate --nodes 1 --cores 3 -t 0.5", 2),
    ],
)
def test_time_needs_no_store(sbank, line, hours):
    assert sbank(f"time {line}") == f"{hours}\n"


@pytest.mark.parametrize(
    ("directives", "hours"),
    [
        ("#PBS -l select=2:ncpus=8+1:ncpus=4:mem=1gb,walltime=2:00:00", 40),
        ("#PBS -lnodes=2:ppn=4 -lwalltime=30:00", 4),
        ("#PBS -l ncpus=3\n\n# note\n  #PBS\t-l walltime=7200", 6),
        ("#PBS -l walltime=1:00:00 -J 1-2\n:\n#PBS -J 1-9:2", 5),
        ('#PBS -l "select=3:ncpus=2" \\\n  -l min_walltime=1:00:00,max_walltime=4:00:00', 24),
        ("#PBS -l walltime=1:00:00\n#PBS -l walltime=9:00:00", 1),
        ("#PBS -l walltime=1:00:00\n##PBS -l ncpus=9\ncd /\n#PBS -l ncpus=9", 1),
        ("#PBS -l walltime=00:00:01 -N café", 1),
        ("#PBS -q R12 -l walltime=1:00:00", 0),
    ],
)
def test_directives_are_read_as_qsub_reads_them(sbank, script, directives, hours):
    script.write_bytes(f"#!/bin/sh\n{directives}\n./run\n".encode("latin-1"))
    assert sbank("time estimatescript -s job.sh") == f"{hours}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#PBS -l ncpus=2", "job.sh sets no walltime"),
        ("#PBS -l ncpus=2,walltime=0", "job.sh sets no walltime"),
        ("#PBS -l walltime=2h", "cannot read -l walltime=2h"),
        ("#PBS -l walltime=1:00:00:00", "with no days"),
        ("#PBS -l select=2,ncpus=4", "-l ncpus cannot be used with -l select"),
        ("#PBS -l walltime=10 -J x", "cannot read -J x"),
        ("\n#PBS -l walltime = 10", "job.sh:2: '=' belongs to no option"),
        ("#PBS -N 'open", "job.sh:1: cannot read this directive"),
        ("#PBS --time=10", "job.sh:1: cannot read this directive"),
        ("#\0P\0B\0S\0", "save it as UTF-8"),
        ("#PBS -N " + "x" * 70000, "at most 65,536 characters"),
        ("#!/bin/sh\n#PBS -P\n#PBS -l walltime=1:00:00", "job.sh:2: cannot read this directive: option -P"),
        ("#PBS -l procs=48\n#PBS -l walltime=2:00:00", "procs is not a PBS resource"),
    ],
    ids=range(13),
)
def test_a_bad_script_gets_a_message(sbank, script, text, message):
    script.write_text(text)
    assert message in sbank.refusal("time estimatescript -s job.sh")


@pytest.mark.parametrize(
    ("saved", "cause"), [("\ufeff" + SCRIPT, "byte order mark"), (SCRIPT.replace("\n", "\r\n"), "line ends")]
)
def test_a_script_saved_on_windows_is_priced_but_not_submitted(sbank, bank, script, saved, cause):
    script.write_bytes(saved.encode())
    reply = sbank.run("balance checkscript -s job.sh")
    assert (reply.stdout, cause in reply.stderr) == ("9840\n", True)
    assert cause in sbank.refusal("submit -s job.sh")


def test_a_script_is_priced_with_the_servers_defaults_and_the_banks_rates(sbank, bank, script):
    facts = {
        "server": {"default_queue": "big"},
        "queues": {"big": {"resources_default.walltime": "100:00:00"}},
    }
    bank.do(clusters.save_listed_settings, facts)
    bank.set_rates("big", cpu=3)
    script.write_text("#PBS -l ncpus=4\n")
    assert sbank("time estimatescript --scriptname job.sh -v") == "Requested hours = 1,200\n"
    assert sbank("balance checkscript -c mars -s job.sh") == "8800\n"


def test_the_project_names_the_account_if_the_site_says_so(sbank, bank, script):
    bank.create("phys", 200)
    script.write_text(SCRIPT.replace("-N demo", "-W project=phys"))
    assert sbank("balance checkscript -s job.sh") == "9840\n"
    sbank("cluster set --account-from project")
    assert sbank("balance checkscript -s job.sh") == "40\n"


def test_submit_shows_the_balance_then_runs_qsub_and_gives_its_status(sbank, bank, script, monkeypatch):
    monkeypatch.setenv("PATH", str(script.parent))
    assert "qsub is not on the PATH" in sbank.run("submit -s job.sh").stderr
    qsub = script.with_name("qsub")
    qsub.write_text('#!/bin/sh\necho "$@" > submitted\nexit 3\n')
    qsub.chmod(0o755)
    reply = sbank.run("submit -s job.sh")
    assert [line.split()[-1] for line in reply.stdout.splitlines()[-3:]] == ["10,000", "160", "9,840"]
    assert (reply.returncode, script.with_name("submitted").read_text()) == (3, "job.sh\n")


def test_every_script_that_a_real_qsub_refused_gets_a_word_and_the_others_their_price(sbank, script):
    """The answers are those of OpenPBS 23.06 with no site resources, to `qsub job.sh`."""
    answers = [json.loads(line) for line in (DATA / "qsub-answers.jsonl").read_text().splitlines()]
    wrong = []
    for answer in answers:
        script.write_bytes(answer["script"].encode())
        reply = sbank.run("time estimatescript -s job.sh")
        seconds = values.seconds(answer.get("walltime") or "0")
        if answer.get("refused") or not seconds:
            is_right = reply.stderr.startswith("sbank: job.sh")
        else:
            cpu_seconds = answer["ncpus"] * seconds * values.subjob_count(answer["array"])
            is_right = (reply.stdout, reply.stderr) == (f"{math.ceil(cpu_seconds / 3600)}\n", "")
        if not is_right:
            wrong.append((answer, reply.stdout, reply.stderr))
    assert len(answers) > 250
    assert wrong == []


@pytest.fixture
def submitted(script, monkeypatch):
    """The file that a stand-in for qsub makes when it is run."""
    monkeypatch.setenv("PATH", str(script.parent))
    script.with_name("qsub").write_text('#!/bin/sh\necho "$@" > submitted\n')
    script.with_name("qsub").chmod(0o755)
    return script.with_name("submitted")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("10:00:00", "10:00:00 # ten hours", "comment in the directive on line 5"), ("demo", "a/b", "`-N a/b`")],
)
def test_a_script_that_qsub_refuses_is_priced_but_not_submitted(
    sbank, bank, script, submitted, old, new, cause
):
    script.write_text(SCRIPT.replace(old, new))
    for line, figure in (("time estimatescript", "160\n"), ("balance checkscript", "9840\n")):
        reply = sbank.run(f"{line} -s job.sh")
        assert (reply.stdout, cause in reply.stderr) == (figure, True)
    assert cause in sbank.refusal("submit -s job.sh")
    assert not submitted.exists()


@pytest.mark.parametrize(
    ("directive", "doubt"),
    [
        ("-q absent", "names the queue absent, which the server lacks"),
        ("-q short", "more or less than short allows"),
        ("-l scratch=1gb", "scratch, which is not a PBS resource, nor one of this site's"),
        ("-J 1-6", "has 6 subjobs"),
        ("-l procs=4", ""),
    ],
)
def test_what_the_servers_settings_refuse_is_said_and_left_to_qsub(
    sbank, bank, script, submitted, directive, doubt
):
    facts = {
        "server": {"default_queue": "workq", "max_array_size": "5"},
        "queues": {"workq": {}, "short": {"resources_max.walltime": "01:00:00"}},
        "resources": ["procs"],
    }
    bank.do(clusters.save_listed_settings, facts)
    script.write_text(SCRIPT.replace("-N demo", directive))
    reply = sbank.run("submit -s job.sh")
    assert doubt in reply.stderr and bool(doubt) == bool(reply.stderr)
    assert submitted.exists()


@pytest.mark.parametrize(
    ("directive", "hours", "doubt"),
    [
        ("-q workq@localhost", 160, ""),
        ("-q @localhost:15001", 160, ""),
        ("-q workq@mars.example.org", 160, ""),
        ("-q workq@venus", 0, "only if that is another server than mars"),
        ("-q R999", 0, "if the reservation R999 exists"),
        ("-A nosuch", 160, "nosuch"),
        ("-A CHEM", 160, ""),
        ("-v USER,A=1", 160, ""),
        ("-v A=1,NOSUCHVAR", 160, "needs the variable NOSUCHVAR"),
        ("-X", 160, "needs the variable DISPLAY"),
    ],
)
def test_a_price_that_depends_on_what_is_not_known_says_so(
    sbank, bank, script, monkeypatch, directive, hours, doubt
):
    monkeypatch.delenv("DISPLAY", raising=False)
    facts = {"name": "mars", "server": {"default_queue": "workq"}, "queues": {"workq": {}}}
    bank.do(clusters.save_listed_settings, facts)
    script.write_text(SCRIPT.replace("-A chem", directive))
    reply = sbank.run("time estimatescript -s job.sh")
    assert reply.stdout == f"{hours}\n"
    assert doubt in reply.stderr and bool(doubt) == bool(reply.stderr)


def test_rates_that_were_asked_for_and_not_found_are_missed_aloud(sbank, script):
    reply = sbank.run("time estimatescript -s job.sh --store absent.db")
    assert (reply.stdout, "no store at absent.db" in reply.stderr) == ("160\n", True)
