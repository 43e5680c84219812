"""Things happen to nodes, and an admin or a user asks about them."""

import re
import shutil
import time

import pytest

from tests.support import cli
from tests.support.history import Site as ImportedSite
from tests.support.logs import DATA, T0, line
from tests.support.serving import serving
from tests.support.site import Site
from tests.support.watching import listed

SLEEP = "-l walltime=1:00:00 -- /bin/sleep 3000"


@pytest.fixture
def site(cluster, tmp_path, store_location):
    """The collector starts anew for each look, and so reads old lines of the log again."""
    for name in "n1", "n2":
        cluster.add_node(name)
    with Site(cluster, tmp_path, store=store_location) as site:
        site.drain()
        yield site


def root(site, command, then=10):
    site.run(command, user="root")
    site.cluster.advance(then)


def changes(site):
    """Those after the first survey."""
    found = [event["data"] for event in site.events("node")][3:]
    return [tuple(filter(None, map(data.get, ("node", "change", "comment", "requestor")))) for data in found]


def values(site, names, *arguments):
    site.drain()
    return [
        tuple(row[name] for name in names.split()) for row in listed(site, "pbslife", "nodes", *arguments)
    ]


def test_each_change_is_one_event(site):
    site.run(f"qsub -l select=3:ncpus=8 {SLEEP}")
    root(site, "pbsnodes -o -C 'bad dimm; slot 3' n1")
    root(site, "pbsnodes -r n1")
    assert "busy" in site.cluster.run("qmgr -c 'delete node n1'").stderr
    assert "Node;n1;deleted at request of root" in site.server_log()
    site.cluster.stop_server()
    site.cluster.start_server()
    root(site, "qmgr -c 'set node n2 resources_available.ncpus=12'")
    site.cluster.stop_node("n2")
    site.cluster.advance(10)
    site.drain()
    site.cluster.start_node("n2")
    root(site, "qmgr -c 'create node n3'")
    site.drain()
    root(site, "qmgr -c 'delete node n3'")
    expected = [
        ("n1", "offline", "bad dimm; slot 3", "root"),
        ("n1", "back", "root"),
        ("n2", "resized", "root"),
        ("n2", "down", "node down: communication closed"),
        ("n2", "back"),
        ("n3", "added"),
        ("n3", "removed", "root"),
    ]
    assert changes(site) == expected
    shown = values(site, "node state cpus outages outage_seconds")
    assert shown[1:] == [("n1", "up", 8, 1, 10), ("n2", "up", 12, 1, 10), ("n3", "removed", 8, 0, 0)]
    assert site.command("pbslife", "store", "rebuild").returncode == 0
    assert site.command("pbslife", "import", site.server.home / "server_logs").returncode == 0
    assert (changes(site), values(site, "node state cpus outages outage_seconds")) == (expected, shown)
    assert "offline, bad dimm; slot 3, by root" in site.command("pbslife", "events").stdout


def test_an_old_comment_is_no_reason_for_a_later_outage(site):
    with site.collector() as collector:
        for command in "-o -C fan n1", "-r n1", "-o n1", "-C disk n1":
            root(site, f"pbsnodes {command}")
            collector.drain()
    assert values(site, "reason author", "--outages") == [("fan", "root"), ("disk", "root")]
    assert [change[1:] for change in changes(site)][2] == ("offline", "root")


def test_the_watcher_sees_what_the_log_hides(site):
    root(site, "qmgr -c 'set server log_events=1'")
    root(site, "pbsnodes -o -C fan n1")
    site.cluster.stop_node("n2")
    assert changes(site) == [("n1", "offline", "fan"), ("n2", "down", "node down: communication closed")]
    root(site, "pbsnodes -r n1")
    assert values(site, "node", "--state", "down,offline") == [("n2",)]


def test_a_node_that_is_down_for_no_stated_reason_gets_a_minute_to_connect(site):
    """When a real server gets a new node, it shows all the others as down for a moment, and logs nothing."""
    node = site.cluster.server.nodes["n1"]
    with site.collector() as collector:
        for flags, seconds in ({"down"}, 20), (set(), 20), ({"down"}, 70), ({"down"}, 0):
            node.flags = flags
            collector.drain()
            site.cluster.advance(seconds)
    assert values(site, "node outage_seconds", "--outages") == [("n1", 70)]


def test_a_line_that_the_server_contradicts_does_not_last(site):
    log = max((site.server.home / "server_logs").iterdir())
    stamp = log.read_text().splitlines()[-1].partition(";")[0]
    with log.open("a") as file:
        file.writelines(f"{stamp};0002;Server@mars;Node;{name};node down: no\n" for name in ("n1", "n9"))
    site.drain()
    assert values(site, "node state outage_seconds") == [(name, "up", 0) for name in ("mars", "n1", "n2")]


