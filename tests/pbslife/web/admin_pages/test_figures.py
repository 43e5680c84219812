"""Each figure on an admin's page is the one that the command prints, on the store and on a login node."""

import json

from tests.support.portal import value, words

PARTS = ("used", "reserved", "idle", "down")


def columns(table, *headings):
    return [tuple(row[heading] for heading in headings) for row in table]


def test_the_overview(machine, admin, look):
    page = look(f"/machine?since={machine.since}")
    [now] = admin.rows("pbslife nodes --now")
    assert [[now[f"{part}_{unit}"] for part in PARTS] for unit in ("cpus", "gpus")] == [
        [2, 0, 22, 8],
        [0, 0, 2, 0],
    ]
    assert columns(page.table("Now"), "Used", "Reserved, unused", "Idle", "Down or offline") == [
        tuple(now[f"{part}_{unit}"] for part in PARTS) for unit in ("cpus", "gpus")
    ]
    assert page.tiles == {
        "cpus in use": 2,
        "gpus in use": 0,
        "nodes up": now["nodes_up"],
        "job running": 1,
        "jobs queued": 2,
    }
    hours = admin.rows(f"pbslife nodes --capacity --by hour --since {machine.since}")
    for unit in ("cpu", "gpu"):
        assert columns(page.table(f"{unit.upper()} hours"), *map(str.capitalize, PARTS))[::-1] == [
            tuple(row[f"{part}_{unit}_seconds"] for part in PARTS) for row in hours
        ]
    [whole] = admin.rows(f"pbslife nodes --capacity --since {machine.since}")
    totals = [value(one) for one in page.main.select(".shares small")]
    assert totals == [whole[f"{part}_{unit}_seconds"] for unit in ("cpu", "gpu") for part in PARTS]
    assert all(totals[:4])
    for warning in ("The collector of mars is 1 h behind", "1 node is offline", "The hook cap had a fault"):
        assert warning in words(page.main.find(id="attention"))
    for since, step in (("24h", "hour"), ("30d", "day"), ("365d", "week"), ("1990-01", "month")):
        assert f"mean per {step}" in look(f"/machine?since={since}").text


def test_queues_and_waits(machine, admin, look):
    page = look(f"/queues?since={machine.since}")
    now = admin.rows("pbslife queues", "queue", "running_jobs", "queued_jobs", "held_jobs")
    assert columns(page.table("Queues"), "Queue", "Running", "Queued", "Held") == now == [("workq", 1, 2, 0)]
    why = admin.rows("pbslife queues --why", "queue", "jobs", "cpus")
    assert columns(page.table("Why jobs wait"), "Queue", "Jobs", "CPUs") == why == [("workq", 2, 6)]

    def waits(by, more=""):
        typed = f"pbslife usage --by {by} --since {machine.since} {more}"
        return [
            row for row in admin.rows(typed, by, "runs", "mean_wait_seconds", "max_wait_seconds") if row[1]
        ]

    figures = "Runs", "Mean wait", "Longest"
    assert columns(page.table("Waits by queue"), "Queue", *figures) == waits("queue")
    assert columns(page.table("Waits over time"), "Day", *figures)[::-1] == waits("day")
    of_one = look(page.link("Plot workq")).table("Waits over time")
    assert columns(of_one, "Day", *figures) == waits("day", "-q workq") == [(machine.since, 1, 3600, 3600)]
    assert "per month" in look("/queues?since=365d").text


