"""What watching a hook gives, and that it changes nothing. They pass on a real server too."""

import json
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate

from pbslife.hook.watch import counts, redaction
from tests.support.hook_files import write_hook
from tests.support.serving import serving
from tests.support.site_hooks import QSUB

pytestmark = pytest.mark.allow_hook_failures
FAILED = "request rejected as filter hook 'cap' encountered an exception. Please inform Admin"


def data(site, kind):
    events = site.events(kind)
    schema = json.loads(site.command("pbslife", "events", "--schema").stdout)
    for event in events:
        validate(event, schema)
    return [event["data"] for event in events]


def test_an_exception_gives_an_event_with_the_hooks_own_lines(repository, site):
    repository.write("lib/rules.py", "def limit(user):\n    return {}[user]")
    repository.hook("cap", "import rules\nrules.limit(e.requestor)", library="lib").apply()
    assert repository.refusal() == FAILED
    [failed] = data(site, "hook.failed")
    assert [line for line in failed["traceback"].splitlines() if line.strip(" ^~")] == [
        "Traceback (most recent call last):",
        '  File "cap.py", line 4, in <module>',
        "    rules.limit(e.requestor)",
        '  File "lib/rules.py", line 2, in limit',
        "    return {}[user]",
        "KeyError: 'alice'",
    ]
    told = [failed[key] for key in ("hook", "hook_event", "place", "requestor", "guarded")]
    assert told == ["cap", "queuejob", "lib/rules.py:2", "alice", False]
    listing = site.command("pbslife", "events", "--user", "alice", "--type", "hook").stdout
    assert "cap in queuejob, lib/rules.py:2, KeyError: 'alice', by alice" in listing
    [complaint] = site.complaints()
    assert "cap has failed 1 time in queuejob at lib/rules.py:2" in complaint
    repository.hook("cap", "pass").apply()
    assert site.complaints() == []


def test_an_alarm_gives_an_event_with_the_line_that_waited(repository, site):
    repository.hook("cap", "import time\nfor _ in range(50):\n    time.sleep(0.1)", alarm=1).apply()
    assert "got an alarm call" in repository.refusal()
    [failed] = data(site, "hook.failed")
    assert (failed["exception"], failed["place"]) == ("alarm", "cap.py:5")
    assert 900 < repository.status()["cap"]["longest_ms"] < 3000


@pytest.mark.parametrize("refuse", [None, "later"])
def test_a_fault_that_a_guard_catches_gives_an_event_too(repository, site, hook_faults, refuse):
    repository.hook("cap", f"from pbslife.hook import guard\nwith guard({refuse!r}):\n    1 / 0").apply()
    assert repository.refusal() == (refuse or "")
    hook_faults.clear()
    assert [(one["place"], one["guarded"]) for one in data(site, "hook.failed")] == [("cap.py:5", True)]
    assert len(site.complaints()) == 1
    repository.hook("cap", "pass").apply()
    assert site.complaints() == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("e.reject('too long')", "too long"),
        ("e.reject(emsg='named')", "named"),
        ("try:\n    e.reject('caught')\nexcept:\n    pass", "caught"),
        ("try:\n    e.accept()\nexcept:\n    e.reject('the last call wins')", "the last call wins"),
        ("try:\n    e.reject('withdrawn')\nexcept:\n    e.accept()", ""),
        ("raise SystemExit(1)", ""),
    ],
)
def test_a_rejection_gives_an_event_with_the_message(repository, site, body, reason):
    repository.hook("cap", body).apply()
    assert repository.refusal() == reason
    found = [(one["hook"], one["reason"], one["requestor"]) for one in data(site, "hook.rejected")]
    assert found == [("cap", reason, "alice")] * bool(reason)
    assert data(site, "hook.failed") == []


def test_a_refused_alteration_is_in_the_jobs_trace(repository, site):
    job = site.run(QSUB)
    repository.hook("cap", "e.reject('no changes')", "modifyjob").apply()
    repository.refusal(f"qalter -N other {job}")
    site.drain()
    assert re.search(
        "hook.rejected .* cap in modifyjob: no changes", site.command("pbslife", "trace", job).stdout
    )


def test_a_hook_can_opt_out(repository, site):
    repository.hook("cap", "e.reject('no')", watch=False).apply()
    assert (site.server.hooks / "cap.PY").read_text() == (repository.folder / "cap.py").read_text()
    assert (repository.refusal(), data(site, "hook")) == ("no", [])


