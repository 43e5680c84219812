"""A user's pages say what their commands do, on the store and through the API."""

import time
from urllib.parse import urlencode

import pytest

from pbslife.events import types
from pbslife.history.updates import add_events
from tests.support.bank import DAY, HOUR, began, confirmed, ended, queued, record, started, whole_job
from tests.support.history import reserved
from tests.support.logs import T0, events_of, hook, line
from tests.support.people import Person, running_centre
from tests.support.portal import Reader, value, words

THEN = int(time.time()) - DAY
NAME = "=<b>x</b>"


def failed(subject, start, **job):
    one = ended(subject, start, 1, **job)
    return record(one.time, "E", subject, one.body.replace("Exit_status=0", "Exit_status=2"))


@pytest.fixture
def people(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path) as made:
        used = "jobname=fit Resource_List.nodect=1 resources_used.cput=01:00:00 exec_host=mars/0*4"
        made.bank.feed(
            *whole_job("1.mars", THEN, 2, cpus=4, walltime=10, more=used),
            failed("2.mars", THEN + 1, more=f"jobname={NAME}"),
            started("3.mars", int(time.time()) - 60, walltime=3),
            queued("4.mars", THEN + 3, cpus=2, walltime=5, queue="long"),
            *whole_job("5.mars", THEN + 4, 1, user="bob", account="classified"),
            queued("6[].mars", THEN + 5, more="array_indices=1-4"),
            ended("6[1].mars", THEN + 6, 1, ctime=THEN + 5),
            failed("6[2].mars", THEN + 6, ctime=THEN + 5),
        )
        yield made


@pytest.fixture
def alice(people):
    return people.user("alice")


@pytest.fixture(params=["store", "api"])
def person(request, people, alice):
    return people.admin if request.param == "store" else alice


def test_home_tells_what_why_and_sbank_do(alice):
    page = Reader(alice)("/")
    assert page.tiles == {"running": 1, "waiting": 2, "did not finish": 1, "CPU hours available": 274}
    told = {name: words(page.main.find(id=name)) for name in ("running", "waiting", "failures")}
    assert "3.mars" in told["running"] and NAME in told["failures"] and "5.mars" not in page.text
    where = {("4.mars", "unknown"): "waiting", ("6[].mars", "turn"): "waiting"}
    answers = [one for one in alice.rows("pbslife why") if one["cause"] != "state"]
    assert len(answers) == 4
    for one in answers:
        section = told[where.get((one["id"], one["cause"]), "failures")]
        assert one["id"] in section and one["text"] in section and one["next_step"] in section
    available = [value(one) for one in page.main.select(".balance .available b")]
    assert available == alice.rows("balance statement", "available_hours")[:1] == [274]


def test_home_leads_a_pi_to_their_accounts_and_an_admin_to_the_machine(people):
    page = Reader(people.user("pia"))("/")
    assert [row["Account"] for row in page.table("Accounts that you manage")] == ["science"]
    assert "You have no job running or waiting" in page.text
    assert Reader(people.admin)("/").link("See the whole machine") == "/machine"


FILTERS = [
    {},
    {"state": "failed,Queued"},
    {"user": "alice,bob", "queue": "workq", "sort": "-cpu_hours"},
    {"account": "CHEM", "since": "2d", "until": "1h"},
    {"q": "FI", "node": "m*"},
    {"user": "nobody"},
]


def test_the_list_and_its_download_are_the_commands(person):
    read = Reader(person)
    for filters in FILTERS:
        line = "pbslife jobs " + " ".join(f"--{key}={text}" for key, text in filters.items())
        line = line.replace("--q=", "--search=")
        page = read(f"/jobs?{urlencode(filters)}")
        assert read.request(page.link("Download CSV")).data == person(f"{line} --format csv").encode()
        rows = person.rows(line + " --sort=-submitted_at,-id" * ("sort" not in filters), "id", "cpu_seconds")
        assert bool(rows) == ("No job fits" not in page.text) == (filters != {"user": "nobody"})
        if rows:
            shown = [(row["Job"], row["CPU hours"]) for row in page.table("Jobs")]
            assert shown == [(name, seconds or "-") for name, seconds in rows]


