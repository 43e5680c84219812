"""Published hooks do the same, watched or not. With --pbs-host, that is tried on the real server."""

import json
import re

import pytest

from tests.fakepbs.test_public_hooks import COMPARED, HOOKS, QUEUES, RESOURCES, SUBMISSIONS
from tests.support.published_hooks import published

EVENTS = {"qsub": "queuejob", "qalter": "modifyjob", "qmove": "movejob"}
# A traceback that the hook logs itself names its own file when it is watched, and PBS's copy otherwise.
TRACEBACK = re.compile(r"Traceback \(most recent call last\):(\n  .*)*")


def observe(site, attempt):
    cluster = site.cluster
    site.cluster.run("qmgr -c 'set hook probe enabled=false'")
    job = site.run("qsub -h -- /bin/true") if "{job}" in attempt else None
    site.cluster.run("qmgr -c 'set hook probe enabled=true'")
    command = attempt.format(job=job) if job else f"qsub {attempt} -- /bin/true"
    start = len(site.server_log())
    reply = cluster.run(command, user="alice")
    # PBS's own lines about a hook have other classes, or the hook's name.
    log = re.findall(r";(?:Hook;Server@[^;]*|Job;[^;]*);(.*)", TRACEBACK.sub("", site.server_log()[start:]))
    job = job or reply.stdout.strip()
    status = json.loads(cluster.run(f"qstat -f -F json {job}").stdout)["Jobs"][job] if job else {}
    seen = [reply.returncode, TRACEBACK.sub("", reply.stderr), log, [status.get(name) for name in COMPARED]]
    return re.sub(rf"\d+\.{cluster.name}|0x[0-9a-f]+", "ID", json.dumps(seen))


@pytest.mark.allow_hook_failures
@pytest.mark.isolated_hooks
@pytest.mark.parametrize("name", HOOKS)
def test_same_verdicts_changes_and_log_lines(repository, site, name):
    script, (attempts, config) = published(name), HOOKS[name]
    site.cluster.run("qmgr -c 'set server scheduling=false'")
    for queue in QUEUES.split():
        site.cluster.run(f"qmgr -c 'create queue {queue} queue_type=execution,enabled=true'")
    for resource, (kind, flags) in RESOURCES.items():
        site.cluster.add_resource(resource, kind, flags)
    seen = {}
    for watch in False, True:
        settings = {"config": str(script.with_name(config))} if config else {}
        repository.tables["probe"] = {
            "script": str(script),
            "events": [*EVENTS.values()],
            "watch": watch,
            **settings,
        }
        repository.save()
        repository.apply()
        seen[watch] = [observe(site, attempt) for attempt in SUBMISSIONS + attempts]
    assert seen[True] == seen[False]
    assert repository.status()["probe"]["runs"] >= len(SUBMISSIONS)
