"""Loading a site. The files of tests/data/site are what a real server printed."""

import re
import warnings
from pathlib import Path

import pytest

from fakepbs import Cluster, NoEffectWarning, NotModelledError, Site
from fakepbs.cluster.state import settings
from tests.support.fake import qmgr, submit

DUMP = Path(__file__).parents[2] / "data" / "site"
pytestmark = pytest.mark.filterwarnings("ignore::fakepbs.NoEffectWarning")


@pytest.fixture
def cluster_options():
    return {"site": DUMP}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "dump.txt").write_bytes(text.encode())
        return Site.read(tmp_path / "dump.txt", **options)

    return read


def printed(cluster, what):
    return cluster.run(["qmgr", "-c", f"print {what}"]).stdout


def test_server_prints_what_it_was_given(cluster):
    assert printed(cluster, "server") == (DUMP / "server.txt").read_text()
    comments = re.compile(r"#.*\n")
    assert comments.sub("", printed(cluster, "hook")) == comments.sub("", (DUMP / "hooks.txt").read_text())
    of_the_host = re.compile(r".*sched_(host|priv|log) .*\n")
    assert of_the_host.sub("", printed(cluster, "sched")) == of_the_host.sub(
        "", (DUMP / "sched.txt").read_text()
    )
    of_the_moment = re.compile(r".*last_state_change_time.*\n")
    nodes = cluster.run("pbsnodes -av").stdout
    assert of_the_moment.sub("", nodes) == of_the_moment.sub("", (DUMP / "nodes.txt").read_text())


def test_jobs_meet_the_sites_routes_limits_nodes_and_hooks(cluster):
    first, second = (cluster.job(submit(cluster, "-l select=1:ngpus=2")) for _ in range(2))
    assert (first.queue, first.hosts, first.walltime_seconds) == ("gpu", ["sb"], 3600)
    assert "Insufficient amount of resource: ngpus" in second.comment
    assert cluster.job(submit(cluster, user="bob")).queue == "workq"
    assert cluster.run("qsub -P old -- /bin/true").stderr == "qsub: the project old is closed\n"


def test_clusters_share_a_site_but_not_its_state(cluster):
    assert Site.read(DUMP) is Site.read(DUMP)
    qmgr(cluster, "set node sb resources_available.ngpus=9,state=offline", "set queue gpu enabled=false")
    with Cluster(site=DUMP) as other:
        assert (other.node("sb").state, other.node("sb").resources_available["ngpus"]) == ("free", "2")
        assert printed(other, "server") == (DUMP / "server.txt").read_text()


def test_files_come_in_any_order_and_as_editors_save_them(cluster, read):
    text = "".join((DUMP / name).read_text() for name in ("nodes.txt", "hooks.txt", "server.txt"))
    with Cluster(site=read("\ufeffMax open servers: 49\nQmgr: p s\n" + text.replace("\n", " \r\n"))) as other:
        for what in "server", "hook", "node @default":
            assert printed(other, what) == printed(cluster, what)


@pytest.mark.parametrize("command", ["qmgr -c 'print node @default'", "pbsnodes -av -F json"])
def test_nodes_in_other_forms(cluster, tmp_path, command):
    (tmp_path / "nodes").write_text(cluster.run(command).stdout)
    with Cluster(site=[tmp_path / "nodes", DUMP / "server.txt"]) as other:
        assert printed(other, "node @default") == printed(cluster, "node @default")


def test_busy_node_is_free_and_a_down_one_can_be_started(read):
    nodes = "n1\n state = job-busy\n jobs = 7.x/0\n sharing = force_excl\nn2\n state = state-unknown,down\n"
    with Cluster(site=read(nodes)) as cluster:
        assert [node.state for node in cluster.nodes()] == ["free", "down"]
        assert cluster.node("n1").attributes["sharing"] == "force_excl"
        cluster.start_node("n2")
        cluster.advance(60)
        assert cluster.node("n2").state == "free"


def test_long_hook_is_printed_in_padded_lines(read):
    text = "create hook h event=queuejob\nimport hook h application/x-python base64 -\n"
    text += "aW1wb3J0IHBicwo=\ncGJzLmV2ZW50KCkucmVqZWN0KCdubycpCg==\n\n"
    with Cluster(site=read(text)) as loaded, Cluster() as typed:
        typed.run("qmgr", stdin=text)
        assert loaded.run("qsub").stderr == typed.run("qsub").stderr == "qsub: no\n"