def test_the_list_is_of_thirty_days_unless_it_is_told_otherwise(people, alice):
    people.bank.feed(*whole_job("0.mars", THEN - 40 * DAY, 1, more="jobname=old"))
    read = Reader(alice)
    recent = read("/jobs?q=old")
    ever = read(recent.link("all time"))
    assert [row["Job"] for row in ever.table("Jobs")] == ["0.mars"]
    assert [b"0.mars" in read.request(page.link("Download CSV")).data for page in (recent, ever)] == [
        False,
        True,
    ]


def test_jobs_of_one_second_are_newest_first_too(people, alice):
    ids = ["99.mars", "100.mars", "101.mars"]
    people.bank.feed(*(queued(one, THEN, more="jobname=burst") for one in ids))
    assert [row["Job"] for row in Reader(alice)("/jobs?q=burst").table("Jobs")] == ids[::-1]


def test_the_list_has_pages(alice, monkeypatch):
    monkeypatch.setattr("pbslife.web.pages.jobs.PAGE_SIZE", 2)
    read = Reader(alice)
    second = read(read("/jobs?sort=id").link("Next"))
    assert [row["Job"] for row in second.table("Jobs")] == ["3.mars", "4.mars"]
    assert alice.rows("pbslife jobs --sort id --offset 2 --limit 2", "id") == ["3.mars", "4.mars"]
    assert "not this long" in read("/jobs?page=9").text


def test_searching_for_an_id_leads_to_it_unless_it_is_foreign(alice):
    read = Reader(alice)
    for typed, title in {"1": "Job 1.mars", "6": "Array 6[].mars", "6[2]": "Subjob 6[2].mars"}.items():
        assert title in read.submit(read("/jobs"), "Show", q=typed).text
    assert read("/jobs?q=5").text == read("/jobs?q=55").text
    assert read("/jobs/5.mars", 404).text == read("/jobs/55.mars", 404).text


def test_a_jobs_page_has_the_commands_figures(people, person):
    people.bank.refund("1.mars", 3, reason="our <fault>")
    page = Reader(person)("/jobs/1.mars")
    (job,) = person.rows("pbslife jobs 1")
    answers = person.rows("pbslife why 1")
    assert "advice" in [one["cause"] for one in answers]
    for one in answers:
        assert one["cause"] == "charge" or (
            one["text"] in page.text and (one["next_step"] or "") in page.text
        )
    shown = {"CPU time": "efficiency", "CPUs": "cpus", "Walltime": "walltime_seconds", "Queue": "queue"}
    assert {label: page.facts[label] for label in shown} == {label: job[key] for label, key in shown.items()}
    assert value(page.main.select_one(".charged")) == job["charged_hours"] == 5
    amounts = [row["Amount"] for row in page.table("Charges and refunds")]
    assert amounts == person.rows("transactions -j 1", "hours") == [-8, 3]
    assert "our <fault>" in page.text
    assert [row["CPU hours"] for row in page.table("Runs")] == [job["cpu_seconds"]]
    assert [row["What"].split()[0] for row in page.table("Events")] == ["Queued", "Started", "Ended"]
    assert not page.main.has_attr("data-refresh-seconds")
    waiting = Reader(person)("/jobs/4.mars")
    assert [value(one) for one in waiting.main.select(".committed")] == [10]
    assert waiting.main.has_attr("data-refresh-seconds")


