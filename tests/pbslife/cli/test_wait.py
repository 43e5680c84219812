"""`pbslife wait`, on a simulated cluster whose time passes whenever the command sleeps."""

import json
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from fakepbs import Cluster
from tests.support import cli
from tests.support.fake import submit
from tests.support.logs import ended, import_paths, queued, started
from tests.support.serving import serving
from tests.support.site import Site


class Passing:
    """Stands for the `time` module. Each sleep lasts 5 s, and `script` says what happens at which."""

    def __init__(self, *sites):
        self.sites, self.seconds, self.script, self.is_collecting = list(sites), 0, {}, True

    def monotonic(self):
        return self.seconds

    def sleep(self, _):
        self.seconds += 5
        assert self.seconds < 1000, "the wait does not end"
        self.sites[0].cluster.advance(5)
        self.script.get(self.seconds, lambda: None)()
        for site in self.sites * self.is_collecting:
            site.drain()

    def stop_collector(self, until):
        self.is_collecting = False
        self.script[until] = lambda: setattr(self, "is_collecting", True)


@pytest.fixture
def passing(site, mocker):
    site.drain()
    return mocker.patch("pbslife.cli.wait.time", Passing(site))


def wait(site, *arguments):
    reply = site.command("pbslife", "wait", *arguments, "--format", "json")
    return reply.returncode, [row["state"] for row in json.loads(reply.stdout or "[]")]


def test_a_job_submitted_a_moment_ago_is_awaited_to_its_end(site, passing):
    job = submit(site.cluster, seconds=62)
    assert wait(site, job) == (0, ["finished"])
    assert passing.seconds == 65


def test_one_failure_gives_1_once_all_have_ended(site, passing):
    bad, good = site.run("qsub -- /bin/false"), submit(site.cluster, seconds=42)
    reply = site.command("pbslife", "wait", bad, good)
    assert (reply.returncode, passing.seconds) == (1, 45)
    assert reply.stdout.split()[3:] == [bad, "failed", "1", good, "finished", "0"]
    assert reply.stderr == f"pbslife: 1 of 2 did not finish; try `pbslife why {bad}`\n"


def test_a_deleted_job_did_not_finish(site, passing):
    job = submit(site.cluster, "-h")
    passing.script[30] = lambda: site.run(f"qdel {job}")
    assert wait(site, job) == (1, ["terminated"])


def test_a_short_time_out_still_tells_how_each_job_stands(site, passing):
    done, going = site.run("qsub -- /bin/true"), submit(site.cluster)
    site.cluster.advance(60)
    site.drain()
    assert wait(site, done, "--timeout", 1) == (0, ["finished"])
    assert wait(site, going, "--timeout", 1) == (3, ["running"])
    passing.stop_collector(until=500)
    assert wait(site, done, "--timeout", 1) == (3, [None]) and passing.seconds == 30


def test_the_time_out(site, passing):
    assert wait(site, submit(site.cluster), "--timeout", 30) == (3, ["running"])
    assert passing.seconds == 30


@pytest.mark.parametrize("typed", ["404", "0.venus", "0[1]", "R0", "0 1"])
def test_an_unknown_id_gives_4_without_waiting_for_the_others(site, passing, typed):
    assert wait(site, submit(site.cluster), typed) == (4, [])
    assert passing.seconds <= 10


def test_a_store_that_cannot_be_read_is_not_a_failed_job(tmp_path):
    assert cli.run("pbslife", "wait", "1", "--store", tmp_path / "absent.db").returncode == 5


def test_an_array_ends_with_its_last_subjob_and_a_subjob_by_itself(site, passing):
    array = submit(site.cluster, "-J 1-3", seconds=22)
    site.cluster.set_behaviour(array.replace("[]", "[3]"), 102, exit_status=1)
    assert (wait(site, array.replace("[]", "[1]")), passing.seconds) == ((0, ["finished"]), 25)
    assert (wait(site, array.partition("[")[0]), passing.seconds) == ((1, ["failed"]), 105)


def test_a_rerun_is_not_an_end(site, passing):
    job = submit(site.cluster, seconds=52)
    passing.script[30] = lambda: site.run(f"qrerun {job}", user="root")
    assert wait(site, job) == (0, ["finished"])
    assert passing.seconds >= 82


def test_a_stopped_collector_is_waited_for(site, passing):
    passing.stop_collector(until=100)
    reply = site.command("pbslife", "wait", submit(site.cluster, seconds=1))
    assert (reply.returncode, passing.seconds) == (0, 105)
    assert reply.stderr == "pbslife: the collector of mars is stopped or behind; still waiting\n"


def test_a_reused_id_means_the_new_job_even_before_that_is_stored(site, passing, tmp_path):
    (tmp_path / "old").write_text(queued(0, "0.mars") + started(1, "0.mars") + ended(9, "0.mars", 1))
    import_paths(site.store, tmp_path / "old")
    assert wait(site, "0") == (0, ["finished"])
    passing.stop_collector(until=60)
    assert site.run("qsub -- /bin/false") == "0.mars"
    assert wait(site, "0") == (1, ["failed"])


def test_more_ids_than_one_query_takes(site, passing):
    array = submit(site.cluster, "-J 1-250 -h")
    passing.script[20] = lambda: site.run(f"qdel {array}")
    assert wait(site, *(array.replace("[]", f"[{n}]") for n in range(1, 251))) == (1, ["terminated"] * 250)


def test_a_job_is_followed_to_another_server_in_the_store(site, passing, tmp_path):
    (tmp_path / "venus").mkdir()
    with (
        Cluster("venus", start=site.now()) as venus,
        Site(venus, tmp_path / "venus", store=site.store_location) as other,
    ):
        site.cluster.add_peer(venus)
        other.drain()
        passing.sites.append(other)
        job = submit(site.cluster, "-l select=1:ncpus=9", seconds=52)
        venus.add_node("large", ncpus=16)
        passing.script[20] = lambda: site.run(f"qmove workq@venus {job}")
        assert wait(site, job) == (0, ["finished"])


def test_on_a_login_node_through_a_restart_of_the_api(site, passing, tmp_path, monkeypatch):
    job, foreign = submit(site.cluster, seconds=42), submit(site.cluster, user="bob")
    with ExitStack() as running:
        api = running.enter_context(serving(site.store))
        (tmp_path / "token").write_text(api.token("user", "alice"))
        (tmp_path / "login.toml").write_text(f'[client]\nurl = "{api.url}"\ntoken_file = "{tmp_path}/token"')
        monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "login.toml"))
        passing.script[20] = running.close
        passing.script[80] = lambda: running.enter_context(serving(site.store, port=urlsplit(api.url).port))
        reply = cli.run("pbslife", "wait", job)
        assert (reply.returncode, passing.seconds) == (0, 80)
        assert reply.stderr.count("cannot reach `pbslife serve`") == 1
        assert cli.run("pbslife", "wait", foreign).returncode == 4