@pytest.mark.allow_hook_failures
@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("v = e.vnode_list['n1']; v.state = pbs.ND_OFFLINE; v.comment = 'no gpu'; e.reject('x')", "no gpu"),
        ("1 / 0", "offlined by hook 'check' due to hook error"),
    ],
)
def test_a_hook_takes_a_node_offline(site, tmp_path, script, reason):
    (tmp_path / "check.py").write_text(f"import pbs\ne = pbs.event()\n{script}\n")
    root(site, "qmgr -c 'create hook check event=execjob_begin,fail_action=offline_vnodes'")
    root(site, f"qmgr -c 'import hook check application/x-python default {tmp_path}/check.py'")
    site.run(f"qsub -l select=host=n1 {SLEEP}")
    site.cluster.advance(30)
    assert changes(site) == [("n1", "offline", reason)]
    assert values(site, "outage_seconds", "n1")[0][0] >= 29


def test_changes_keep_their_order_and_author_when_the_clock_is_set_back(site):
    with site.collector() as collector:
        root(site, "pbsnodes -o n1")
        collector.drain()
        site.cluster.step_clock(-600)
        root(site, "pbsnodes -r n1")
        collector.drain()
    assert changes(site) == [("n1", "offline", "root"), ("n1", "back", "root")]
    assert values(site, "state", "n1") == [("up",)]


def test_nodes_are_in_the_order_of_their_numbers(site):
    root(site, "qmgr -c 'create node n10'")
    assert values(site, "node") == [("mars",), ("n1",), ("n2",), ("n10",)]


def test_a_mom_takes_all_of_its_vnodes_down(site):
    root(site, "qmgr -c 'create node n1[0] mom=n1,resources_available.host=n1'")
    site.drain()
    site.cluster.stop_node("n1")
    site.cluster.advance(40)
    site.cluster.start_node("n1")
    assert values(site, "node outage_seconds", "n1", "--outages") == [("n1", 40), ("n1[0]", 40)]


@pytest.fixture
def failed(site):
    """n1 went down under a job of alice's and one of bob's. n2 was offline while a job failed there."""
    ids = [site.run(f"qsub -l select=host=n1 {SLEEP}", user=user) for user in ("alice", "bob")]
    site.run("qsub -l select=host=n1 -- /bin/false")
    site.run("qsub -l select=host=n2,walltime=30 -- /bin/sleep 100")
    site.cluster.advance(2)
    root(site, "pbsnodes -o -C '<b>fan' n2")
    site.cluster.stop_node("n1")
    site.cluster.advance(400)
    site.cluster.start_node("n1")
    site.cluster.advance(88)
    site.drain()
    return ids


def test_outages_with_the_runs_that_they_ended(site, failed):
    assert values(site, "node state outage_seconds author runs_ended jobs", "--outages") == [
        ("n2", "offline", 498, "root", 0, None),
        ("n1", "down", 400, None, 2, " ".join(failed)),
    ]
    assert values(site, "node availability runs runs_failed runs_ended", "n?") == [
        ("n1", 0.2, 3, 1, 2),
        ("n2", 0.004, 1, 1, 0),
    ]
    assert re.search(r"n1 +up .* 00:06:40 +20.00%", site.command("pbslife", "nodes").stdout)
    report = site.command("pbslife", "report", "-o", "-").stdout
    assert "of 24 cpus" in report
    assert "2 outages, of which 1 ended runs" in report
    assert "&lt;b&gt;fan" in report


def test_a_login_node_shows_a_user_only_their_own(site, failed, tmp_path, monkeypatch):
    def log_in(api, *caller):
        (tmp_path / "token").write_text(api.token(*caller))
        (tmp_path / "token").chmod(0o600)
        (tmp_path / "login.toml").write_text(
            f'[client]\nurl = "{api.url}"\ntoken_file = "{tmp_path}/token"\n'
        )
        monkeypatch.setenv("PBSLIFE_CONFIG", str(tmp_path / "login.toml"))

    with serving(site.store) as api:
        log_in(api, "user", "bob")
        outages = cli.listing("pbslife", "nodes", "--outages")
        assert [(one["author"], one["jobs"]) for one in outages] == [(None, None), (None, failed[1])]
        assert [row["runs"] for row in cli.listing("pbslife", "nodes")] == [0, 1, 0]
        assert {row["id"] for row in cli.listing("pbslife", "runs")} == {failed[1]}
        assert "only admins" in cli.run("pbslife", "nodes", "--capacity").stderr
        report = cli.run("pbslife", "report", "-o", "-").stdout
        assert ("bob" in report, "alice" in report, "<h2>Capacity" in report) == (True, False, False)
        assert "of 24 cpus" in report
        log_in(api, "admin")
        for command in "runs", "nodes", "nodes --outages", "nodes --capacity --by day", "report -o -":
            typed = "pbslife", *command.split(), "--timezone", "UTC"
            assert cli.run(*typed).stdout == site.command(*typed).stdout != ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--by day", "--by needs --capacity"),
        ("--capacity n1", "takes no node"),
        ("--capacity --by year", "choose from hour, day, week, month"),
        ("--now --since 1d", "give one alone"),
        ("--now --busy", "give one alone"),
        ("--state busy", "choose from up, offline, down, removed"),
    ],
)
def test_mistakes(site, options, message):
    reply = site.command("pbslife", "nodes", *options.split())
    assert (reply.returncode, message in reply.stderr) == (1, True)