def test_a_reused_id_gives_a_choice_and_each_has_its_own_cost(people, alice):
    people.bank.feed(*whole_job("1.mars", THEN + 9 * HOUR, 1, more="jobname=again"))
    people.bank.refund("1.mars", 0.5)
    read = Reader(alice)
    choice = read("/jobs/1.mars")
    assert [row["Name"] for row in choice.table("Candidates")] == ["again", "fit"]
    pages = [read(link["href"]) for link in choice.main.select("tbody th a")]
    assert [[row["Amount"] for row in page.table("Charges and refunds")] for page in pages] == [
        [-1, 0.5],
        [-8],
    ]


def test_a_job_with_many_nodes_and_runs_stays_short(people, alice):
    hosts = "exec_host=" + "+".join(f"n{number:05}/0" for number in range(10_000))
    reruns = [
        ended("7.mars", THEN + 10 * count, 0.001, letter="R", count=count, ctime=THEN)
        for count in range(1, 120)
    ]
    people.bank.feed(*reruns, ended("7.mars", THEN + HOUR, 1, count=120, ctime=THEN, more=hosts))
    page = Reader(alice)("/jobs/7")
    assert page.table("Runs")[-1]["Nodes"] == "10,000 hosts: n[00000-09999] The first is n00000 ."
    assert "20 earlier runs" in page.text and "20 more events" in page.text
    assert "n05000" not in str(page.html)


def test_a_members_cap_is_what_home_gives_as_available(people, alice):
    people.admin("cap -a chem -u alice -t 100")
    assert Reader(alice)("/").tiles["CPU hours available"] == 100 - (300 - 274)


def test_a_new_store_says_what_to_do(store, store_location):
    read = Reader(Person(PBSLIFE_STORE=store_location))
    for address, told in {"/": "qsub", "/jobs?since=all": "qsub", "/reservations": "pbs_rsub"}.items():
        assert told in read(address).text


def test_a_reservations_alterations_say_who_asked_for_what(store, store_location):
    before = {"Reserve_Owner": "alice@mars", "reserve_end": str(T0 + 200)}
    life = events_of(
        reserved("R2", 100, 200),
        hook(
            120, types.RESERVATION_ALTER_REQUESTED, "R2.mars", "root", {"reserve_end": str(T0 + 300)}, before
        ),
        line(120, "Y", "R2.mars", f"requestor=root@mars start={T0 + 100} end={T0 + 300} nodes=(n1:ncpus=8)"),
    )
    with store.write() as connection:
        add_events(connection, life)
    admin = Person(PBSLIFE_STORE=store_location)
    (row,) = Reader(admin)("/reservations/R2").table("Alterations")
    assert [row[name] for name in ("Who", "What", "Outcome")] == ["root", "reserve_end", "took effect"]
    assert (row["From"], row["To"]) == ("2 Mar 2026, 10:03", "2 Mar 2026, 10:05")


def cells(page):
    return {cell["title"]: cell["href"] for cell in page.main.select(".map a")}


def test_an_array_is_a_map_that_leads_to_its_failures(person):
    read = Reader(person)
    page = read("/jobs/6")
    subjobs = person.rows("pbslife jobs 6 --subjobs", "state")
    assert list(cells(page)) == [f"{index}: {state}" for index, state in enumerate(subjobs, 1)]
    assert [words(one) for one in page.main.select(".tally li")] == ["1 finished", "2 queued", "1 failed"]
    assert "exit status 2" in read(cells(page)["2: failed"]).text
    assert [row["Job"] for row in read(page.link("List those that did not finish")).table("Jobs")] == [
        "6[2].mars"
    ]


def test_a_large_array_opens_range_by_range(people, alice):
    people.bank.feed(
        queued("7[].mars", THEN, account=None, more="array_indices=0-599999:200"),
        failed("7[123400].mars", THEN + 6, ctime=THEN),
    )
    read = Reader(alice)
    page = read("/jobs/7")
    assert len(page.main.select(".ranges a")) == 60
    part = read(page.link("120000-129800 49 queued 1 failed"))
    assert len(cells(part)) == 50 and "123400: failed" in cells(part)
    assert "No subjob has such an index" in read("/jobs/7?indices=1-2").text


