"""A manager sees the jobs of their accounts, and nothing of any other account."""

import re

from pbslife.bank.management import create_accounts
from pbslife.events import types
from pbslife.events.model import HookData, hook_event
from pbslife.sources.accounting import record_event
from tests.support.bank import HOUR, START, ended, job_text, queued, record, started, whole_job
from tests.support.serving import asked, reservation

SECRET = {"user": "bob", "account": "classified"}
CHEM = {"user": "bob", "account": "Chem"}
LISTINGS = ("jobs --subjobs", "jobs", "runs", "reservations", "reservations --occurrences", "events", "nodes")


def everything(person, *ids):
    """All that the person can read, of the history and of these ids."""
    lines = [*LISTINGS, "usage --by account,user,queue", "usage --by account"]
    lines += [f"{command} {typed}" for typed in ids for command in ("trace", "why")]
    replies = [person.run(f"pbslife {line}{form}") for line in lines for form in ("", " --format json")]
    return "".join(reply.stdout + reply.stderr for reply in replies)


def test_a_manager_who_is_no_member_sees_the_accounts_jobs(centre, pia):
    centre.bank.feed(
        *whole_job("1.mars", START, 2, cpus=3, **CHEM),
        *whole_job("2.mars", START + 1, 1, **SECRET),
        queued("3.mars", START + 2, user="carol", account="bio"),
        *whole_job("4.mars", START + 3, 1, user="bob", account=None),
        *reservation("R5.mars", START + 4, "bob", "chem"),
        *reservation("R6.mars", START + 9, "bob", "classified"),
        *whole_job("7.mars", START + HOUR + 10, 1, queue="R5", more="resvID=R5.mars", **SECRET),
    )
    assert pia.rows("pbslife jobs", "id") == ["1.mars", "3.mars"]
    assert "those of the accounts that pia manages" in pia.run("pbslife jobs").stderr
    assert pia.run("pbslife jobs --account chem").stderr == ""
    assert pia.rows("pbslife runs", "id") == ["1.mars"]
    assert pia.rows("pbslife reservations", "id") == ["R5.mars"]
    assert pia.rows("pbslife trace 1", "type") == [types.JOB_QUEUED, types.JOB_STARTED, types.JOB_ENDED]
    assert pia("pbslife why 1") == centre.admin("pbslife why 1")
    for line in ("--since 2026-01-01T00:30 --until 2026-01-01T01:00", "--by user,queue"):
        line = f"pbslife usage --account chem {line}"
        assert pia.rows(line) == centre.admin.rows(line) != []
    assert not re.search(r"classified|\b[247]\.mars|R6\.mars", everything(pia, 1, 2, 4, 7, "R5", "R6"))
    assert centre.user("alice").rows("pbslife jobs") == []
    centre.admin("project modify -a science --clear pi")
    assert pia.rows("pbslife jobs") == []


def test_a_job_that_was_moved_tells_nothing_of_its_other_account(centre, pia):
    hold = {"holds": "o", "cause": "bank", "reason": "classified has only 1 hour"}
    held = hook_event(
        cluster="mars",
        type=types.JOB_HELD,
        subject="1.mars",
        time=START + 1,
        position=START + 1,
        data=HookData(details=hold),
        unique=b"held",
    )
    centre.bank.feed(
        queued("1.mars", START, **SECRET),
        held,
        record(START + 5, "a", "1.mars", "Account_Name=chem"),
        queued("2.mars", START + 10, **CHEM),
        record(START + 15, "a", "2.mars", "Account_Name=classified"),
        *whole_job("3.mars", START + 20, 1, **SECRET)[:2],
        ended("3.mars", START + 20, 1, letter="R", **SECRET),
        record(START + 2 * HOUR, "a", "3.mars", "Account_Name=chem"),
        started("3.mars", START + 3 * HOUR, ctime=START + 20, **CHEM),
        ended("3.mars", START + 3 * HOUR, 2, count=2, ctime=START + 20, **CHEM),
    )
    assert "classified has only" in centre.admin("pbslife why 1")
    assert "The allocation bank holds it" in pia("pbslife why 1")
    assert pia.rows("pbslife jobs", "id") == ["1.mars"]
    assert pia.rows("pbslife runs", "id", "run") == [("3.mars", 2)]
    assert pia.rows("pbslife usage", "cpu_hours") == [2]
    assert "classified" not in everything(pia, 1, 2, 3)