def test_nodes_and_outages(machine, admin, look):
    since = f"--since {machine.since}"
    page = look(f"/nodes?since={machine.since}")
    nodes = admin.rows(
        f"pbslife nodes {since}", *["node", "cpus", "gpus", "availability", "outages", "runs", "runs_failed"]
    )
    assert (
        columns(page.table("Nodes"), "Node", "CPUs", "GPUs", "In service", "Outages", "Runs", "Failed")
        == nodes
    )
    assert [one["title"] for one in page.main.select(".node-map a")] == [
        "gpu1: has none",
        "mars: has jobs",
        "n2: has none",
        "n3: offline",
    ]
    assert admin.rows("pbslife nodes --busy", "host", "runs") == [("mars", 1)]
    assert columns(look("/nodes?state=down,offline").table("Nodes"), "Node") == [("n3",)]
    assert columns(look("/nodes?name=n*&sort=availability").table("Nodes"), "Node") == [("n3",), ("n2",)]

    outages = admin.rows(f"pbslife nodes --outages {since}", "node", "outage_seconds", "runs_ended")
    page = look(f"/outages?since={machine.since}")
    assert columns(page.table("Outages"), "Node", "For", "Runs ended")[::-1] == outages
    assert (outages[0], page.link("2.mars")) == (("n2", 7200, 1), "/jobs/2.mars")

    page = look(page.link("n2") + f"?since={machine.since}")
    assert list(page.tiles.values()) == [nodes[2][place] for place in (1, 3, 5, 6)]
    assert columns(page.table("Outages"), "For", "Runs ended") == [(7200, 1)]
    runs = admin.rows("pbslife runs --node n2", "user", "outcome", "run_seconds")
    assert columns(page.table("Runs"), "User", "Outcome", "Ran for") == runs != []


def test_the_calendar_and_the_waste(machine, admin, look):
    [booked] = admin.rows("pbslife reservations --occurrences")
    for view in ("month", "week", "day"):
        page = look(f"/calendar?view={view}&date={machine.since}")
        [booking] = page.main.select(f"#day-{machine.since} .booking")
        assert words(booking).startswith(f"R3.mars 11:00\N{EN DASH}13:00 bob , {booked['cpus']} cpus")
        assert look(look(page.link("Next")).link("Previous")).main.h2 == page.main.h2
    assert "Nothing is reserved in this day" in look(page.link("Next")).text

    for by, order in (("user", ["bob", "alice"]), ("account", ["classified", "chem"])):
        page = look(f"/waste?by={by}&since={machine.since}")
        typed = f"pbslife usage --by {by} --since {machine.since}"
        usage = admin.rows(typed, by, "idle_cpu_seconds", "idle_reserved_cpu_seconds", "efficiency")
        table = page.table("Who leaves most idle")
        assert columns(table, by.capitalize(), "Idle in jobs", "Idle, reserved", "Efficiency") == usage
        assert [row[0] for row in usage] == order
        assert page.tiles["CPU hours idle in jobs"] == (23 + 6) * 3600
        assert f"{by}={order[0]}" in page.link(f"Jobs of {order[0]}")
    assert columns(page.table("Idle reservations"), "Idle") == [(booked["idle_cpu_seconds"],)]


def test_hooks_events_and_health(admin, look):
    page = look("/hooks")
    hooks = admin.rows("pbslife hooks status", "runs", "rejections", "faults", "mean_ms", "longest_ms")
    assert columns(page.table("Hooks"), "Runs", "Rejections", "Faults", "Mean", "Longest") == hooks
    assert (hooks, page.facts["Where"], page.facts["Times"]) == ([(8, 2, 3, 2.5, 9)], "cap.py:3", 3)

    for filters, options in (
        ("", ""),
        ("user=bob", "--user bob"),
        ("type=ended&id=2", "--type ended --job 2"),
    ):
        shown = [
            int(row["id"].removeprefix("event-"))
            for row in look(f"/events?{filters}").main.select("tbody tr")
        ]
        assert (
            shown == sorted(map(int, admin.rows(f"pbslife events {options}", "sequence")), reverse=True) != []
        )

    page, reply = look("/health"), admin.run("pbslife health --format json")
    findings = json.loads(reply.stdout)
    assert (reply.returncode, [one["status"] for one in findings]) == (1, ["failing", "warning", "warning"])
    assert [words(one).removesuffix(" .") for one in page.main.select("#findings b")] == [
        one["text"] for one in findings
    ]
    assert "pbslife webhooks resend billing" in page.text
    collectors = admin.rows("pbslife health --collectors", "cluster", "state")
    assert columns(page.table("Collectors"), "Cluster", "State") == collectors == [("mars", "behind")]
    subscribers = admin.rows("pbslife webhooks list", "lag_events", "set_aside")
    assert columns(page.table("Subscribers"), "Waiting", "Set aside") == subscribers == [(0, 1)]
    losses = admin.rows("pbslife health --losses", "place", "lost_events")
    assert columns(page.table("Lost events"), "Where", "Events") == losses == [("spool", 4)]