def test_outages_from_a_real_servers_log(store_location, tmp_path):
    """Commands in each spelling, a hook, fail_action, MoMs that were killed, and the server's restart."""
    imported = ImportedSite(store_location, tmp_path)
    for _ in range(2):
        imported.load(DATA / "node-changes.server_log")
        assert imported.values("node state outage_seconds author reason", "nodes", "--outages") == [
            ("nob", "offline", 2, "root", "bad dimm; x; other"),
            ("nob", "offline", 1, "root", None),
            ("nob", "offline", 1, "root", "hi"),
            ("nob", "down", 1, "root", None),
            ("noc", "down", 3, None, "node down: communication closed"),
            ("nob", "offline", 3, None, "hook says bad"),
            ("nob", "offline", 3, None, "offlined by hook 'h1' due to hook error"),
            ("noc", "down,offline", 14, "root", "node down: communication closed"),
        ]
    assert imported.rows("nodes", "--capacity") == []


def server_log(path, day, *lines):
    """Each line is a time of that day in March 2026, and what follows the server's name."""
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"03/{day:02}/2026 {at};0004;Server@mars;{text}\n" for at, text in lines))
    return path


def test_an_outage_ends_in_whatever_order_the_logs_are_named(store_location, tmp_path):
    old = server_log(
        tmp_path / "old" / "20260301", 1, ("23:00:00", "Node;n1;node down: communication closed")
    )
    new = server_log(tmp_path / "new" / "20260302", 2, ("01:00:00", "Node;n1;node up"))
    imported = ImportedSite(store_location, tmp_path)
    imported.text("import", new.parent)
    imported.text("import", new.parent, old.parent)
    assert imported.values("state outage_seconds availability", "nodes") == [("up", 7200, None)]


def test_an_imported_deletion_counts_unless_it_was_refused(store_location, tmp_path):
    log = server_log(
        tmp_path / "20260301",
        1,
        ("10:00:00", "Node;n1;attributes set: state + offline"),
        ("10:01:00", "Node;n1;deleted at request of root@mars"),
        ("10:01:00", "Req;req_reject;Reject reply code=15027, aux=0, type=9, from root@mars"),
        ("10:05:00", "Node;n1;deleted at request of root@mars"),
    )
    imported = ImportedSite(store_location, tmp_path).load(log)
    assert imported.values("state outages outage_seconds", "nodes") == [("removed", 1, 300)]


def test_a_sisters_short_outage_ends_the_run_that_is_killed_at_a_later_poll(store_location, tmp_path):
    """On a real server, the job ended with 271 when the sister had been back for 45 s."""

    def ended(number, hosts):
        places = "+".join(f"{host}/0" for host in hosts.split())
        times = f"ctime={T0} qtime={T0} start={T0} end={T0 + 165}"
        return line(165, "E", f"{number}.mars", f"user=bob {times} exec_host={places} Exit_status=271")

    def logged(second, text):
        return time.strftime(f"%m/%d/%Y %H:%M:%S;0002;Server@mars;Node;n2;{text}\n", time.gmtime(T0 + second))

    imported = ImportedSite(store_location, tmp_path)
    imported.load(ended(1, "n3 n2"), ended(2, "n2"), ended(3, "n1 n3"))
    imported.load(logged(100, "node down: communication closed"), logged(120, "node up"))
    assert imported.values("jobs", "nodes", "--outages") == [("1.mars",)]
    assert "Node n2 went down" in imported.text("why", "1")


@pytest.mark.parametrize("is_spool_kept", [True, False])
@pytest.mark.parametrize("has_vnode", [True, False])
def test_a_restore_brings_back_the_same_changes(site, tmp_path, is_spool_kept, has_vnode):
    """The backup has, or lacks, a vnode of the MoM that goes down."""

    def back_up():
        assert site.command("pbslife", "store", "copy", tmp_path / "backup.db").returncode == 0

    if not has_vnode:
        back_up()
    root(site, "qmgr -c 'create node n1[0] mom=n1,resources_available.host=n1'")
    site.drain()
    if has_vnode:
        back_up()
    root(site, "pbsnodes -o n1")
    root(site, "pbsnodes -r n1")
    site.cluster.stop_node("n1")
    site.cluster.advance(40)
    site.cluster.start_node("n1")
    outages = values(site, "node state started_at outage_seconds", "--outages")
    assert [one[-1] for one in outages if one[1] == "down"] == [40, 40]
    ids = [event["id"] for event in site.events("node")]
    if not is_spool_kept:
        shutil.rmtree(site.server.spool)
        site.server.spool.mkdir()
    reply = site.command("pbslife", "store", "restore", tmp_path / "backup.db")
    assert reply.returncode == 0, reply.stderr
    assert values(site, "node state started_at outage_seconds", "--outages") == outages
    assert [event["id"] for event in site.events("node")] == ids