def test_an_array_with_subjobs_of_two_accounts_shows_only_the_managers(centre, pia):
    runs = [("1[1].mars", 1, SECRET), ("1[2].mars", 2 * HOUR + 5, CHEM), ("2[1].mars", 3 * HOUR + 1, CHEM)]
    centre.bank.feed(
        queued("1[].mars", START, more="array_indices=1-3", **SECRET),
        record(START + 2 * HOUR, "a", "1[].mars", "Account_Name=chem"),
        queued("2[].mars", START + 3 * HOUR, more="array_indices=1-2", **CHEM),
        *(
            event
            for subjob, at, job in runs
            for ctime in [START + (3 * HOUR if subjob[0] == "2" else 0)]
            for event in (
                started(subjob, START + at, ctime, **job),
                ended(subjob, START + at, 1, ctime=ctime, **job),
            )
        ),
    )
    assert pia.rows("pbslife jobs", "id") == ["2[].mars"]
    assert pia.rows("pbslife jobs --subjobs", "id") == ["1[2].mars", "1[3].mars", "2[1].mars", "2[2].mars"]
    assert types.JOB_ENDED in pia.rows("pbslife trace 1[2]", "type")
    assert not re.search(r"classified|1\[1\]\.mars", everything(pia, "1", "1[1]", "1[2]", "1[3]", "2"))


def test_a_refused_request_shows_nothing(centre, pia):
    of_chem, of_secret = ({"euser": "bob", "Account_Name": name} for name in ("chem", "classified"))
    centre.bank.feed(
        queued("1.mars", START, **CHEM),
        queued("2.mars", START + 1, **SECRET),
        asked(types.JOB_SUBMIT_REQUESTED, None, START + 2, "eve", {"Account_Name": "chem"}),
        asked(types.JOB_ALTER_REQUESTED, "1.mars", START + 3, "eve", {"Account_Name": "classified"}, of_chem),
        asked(types.JOB_ALTER_REQUESTED, "2.mars", START + 4, "pia", {"Account_Name": "chem"}, of_secret),
        asked("site.classified", "1.mars", START + 5, "bob", {"note": "classified"}),
    )
    assert "eve" in centre.admin("pbslife trace 1")
    assert not re.search(r"classified|\beve\b|2\.mars", everything(pia, 1, 2))


def test_the_clusters_own_field_names_the_account(centre, admin, pia):
    admin("cluster create -c venus --account-from project")
    admin("project create -c venus -a chem")
    admin("project create -c venus -a geo --pi pia")

    def job(cluster, number, account, project):
        body = job_text(START, user="bob", account=account, more=f"project={project}")
        return record_event(
            cluster=cluster, time=START, letter="Q", subject=f"{number}.s", body=body, position=number
        )

    centre.bank.feed(
        job("mars", 1, "chem", "classified"),
        job("mars", 2, "geo", "chem"),
        job("venus", 3, "chem", "chem"),
        job("venus", 4, "other", "GEO"),
        job("venus", 5, "geo", "chem"),
        job("venus", 6, "geo", "_pbs_project_default"),
    )
    assert pia.rows("pbslife jobs", "id") == ["1.s", "4.s"]
    assert pia.rows("pbslife trace 4", "type") == [types.JOB_QUEUED]
    admin("cluster delete -c venus")
    assert pia.rows("pbslife jobs", "id") == ["1.s"]


def test_an_account_of_which_a_manager_is_only_a_member_still_counts_whole_days(centre, admin, pia):
    admin("project useradd -a classified -u pia")
    centre.bank.feed(*whole_job("1.mars", START, 2, **SECRET), *whole_job("2.mars", START + 1, 2, **CHEM))
    line = "pbslife usage --by account --until 2026-01-01T01:00"
    assert pia.rows(line, "cpu_hours") == [2, 2]
    assert pia.rows("pbslife jobs", "id") == ["2.mars"]


def test_a_manager_of_more_accounts_than_a_statement_has_variables(centre, pia):
    centre.bank.do(create_accounts, {f"sub{number}": "bio" for number in range(1200)}, centre.bank.act)
    centre.bank.feed(*whole_job("1.mars", START, 1, user="bob", account="sub1199"))
    assert pia.rows("pbslife jobs", "id") == ["1.mars"]
    assert pia.rows("pbslife usage --by account", "account") == ["sub1199"]
    assert len(pia.rows("project show")) == 1203
    assert pia.rows("changes --limit 1", "action") == ["created"]
