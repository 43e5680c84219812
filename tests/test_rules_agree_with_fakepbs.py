"""pbslife.rules and fakepbs were each written from a real server, and share no code. They must agree.

pbslife reads more than PBS accepts, such as TORQUE's durations. So the tests use what the fake takes.
"""

import calendar
import time
from bisect import bisect_right
from collections import Counter

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fakepbs import Cluster
from fakepbs.cluster.errors import PbsError
from fakepbs.cluster.reservations import recurrence as fake_recurrence
from fakepbs.ifl import Connection
from fakepbs.rules import values as fake_values
from pbslife.rules import recurrence, sizing, values
from pbslife.rules.server_settings import ServerSettings
from tests.support.fake import attributes, later, qmgr

DAY = 86400


def accepted(parse, text):
    try:
        return parse(text)
    except (ValueError, PbsError):
        return assume(False)


@given(st.from_regex(r"([0-9]{1,3}:){0,2}[0-9]{0,6}(\.[0-9]{0,4})?", fullmatch=True))
def test_durations(text):
    seconds = accepted(fake_values.parse_duration, text)
    assert values.seconds(text) == seconds
    assert values.duration_text(seconds) == fake_values.format_duration(seconds)


@given(st.from_regex(r"\+?[0-9]{1,12}[kmgtpKMGTP]?[bwBW]?", fullmatch=True))
def test_sizes(text):
    assert values.size_bytes(text) == fake_values.parse_size(text).in_bytes()


def some_of(**choices):
    return st.fixed_dictionaries({}, optional=choices)


def joined(separator, pairs, prefix=""):
    return separator.join(f"{prefix}{name}={text}" for name, text in pairs.items())


COUNTS = st.integers(1, 4).map(str)
WALLTIMES = st.sampled_from(["90", "10:00", "1:00:00", "2:00:00.5"])
AMOUNTS = {"ncpus": COUNTS, "ngpus": COUNTS, "mem": st.sampled_from(["512kb", "100MB", "1gb", "2g", "1mw"])}
CHUNKS = st.builds(
    lambda count, chunk: ":".join(filter(None, [count, joined(":", chunk)])) or "1",
    COUNTS | st.just(""),
    some_of(**AMOUNTS),
)
NODES = st.from_regex(r"[1-3](:ppn=[1-3])?(:cpp=2)?", fullmatch=True)
REQUESTS = st.one_of(
    some_of(**AMOUNTS, walltime=WALLTIMES),
    st.fixed_dictionaries(
        {"select": st.lists(CHUNKS, min_size=1, max_size=3).map("+".join)}, optional={"walltime": WALLTIMES}
    ),
    st.fixed_dictionaries(
        {"nodes": st.lists(NODES, min_size=1, max_size=2).map("+".join)},
        optional={"ncpus": st.sampled_from(["6", "12"]), "mem": AMOUNTS["mem"]},
    ),
)
DEFAULTS = some_of(
    resources_default=some_of(**AMOUNTS, walltime=WALLTIMES),
    default_chunk=some_of(**AMOUNTS, nchunk=COUNTS),
    resources_max=some_of(ncpus=st.sampled_from(["4", "16"]), walltime=WALLTIMES),
)


def configure(cluster, name, lists):
    qmgr(cluster, *(f"set {name} {joined(',', one, kind + '.')}" for kind, one in lists.items() if one))


def settings_of(cluster):
    connection = Connection(cluster)
    return ServerSettings(
        {"server": connection.status("server")["mars"], "queues": connection.status("queue")}
    )


def size_on_the_fake(shown):
    walltime = shown.get("Resource_List.walltime")
    return (
        *(int(shown.get(f"Resource_List.{name}", 0)) for name in ("ncpus", "ngpus", "nodect")),
        fake_values.parse_size(shown.get("Resource_List.mem", "0")).in_bytes(),
        walltime and fake_values.parse_duration(walltime),
    )


def size_of(need):
    return (
        *(need.amounts.get(name, 0) for name in ("ncpus", "ngpus", "nodect", "mem")),
        need.walltime_seconds,
    )


@settings(max_examples=150)
@given(REQUESTS, DEFAULTS, DEFAULTS, DEFAULTS, st.sampled_from(["first", "router"]))
def test_size_of_a_job(request, server, first, workq, destination):
    with Cluster() as cluster:
        cluster.add_resource("ngpus", flags="nh")
        qmgr(
            cluster,
            "create queue first queue_type=e,enabled=t",
            'create queue router queue_type=r,route_destinations="first,workq",enabled=t,started=t',
        )
        for name, lists in ("server", server), ("queue first", first), ("queue workq", workq):
            configure(cluster, name, lists)
        needs = sizing.needs(request, destination, settings_of(cluster))
        reply = cluster.run(f"qsub -q {destination} {joined(' ', request, '-l ')} -- /bin/true")
        if "violates" in reply.stderr or "rejected by all" in reply.stderr:
            assert not any(need.fits for need in needs)
        elif not reply.returncode:
            job = attributes(cluster, reply.stdout.strip())
            assert [(need.queue, need.fits, size_of(need)) for need in needs] == [
                (job["queue"], True, size_on_the_fake(job))
            ]
        else:
            assume(False)


@given(REQUESTS, DEFAULTS)
def test_size_of_a_reservation(request, server):
    request = {"walltime": "60"} | request
    with Cluster() as cluster:
        cluster.add_resource("ngpus", flags="nh")
        configure(cluster, "server", server)
        cluster.stop_scheduler()  # Or it would delete a reservation that does not fit.
        known = settings_of(cluster)
        reply = cluster.run(f"pbs_rsub -R {later(cluster, DAY)} {joined(' ', request, '-l ')}")
        assume(not reply.returncode)
        shown = attributes(cluster, reply.stdout.split()[0])
        assert size_of(sizing.need_in(request, known.queue(""), known)) == size_on_the_fake(shown)


@given(
    frequency=st.sampled_from(["HOURLY", "DAILY", "WEEKLY", "MONTHLY"]),
    parts=some_of(
        INTERVAL=st.integers(1, 3),
        BYDAY=st.sets(st.sampled_from(["MO", "WE", "SA", "SU"]), min_size=1).map(sorted).map(",".join),
        BYHOUR=st.sampled_from(["9", "6,18"]),
    ),
    end=st.integers(1, 12).map("COUNT={}".format)
    | st.sampled_from(["UNTIL=20270315T120000", "UNTIL=20270401T000000Z"]),
    start=st.integers(0, 50 * 24).map(lambda hours: calendar.timegm((2027, 1, 10, 0, 20, 0)) + hours * 3600),
    zone=st.sampled_from(["UTC", "Europe/Stockholm", "Asia/Kolkata"]),
)
def test_recurrence(frequency, parts, end, start, zone):
    rule = ";".join(filter(None, [f"FREQ={frequency}", joined(";", parts), end]))
    starts = accepted(lambda text: fake_recurrence.starts(text, zone, start, 60), rule)
    assert recurrence.count(rule, start, zone) == len(starts)
    dates = [calendar.timegm(time.strptime(day, "%Y%m%d")) for day in ("20270201", "20270301")]
    periods = Counter(bisect_right(dates, one) for one in starts)
    assert recurrence.counts_between(rule, start, zone, dates) == [periods[number] for number in range(3)]
