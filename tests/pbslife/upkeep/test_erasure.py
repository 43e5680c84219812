"""`pbslife store erase`, at a simulated site where zelda has used all that there is to use."""

import json
import shlex
import shutil
import time
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
from sqlalchemy import LargeBinary, String

from fakepbs import Cluster
from pbslife.store import compaction
from pbslife.store.database import Database, Store
from pbslife.store.errors import StoreFailedError
from pbslife.store.schema import metadata
from pbslife.store.tables.bank import bank_entries
from pbslife.upkeep.erasure import erasing, inventory, leftovers, sweep
from tests.support import erasure
from tests.support.erasure import folder_bytes, places, pseudonym_in, store_bytes, unordered
from tests.support.receiver import Receiver, webhook_config, webhook_toml
from tests.support.site import Site
from tests.support.site_hooks import Repository
from tests.whole_site.clock import clock_of
from tests.whole_site.collector import Killed

pytestmark = pytest.mark.allow_hook_failures
postgresql_url = erasure.own_database

SECRET = "hushhush"
"""All of the leaver's free text has this in it."""
JOB = "-l walltime=0:10:00 -- /bin/sleep 60"


class Centre(Site):
    def type(self, line, status=0):
        reply = self.command(*shlex.split(line))
        assert reply.returncode == status, f"{line}: {reply.stdout}{reply.stderr}"
        return reply

    def rows(self, line):
        return json.loads(self.type(f"{line} --format json").stdout)

    def wait(self, seconds):
        self.cluster.advance(seconds)
        self.drain()

    def stamp(self, seconds):
        return time.strftime("%Y%m%d%H%M.%S", time.localtime(self.now() + seconds))

    def erase(self, name="zelda"):
        pseudonym = pseudonym_in(self.type(f"pbslife store erase --user {name} --yes"))
        self.wait(1)
        return pseudonym

    def restore_and_repeat(self, backup):
        self.store.close()
        told = self.type(f"pbslife store restore {backup}").stdout
        for line in told.splitlines():
            if line.startswith("  sbank repeat"):
                self.type(line)
        self.wait(1)
        return told

    def traces(self, *words):
        content = store_bytes(self.store_location) + folder_bytes(self.server.folder)
        return places(content, *(words or ("zelda", SECRET)))

    def figures(self, name=None, pseudonym=None):
        assert self.rows("sbank audit") == []
        listings = {
            "pbslife jobs --subjobs": ["name"],
            "pbslife runs": ["name"],
            "pbslife reservations": ["name", "alterations"],
            "pbslife usage --by user": [],
            "pbslife usage --by account": [],
            "sbank transactions": ["reason"],
            "sbank deposits": ["reason"],
        }
        found = {line: unordered(self.rows(line), name, pseudonym, out) for line, out in listings.items()}
        found["events"] = [(one["id"], one["sequence"], one["type"]) for one in self.rows("pbslife events")]
        with self.store.read() as connection:
            totals = connection.execute(metadata.tables["bank_totals"].select()).mappings()
            found["totals"] = unordered(totals, name, pseudonym)
        return found


@contextmanager
def centre_at(folder, store=None, leaver="zelda", config=""):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(home=folder / "pbs"))
        stack.enter_context(clock_of(cluster))
        stack.enter_context(mock.patch.object(erasing, "COLLECTOR_WAIT_SECONDS", 0))
        # A restore on PostgreSQL leaves its steps in the home, and an erasure looks there.
        environment = {"PBS_CONF_FILE": str(cluster.conf_file), "HOME": str(folder)}
        stack.enter_context(mock.patch.dict("os.environ", environment))
        cluster.add_user(leaver)
        site = stack.enter_context(Centre(cluster, folder, config, store=store, deployed=False))
        stack.enter_context(mock.patch("pbslife.cli.erase.local_server", return_value=site.server))
        site.type("sbank cluster create -c mars")
        site.type("sbank cluster set --mode enforce")
        site.type("sbank project create -a physics")
        site.type("sbank deposit -a physics -t 1000")
        for user in (leaver, "bob", "alice"):
            site.type(f"sbank project useradd -a physics -u {user}")
        site.deploy()
        site.wait(1)
        yield site


