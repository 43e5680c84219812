"""A course's standing reservation, and its students' jobs."""

from random import Random

from pbslife.admin.demo.centre.projects import COURSE, STUDENTS, TEACHER, USER
from pbslife.admin.demo.centre.site import MINUTE, Site, Story, Work
from pbslife.history.queries.periods import local_zone_name

_DAYS = [7 * week + weekday for week in range(1, 10) for weekday in (1, 3)]
_HOUR = 13
_HOURS = 3
COURSE_AWARD = {COURSE: 4000}


def course_story(site: Site) -> Story:
    calendar, chance = site.calendar, Random(COURSE)
    yield calendar.day(2, 10)
    booked = site.type(
        TEACHER,
        f"pbs_rsub -N {COURSE}-lab -W Account_Name={COURSE} -U {','.join([TEACHER, USER, *STUDENTS])}"
        f" -R {calendar.typed(calendar.day(_DAYS[0], _HOUR))} -D {_HOURS}:00:00"
        f" -r 'FREQ=WEEKLY;BYDAY=TU,TH;COUNT={len(_DAYS)}' -l select=1:ncpus=64:mem=200gb",
        PBS_TZID=local_zone_name() or "UTC",
    )
    options = f"-q {str(booked).partition('.')[0]} -A {COURSE} -l select=1:ncpus=12:mem=16gb,walltime=2:00:00"
    for lesson, day in enumerate(_DAYS, start=1):
        yield calendar.day(day, _HOUR)
        for student in chance.sample(STUDENTS, 5):
            yield site.now + chance.randrange(2 * MINUTE, 10 * MINUTE)
            work = Work(chance.uniform(1.2, 1.9), chance.uniform(4, 11.5), chance.uniform(1, 9))
            mistake = work._replace(hours=0.01, exit_status=chance.choice((1, 127, 139)))
            site.submit(
                student, f"-N exercise-{lesson} {options}", mistake if chance.random() < 0.2 else work
            )