def test_status_groups_the_faults_by_their_place(repository, site):
    body = (
        "name = str(e.job.Job_Name)\nif name == 'a': 1 / 0\nif name == 'b': [][0]\nif name == 'c': e.reject()"
    )
    repository.hook("cap", body).hook("idle", "pass", "resvsub").apply()
    began = int(site.now())
    for name in "aabcdd":
        repository.refusal(f"qsub -h -N {name} -- /bin/true")
        site.cluster.advance(1)
    status = repository.status()
    assert [[status[name][key] for key in ("runs", "rejections", "faults")] for name in status] == [
        [6, 1, 3],
        [0, 0, 0],
    ]
    second, first = status["cap"]["places"]
    assert [(one["place"], one["exception"], one["faults"]) for one in (first, second)] == [
        ("cap.py:4", "ZeroDivisionError", 2),
        ("cap.py:5", "IndexError", 1),
    ]
    assert began <= first["first_at"] < first["last_at"] < second["first_at"] <= site.now()
    assert [int(event["sequence"]) for event in site.events("hook.failed")][1:] == [
        first["sequence"],
        second["sequence"],
    ]
    assert "division by zero" in repository.succeed("status")


def test_the_faults_of_an_unwatched_hook_come_from_the_servers_log(repository, site, tmp_path):
    site.cluster.install_hook(write_hook(tmp_path, "{}[1]", "old"))
    for count in 1, 2:
        repository.refusal()
        row = repository.status()["old"]
        assert (row["watched"], row["runs"], row["faults"]) == (False, None, count)
    assert (row["places"][0]["event"], row["places"][0]["exception"]) == ("queuejob", "KeyError")
    [complaint] = site.complaints()
    assert "old has failed 2 times in queuejob" in complaint
    site.cluster.install_hook(write_hook(tmp_path, "pass", "old"))
    assert (site.complaints(), repository.status()["old"]["faults"]) == ([], 0)


@pytest.mark.cluster_options(start=1_800_000_000)
def test_a_hook_that_always_fails_cannot_flood_the_spool(repository, site):
    repository.hook("cap", "1 / 0").apply()
    for _ in range(100):
        repository.refusal()
    site.cluster.advance(3600)
    repository.refusal()
    assert [one["count"] for one in data(site, "hook.failed")] == [*range(1, 11), 101]
    assert repository.status()["cap"]["faults"] == 101


@pytest.mark.cluster_options(start=1_800_000_000)
def test_nor_can_one_that_fails_in_ever_new_ways(repository, site):
    repository.hook("cap", "raise type(str(e.job.Job_Name), (Exception,), {'__module__': 'm'})()").apply()
    for number in range(100):
        repository.refusal(f"qsub -N n{number} -- /bin/true")
    assert len(data(site, "hook.failed")) == counts.MAX_PLACES + counts.FAULT_EVENTS_AN_HOUR
    assert sum(place["faults"] for place in repository.status()["cap"]["places"]) == 100


@pytest.mark.cluster_options(start=1_800_000_000)
def test_nor_can_the_scheduler_while_every_user_gets_an_answer(repository, site):
    repository.hook("run", "e.reject('not yet')", "runjob").apply()
    for _ in range(15):
        site.run("qsub -- /bin/true")
    repository.hook("cap", "e.reject('no')").apply()
    for _ in range(100):
        repository.refusal()
    hooks = [one["hook"] for one in data(site, "hook.rejected")]
    assert (hooks.count("run"), hooks.count("cap")) == (60, 100)
    assert repository.status()["run"]["rejections"] > 100


@pytest.mark.isolated_hooks
@pytest.mark.parametrize("broken", ["lib", "spool/current.jsonl", "watched"])
def test_a_hook_decides_the_same_when_watching_cannot_work(repository, site, broken):
    body = """
        if str(e.job.Job_Name) == 'a': 1 / 0
        if str(e.job.Job_Name) == 'b': e.reject('no')
        from pbslife.hook import emit, guard
        emit('site.seen')
        with guard():
            e.job.project = 'p'
    """
    repository.hook("cap", body).apply()
    path = site.server.folder / broken
    path.unlink() if path.is_symlink() else shutil.rmtree(path, ignore_errors=True)
    path.mkdir() if broken.startswith("spool") else path.touch()
    assert [repository.refusal(f"qsub -N {name} -- /bin/true") for name in "ab"] == [FAILED, "no"]
    assert site.cluster.job(site.run(QSUB)).project == "p"
    assert "pbslife: " in site.server_log()
    path.rmdir() if path.is_dir() else path.unlink()


