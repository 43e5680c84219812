"""Snippets evaluated inside hooks of the execution host, and the answers that a real cluster gave.

A case has an `event`, the `host` that runs it, and `code`, as in `api_cases`. The job runs on mars1, and
its sisters are mars2 and mars. To record a file's cases, run this where `mom_stories` says:

    python -m tests.support.mom_snippets NAME tests/data/mom/snippets.jsonl
"""

import json
import sys
import tempfile
from pathlib import Path

from fakepbs.api.contract import Hook
from fakepbs.real.cluster import RealCluster
from tests.support import api_cases, mom_stories

SUBMIT = (
    "qsub -N first -A physics -lwalltime=10:00 -lsite_wide=3 -v A=1,B=x "
    "-lselect=1:ncpus=2:mem=100mb:vnode=mars1+1:ncpus=1:vnode=mars2+1:ncpus=1:vnode=mars -- /bin/sleep 500"
)
_RUNNING = "until substate = 42"
_STEPS = {
    "execjob_postsuspend": ["qsig -s suspend JOB"],
    "execjob_preresume": ["qsig -s suspend JOB", "wait 2", "qsig -s resume JOB"],
    "execjob_resize": ["pbs_release_nodes -j JOB mars"],
    **{f"execjob_{name}": ["qdel JOB"] for name in ("preterm", "epilogue", "end")},
}
_ON_ONE_HOST = (
    "\nif pbs.get_local_nodename() == {host!r} and getattr(pbs.event(), 'job_list', 1):\n    {call}\n"
)
_LOG_ANSWER = "import json; pbs.logmsg(pbs.LOG_DEBUG, 'ANSWER ' + json.dumps(answer({code!r})))"


def _story(event, script):
    settings = ["alarm=600"] + ["freq=3"] * (event == "exechost_periodic")
    steps = [SUBMIT, _RUNNING, *_STEPS.get(event, ())]
    return {"events": event, "settings": settings, "code": script, "steps": steps}


def _lead_to(telling, event, host, script):
    story = _story(event, script)
    telling.install(story)
    for step in [f"hup {host}"] if event == "exechost_startup" else story["steps"]:
        telling.step(step)


def simulate(cases):
    """Answer cases of one event and host. Each gets a run of its own, with what MoM gave to the first."""
    event, host, runs = cases[0]["event"], cases[0]["host"], []
    with mom_stories.simulated() as cluster:
        telling, runner = mom_stories.Telling(cluster), cluster.hook_runner

        def answer_all(outcome):
            shown = outcome.request.host
            if not runs and shown.name == host and (shown.jobs or event == "exechost_startup"):
                runs.append(outcome)
                for case in cases:
                    source = api_cases.ANSWER + _LOG_ANSWER.format(code=case["code"])
                    runs.append(runner.run(outcome.request, [Hook("story", source.encode(), "story.py")]))

        runner.watchers.append(answer_all)
        _lead_to(telling, event, host, "")
        telling.wait_for(lambda: runs)
        texts = (next(line.message for line in run.log if line.message[:7] == "ANSWER ") for run in runs[1:])
        answers = [json.loads(telling.normalised(text[7:])) for text in texts]
    return [_asked(case) | answer for case, answer in zip(cases, answers, strict=True)]


def _asked(case):
    return {key: case[key] for key in ("event", "host", "code")}


def record(cluster, cases):
    for event, host in dict.fromkeys((case["event"], case["host"]) for case in cases):
        asked = [case for case in cases if (case["event"], case["host"]) == (event, host)]
        telling = mom_stories.Telling(cluster)
        with tempfile.TemporaryDirectory() as folder:
            answers = Path(folder, "answers")
            answers.with_suffix(".wanted").touch()
            call = f"answer_each({[case['code'] for case in asked]!a}, {str(answers)!a})"
            script = api_cases.ANSWER + api_cases.ANSWER_EACH + _ON_ONE_HOST.format(host=host, call=call)
            try:
                _lead_to(telling, event, host, script)
                telling.wait_for(answers.exists)
                lines = telling.normalised(answers.read_text()).splitlines()
            finally:
                telling.undo()
        for case, line in zip(asked, lines, strict=True):
            yield _asked(case) | json.loads(line)


if __name__ == "__main__":
    name, file = sys.argv[1:]
    with RealCluster(name) as real:
        mom_stories.prepare(real)
        Path(file).write_text("".join(json.dumps(case) + "\n" for case in record(real, api_cases.load(file))))