def work(site, user="zelda"):
    """The user's career, which leaves nothing live."""
    site.cluster.run(f"qmgr -c 'set server managers={user}@*'", user="root")
    hooks = Repository(site, site.config_file.parent / "hooks")
    hooks.hook("picky", 'if "fault" in str(e.job.Job_Name):\n    raise KeyError(str(e.job.Job_Name))').apply()
    site.type(f"sbank project create -a {user}")
    site.type(f"sbank project useradd -a {user} -u {user}")
    site.type(f"sbank deposit -a {user} -t 50 --reason '{SECRET} start'")
    site.type(f"sbank cap -a physics -u {user} -t 500 --reason '{SECRET} too greedy'")
    site.type(f"sbank allow -a physics -u {user} --reason '{SECRET} deadline'")
    site.type(
        f"sbank project modify -a physics --pi {user} --address {user}@example.org --address desk@example.org"
    )
    site.token = site.type(f"pbslife token create {user}-laptop --user {user}").stdout.strip()
    site.wait(1)
    paths = f"-o /tmp/{SECRET}.out -M {SECRET}@example.org"
    first = site.run(f"qsub -h -A physics -N {SECRET}1 {paths} {JOB}", user)
    site.run(f"qalter -N {SECRET}2 -e /tmp/{SECRET}.err {first}", user)
    site.run(f"qrls {first}", user)
    site.run(f"qsub -A {user} -N {SECRET}3 -J 1-3 {JOB}", user)
    bobs = site.run(f"qsub -h -A physics -N bobs-own -M {user}@example.org {JOB}", "bob")
    site.run(f"qalter -l walltime=0:05:00 {bobs}", user)
    site.run(f"qrls {bobs}", user)
    site.wait(1)
    assert site.cluster.run(f"qsub -A physics -N {SECRET}fault {JOB}", user=user).returncode
    assert site.cluster.run(f"qsub -A nowhere -N {SECRET}4 {JOB}", user=user).returncode
    dropped = site.run(f"qsub -h -A physics -N {SECRET}5 {JOB}", user)
    site.run(f"qdel {dropped}", user)
    booked = site.run(f"pbs_rsub -N {SECRET}6 -U {user},bob -R {site.stamp(300)} -D 600 -l ncpus=1", user)
    site.wait(5)
    site.run(f"pbs_ralter -N {SECRET}7 {booked}", user)
    site.run(f"qsub -q {booked.partition('.')[0]} -N guest -l walltime=0:02:00 -- /bin/sleep 60", "bob")
    site.run(f"pbsnodes -o -C '{SECRET} disk' mars", user)
    site.wait(30)
    site.run("qmgr -c 'set server managers=root@*'", "root")
    site.run("pbsnodes -r -C '' mars", "root")
    for _ in range(4):
        site.wait(300)
    with (
        mock.patch.dict("os.environ", SUDO_USER=user),
        mock.patch("pbslife.logins.login_name", lambda: "root"),
    ):
        site.type(f"sbank refund job -j {bobs} --reason '{SECRET} my fault'")
    site.type(f"sbank refund job -j {first} --reason '{SECRET} was ill'")
    site.type(f"sbank deposit -a physics -t 5 --reason 'asked for by {user}'")
    site.wait(60)


@pytest.fixture
def centre(tmp_path, store_location):
    with centre_at(tmp_path, store_location) as site:
        work(site)
        yield site


@pytest.fixture
def quiet(tmp_path):
    with centre_at(tmp_path) as site:
        yield site


def test_the_inventory_says_what_erasure_does_with_every_text_column():
    """If this fails, give your column a line in `upkeep.erasure.inventory`."""
    columns = {
        (table.name, column.name)
        for table in metadata.tables.values()
        for column in table.c
        if isinstance(column.type, String | LargeBinary)
    }
    assert columns == {(table, name) for table, treated in inventory.INVENTORY.items() for name in treated}


