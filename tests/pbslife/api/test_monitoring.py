import time
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from pbslife.delivery.webhooks.subscriptions import Subscription, put_aside, subscribe
from pbslife.events.model import Problem
from pbslife.store.clusters import ClusterStatus, cluster_status, save_cluster, save_problems
from tests.support.bank import Bank, queued, whole_job
from tests.support.cli import run
from tests.support.receiver import store_events

POLICY = Path(__file__).parents[3] / "examples" / "policies" / "cpu-and-gpu.toml"


def collected(store, name, seconds_ago):
    now = int(time.time())
    with store.write() as connection:
        save_cluster(connection, ClusterStatus(name, seen_at=now, caught_up_at=now - seconds_ago))


def test_metrics(api):
    now = int(time.time())
    bank = Bank(api.store, now - 9000)
    bank.create("Chem", 100)
    bank.feed(*whole_job("1.mars", now - 8000, 2, cpus=4), queued("2.mars", now - 10, cpus=3))
    collected(api.store, "mars", 1000)
    collected(api.store, 've"nus', 0)
    with api.store.write() as connection:
        subscribe(connection, Subscription("portal", "https://portal", "queued", None))
        put_aside(connection, "portal", {1: "HTTP 400"}, now)
        save_problems(
            connection, "mars", [Problem("damaged line", "log:1", ""), Problem("lost", "spool", "", 4)], now
        )
    store_events(api.store, 3, at=now - 5000)
    families = text_string_to_metric_families(api.caller("monitor")("/metrics").text)
    found = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert 1000 <= found.pop(("pbslife_collector_lag_seconds", "mars")) < 1100
    assert 0 <= found.pop(("pbslife_collector_lag_seconds", 've"nus')) < 100
    assert 5000 <= found.pop(("pbslife_subscriber_lag_seconds", "portal")) < 5100
    assert 10 <= found.pop(("pbslife_oldest_queued_job_seconds", "mars", "workq")) < 110
    figures = {"limit": 100, "usage": 8, "committed": 3, "available": 89}
    assert found == {
        ("pbslife_jobs", "mars", "queued", "workq"): 1,
        ("pbslife_job_cpus", "mars", "queued", "workq"): 3,
        ("pbslife_events_total",): 7,
        ("pbslife_events_lost_total", "mars"): 5,
        ("pbslife_events_lost_total", 've"nus'): 0,
        ("pbslife_subscriber_lag_events", "portal"): 3,
        ("pbslife_subscriber_set_aside_events", "portal"): 1,
        ("pbslife_subscriber_failures", "portal"): 0,
        **{(f"pbslife_account_{name}_cpu_hours", "Chem", "mars"): one for name, one in figures.items()},
        **{(f"pbslife_account_{name}", "Chem", "cpu-hours", "mars"): one for name, one in figures.items()},
    }


def test_a_metric_of_cpu_hours_has_no_other_unit(api, store_location):
    def sbank(*words):
        assert run("sbank", *words, "--store", store_location).returncode == 0

    Bank(api.store).create("chem")
    sbank("policy", "apply", POLICY)
    sbank("deposit", "-a", "chem", "-t", "100")
    sbank("deposit", "-a", "chem", "-t", "7", "--unit", "gpu-hours")
    lines = api.caller("monitor")("/metrics").text.splitlines()
    assert [line for line in lines if line.startswith("pbslife_account_limit")] == [
        'pbslife_account_limit{account="chem",cluster="mars",unit="cpu-hours"} 100.0',
        'pbslife_account_limit{account="chem",cluster="mars",unit="gpu-hours"} 7.0',
        'pbslife_account_limit_cpu_hours{account="chem",cluster="mars"} 100.0',
    ]


def test_health(api):
    monitor = api.caller("monitor")

    def health():
        reply = monitor("/health")
        return reply.status_code, reply.json()["status"], len(reply.json()["findings"])

    collected(api.store, "mars", 5)
    with api.store.write() as connection:
        subscribe(connection, Subscription("portal", "https://portal", "", None))
        save_problems(connection, "mars", [Problem("damaged line", "log:1", "")], 1)
    assert health() == (200, "ok", 0)
    store_events(api.store, 1, at=int(time.time()) - 5000)
    with api.store.write() as connection:
        save_problems(connection, "mars", [Problem("damaged line", "log:2", "")], int(time.time()))
    assert health() == (200, "warning", 2)
    collected(api.store, "venus", 500)
    assert health() == (503, "failing", 3)


def test_a_retired_cluster_is_not_expected_until_its_collector_runs_again(api, store_location):
    monitor = api.caller("monitor")

    def retire(name):
        return run("pbslife", "retire", name, "--store", store_location)

    collected(api.store, "mars", 5)
    with api.store.write() as connection:
        for name in ("venus", "pluto"):
            save_cluster(connection, ClusterStatus(name, log_cursor="kept", seen_at=1000, caught_up_at=1000))
    assert "Stop it" in retire("mars").stderr
    assert "it has mars, pluto, venus" in retire("venis").stderr
    assert retire("venus").returncode == 0
    reply = monitor("/health")
    assert (reply.status_code, "pluto" in reply.text, "venus" in reply.text) == (503, True, False)
    retire("pluto")
    assert monitor("/health").json() == {"status": "ok", "findings": []}
    assert "venus" not in monitor("/metrics").text
    with api.store.read() as connection:
        assert cluster_status(connection, "venus").log_cursor == "kept"
    collected(api.store, "venus", 500)
    assert monitor("/health").status_code == 503


def test_a_store_that_fails_gives_503_and_no_details(api):
    admin = api.caller("admin")
    for table, path in (("problems", "/health"), ("tokens", "/v1/jobs")):
        with api.store.write() as connection:
            connection.exec_driver_sql(f"DROP TABLE {table}")
        reply = admin(path)
        assert (reply.status_code, reply.json()) == (503, {"detail": "the server cannot use its store now"})
