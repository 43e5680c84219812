"""No route may drop a parameter in silence. These tests walk them all, and so any that is added."""

import pytest

from pbslife.config import Config
from pbslife.delivery.webhooks.subscriptions import Subscription, subscribe
from pbslife.events.model import HookData, Problem, hook_event
from pbslife.events.types import NODE_CHANGED
from pbslife.store.clusters import cluster_status, save_cluster, save_problems
from pbslife.store.database import Store
from pbslife.store.site_hooks import Activity, HookFigures, save_activity
from tests.support.bank import DAY, START, Bank, queued, whole_job
from tests.support.serving import fill_site, serving

FAR = START + 999 * DAY
# For each parameter, a value that changes any answer of the site, unless it is ignored.
TELLING = {
    "cloudevents": "true",
    **dict.fromkeys(("cluster", "account", "accounts", "user", "users", "queues", "projects"), "absent"),
    **dict.fromkeys(("id", "ids", "job", "names", "nodes", "types", "states", "timezone"), "absent"),
    **dict.fromkeys(("since", "submitted_at", "after", "exit_statuses"), FAR),
    "outcomes": "lost",
    "period": "2026-01",
    **dict.fromkeys(("parent", "unit", "state"), "absent"),
    **dict.fromkeys(("appointed", "ahead"), "true"),
    "author": "absent",
    "ended": "true",
    "until": 1,
    "before": 2,
    "search": "absent",
    "offset": 1,
    "limit": 1,
    "cpus": 1,
    "title": "absent",
    "subjobs": "true",
    "columns": "id",
    "sort": "-id",
    "by": "queue",
    **dict.fromkeys(("imported", "members"), "false"),
    **dict.fromkeys(("first_index", "last_index"), 5),
    "singles": 200,
}
NEEDED = {"/v1/standings": {"ids": "1"}, "/v1/troubles": {"user": "bob"}}
NEEDED["/v1/daily-balances"] = {"account": "chem"}
# Most of their parameters need an array, and an id that has been used only once.
NEEDED["/v1/trace"] = NEEDED["/v1/trace-events"] = {"id": "91"}
# The size of a page is a bound, and these answers have no days or clock times for a zone to bear on.
UNTOLD = {"page_size"}
UNTOLD |= {
    (f"/v1/{name}", "timezone") for name in ("reservations", "occurrences", "runs", "nodes", "outages")
}
# An account only picks the cluster, of which this site has one.
UNTOLD |= {("/v1/tariff", "account"), ("/v1/timezone", "cluster")}


def routes(api):
    for path, item in api.server.app.openapi()["paths"].items():
        if "get" not in item:
            continue
        parameters = item["get"].get("parameters", [])
        schemas = {one["name"]: one["schema"] for one in parameters if one["in"] == "query"}
        yield path.format(key="key", number=1), schemas


def test_every_route_refuses_an_unknown_parameter_and_a_repeat_of_a_single_one(site):
    admin = site.caller("admin")
    for path, schemas in [*routes(site), ("/openapi.json", {})]:
        reply = admin(f"{path}?absent=1")
        assert (reply.status_code, "no such parameter" in reply.text) == (400, True), path
        for name in (name for name, schema in schemas.items() if schema.get("type") != "array"):
            reply = admin(f"{path}?{name}=1&{name}=2")
            assert (reply.status_code, "takes one value" in reply.text) == (400, True), (path, name)