def test_the_name_and_free_text_are_in_no_byte_and_no_figure_changes(centre):
    for word in "zelda", SECRET:
        assert places(store_bytes(centre.store_location), word)
        assert places(folder_bytes(centre.server.folder), word)
    with mock.patch("secrets.token_hex", lambda size: "ab" * size):
        before, pseudonym = centre.figures("zelda", "erased-ababababab"), centre.erase()
    assert centre.traces() == []
    assert centre.figures() == before
    assert {"bobs-own", "guest", pseudonym} == {job["name"] for job in centre.rows("pbslife jobs")}
    history = [centre.rows(f"pbslife {what}") for what in ("jobs --subjobs", "events", "reservations")]
    centre.type("pbslife store rebuild")
    assert [
        centre.rows(f"pbslife {what}") for what in ("jobs --subjobs", "events", "reservations")
    ] == history
    assert centre.figures() == before
    assert [one for one in centre.complaints() if "picky" not in one] == []


def test_old_free_pages_lose_the_name_too(tmp_path):
    with centre_at(tmp_path) as site:
        with site.store.write() as connection:
            connection.exec_driver_sql("PRAGMA secure_delete = OFF")
            connection.exec_driver_sql(
                "CREATE TABLE old AS SELECT printf('%.*c', 900000, 'x') || ' zelda' AS t"
            )
            connection.exec_driver_sql("DROP TABLE old")
        site.erase()
        assert site.traces() == []


def test_no_right_is_left_and_the_ledger_is_closed_again(centre):
    pseudonym = centre.erase()
    shown = centre.type("sbank project show -a physics").stdout
    assert "desk@example.org" in shown
    assert f"{pseudonym}@" not in shown
    assert "not a member" in centre.cluster.run(f"qsub -A physics {JOB}", user="zelda").stderr
    assert [token["state"] for token in centre.rows("pbslife token list")] == ["revoked"]
    assert centre.run(f"qsub -A physics {JOB}", "bob")
    with pytest.raises(StoreFailedError, match="only appends"), centre.store.write() as connection:
        connection.execute(bank_entries.update().values(amount=bank_entries.c.amount))


def test_importing_the_logs_again_stores_nothing(centre):
    centre.erase()
    before = centre.figures()
    centre.type(f"pbslife import {centre.server.accounting} {centre.server.home}/server_logs")
    assert centre.figures() == before
    assert centre.traces() == []


def test_a_new_store_does_not_get_the_name_from_the_logs_or_the_spool(tmp_path):
    with centre_at(tmp_path) as site:
        work(site)
        pseudonym = site.erase()
        usage = site.rows("pbslife usage --by user")
        site.store_location = str(tmp_path / "new.db")
        with Store(site.store_location, create=True) as site.store:
            site.configure("")
            site.type("pbslife store adopt")
            site.wait(1)
            assert site.traces() == []
            assert site.rows("pbslife usage --by user") == usage
            assert not any(pseudonym in one for one in site.complaints())


def test_in_a_store_that_was_put_back_by_hand_doctor_tells_how_to_erase_again(quiet, tmp_path):
    quiet.run(f"qsub -A physics -N {SECRET} {JOB}", "zelda")
    quiet.wait(300)
    quiet.type(f"pbslife store copy {tmp_path / 'backup.db'}")
    pseudonym = quiet.erase()
    quiet.store.close()
    (tmp_path / "backup.db").replace(tmp_path / "pbslife.db")
    assert any(f"`pbslife store erase --user {pseudonym}`" in one for one in quiet.complaints())
    quiet.type(f"pbslife store erase --user {pseudonym} --yes")
    quiet.wait(1)
    assert quiet.traces() == []
    assert not any(pseudonym in one for one in quiet.complaints())


def test_pruned_runs_are_erased_and_an_archive_does_not_bring_the_name_back(centre, tmp_path):
    centre.wait(3 * 86400)
    before = time.strftime("%Y-%m-%d", time.localtime(centre.now() - 86400))
    archive = tmp_path / "old.jsonl.gz"
    centre.type(f"pbslife store prune --before {before} --archive {archive}")
    usage, pseudonym = centre.rows("pbslife usage --by user"), centre.erase()
    assert centre.rows("pbslife jobs") == centre.traces() == []
    centre.type(f"pbslife import {archive}")
    assert {job["user"] for job in centre.rows("pbslife jobs")} == {pseudonym, "bob"}
    assert unordered(centre.rows("pbslife usage --by user")) == unordered(usage, "zelda", pseudonym)
    assert centre.rows("sbank audit") == centre.traces() == []


