"""The centre's everyday jobs, which come mostly in working hours, and sometimes go wrong."""

from itertools import count
from random import Random

from pbslife.admin.demo.centre.programs import Program
from pbslife.admin.demo.centre.projects import HEALTHY, PROJECTS, USER, Habit
from pbslife.admin.demo.centre.site import DAY, EXIT_OUT_OF_MEMORY, HOUR, MINUTE, Site, Story, Work

_BY_HOUR = (3, 2, 1, 1, 1, 1, 2, 4, 7, 10, 10, 9, 7, 8, 10, 10, 10, 9, 6, 5, 5, 5, 4, 4)
_BY_WEEKDAY = (10, 10, 10, 10, 9, 7, 8)
_PEAK = max(_BY_HOUR) * max(_BY_WEEKDAY)
_MEAN = sum(_BY_HOUR) / 24 * sum(_BY_WEEKDAY) / 7
_SUCCESS = 0.9
"""About this share of what a program would use is really used, since some jobs fail early."""
_EXIT_STATUSES = (1, 1, 1, 2, 127, 139)


def everyday_stories(site: Site) -> list[Story]:
    return [_keep_up(site, project.name, habit) for project in PROJECTS for habit in project.habits]


def quick_jobs(site: Site) -> Story:
    """Small jobs for a visitor to watch. They thin out, or in a few hours they would swamp the others."""
    chance = Random("quick")
    members = [
        (project.name, user)
        for project in PROJECTS
        for habit in project.habits
        for user in habit.users.split()
        if not habit.program.gpus
    ]
    yield site.calendar.ready_at
    for number in count(1):
        account, user = (HEALTHY, USER) if number % 4 == 1 else chance.choice(members)
        options = f"-N quick-test-{number} -A {account} -q short -l select=1:ncpus=2:mem=4gb,walltime=0:05:00"
        site.submit(
            user, options, Work(chance.uniform(30, 150) / HOUR, chance.uniform(1.5, 2), chance.uniform(1, 3))
        )
        yield site.now + min(8 + number // 2, 5 * MINUTE) * chance.uniform(0.6, 1.4)


def _keep_up(site: Site, account: str, habit: Habit) -> Story:
    chance = Random(f"{account} {habit.name}")
    pause = DAY * habit.program.mean_cost * _SUCCESS / habit.daily * _MEAN / _PEAK
    number = 0
    yield site.now + chance.randrange(HOUR)
    while True:
        number += 1
        _submit(site, account, habit, f"{habit.name}-{number}", chance)
        # The rest of a pause counts for less at a quiet time. It varies by less than chance alone would have
        # it, so that each project keeps near its pace.
        left, time = pause * chance.uniform(0.1, 1.9), site.now
        while left > 0:
            local, step = site.calendar.local(time), chance.randrange(5 * MINUTE, 25 * MINUTE)
            left -= step * _BY_HOUR[local.hour] * _BY_WEEKDAY[local.weekday()] / _PEAK
            time += step
        yield time


def _submit(site: Site, account: str, habit: Habit, name: str, chance: Random) -> None:
    program, user = habit.program, chance.choice(habit.users.split())
    chunks = chance.choice(program.chunks)
    select = f"{chunks}:ncpus={program.cpus}:mem={program.memory_gb}gb"
    select += f":ngpus={program.gpus}" if program.gpus else ""
    options = f"-N {name} -A {account} -q {program.queue}"
    options += f" -l select={select},walltime={program.walltime_hours}:00:00"
    if program.subjobs > 1:
        options += f" -J 1-{program.subjobs}"
    elif chance.random() < 0.25:
        options += " -r n"
    job = site.submit(user, options, _work(program, chunks, chance))
    if job and program.subjobs > 1:
        for index in range(1, program.subjobs + 1):
            site.set_work(job.replace("[]", f"[{index}]"), _work(program, chunks, chance))
    elif job and chance.random() < 0.02:
        site.type(user, f"qdel {job}")


def _work(program: Program, chunks: int, chance: Random) -> Work:
    work = Work(
        hours=chance.uniform(*program.hours),
        busy_cpus=chunks * program.cpus * chance.uniform(*program.cpu_share),
        memory_gb=chunks * program.memory_gb * chance.uniform(*program.memory_share),
        gpu_percent=chance.randint(*program.gpu_percent) if program.gpus else None,
    )
    luck = chance.random()
    if luck < 0.06:
        return work._replace(hours=chance.uniform(0.005, 0.4), exit_status=chance.choice(_EXIT_STATUSES))
    if luck < 0.085 and program.memory_share[1] > 0.5:
        memory_gb = chunks * program.memory_gb * 1.02
        return work._replace(hours=work.hours / 3, memory_gb=memory_gb, exit_status=EXIT_OUT_OF_MEMORY)
    if luck < 0.12 and program.hours[1] > 0.8 * program.walltime_hours:
        return work._replace(hours=2 * program.walltime_hours)
    return work