def test_reservations_are_the_commands(people, person):
    start, inside = THEN + HOUR, {"queue": "R8", "more": "resvID=R8.mars"}
    people.bank.feed(
        record(THEN, "U", "R8.mars", "requestor=alice@mars"),
        confirmed("R8.mars", THEN, start, 2, cpus=4),
        began("R8.mars", THEN, start, 2, cpus=4),
        *whole_job("9.mars", start, 1, cpus=2, **inside),
        record(start + 2 * HOUR, "F", "R8.mars", ""),
        record(THEN + 9, "U", "R10.mars", "requestor=alice@mars"),
        confirmed("R10.mars", THEN + 10, THEN + 3 * DAY, 1),
    )
    read = Reader(person)
    (row,) = person.rows("pbslife reservations R8")
    listing = read("/reservations")
    assert [(one["Reservation"], one["Used"]) for one in listing.table("Past")] == [("R8.mars", 0.25)]
    assert [one["Reservation"] for one in listing.table("Now and to come")] == ["R10.mars"]
    assert person.rows("pbslife reservations --limit 1", "id") == ["R10.mars"]
    assert "R8.mars" not in read("/reservations?since=1h").text
    page = read(listing.link("R8.mars"))
    keys = "utilisation", "reserved_cpu_seconds", "used_cpu_seconds", "idle_cpu_seconds"
    assert list(page.tiles.values()) == [row[key] for key in keys]
    assert [one["Job"] for one in page.table("Jobs that ran in it")] == ["9.mars"]
    assert read("/jobs?q=r8").text == read("/jobs/R8").text == page.text
    assert "It begins on" in read("/reservations/R10").text
    bob = Reader(people.user("bob"))
    assert bob("/reservations/R8", 404).text == bob("/reservations/R88", 404).text


def test_a_bad_address_gets_a_message(alice):
    read = Reader(alice)
    for address, told in {
        "/jobs?state=odd": "Unknown state",
        "/jobs?sort=odd": "Unknown column",
        "/jobs.csv?since=odd": "Cannot read the time",
        "/jobs.csv?sort=comment": "Unknown column",
        "/jobs?since=1d&until=2d": "The period is empty",
        "/jobs?q=%00": "must be UTF-8 text",
        "/jobs/6?indices=x": "such as 200-299",
        "/jobs/1?submitted_at=" + "9" * 30: "Cannot read the time",
        "/reservations?until=odd": "Cannot read the time",
    }.items():
        assert told in read(address, 400).text
    for address in ("/jobs/[", "/jobs/~20", "/jobs/.", "/jobs/%F4%8F%BF%BF", "/reservations/R"):
        read(address, 404)


def test_a_page_says_what_has_been_pruned(people, person, tmp_path):
    people.bank.feed(*whole_job("0.mars", THEN - 400 * DAY, 1))
    people.admin(f"pbslife store prune --before 390d --archive {tmp_path / 'old.jsonl.gz'}")
    read = Reader(person)
    assert "have been pruned" in read("/jobs?since=500d").text
    assert "pruned" not in read("/jobs").text
    assert "Job 0.mars has been pruned" in read("/jobs/0.mars", 400).text


def test_an_account_that_only_pruned_jobs_or_a_reservation_named_has_a_page(people, person, tmp_path):
    people.bank.feed(*whole_job("0.mars", THEN - 100 * DAY, 7, account="gone"))
    people.admin(f"pbslife store prune --before 90d --archive {tmp_path / 'old.jsonl.gz'}")
    read = Reader(person)
    assert "alice 1 7" in read("/accounts/gone").text
    assert "No job in the history" in read("/accounts/gone?since=30d").text
    read("/accounts/booked", 404)
    people.bank.feed(confirmed("R9.mars", THEN, THEN, 1, 0), began("R9.mars", THEN, THEN, 1, 0, "booked"))
    assert "No job in the history" in read("/accounts/booked").text