@pytest.mark.parametrize("is_erased_first", [False, True])
def test_old_logs_of_a_pruned_job_keep_none_of_its_text(quiet, tmp_path, is_erased_first):
    """An alteration's record names no user, and a job that is still pruned has no row to name one."""
    for end in "qrls", "qdel":
        job = quiet.run(f"qsub -h -A physics {JOB}", "zelda")
        quiet.run(f"qalter -N {SECRET} {job}", "root")
        quiet.run(f"{end} {job}", "root")
    bobs = quiet.run(f"qsub -h -A physics {JOB}", "bob")
    quiet.run(f"qalter -N bobs-own {bobs}", "root")
    quiet.run(f"qrls {bobs}", "root")
    quiet.wait(300)
    quiet.type(f"pbslife store prune --before 1s --archive {tmp_path / 'old.gz'}")
    if is_erased_first:
        quiet.erase()
    lines = [
        line for log in sorted(quiet.server.accounting.iterdir()) for line in log.read_text().splitlines()
    ]
    for line in lines:
        (tmp_path / "log").write_text(line + "\n")
        reply = quiet.type(f"pbslife import --cluster mars {tmp_path / 'log'}")
    assert "Still pruned, and counted as before: 3 jobs" in reply.stdout
    if not is_erased_first:
        quiet.erase()
    content = store_bytes(quiet.store_location)
    assert places(content, "zelda", SECRET) == []
    assert places(content, "bobs-own")


def test_the_spool_keeps_no_comment_on_a_pruned_job(quiet, tmp_path):
    job = quiet.run(f"qsub -A physics -l ncpus=999 {JOB}", "zelda")
    for _ in range(3):
        quiet.wait(60)
    quiet.wait(86400)
    quiet.run(f"qalter -l ncpus=1 {job}", "root")
    quiet.wait(86400)
    quiet.type(f"pbslife store prune --before 1s --archive {tmp_path / 'old.gz'}")
    assert places(folder_bytes(quiet.server.spool), "Insufficient amount")
    quiet.erase()
    assert quiet.traces("Insufficient amount") == []


def test_a_request_that_another_made_in_their_name_loses_its_text(quiet):
    quiet.run("qmgr -c 'set server flatuid=true'", "root")
    quiet.cluster.run(f"qsub -u zelda -A physics -N {SECRET} {JOB}", user="bob")
    quiet.run(f"qsub -A physics -N bobs-own {JOB}", "bob")
    quiet.wait(300)
    assert quiet.traces(SECRET)
    quiet.erase()
    assert quiet.traces() == []
    assert quiet.traces("bobs-own")


@pytest.mark.parametrize("order", [1, -1])
def test_records_that_the_store_never_had_are_erased_in_any_order(quiet, tmp_path, order):
    pseudonym = quiet.erase()
    job = f"user=zelda group=zelda jobname={SECRET} queue=workq ctime=1000000000 qtime=1000000000 etime=0"
    records = [
        f"Q;7.old;{job} Resource_List.ncpus=1",
        f"a;7.old;Job_Name={SECRET}2",
        f'a;7.old;Output_Path="old:/tmp/{SECRET} x"',
        "D;7.old;requestor=zelda@login1",
    ]
    for number, record in list(enumerate(records))[::order]:
        (tmp_path / "log").write_text(f"09/09/2001 01:47:0{number};{record}\n")
        quiet.type(f"pbslife import --cluster old {tmp_path / 'log'}")
    [job] = quiet.rows("pbslife jobs --cluster old")
    assert (job["user"], job["name"]) == (pseudonym, pseudonym)
    events = json.dumps(quiet.rows("pbslife events --cluster old"))
    assert places(events.encode(), "zelda", SECRET) == []
    assert places(store_bytes(quiet.store_location), "zelda") == []


