"""Text is refused exactly when PBS would write a record that does not read back as it was meant."""

import re
import shlex

import pytest

from tests.support.site import Site

FORGED_RECORD = "x\n01/01/2026 00:00:00;E;777.mars;user=bob"
TEXTS = [
    "plain",
    "my proj; a=b",
    "O'Brien",
    "it's mine",
    "fysik-åäö",
    "=1+1",
    "back\\slash",
    'a"b',
    '"open',
    "'open",
    'say "hi" user=root',
    """a" x=1 b' y=2""",
    "tab\tuser=bob",
    "a b\tc",
    "return\ruser=bob",
    FORGED_RECORD,
]
# Each gives a command for the text, and the field that PBS then writes.
PLACES = {
    "qsub -A": (lambda text: ["qsub", "-h", "-A", text, "--", "/bin/true"], "Q", "account"),
    "qsub -P": (lambda text: ["qsub", "-h", "-P", text, "--", "/bin/true"], "Q", "project"),
    "qsub -l": (
        lambda text: ["qsub", "-h", "-l", resource(text), "--", "/bin/true"],
        "Q",
        "Resource_List.site",
    ),
    "qalter -A": (lambda text: ["qalter", "-A", text, "JOB"], "a", "Account_Name"),
    "qalter -P": (lambda text: ["qalter", "-P", text, "JOB"], "a", "project"),
    "qalter -l": (lambda text: ["qalter", "-l", resource(text), "JOB"], "a", "Resource_List.site"),
}
FIELD = re.compile(r"""([\w.]+)=(?:"([^"]*)"|'([^']*)'|((?!["'])\S*))(?: |$)""")


def resource(text):
    return f"site='{text}'" if '"' in text else f'site="{text}"'


def attempt(site, words):
    """The reply to a command, and what it added to the accounting log."""
    if "JOB" in words:
        words = [*words[:-1], site.run("qsub -h -- /bin/true")]
    before = len(accounting(site))
    reply = site.cluster.run(shlex.join(words), user="alice")
    return reply, accounting(site)[before:].decode()


def accounting(site):
    return b"".join(path.read_bytes() for path in sorted(site.server.accounting.iterdir()))


def reads_back(record, field, text):
    """Whether the record is one line of well-formed fields, in which `field` has all of `text`."""
    body = record.removesuffix("\n").split(";", 3)[3]
    found = {match[1]: match[2] or match[3] or match[4] for match in FIELD.finditer(body)}
    return not re.search("[\r\n]", body) and not FIELD.sub("", body) and found.get(field) == text


@pytest.mark.parametrize("place", PLACES)
def test_refused_exactly_when_the_record_would_be_corrupt(cluster, tmp_path, place):
    command, letter, field = PLACES[place]
    with Site(cluster, tmp_path, "[hooks]\nrefuse_unsafe_text = false") as site:
        unchecked = {text: attempt(site, command(text)) for text in TEXTS}
        site.configure("")
        site.deploy()
        verdicts = set()
        for text, (reply, record) in unchecked.items():
            if reply.returncode == 0:
                assert record.split(";")[1] == letter
                is_sound = reads_back(record, field, text)
                if is_sound and letter == "a" and field == "Account_Name":
                    # The job's later records have the account too, always in double quotes.
                    is_sound = '"' not in text
                checked, written = attempt(site, command(text))
                assert (checked.returncode == 0) == is_sound, (text, record)
                assert is_sound or ("would corrupt PBS's accounting log" in checked.stderr and not written)
                verdicts.add(is_sound)
        assert verdicts == {True, False}


@pytest.mark.parametrize("account", ["two words", "x\n01/01/2026 00:00:00;K;R7.mars;"])
def test_a_reservations_account_is_written_without_quotes(site, account):
    words = ["pbs_rsub", "-R", "203001010000", "-D", "60", "-W", f"Account_Name={account}"]
    reply, written = attempt(site, words)
    assert "Account_Name has" in reply.stderr
    assert not written
    assert site.types() == ["pbs.reservation.refused"]


def test_refusal_is_one_clear_line_and_an_event(site):
    reply, _ = attempt(site, ["qsub", "-A", FORGED_RECORD, "--", "/bin/true"])
    message = (
        "Account_Name has a line break, which would corrupt PBS's accounting log: "
        "x\\n01/01/2026 00:00:00;E;777.mars;user=bob. Remove it and try again."
    )
    assert reply.stderr == f"qsub: {message}\n"
    [event] = site.events()
    assert (event["type"], event["data"]["reason"]) == ("pbs.job.refused", message)


def test_text_that_no_record_holds_is_left_alone(site):
    site.run(shlex.join(["qsub", "-h", "-v", "NOTE='a \"b\" c'", "--", "/bin/echo", FORGED_RECORD]))
    assert site.types() == ["pbs.job.submit.requested", "pbs.job.queued", "pbs.job.held"]


def test_a_refusal_quotes_nothing_that_an_event_may_not_hold(site):
    reply, _ = attempt(site, ["qalter", "-W", "argument_list='--password \"hunter2'", "JOB"])
    assert "argument_list has a double quote together with a space" in reply.stderr
    [event] = site.events("refused")
    assert "hunter2" not in str(event)
