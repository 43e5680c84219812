import pytest

from pbslife.bank.rate_tariffs import policy_of
from pbslife.rules import pricing
from pbslife.rules.server_settings import ServerSettings
from pbslife.rules.sizing import needs

GB = 2**30


def size(resources, queue=None, server=None):
    (need,) = needs(resources, "q", ServerSettings({"server": server or {}, "queues": {"q": queue or {}}}))
    return tuple(need.amounts.get(name, 0) for name in ("ncpus", "ngpus", "mem", "nodect"))


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({}, (1, 0, 0, 1)),
        ({"select": "2:ncpus=4:ngpus=1:mem=1gb+mem=2GB"}, (9, 2, 4 * GB, 3)),
        ({"select": "1:ncpus=2:model='a:b+c'"}, (2, 0, 0, 1)),
        # A real server assigned this 4 cpus, and recorded that it had asked for none.
        ({"select": "0:ncpus=4+ncpus=0"}, (4, 0, 0, 2)),
        ({"ncpus": "4", "mem": "1gb", "ngpus": "2"}, (4, 2, GB, 1)),
        ({"nodes": "2:ppn=2:cpp=3+mars"}, (13, 0, 0, 3)),
        # A real server accepts these two.
        ({"nodes": ""}, (1, 0, 0, 1)),
        ({"select": "ncpus=4+ncpus=-0"}, (4, 0, 0, 2)),
        ({"nodes": "2", "ncpus": "8", "mem": "2gb"}, (8, 0, 2 * GB, 2)),
    ],
)
def test_size(resources, expected):
    assert size(resources) == expected


def test_queues_default_wins_over_the_servers_and_a_default_over_a_maximum():
    server = {"resources_default.ncpus": "2", "resources_default.mem": "1gb", "resources_max.ngpus": "1"}
    assert size({}, {"resources_default.ncpus": "3", "resources_max.mem": "9gb"}, server) == (3, 1, GB, 1)


def test_default_chunk_can_give_the_number_of_chunks():
    assert size({"select": "ncpus=2"}, {"default_chunk.nchunk": "3"}) == (6, 0, 0, 3)


@pytest.mark.parametrize(
    "resources", [{"select": "x:ncpus=1"}, {"select": "1:ncpus=-2"}, {"walltime": "soon"}]
)
def test_unreadable_value_raises(resources):
    with pytest.raises(ValueError):
        size(resources)


def reached(resources, **queues):
    router = {"queue_type": "Route", "route_destinations": "far@venus," + ",".join(queues) + ",router"}
    enabled = {name: {"enabled": "True", **own} for name, own in queues.items()}
    site = ServerSettings({"name": "mars", "queues": {"router": router, **enabled}})
    return [need.queue for need in needs(resources, "router", site)]


def test_routing_stops_at_the_first_queue_that_is_sure_to_take_the_job():
    queues = {"short": {"resources_max.walltime": "60"}, "wide": {"resources_min.ncpus": "4"}, "rest": {}}
    assert reached({"walltime": "60"}, **queues) == ["short"]
    assert reached({"walltime": "61", "ncpus": "4"}, **queues) == ["wide"]
    assert reached({"walltime": "61"}, **queues) == ["rest"]


@pytest.mark.parametrize(
    "doubt",
    [
        {"acl_user_enable": "True"},
        {"max_queued": "[o:PBS_ALL=5]"},
        {"enabled": "False"},
        {"resources_max.scratch": "1"},
    ],
)
def test_routing_goes_on_past_a_queue_that_may_refuse(doubt):
    assert reached({"scratch": "2"}, first=doubt, second={}, third={}) == ["first", "second"]


def test_price_is_by_the_queues_rates_over_the_clusters():
    scale = pricing.RATE_SCALE
    table = {"": {"gpu": 10 * scale}, "q": {"cpu": 2 * scale, "memory": scale // 4}}
    policy = pricing.Policy(policy_of(table))
    resources = {"select": "2:ncpus=4:ngpus=1:mem=8gb", "walltime": "30:00"}
    prices = [
        policy.costs(needs(resources, queue, ServerSettings()), ServerSettings())[0].amount
        for queue in ("q", "other")
    ]
    assert prices == [20 * pricing.UNITS_PER_HOUR, 14 * pricing.UNITS_PER_HOUR]
