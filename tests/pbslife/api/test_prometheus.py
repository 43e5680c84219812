"""The dashboard's and the alert rules' queries, on a real Prometheus that scrapes `pbslife serve`."""

import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests

from fakepbs import Cluster
from pbslife.delivery.webhooks.subscriptions import Subscription, subscribe
from pbslife.events.model import Problem
from pbslife.store.clusters import save_problems
from tests.support.receiver import store_events, wait_for
from tests.support.serving import serving
from tests.support.site import Site

DEPLOY = Path(__file__).parents[3] / "deploy"
SLEEP = "-- /bin/sleep 900000"

pytestmark = [
    pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not installed"),
    pytest.mark.allow_hook_failures,
]


@contextmanager
def prometheus(folder, api):
    """Yields a function that gets a path of its API."""
    scrape = {"job_name": "pbslife", "authorization": {"credentials": api.token("monitor")}}
    scrape["static_configs"] = [{"targets": [api.url.removeprefix("http://")]}]
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [scrape]}
    (folder / "prometheus.yml").write_text(
        json.dumps(config | {"rule_files": [str(DEPLOY / "prometheus-alerts.yml")]})
    )
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
    log = folder / "prometheus.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(["prometheus", *options], cwd=folder, stderr=errors) as process,
        requests.Session() as session,
    ):
        session.trust_env = False
        try:
            wait_for(lambda: "Server is ready" in log.read_text() or process.poll() is not None, 60)
            assert process.poll() is None, log.read_text()
            address = re.search(r'Listening on" .*address=(127\S+)', log.read_text())[1]

            def get(path, **parameters):
                reply = session.get(f"http://{address}/api/v1/{path}", params=parameters, timeout=30)
                assert reply.ok, reply.text
                return reply.json()["data"]

            yield get
        finally:
            process.kill()


def troubled_day(site, folder):
    """Of 32 cpus, 3 are used, 2 reserved and 8 down. A job has waited for four days, and a hook fails."""
    cluster = site.cluster
    site.drain()
    site.run(f"qsub -l select=1:ncpus=99 {SLEEP}")
    site.run(f"qsub -h -J 1-5 {SLEEP}")
    cluster.advance(4 * 86400 - 600)
    site.run(f"qsub -l select=1:ncpus=3:ngpus=1:host=n1 {SLEEP}")
    start = time.strftime("%Y%m%d%H%M.%S", time.localtime(cluster.now + 60))
    site.run(f"pbs_rsub -R {start} -D 7200 -l select=1:ncpus=2:host=n1")
    cluster.stop_node("n2")
    (folder / "broken.py").write_text("1 / 0\n")
    cluster.run("qmgr -c 'create hook broken event=queuejob'")
    cluster.run(f"qmgr -c 'import hook broken application/x-python default {folder}/broken.py'")
    cluster.run("qsub -- /bin/true", user="alice")
    cluster.advance(300)
    site.drain()


def test_every_query_gives_what_the_cluster_did(tmp_path):
    with Cluster(start=int(time.time()) - 4 * 86400, home=tmp_path / "pbs") as cluster:
        cluster.add_user("alice")
        cluster.add_resource("ngpus", flags="nh")
        for name in "n1", "n2", "n3":
            cluster.add_node(name)
        cluster.run("qmgr -c 'set node n1 resources_available.ngpus=2'")
        with Site(cluster, tmp_path) as site, serving(site.store) as api:
            troubled_day(site, tmp_path)
            with site.store.write() as connection:
                subscribe(connection, Subscription("portal", "https://portal", "queued", None))
            with prometheus(tmp_path, api) as get:

                def ask(query):
                    found = get("query", query=query.replace("$cluster", "mars"))["result"]
                    return sorted(float(one["value"][1]) for one in found)

                wait_for(lambda: ask("increase(pbslife_hook_faults_total[1m])"), 60)
                check_dashboard(ask, get)
                cluster.run("qsub -- /bin/true", user="alice")
                site.drain()
                with site.store.write() as connection:
                    save_problems(connection, "mars", [Problem("lost", "spool", "", 4)], int(time.time()))
                store_events(site.store, 3, at=int(time.time()) - 5000)
                check_alerts(get, api)


def check_dashboard(ask, get):
    dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
    metric, label = re.fullmatch(
        r"label_values\((\w+), (\w+)\)", dashboard["templating"]["list"][1]["query"]
    ).groups()
    assert get(f"label/{label}/values", **{"match[]": metric}) == ["mars"]
    shown = {
        panel["title"]: [value for target in panel["targets"] for value in ask(target["expr"])]
        for panel in dashboard["panels"]
    }
    assert shown == {
        "Utilisation": [3 / 32],
        "Availability": [24 / 32],
        "Running jobs": [1],
        "Queued jobs": [1],
        "Nodes down": [1],
        "Collector lag": [pytest.approx(400, abs=100)],
        "CPUs": [3, 2, 19, 8],
        "GPUs": [1, 0, 1, 0],
        "Jobs by state": [1, 1, 5],
        "CPUs that queued jobs ask for": [99],
        "Waits of runs started in the last hour": [0, 0],
        "Oldest queued job": [pytest.approx(4 * 86400, abs=200)],
        "Nodes out of service": [0, 1],
        "Hook faults per 15 minutes": [0],
    }


def check_alerts(get, api):
    def rules():
        return get("rules")["groups"][0]["rules"]

    def quiet():
        return {rule["name"] for rule in rules() if not rule["alerts"]}

    with suppress(AssertionError):
        wait_for(lambda: quiet() == {"PbslifeUnreachable"}, 30)
    assert quiet() == {"PbslifeUnreachable"}
    summaries = [alert["annotations"]["summary"] for rule in rules() for alert in rule["alerts"]]
    assert "25% of the cpus of mars are down or offline." in summaries
    assert not [text for text in summaries if "error" in text or "  " in text]
    api.server.stop()
    wait_for(lambda: "PbslifeUnreachable" not in quiet(), 30)
