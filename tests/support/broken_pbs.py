"""A pytest plugin that gives the simulated cluster one fault, to show that PTL tests notice it."""

from dataclasses import replace

import pytest

from fakepbs.cluster import access, accounting, daemons
from fakepbs.cluster.hooks import events
from fakepbs.cluster.jobs import execution, job_files, mom_hooks, node_release
from fakepbs.cluster.nodes import vnodes
from fakepbs.cluster.reservations import maintenance
from fakepbs.cluster.state import hook_store, mom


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


def with_idle_mom_hooks(patches):
    """MoMs still get their hooks and log their own steps, but each hook's script is empty."""
    execute = mom_hooks.execute
    patches.setattr(
        mom_hooks,
        "execute",
        lambda server, event, hook, shown: execute(server, event, replace(hook, source=b""), shown),
    )


def without_maintenance(patches):
    patches.setattr(vnodes, "set_maintenance", lambda *_, **__: None)


def keeping_released_nodes(patches):
    patches.setattr(node_release, "_give_back", lambda *_: None)


def without_end_records(patches):
    patches.setattr(accounting, "ended", lambda *_: None)


def with_moms_that_stay_down(patches):
    patches.setattr(daemons, "start_mom", lambda *_, **__: None)


def ignoring_mom_config(patches):
    patches.setattr(mom.Mom, "read_config", lambda _: None)


def without_rights(patches):
    patches.setattr(access, "is_operator", lambda *_: True)


def without_server_hooks(patches):
    patches.setattr(events, "is_hooked", lambda *_: False)


def without_fail_actions(patches):
    patches.setattr(hook_store, "_fail_actions", lambda *_: "none")


def sharing_hosts_under_maintenance(patches):
    patches.setattr(maintenance, "_take_hosts", lambda *_: None)


def with_nodes_that_stay_as_they_are(patches):
    patches.setattr(vnodes, "set_flags", lambda *_: None)


def without_node_files(patches):
    patches.setattr(job_files, "write_node_file", lambda *_: None)


FAULTS = {
    fault.__name__: fault
    for fault in (
        *(without_resv_begin, without_a_records, losing_subjobs, with_idle_mom_hooks, without_maintenance),
        *(keeping_released_nodes, without_end_records, with_nodes_that_stay_as_they_are, without_node_files),
        *(with_moms_that_stay_down, without_rights, without_server_hooks, without_fail_actions),
        *(sharing_hosts_under_maintenance, ignoring_mom_config),
    )
}


def pytest_addoption(parser):
    parser.addoption("--fault", choices=FAULTS)


def pytest_configure(config):
    FAULTS[config.getoption("fault")](pytest.MonkeyPatch())