@pytest.fixture
def with_an_outage(tmp_path):
    with Store(tmp_path / "pbslife.db", create=True) as store:
        bank = fill_site(store)
        bank.deposit("chem", 1, end=START + 20 * DAY)
        bank.deposit("chem", 1, end=START + 9999 * DAY)
        for at, is_down in ((START, False), (START + DAY, True), (START + 2 * DAY, False)):
            news = HookData(details={"down": is_down, "host": "mars", "mom": "mars", "cpus": 16})
            made = {"cluster": "mars", "subject": "mars", "time": at, "position": at, "unique": b"%d" % at}
            bank.feed(hook_event(type=NODE_CHANGED, data=news, **made))
        bank.feed(*whole_job("90.mars", START + 3 * DAY, 1, more="exec_host=mars/0")[:2])
        bank.feed(queued("91[].mars", START + 4 * DAY, more="array_indices=1-120"))
        bank.feed(queued("92.mars", START + 4 * DAY, user="bob", account="classified"))
        with store.write() as connection:
            save_cluster(connection, cluster_status(connection, "mars")._replace(seen_at=START))
            save_problems(connection, "mars", [Problem("damaged line", "log:1", "")], START)
            save_activity(connection, "mars", Activity([HookFigures("cap", "queuejob", False)], []))
            subscribe(connection, Subscription("portal", "https://portal", "", "mars"))
        with serving(store) as api:
            yield api


def test_every_parameter_of_every_route_bears_on_its_answer(with_an_outage):
    site = with_an_outage
    admin, ignored = site.caller("admin"), []
    for path, schemas in routes(site):
        if path.endswith("live"):
            assert schemas == dict(routes(site))["/v1/events"]
            continue
        for name in schemas:
            is_reused = "id" in schemas and (name == "submitted_at" or path not in NEEDED)
            needed = {"id": "1"} if is_reused else NEEDED.get(path, {})
            plain = admin(path, params=needed).text
            if (
                not {name, (path, name)} & UNTOLD
                and admin(path, params=needed | {name: TELLING[name]}).text == plain
            ):
                ignored.append((path, name))
    assert not ignored, str(ignored)


@pytest.mark.parametrize(
    ("target", "key", "values"),
    [
        ("balances?account=chem&account=classified", "account", ["chem", "classified"]),
        ("balances?account=chem&account=classified&user=bob", "account", ["classified"]),
        ("deposits?user=bob", "account", ["classified"]),
        ("commitments?job=5", "job", ["5[].mars"]),
        ("transactions?job=4&job=8", "job", ["4.mars", "8.mars"]),
        ("users?user=alice&user=bob", "user", ["alice", "bob"]),
    ],
)
def test_the_banks_filters(site, target, key, values):
    assert [row[key] for row in site.caller("admin")(f"/v1/{target}").json()["items"]] == values


def test_a_member_cannot_find_anothers_job_by_its_commitment(api):
    bank = Bank(api.store)
    bank.create("chem", 100, members=["alice", "bob"])
    bank.feed(queued("7.mars", START, user="bob"))
    alice = api.caller("user", "alice")
    assert alice("/v1/commitments?job=7").json() == alice("/v1/commitments?job=8").json()


def test_days_begin_in_the_sites_zone_and_not_the_machines(api):
    Bank(api.store).feed(*whole_job("1.mars", START, 1))
    api.server.app.state.config = Config(timezone="America/Lima")
    assert [row["day"] for row in api.caller("admin")("/v1/usage?by=day").json()["items"]] == ["2025-12-31"]


def test_every_filter_takes_its_200_values_at_once(store):
    """Within SQLite 3.26's 999 variables, which every test has, and its 1,000 levels of an expression."""
    fill_site(store)
    odd = ["it's", "100%", "a\\", "%(x)s", "?", ":x", "__[POSTCOMPILE_x]"]
    texts = [*odd, *(f"{number}.x" for number in range(199 - len(odd)))]
    wanted = {
        "ids": "4",
        "job": "4",
        "users": "bob",
        "user": "bob",
        "accounts": "classified",
        "queues": "workq",
    }
    with serving(store) as api:
        for get in (api.caller("admin"), api.caller("user", "bob")):
            for path, names, count in (
                ("jobs", "ids users accounts queues", 1),
                ("usage", "users accounts queues", 1),
                ("transactions", "job user", 1),
                ("commitments", "job user", 0),
                ("jobs", "names nodes projects users", 0),
                ("reservations", "ids users accounts queues", 0),
                ("occurrences", "ids users accounts queues", 0),
            ):
                reply = get(
                    f"/v1/{path}", params={name: [*texts, wanted.get(name, "x")] for name in names.split()}
                )
                assert reply.ok, (path, reply.text)
                assert len(reply.json()["items"]) == count, path
