import time

from prometheus_client.parser import text_string_to_metric_families

from pbslife.delivery.webhooks.subscriptions import Subscription, put_aside, subscribe
from pbslife.events.model import Problem
from pbslife.store.clusters import ClusterStatus, cluster_status, save_cluster, save_problems
from tests.support.bank import Bank, queued, whole_job
from tests.support.cli import run
from tests.support.receiver import store_events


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
    assert found == {
        ("pbslife_jobs", "mars", "queued", "workq"): 1,
        ("pbslife_job_cpus", "mars", "queued", "workq"): 3,
        ("pbslife_events_total",): 7,
        ("pbslife_events_lost_total", "mars"): 5,
        ("pbslife_events_lost_total", 've"nus'): 0,
        ("pbslife_subscriber_lag_events", "portal"): 3,
        ("pbslife_subscriber_set_aside_events", "portal"): 1,
        ("pbslife_subscriber_failures", "portal"): 0,
        ("pbslife_account_limit_cpu_hours", "Chem", "cpu-hours", "mars"): 100,
        ("pbslife_account_usage_cpu_hours", "Chem", "cpu-hours", "mars"): 8,
        ("pbslife_account_committed_cpu_hours", "Chem", "cpu-hours", "mars"): 3,
        ("pbslife_account_available_cpu_hours", "Chem", "cpu-hours", "mars"): 89,
    }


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
