"""Finding and installing hooks that sites have published. They are not part of the project."""

import ast
import os
from pathlib import Path

import pytest

from tests.support.hook_files import write_hook


def published(name):
    """FAKEPBS_PUBLIC_HOOKS names a folder with their repositories, as OWNER/NAME."""
    path = Path(os.environ.get("FAKEPBS_PUBLIC_HOOKS", os.devnull), name)
    if not path.exists():
        pytest.skip(f"the folder that FAKEPBS_PUBLIC_HOOKS names has no {name}")
    return path


def install(cluster, name, events, config=None, **settings):
    """`config` is a path, or the suffix of a file beside the script."""
    script = published(name)
    config = script.with_suffix(config) if isinstance(config, str) else config
    cluster.install_hook(script, event=events, config=config, **settings)


def define(cluster, **kinds):
    """`define(cluster, ngpus="long nh")`."""
    for name, kind in kinds.items():
        cluster.add_resource(name, *kind.split())


def restart(cluster, node):
    cluster.stop_node(node.name)
    cluster.start_node(node.name)
    cluster.advance(5)


def submit(cluster, chunk="ncpus=1", options=""):
    """Start a job of 100 seconds on n1."""
    job = cluster.run(f"qsub -h -l select=1:host=n1:{chunk} {options} -- /bin/sleep 100").stdout.strip()
    cluster.set_behaviour(job, 100)  # A launch hook can make it run something else.
    assert cluster.run(f"qrls {job}").returncode == 0
    return job


def launch(cluster, chunk="ncpus=1", options=""):
    """Submit a job, and give its id, and the environment and arguments that the last hook saw."""
    body = "pbs.logmsg(pbs.LOG_DEBUG, repr((dict(e.env), list(e.argv))))"
    cluster.install_hook(write_hook(cluster.home, body, "last"), event="execjob_launch", order=1000)
    job = submit(cluster, chunk, options)
    return job, *ast.literal_eval(cluster.hook_runs("last")[-1].log[0])


def usage(cluster, job):
    """Let the job end, and give what its record says that it used."""
    cluster.advance(200)
    fields = cluster.accounting("E", job)[0].fields
    return {
        name.partition(".")[2]: text for name, text in fields.items() if name.startswith("resources_used.")
    }
