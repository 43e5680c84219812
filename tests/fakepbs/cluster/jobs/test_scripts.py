"""A job's predicted length and exit status are those that bash gives, or the prediction is refused."""

import random
import shutil
import subprocess

import pytest

from fakepbs import NotModelledError

FOLLOWED = [
    "set -u; A=1; echo $A ${B:-x} '$C' \"it's $PATH\"; set +u; echo $D; exit 2",
    "set -e\nfalse\nsleep 9",
    "#!/bin/bash -e\nsleep 1\nfalse\nexit 0",
    "set -euo pipefail\nfalse && true\nfalse || sleep 2\nset +e\nfalse\nexit 3",
    "set -o errexit\n{ false; sleep 1; } || sleep 2\n! true\nbash -c 'exit 5'\nsleep 9",
    "bash -ec 'exit 4'",
    "bash -e -c 'false; exit 4'",
    "cat <<EOF\nexit 3\nit's sleep 9\nEOF\nsleep 1",
    "cat > /dev/null <<-'END'\n\texit 3\n\tEND\nexit 2",
    "echo 'a <<EOF'\n# <<EOF\nexit 6",
    "false\nstatus=$?\nsleep 1\nexit $status",
    "exec sleep 2\nsleep 9",
    "T=1; T=5 true; bash -c 'T=7'; sleep $T",
    "die()\n{\n  exit 1\n}\nfunction stop {\n exit 2\n}\ncd / || die\nsleep 3",
    "false && case a in a) exit 2;; esac\ncase b in a) exit 3;; b) sleep 4;; esac",
]
PIECES = [
    *("true", "false", "sleep 1", "sleep 2", "exit 3", "exit", "set -e", "set +e", "! false", "! true"),
    *("{ false; sleep 4; }", "{ sleep 8; false; }", "bash -ec 'false; exit 7'", "sh -c 'sleep 16; exit 2'"),
    *("S=$?", "exit $S", "exec sleep 32", "case a in a) false;; esac", "{ false && true; }"),
]


def by_bash(script, folder):
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    (folder / "sleep").write_text(f"#!/bin/sh\necho $1 >> {folder}/slept\n")
    (folder / "job").write_text(script if script.startswith("#!") else f"#!/bin/bash\n{script}")
    (folder / "slept").write_text("")
    for name in "sleep", "job":
        (folder / name).chmod(0o755)
    done = subprocess.run([folder / "job"], env={"PATH": f"{folder}:/usr/bin:/bin"}, capture_output=True)
    return sum(map(int, (folder / "slept").read_text().split())), done.returncode


def by_fakepbs(cluster, script):
    job, start = cluster.run("qsub", stdin=script).stdout, cluster.now
    cluster.advance(500)
    [end] = cluster.accounting("E", job)
    return end.time - start, int(end.fields["Exit_status"])


@pytest.mark.fake_only
@pytest.mark.parametrize("script", FOLLOWED)
def test_script_runs_as_under_bash(cluster, tmp_path, script):
    assert by_fakepbs(cluster, script) == by_bash(script, tmp_path)


@pytest.mark.fake_only
def test_random_scripts_run_as_under_bash(cluster, tmp_path):
    chance = random.Random(1)
    for _ in range(60):
        steps = (chance.choice(PIECES) + chance.choice(["\n", "; ", " && ", " || "]) for _ in range(6))
        script = "S=9\n" + "".join(steps) + chance.choice(PIECES)
        assert by_fakepbs(cluster, script) == by_bash(script, tmp_path), script


@pytest.mark.fake_only
@pytest.mark.parametrize(
    "script",
    [
        "set -u; echo $NOPE; exit 0",
        "echo ${X:?no}; true",
        "if true; then\necho x",
        "echo 'a\nexit 0",
        "test 1 = 2",
        "set -e; [ 1 = 2 ]; true",
        "bash <<EOF\nexit 3\nEOF",
        "python3 <<EOF\nimport sys; sys.exit(3)\nEOF",
        "cat > step.sh <<EOF\nexit 3\nEOF\nsh step.sh",
        "cat <<EOF\nnever closed\nexit 3",
        "bash <<< 'exit 3'",
        "python3 -c 'exit(3)'",
        "eval 'exit 3'",
        'echo "$(sleep 5)"',
        "kill $$",
        "die() { exit 1; }\ndie",
        "T=1\nif [ -f a ]; then T=2; fi\nsleep $T",
        "test -f a\nexit $?",
        "[ -f a ] && echo found || exit 1",
        "set -n\nexit 3",
    ],
)
def test_script_that_would_be_misread_raises(cluster, script):
    with pytest.raises(NotModelledError, match="set_behaviour"):
        by_fakepbs(cluster, script)


@pytest.mark.parametrize(("last", "seconds"), [("sleep 5", 5), ("sleep 5\nwait", 60)])
def test_a_task_in_the_background_counts_only_if_the_script_waits(cluster, last, seconds):
    cluster.run("qsub", stdin=f"pbsdsh -n 0 -- sleep 60 &\n{last}\n")
    cluster.advance(100)
    [held] = cluster.occupancy()
    assert held.end - held.start == seconds
