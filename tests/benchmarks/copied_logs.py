"""Writes a long log from a short real one: many copies of its jobs, each with later ids and dates."""

import heapq
import re
from datetime import UTC, datetime
from itertools import count, groupby, islice

JOBS_A_DAY = 4000
_STAMP = "%m/%d/%Y %H:%M:%S"
_EPOCH = re.compile(r"(?<==)\d{10}(?=\s)")


def _records(sample):
    lines = [line.split(";", 3) for line in sample.read_text().splitlines(keepends=True)]
    stamps = [int(datetime.strptime(line[0], _STAMP).replace(tzinfo=UTC).timestamp()) for line in lines]
    jobs = list(dict.fromkeys(line[2] for line in lines))
    waiting, order = [], count()
    for copy in count():
        shift = copy * len(jobs) * 86400 // JOBS_A_DAY
        while waiting and waiting[0][0] < stamps[0] + shift:
            at, _, text = heapq.heappop(waiting)
            yield f"{datetime.fromtimestamp(at, UTC):{_STAMP}};{text}"
        for stamp, (_, letter, job, body) in zip(stamps, lines, strict=True):
            number = 4_000_000 + copy * len(jobs) + jobs.index(job)
            later = _EPOCH.sub(lambda epoch, by=shift: str(int(epoch[0]) + by), body)
            text = f"{letter};{number}.{job.partition('.')[2]};{later}"
            heapq.heappush(waiting, (stamp + shift, next(order), text))


def write_copies(sample, folder, records):
    folder.mkdir(parents=True)
    for date, lines in groupby(islice(_records(sample), records), key=lambda line: line[:10]):
        with (folder / (date[6:] + date[:2] + date[3:5])).open("w") as file:
            file.writelines(lines)