@pytest.mark.parametrize(
    "body",
    [
        "int(e.job.Variable_List['TOKEN'])",
        "e.reject('Unusable: ' + e.job.Variable_List['TOKEN'].split('-')[1].upper())",
        "e.reject(str(e.job.argument_list) + str(e.job.executable) + str(e.job.Submit_arguments))",
        "t = e.job.Variable_List.pop('TOKEN')\ntry:\n    {}[t]\nexcept KeyError:\n    open('x' + t[2:])",
        "for other in pbs.server().jobs():\n    float(other.Variable_List['OTHER'])",
        "int([job.Variable_List['OTHER'] for job in pbs.server().jobs()][0])",
        "for other in pbs.server().jobs():\n    e.reject('in use: ' + other.Variable_List['OTHER'])",
        "e.job.Account_Name = e.job.Variable_List['TOKEN']\nint(e.job.Account_Name)",
    ],
)
def test_no_value_of_a_variable_or_an_argument_enters_an_event(repository, site, body):
    site.run("qsub -h -v OTHER=tangerine77 -- /bin/true", user="bob")
    repository.hook("cap", body).apply()
    assert repository.refusal("qsub -v TOKEN=hunter22-swordfish -- /opt/quince --password=marmalade")
    [event] = site.events("hook")
    status = json.dumps(repository.status())
    assert "[hidden]" in event["data"].get("reason", event["data"].get("traceback"))
    for secret in "nter22", "swordfish", "marmalade", "quince", "tangerine":
        assert secret not in (json.dumps(event) + status).lower()


@pytest.mark.parametrize(
    "body",
    [
        "e.job.Output_Path = '/tmp/' + e.job.Variable_List['TOKEN']\ne.reject('not now')",
        "e.job.Resource_List['site'] = e.job.Variable_List['TOKEN']\nint(e.job.Variable_List['TOKEN'])",
    ],
)
def test_nor_one_that_a_runjob_hook_copies_into_its_job(repository, site, body):
    repository.hook("run", body, "runjob").apply()
    site.run("qsub -l walltime=60 -v TOKEN=swordfish -- /bin/true")
    site.cluster.advance(2)
    first = site.events("hook")[0]
    assert ("00:01:00" in json.dumps(first), "swordfish" in json.dumps(first)) == (True, False)


@pytest.mark.parametrize("body", ["e.reject('no ' + e.job.Account_Name)", "int(e.job.Account_Name)"])
@pytest.mark.parametrize("form", ["", ".split(':')[1].upper()"])
def test_nor_one_that_an_earlier_hook_copies_into_the_request(repository, site, body, form):
    repository.hook("copy", f"e.job.Account_Name = e.job.Variable_List['TOKEN']{form}\ne.job.project = 'p1'")
    repository.hook("cap", body, order=2).apply()
    assert repository.refusal("qsub -v TOKEN=al:swordfish -- /bin/true")
    told = json.dumps(site.events("hook")).lower()
    assert ('"p1"' in told, "swordfish" in told) == (True, False)


def test_a_shared_module_that_the_hook_does_not_import_hides_nothing(repository, site):
    repository.write("lib/tokens.py", "NAME = 'Variable_List'")
    body = "e.reject(f'{len(list(pbs.server().jobs())) + 107} jobs in {pbs.server().default_queue}')"
    repository.hook("cap", body, library="lib").apply()
    assert [repository.refusal()] == [one["reason"] for one in data(site, "hook.rejected")]


@given(st.text("abcxyz012-/ '\\\né", min_size=4, max_size=20), st.sampled_from([str, repr, ascii, str.upper]))
def test_a_secret_is_hidden_however_it_is_quoted(secret, form):
    assert secret not in redaction.redacted(f"K{'=' * 3}{form(secret)}!", [secret], "")


def test_a_message_keeps_what_the_hook_or_the_request_says_anyway():
    secrets = ["-l", "walltime=9:00:00", "/usr/local/bin:/usr/most", "8"]
    message = "Ask for a walltime of at most 8 hours, not 9:00:00."
    assert (
        redaction.redacted(message, secrets, "'Ask for a walltime of at most 8 hours, not' 9:00:00")
        == message
    )


def test_a_traceback_is_for_admins_only(repository, site):
    job = site.run(QSUB)
    repository.hook("cap", "1 / 0", "modifyjob").hook("no", "e.reject('no')").apply()
    repository.refusal(f"qalter -N other {job}")
    repository.refusal()
    site.drain()
    with serving(site.store) as api:
        own, admin = api.caller("user", "alice"), api.caller("admin")
        assert "pbs.hook.rejected" in own("/v1/events").text
        for target in "/v1/events", f"/v1/trace?id={job}":
            assert ("Traceback" in own(target).text, "Traceback" in admin(target).text) == (False, True)
        metrics = admin("/metrics").text
    for name, hook in ("faults", "cap"), ("rejections", "no"), ("runs", "no"):
        assert f'pbslife_hook_{name}_total{{cluster="{site.cluster.name}",hook="{hook}"}} 1.0' in metrics


def test_with_too_much_to_search_every_unknown_word_is_hidden():
    secrets = [f"value{number}" for number in range(100_000)]
    assert redaction.redacted("You have plenty already", secrets, "'You have %s'") == "You have [hidden]"


def test_a_hooks_own_traceback_never_shows_an_earlier_version(repository):
    repository.hook("cap", "{}['first']").apply()
    repository.refusal()
    repository.hook("cap", "import traceback; e.reject(traceback.format_stack()[-1])").apply()
    assert "first" not in repository.refusal()