def test_a_new_person_with_the_same_login_is_not_erased(centre):
    first = centre.erase()
    centre.type("sbank project useradd -a physics -u zelda")
    centre.wait(60)
    job = centre.run(f"qsub -h -A physics -N newcomer {JOB}", "zelda")
    centre.run(f"qalter -N renamed {job}", "zelda")
    centre.run(f"qrls {job}", "zelda")
    centre.wait(300)
    centre.type(f"pbslife import {centre.server.accounting}")
    assert [job["name"] for job in centre.rows("pbslife jobs --user zelda")] == ["renamed"]
    earlier = centre.rows(f"pbslife jobs --user {first}")
    second = centre.erase()
    assert [one["id"] for one in centre.rows(f"pbslife jobs --user {second}")] == [job]
    assert centre.rows(f"pbslife jobs --user {first}") == earlier
    assert centre.traces("zelda", "newcomer", "renamed") == []


@pytest.mark.parametrize("name", ["al", "queue", "mars", "ncpus"])
def test_a_name_that_means_something_else_too_damages_nothing(tmp_path, name):
    with centre_at(tmp_path, leaver=name) as site:
        site.run(f"qsub -A physics -N alice-al.x -l select=1:ncpus=2:host=mars {JOB}", "alice")
        work(site, name)
        others = site.rows("pbslife events --user alice")
        with mock.patch("secrets.token_hex", lambda size: "ab" * size):
            before, pseudonym = site.figures(), site.erase(name)
        site.type("pbslife store rebuild")
        assert site.rows("pbslife events --user alice") == others
        assert site.rows(f"pbslife events --user {name}") == site.rows(f"pbslife jobs --user {name}") == []
        after = {
            key: [str(one).replace(pseudonym, name) for one in rows] for key, rows in site.figures().items()
        }
        assert {key: sorted(rows) for key, rows in after.items()} == {
            key: sorted(map(str, rows)) for key, rows in before.items()
        }
        assert site.traces(SECRET, f"{name}@mars", f"{name}@example") == []


def test_an_account_that_others_use_keeps_its_name(quiet):
    quiet.type("sbank project create -a zelda")
    quiet.type("sbank project useradd -a zelda -u bob")
    quiet.type("sbank deposit -a zelda -t 10")
    assert "Others depend on the account zelda" in quiet.type("pbslife store erase -u zelda -y").stdout
    quiet.wait(1)
    assert quiet.run(f"qsub -A zelda {JOB}", "bob")


def test_it_lists_the_longer_words_that_stay_and_each_can_be_erased_too(tmp_path, store_location):
    with centre_at(tmp_path, store_location) as site:
        site.type("sbank deposit -a physics -t 5 --reason 'for Zelda2 and zelda'")
        site.run(f"qsub -A physics -N zelda_run {JOB}", "bob")
        site.wait(300)
        told = site.type("pbslife store erase -u zelda -y").stdout.splitlines()
        assert [line for line in told if line.startswith("  ")] == [
            "  Zelda2 (in bank_entries)",
            "  zelda_run (in events, jobs)",
        ]
        site.erase("zelda2")
        site.erase("zelda_run")
        assert site.traces() == []
        assert "The name is nowhere in the store" in site.type("pbslife store erase -u zelda -y").stdout


def test_it_shows_what_it_would_do_and_asks_first(tmp_path):
    with centre_at(tmp_path) as site:
        work(site)
        before = site.figures()
        shown = site.type("pbslife store erase --user zelda --dry-run").stdout
        assert "zelda has 3 jobs (" in shown
        assert "They will no longer manage physics." in shown
        assert shown.endswith("This was a dry run, so nothing has changed.\n")
        assert "add --yes" in site.type("pbslife store erase --user zelda").stdout
        assert site.figures() == before


def test_what_is_no_person_is_refused(quiet):
    for name in "root", "Scheduler", "", "zelda@mars", "a b", "%":
        assert "is not a" in quiet.type(f"pbslife store erase --user '{name}' --yes", 1).stderr


