"""A pytest plugin that gives the simulated cluster one fault, to show that PTL tests notice it."""

import pytest

from fakepbs.cluster import accounting, daemons
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import execution


def without_resv_begin(patches):
    fire = events.fire_for_reservation
    patches.setattr(
        events,
        "fire_for_reservation",
        lambda server, event, *rest: event == "resv_begin" or fire(server, event, *rest),
    )


def without_a_records(patches):
    patches.setattr(accounting, "altered", lambda *_: None)


def losing_subjobs(patches):
    start = daemons.start_server

    def start_and_lose(server):
        start(server)
        for job in [job for job in server.running if job.parent]:
            execution.finish(server, job, 1)

    patches.setattr(daemons, "start_server", start_and_lose)


FAULTS = {fault.__name__: fault for fault in (without_resv_begin, without_a_records, losing_subjobs)}


def pytest_addoption(parser):
    parser.addoption("--fault", choices=FAULTS)


def pytest_configure(config):
    FAULTS[config.getoption("fault")](pytest.MonkeyPatch())