def test_configuration_can_follow_a_script_at_once(read):
    text = (DUMP / "hooks.txt").read_text().replace("\n\n", "\n")
    with Cluster(site=read(text)) as cluster:
        assert cluster.run("qsub -P old -- /bin/true").stderr == "qsub: the project old is closed\n"


def test_sched_config_decides_which_resources_count(tmp_path):
    (tmp_path / "sched_config").write_text('resources: "ncpus, mem, host"\nfair_share: true ALL\n')
    site = Site.read(DUMP, tmp_path / "sched_config")
    assert "fair_share" in site.no_effect
    with Cluster(site=site) as cluster:
        assert cluster.job(submit(cluster, "-q workq -l select=1:scratch=9tb")).state == "R"


def test_steering_is_reported_once(read):
    text = (
        "set server node_group_enable = True\nset server backfill_depth = 2\nset server node_pack = False\n"
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            Cluster(site=read(text)).close()
    assert [str(one.message).split(": ")[1] for one in caught] == ["backfill_depth, node_group_enable"]
    with Cluster() as cluster, pytest.warns(NoEffectWarning) as caught:
        qmgr(cluster, "set server backfill_depth=1", "set queue workq backfill_depth=2")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (
            "create queue r\nset queue r route_lifetime = 9",
            NotModelledError,
            r":2: .*ignore=\[.route_lifetime",
        ),
        ("set server elim_on_subjobs = False", NotModelledError, ":1: .*elim_on_subjobs"),
        ("set server keep_completed = 300", NotModelledError, ":1: .*keep_completed"),
        ("n1\n resources_available.mem = @n0", NotModelledError, ":2: .*indirect"),
        ("n1\n resources_available.ngpus = 2", ValueError, ":2: Unknown resource resources_available.ngpus"),
        ("n1\n resources_available.ngpus = 2", ValueError, "print server"),
        ("set queue q enabled = True", ValueError, ":1: no earlier line creates the queue q"),
        ("set server default_queue = q", ValueError, "name the queue q"),
        ("Server mars\n    scheduling = True", ValueError, ":1: `Server mars` is not what qmgr's print"),
        ("set server flatuid = True\nrubbish", ValueError, ":2: `rubbish`"),
        ("", ValueError, "dump.txt is empty"),
        ("# Nothing.", ValueError, "no directive and no node"),
    ],
)
def test_what_cannot_be_loaded_is_named(read, text, error, message):
    with pytest.raises(error, match=message):
        Cluster(site=read(text))


def test_attribute_can_be_left_out(read):
    site = read(
        "create queue r\nset queue r route_lifetime = 9\nset sched sched_port = 15004",
        ignore=["route_lifetime"],
    )
    with Cluster(site=site) as cluster:
        assert printed(cluster, "queue r").endswith("create queue r\n")


SAMPLES = {
    "boolean": "True",
    "integer": "1",
    "duration": "00:01:00",
    "size": "1mb",
    "acl": "a",
    "list": "host",
}


def test_hook_can_read_every_attribute(read, tmp_path):
    special = {
        "managers": "a@*",
        "operators": "a@*",
        "default_queue": "q",
        "queue": "q",
        "queue_type": "Execution",
    }
    special |= {"default_qsub_arguments": "-h", "state": "free", "acl_users": "alice", "acl_groups": "staff"}
    lines = ["create queue q", "create node n"]
    for kind, table in settings.TABLES.items():
        owner = {"queue": "queue q", "node": "node n"}.get(kind, kind)
        for name, sort in table.items():
            value = special.get(name) or (SAMPLES | {"limit": "[u:a=1]", "limits": "[u:a=1]"}).get(sort, "1")
            resource = ".ncpus" if sort in ("resources", "limits") else ""
            lines += [f"set {owner} {name}{resource} = {value}"] * (sort not in ("status", "unmodelled"))
    (tmp_path / "all.py").write_text(
        "import pbs\ns = pbs.server()\n"
        "for one in s, s.queue('q'), s.vnode('n'):\n"
        "    shown = [str(getattr(one, name)) for name in one.attributes]\n"
        "pbs.event().reject('%s %s' % (s.backfill_depth, s.queue('q').node_group_key))\n"
    )
    with Cluster(site=read("\n".join(lines))) as cluster:
        assert cluster.try_hook(tmp_path / "all.py", "qsub -- /bin/true").message == "1 host"
