"""The last days of the user whom a visitor looks as: failures, an array, a reservation and jobs that wait."""

from random import Random

from pbslife.admin.demo.centre.projects import HEALTHY, USER
from pbslife.admin.demo.centre.site import EXIT_OUT_OF_MEMORY, Site, Story, Work

_SUBJOBS = 400


def user_stories(site: Site) -> list[Story]:
    return [_fail(site), _screen(site), _reserve(site), _wait(site)]


def _submit(site: Site, name: str, options: str, work: Work) -> str | None:
    return site.submit(USER, f"-N {name} -A {HEALTHY} {options}", work)


def _fail(site: Site) -> Story:
    ago, short = site.calendar.ago, "-q short -l select=1:ncpus=8:mem=16gb,walltime=2:00:00"
    yield ago(hours=50)
    wasteful = "-q short -l select=1:ncpus=16:mem=64gb,walltime=4:00:00"
    _submit(site, "convert", wasteful, Work(0.7, busy_cpus=0.98, memory_gb=1.9))
    yield ago(hours=44)
    job = _submit(site, "spectrum", short, Work(1.6, busy_cpus=7.8, memory_gb=12))
    yield ago(hours=43)
    site.type("root", f"qrerun {job}")
    yield ago(hours=27)
    _submit(site, "transition-state", short, Work(3, busy_cpus=7.7, memory_gb=11))
    yield ago(hours=21)
    _submit(
        site, "big-basis", short, Work(0.4, busy_cpus=7.1, memory_gb=16.3, exit_status=EXIT_OUT_OF_MEMORY)
    )
    yield ago(hours=9)
    _submit(site, "charges", short, Work(0.05, busy_cpus=0.9, memory_gb=0.2, exit_status=2))


def _screen(site: Site) -> Story:
    yield site.calendar.ago(hours=7)
    options = f"-J 1-{_SUBJOBS}%24 -q short -l select=1:ncpus=2:mem=4gb,walltime=1:00:00"
    job, chance = _submit(site, "screen-ligands", options, Work(0.6)), Random(_SUBJOBS)
    for index in range(1, _SUBJOBS + 1) if job else ():
        work, luck = (
            Work(chance.uniform(0.4, 0.9), chance.uniform(1.7, 2), chance.uniform(2, 3.6)),
            chance.random(),
        )
        if 97 <= index <= 108 or luck < 0.02:
            work = work._replace(hours=chance.uniform(0.01, 0.05), exit_status=1)
        elif luck < 0.05:
            work = work._replace(hours=2)
        elif luck < 0.07:
            work = work._replace(hours=0.3, memory_gb=4.1, exit_status=EXIT_OUT_OF_MEMORY)
        site.set_work(str(job).replace("[]", f"[{index}]"), work)
    after = f"-W depend=afterany:{job} -q short -l select=1:ncpus=1:mem=4gb,walltime=0:30:00"
    _submit(site, "rank-ligands", after, Work(0.2, memory_gb=2.5))


def _reserve(site: Site) -> Story:
    calendar = site.calendar
    yield calendar.ago(days=2)
    start, select = calendar.typed(calendar.day(calendar.days + 4, 18)), "-l select=2:ncpus=64:mem=200gb"
    booked = site.type(USER, f"pbs_rsub -N beamtime -W Account_Name={HEALTHY} -R {start} -D 6:00:00 {select}")
    yield calendar.ago(hours=6)
    options = f"-q {str(booked).partition('.')[0]} {select},walltime=5:00:00"
    _submit(site, "live-analysis", options, Work(4.5, busy_cpus=118, memory_gb=300))


def _wait(site: Site) -> Story:
    calendar = site.calendar
    yield calendar.ago(hours=30)
    _submit(site, "surface-md", "-l select=1:ncpus=32:mem=96gb,walltime=48:00:00", Work(44, 31.2, 70))
    yield calendar.ago(hours=4)
    _submit(site, "full-slab", "-l select=28:ncpus=64:mem=200gb,walltime=3:00:00", Work(2.5, 1700, 4100))
    yield calendar.ago(hours=3)
    small = "-l select=1:ncpus=16:mem=32gb,walltime=6:00:00"
    _submit(site, "check-inputs-first", f"-h {small}", Work(4, 15, 20))
    yield calendar.ago(hours=1)
    start = calendar.typed(calendar.day(calendar.days + 2, 2))
    _submit(site, "nightly-backup", f"-a {start} {small}", Work(1, 9, 20))