@pytest.mark.parametrize("is_collected", [True, False])
@pytest.mark.parametrize("request_", [f"qsub -h {JOB}", "pbs_rsub -R {} -D 600 -l ncpus=1"])
def test_live_work_is_refused_even_if_the_collector_has_not_seen_it(quiet, request_, is_collected):
    quiet.run(request_.format(quiet.stamp(3600)), "zelda")
    if is_collected:
        quiet.wait(5)
    assert "zelda has live " in quiet.type("pbslife store erase --user zelda --yes", 1).stderr
    assert "zelda" in quiet.type("sbank project show -a physics").stdout


def test_it_is_refused_while_a_subscriber_has_yet_to_get_their_events(tmp_path):
    with Receiver() as receiver:
        config = webhook_toml(webhook_config(tmp_path, desk={"url": receiver.url}))
        with centre_at(tmp_path, config=config) as site:
            site.run(f"qsub {JOB}", "zelda")
            site.wait(300)
            site.type("pbslife webhooks replay desk --since 2000-01-01")
            refusal = site.type("pbslife store erase --user zelda --yes", 1).stderr
            assert "the subscriber desk has yet to get events of zelda" in refusal
            site.wait(1)
            site.erase()


def test_a_manager_is_refused_while_the_bank_copies_the_list_and_is_erased_from_an_old_copy(quiet):
    quiet.run("qmgr -c 'set server managers=zelda@*'", "root")
    quiet.wait(60)
    assert "among the managers or operators of mars" in quiet.type("pbslife store erase -u zelda", 1).stderr
    quiet.type("sbank cluster set --mode off")
    quiet.wait(1)
    quiet.erase()
    assert quiet.traces() == []
    quiet.type("sbank cluster set --mode enforce")
    quiet.wait(60)
    assert quiet.run(f"qsub -A physics {JOB}", "bob")


