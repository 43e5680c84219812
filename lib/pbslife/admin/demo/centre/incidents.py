"""What the centre's admin has to deal with: outages, maintenance, a faulty hook and jobs that cannot run."""

from collections.abc import Sequence

from pbslife.admin.demo.centre.machine import COMPUTE, GPU
from pbslife.admin.demo.centre.projects import HEALTHY, USER
from pbslife.admin.demo.centre.site import DAY, HOUR, MINUTE, Site, Story, Work
from pbslife.admin.demo.folder import CLUSTER
from pbslife.bank import outage_refunds


def incident_stories(site: Site) -> list[Story]:
    return [
        _power_cut(site),
        _gpu_fault(site),
        _bad_memory(site),
        _maintenance(site),
        _hook_faults(site),
        _long_booking(site),
    ]


def _outage(site: Site, nodes: Sequence[str], comment: str, hours: float) -> Story:
    for node in nodes:
        site.cluster.stop_node(node)
    yield site.now + 12 * MINUTE
    site.type("root", f"pbsnodes -o -C '{comment}' {' '.join(nodes)}")
    yield site.now + hours * HOUR
    for node in nodes:
        site.cluster.start_node(node, keep_jobs=False)
    yield site.now + 10 * MINUTE
    site.type("root", f"pbsnodes -r -C '' {' '.join(nodes)}")


def _power_cut(site: Site) -> Story:
    """It takes down the eight nodes among which a job of the user's is running. They get refunds."""
    yield site.calendar.ago(hours=84)
    options = f"-N adsorption -A {HEALTHY} -r n -l select=1:ncpus=32:mem=96gb,walltime=48:00:00"
    job = site.submit(USER, options, Work(45, busy_cpus=31, memory_gb=70))
    yield site.calendar.ago(hours=58)
    hosts = site.cluster.job(job).hosts if job else []
    rack = COMPUTE.nodes.index(hosts[0]) // 8 if hosts else 0
    nodes = COMPUTE.nodes[8 * rack : 8 * rack + 8]
    yield from _outage(site, nodes, f"Power supply of rack {rack + 1} failed", hours=7)
    yield site.now + 3 * HOUR
    with site.banking("root", "power cut") as (connection, act):
        outages = outage_refunds.chosen_outages(connection, CLUSTER, nodes, None, None)
        ended = outage_refunds.casualties(connection, CLUSTER, outages)
        outage_refunds.refund_casualties(connection, CLUSTER, ended, act)


def _gpu_fault(site: Site) -> Story:
    yield site.calendar.day(16, 4.3)
    yield from _outage(site, GPU.nodes[2:3], "GPU 2 fell off the bus", hours=31)


def _bad_memory(site: Site) -> Story:
    """It takes a node whose jobs will have ended when the visitor arrives."""
    yield site.calendar.ago(hours=25)
    lasting = (job for job in site.cluster.jobs() if (job.walltime_seconds or 0) > DAY)
    kept_busy = {host for job in lasting for host in job.hosts}
    node = min(COMPUTE.nodes[16:], key=kept_busy.__contains__)
    site.type("root", f"pbsnodes -o -C 'Memory errors in DIMM B2, spare part ordered' {node}")
    yield site.calendar.ago(hours=8)
    options = f"-N rerun-benchmark -A cfd -l select=1:ncpus=64:mem=200gb:host={node},walltime=1:00:00"
    site.submit("walter", options, Work(0.5, busy_cpus=63, memory_gb=150))
    yield site.calendar.ago(hours=6.5)
    options = "-N whole-genome -A genomics -l select=1:ncpus=32:mem=3000gb,walltime=12:00:00"
    site.submit("peggy", options, Work(10, busy_cpus=25, memory_gb=2400))


def _maintenance(site: Site) -> Story:
    calendar = site.calendar
    yield calendar.ago(days=6)
    monday = (calendar.days + 9) // 7 * 7
    start, nodes = calendar.typed(calendar.day(monday, 8)), " ".join(GPU.nodes)
    site.type("root", f"pbs_rsub -N driver-upgrade -R {start} -D 8:00:00 --hosts {nodes}")


def _hook_faults(site: Site) -> Story:
    """The hook software_licence fails on each name that it does not know, and rejects ken's job."""
    select = "-l select=1:ncpus=32:mem=96gb,walltime=8:00:00"
    for days, user, options in (
        (26.2, "xavier", f"-N wake-test -A wind {select},software=FlowSolver"),
        (15.1, "ken", f"-N coastline -A ocean {select},software=flowsolver"),
        (11.3, "bob", f"-N defects -A materials {select},software=crystal23"),
        (11.29, "bob", f"-N defects -A materials {select},software=crystal"),
        (1.6, USER, f"-N slab -A {HEALTHY} {select},software=crystal23"),
        (1.59, USER, f"-N slab -A {HEALTHY} {select},software=crystal"),
    ):
        yield site.calendar.ago(days=days)
        site.submit(user, options, Work(6, busy_cpus=30, memory_gb=60))


def _long_booking(site: Site) -> Story:
    """The hook short_bookings rejects it."""
    yield site.calendar.day(17, 15.4)
    start = site.calendar.typed(site.calendar.day(25, 17))
    site.type("trent", f"pbs_rsub -N weekend -R {start} -D 60:00:00 -l select=8:ncpus=64:mem=200gb")