def test_it_does_not_begin_without_room_to_write_the_store_anew(quiet, tmp_path, monkeypatch):
    disk = shutil.disk_usage(tmp_path)._replace(free=100_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    assert f"MB in {tmp_path}, which has 0 MB free" in quiet.type("pbslife store erase -u zelda -y", 1).stderr
    assert "zelda" in quiet.type("sbank project show -a physics").stdout


def test_a_restore_of_an_older_backup_erases_again(tmp_path, store_location):
    (folder := tmp_path / "site").mkdir()
    with centre_at(folder, store_location) as site:
        site.run(f"qsub -A physics -N {SECRET} {JOB}", "zelda")
        site.wait(300)
        site.run(f"qsub -A physics -N {SECRET} {JOB}", "zelda")
        site.wait(300)
        site.type(f"pbslife store copy {tmp_path / 'backup.db'}")
        work(site)
        site.erase()
        jobs, usage = site.rows("pbslife jobs"), site.rows("pbslife usage --by user")
        requests = {one["id"] for one in site.rows("pbslife events --type requested")}
        assert "zelda" not in site.restore_and_repeat(tmp_path / "backup.db")
        assert site.traces() == []
        assert (site.rows("pbslife jobs"), site.rows("pbslife usage --by user")) == (jobs, usage)
        assert {one["id"] for one in site.rows("pbslife events --type requested")} == requests
        assert site.rows("sbank audit") == [one for one in site.complaints() if "picky" not in one] == []
        assert "a restore has left copies" in site.type("pbslife store erase -u bob -y", 1).stderr


def test_a_restore_erases_again_even_if_the_store_is_lost(quiet, tmp_path):
    quiet.run(f"qsub -A physics -N {SECRET} {JOB}", "zelda")
    quiet.wait(300)
    quiet.type(f"pbslife store copy {tmp_path / 'backup.db'}")
    pseudonym = quiet.erase()
    quiet.store.close()
    (tmp_path / "pbslife.db").unlink()
    shutil.rmtree(quiet.server.folder)
    quiet.type(f"pbslife store restore {tmp_path / 'backup.db'}")
    assert [job["user"] for job in quiet.rows("pbslife jobs")] == [pseudonym]
    assert quiet.traces() == []


def test_it_can_be_stopped_at_any_commit_and_run_again(centre, monkeypatch):
    monkeypatch.setattr(sweep, "BATCH_SIZE", 7)
    monkeypatch.setattr("secrets.token_hex", lambda size: "ab" * size)
    before, write = centre.figures("zelda", "erased-ababababab"), Database.write
    available = centre.type("sbank balance statement -b physics").stdout
    for last in range(1, 100):
        commits = iter(range(last, -1, -1))

        @contextmanager
        def mortal(store, commits=commits):
            with write(store) as connection:
                yield connection
                if not next(commits):
                    raise Killed

        try:
            with mock.patch.object(Database, "write", mortal):
                centre.type("pbslife store erase --user zelda --yes")
            break
        except Killed:
            assert centre.type("sbank balance statement -b physics").stdout == available
            if last == 3:
                assert "is not finished" in centre.type("sbank audit --repair", 1).stderr
                centre.type("pbslife store rebuild")
                centre.wait(1)
    assert 10 < last < 99
    centre.wait(1)
    assert centre.figures() == before
    assert centre.traces() == []


def give_own_account(site):
    site.type("sbank project create -a zelda")
    site.type("sbank project useradd -a zelda -u zelda")
    site.type("sbank deposit -a zelda -t 50")
    site.wait(1)


def erase_in_part(site, tables):
    """Returns the pseudonym."""
    with (
        mock.patch.object(sweep, "LARGE", sweep.LARGE[:tables]),
        mock.patch.object(sweep, "end", side_effect=Killed),
        mock.patch("secrets.token_hex", lambda size: "ab" * size),
        pytest.raises(Killed),
    ):
        site.erase()
    return "erased-ababababab"


def log_late(site, *records):
    """Each is a record's letter and its subject."""
    stamp = time.strftime("%m/%d/%Y %H:%M:%S", time.localtime(site.now()))
    with max(site.server.accounting.iterdir()).open("a") as log:
        log.writelines(f"{stamp};{letter};{subject};requestor=root@mars\n" for letter, subject in records)
    site.wait(5)


def test_nothing_goes_over_old_charges_while_they_are_half_erased(quiet, tmp_path):
    give_own_account(quiet)
    job, archive = quiet.run(f"qsub -A zelda {JOB}", "zelda"), tmp_path / "old.gz"
    quiet.wait(300)
    quiet.type(f"pbslife store prune --before 1s --archive {archive}")
    with mock.patch.object(sweep, "sweep_large", side_effect=Killed), pytest.raises(Killed):
        quiet.erase()
    for line in (
        f"pbslife import {archive}",
        f"sbank refund job -j {job}",
        f"sbank move -j {job} --to physics",
        "sbank deposit -a physics -t 5 --start 2020-01-01",
        "sbank cluster set --account-from project",
    ):
        assert "an erasure is not finished" in quiet.type(line, 1).stderr
    quiet.type("sbank allow -a physics -u bob")
    quiet.type("sbank cluster set --mode charge")
    quiet.erase()
    quiet.type(f"pbslife import {archive}")
    assert [one["kind"] for one in quiet.rows(f"sbank transactions -j {job}")] == ["charge"]
    assert quiet.rows("sbank audit") == []


@pytest.mark.parametrize("last", [0, 1, 3, 5], ids=["nothing", "ledger", "events", "runs"])
def test_late_records_charge_nothing_anew_while_their_jobs_are_half_erased(quiet, last):
    give_own_account(quiet)
    quiet.type("sbank user default -u zelda -a zelda")
    quiet.wait(1)
    shared, own, moved = (
        quiet.run(f"qsub -A {name} {JOB}", "zelda") for name in ("physics", "zelda", "physics")
    )
    booked = quiet.run(f"pbs_rsub -R {quiet.stamp(100)} -D 120 -l ncpus=1", "zelda").split()[0]
    quiet.wait(300)
    quiet.type(f"sbank move -j {moved} --to zelda")
    before = [one["id"] for one in quiet.rows("sbank transactions")]
    assert {shared, own, moved, booked} <= {one["job"] for one in quiet.rows("sbank transactions")}
    erase_in_part(quiet, last)
    log_late(quiet, ("D", shared), ("D", own), ("D", moved), ("k", booked))
    assert {one["subject"] for one in quiet.rows("pbslife events")[-4:]} == {shared, own, moved, booked}
    quiet.erase()
    assert [one["id"] for one in quiet.rows("sbank transactions")] == before
    assert quiet.rows("sbank audit") == []
    assert quiet.traces() == []


def ledger_of(site):
    return sorted((one["kind"], one["job"] or "", one["hours"]) for one in site.rows("sbank transactions"))


@pytest.mark.parametrize("tables", [0, 1, 3])
def test_a_restore_over_an_unfinished_erasure_repeats_nothing_twice(quiet, tmp_path, tables):
    give_own_account(quiet)
    jobs = [quiet.run(f"qsub -A {name} -N {SECRET} {JOB}", "zelda") for name in ("zelda", "physics") * 2]
    quiet.wait(300)
    for job in jobs[:2]:
        quiet.type(f"sbank refund job -j {job} -t 0.005 --reason {SECRET}")
    quiet.type(f"pbslife store copy {tmp_path / 'backup.db'}")
    quiet.wait(5)
    for job in jobs[2:]:
        quiet.type(f"sbank refund job -j {job} --reason {SECRET}")
    before = ledger_of(quiet)
    erase_in_part(quiet, tables)
    told = quiet.restore_and_repeat(tmp_path / "backup.db")
    assert ledger_of(quiet) == before
    assert quiet.rows("sbank audit") == []
    assert quiet.traces() == []
    assert "zelda" not in told


def test_a_restore_over_an_unfinished_erasure_takes_no_text_from_the_replaced_store(tmp_path, store_location):
    (folder := tmp_path / "site").mkdir()
    with centre_at(folder, store_location) as site:
        site.type(f"pbslife store copy {tmp_path / 'backup.db'}")
        work(site)
        before = ledger_of(site)
        erase_in_part(site, 0)
        assert "zelda" not in site.restore_and_repeat(tmp_path / "backup.db")
        assert (ledger_of(site), site.rows("sbank audit")) == (before, [])
        with site.store.read() as connection:
            assert [leftovers.words_with(connection, word) for word in ("zelda", SECRET)] == [{}, {}]
        assert places(folder_bytes(site.server.folder), "zelda", SECRET) == []


def test_own_account_is_charged_rightly_in_a_store_that_was_put_back_by_hand(quiet, tmp_path):
    give_own_account(quiet)
    early = quiet.run(f"qsub -A zelda {JOB}", "zelda")
    quiet.wait(300)
    quiet.type(f"pbslife store copy {tmp_path / 'backup.db'}")
    quiet.run(f"qsub -A zelda {JOB}", "zelda")
    quiet.run(f"qsub -A physics {JOB}", "zelda")
    quiet.wait(300)
    before, pseudonym = ledger_of(quiet), quiet.erase()
    quiet.store.close()
    (tmp_path / "backup.db").replace(tmp_path / "pbslife.db")
    quiet.wait(5)
    log_late(quiet, ("D", early))
    quiet.type(f"pbslife store erase --user {pseudonym} --yes")
    quiet.wait(1)
    assert ledger_of(quiet) == before
    assert quiet.rows("sbank audit") == []
    assert quiet.traces() == []


def test_finishing_by_pseudonym_does_the_last_step_even_if_the_name_is_gone(quiet):
    hooks = Repository(quiet, quiet.config_file.parent / "hooks")
    hooks.hook("picky", "raise KeyError(str(e.job.Job_Name))").apply()
    quiet.wait(1)
    assert quiet.cluster.run(f"qsub -A physics -N {SECRET} {JOB}", user="zelda").returncode
    quiet.wait(60)
    assert places(store_bytes(quiet.store_location), SECRET)
    pseudonym = erase_in_part(quiet, len(sweep.LARGE))
    quiet.type(f"pbslife store erase --user {pseudonym} --yes")
    quiet.wait(1)
    assert quiet.traces() == []


def test_a_reader_that_keeps_old_pages_alive_is_reported(quiet, monkeypatch):
    monkeypatch.setattr(compaction, "READER_WAIT_SECONDS", 0)
    with quiet.store.read() as connection:
        connection.execute(bank_entries.select()).all()
        assert "still has its old content" in quiet.type("pbslife store erase -u zelda -y", 1).stderr
    quiet.erase()
    assert quiet.traces() == []
