"""Hooks that sites have published behave on the fake as on a real server.

They are not part of the project. FAKEPBS_PUBLIC_HOOKS names a folder with their repositories, as
OWNER/NAME; docs/testing-hooks.md lists the commits. Only events in which a hook contacts no other
host, starts no program and deletes no file are tried.
"""

import json
import os
import re
from pathlib import Path

import pytest

from fakepbs import Cluster
from fakepbs.trial import HookFailed

QUEUES = "uv uv18 gpu8 large_mem interactive short general large capability gpgpu express"
RESOURCES = {
    "uvsize": ("string", ""),
    "user_select": ("string", ""),
    "ngpus": ("long", "hn"),
    "nthreads": ("long", "hn"),
    "node_owner": ("string", "h"),
    "npus_per_core": ("string", "h"),
    "gpu_cap": ("string_array", "h"),
    "singularity": ("boolean", "h"),
    "smt": ("boolean", "h"),
}
SUBMISSIONS = [
    "",
    "-l ncpus=4,mem=2gb",
    "-l nodes=2:ppn=2",
    "-l select=2:ncpus=4:mem=1gb -l walltime=1:00:00",
    "-l select=1:ncpus=4:mpiprocs=2+ncpus=2:ompthreads=2 -l walltime=100:00:00",
    "-l select=1:ncpus=2:mpiprocs=2:ompthreads=2 -l walltime=60 -l place=scatter",
]
NO_ALTERING = ["qalter -N other {job}", "qmove short {job}"]
# For each script: what to try besides SUBMISSIONS, and its configuration file.
HOOKS = {
    "CESNET/pbs.hooks/hook_uv_ncpus.py": (
        ["-q uv18", "-q uv18 -l select=2:ncpus=18", "-q uv18 -l ncpus=20", "qmove uv18 {job}", *NO_ALTERING],
        None,
    ),
    "CESNET/pbs.hooks/hook_uvsize.py": (
        ["-q uv", "-q uv -l select=2:ncpus=60:mem=1gb", "-q uv -l mem=2tb", "qmove uv {job}", *NO_ALTERING],
        None,
    ),
    "CESNET/pbs.hooks/hook_gpu8.py": (
        ["-q gpu8 -l select=1:ncpus=16:ngpus=2", "-q gpu8 -l ncpus=8,ngpus=2", "-q gpu8"],
        None,
    ),
    "CESNET/pbs.hooks/hook_meta-pbs_large_mem.py": (
        ["-l select=1:mem=600gb", "-q large_mem -l select=1:mem=1gb", "-q large_mem -l walltime=49:00:00"],
        None,
    ),
    "CESNET/pbs.hooks/hook_node_owner.py": (
        ["qalter -l select=2:ncpus=1 {job}", "qalter -N other {job}"],
        "hook_node_owner.json.sample",
    ),
    "CESNET/pbs.hooks/hook_rapid.py": (["-q interactive", "-q short", "qalter -N other {job}"], None),
    "CESNET/pbs.hooks/hook_job-enqueued.py": (["qalter -l select=2:ncpus=3 {job}"], None),
    "CESNET/pbs.hooks/hook_singularity.py": (
        ["-v PBS_SINGULARITY_IMAGE=a.sif", "-v PBS_SINGULARITY_IMAGE=a.sif -l select=1:ncpus=2+1:ncpus=1"],
        None,
    ),
    "ICHPC/pbs-hook/submission-hook/cx2/submit.py": (
        [
            "-l select=4:ncpus=24:mem=1gb -l walltime=1:00:00",
            "-l select=4:ncpus=16:mpiprocs=4 -l walltime=50:00:00",
            "-l select=4:ncpus=16:ompthreads=4 -l walltime=50:00:00",
            "-q express -l select=1:ncpus=24:mpiprocs=5:ompthreads=5 -l walltime=10",
        ],
        None,
    ),
    "ICHPC/pbs-hook/submission-hook/cx1/v0/submit.py": (
        ["-l select=2:ncpus=1:ngpus=1 -l walltime=10", "-q interactive -l select=1:ncpus=1 -l walltime=10"],
        None,
    ),
    "ICHPC/pbs-hook/submission-hook/cx1/v1/noalter-hook.py": (NO_ALTERING, None),
    "ICHPC/pbs-hook/permitted_groups/group_acl.py": ([], None),
    "Azure/cyclecloud-pbspro/specs/default/chef/site-cookbooks/pbspro/files/default/submit_hook.py": (
        [],
        None,
    ),
    "kulhanek/openpbs.hooks/hooks/hook_normalize_job_mpiomp.py": (
        ["-l select=1:ncpus=4:npus_per_core=2", "-l select=1:smt=true+1:smt=false"],
        None,
    ),
    "kulhanek/openpbs.hooks/hooks/hook_normalize_job_gpucap.py": (
        [
            "-l select=1:ngpus=1:gpu_cap=compute_86",
            "-l select=1:ngpus=1:gpu_cap=compat[sm_80]",
            "-l select=1:gpu_cap=exact[]",
            "qalter -l select=1:gpu_cap=compute_70 {job}",
        ],
        "hook_discovery_gpus.json",
    ),
    "matsuolab/openpbs-gpu-system/hooks/test_hook.py": (NO_ALTERING, None),
}
COMPARED = ("queue", "Hold_Types", "Job_Name", "Resource_List", "schedselect")


def observe(cluster, hook, config, attempt):
    """The verdict, the changes, the log, the reply, and the job as it ends up."""
    job = cluster.run("qsub -h -- /bin/true").stdout.strip() if "{job}" in attempt else None
    command = attempt.format(job=job) if job else f"qsub {attempt} -- /bin/true"
    try:
        result = cluster.try_hook(hook, command, config=config)
    except HookFailed as failure:
        result = failure.result
    job = job or result.reply.stdout.strip()
    status = json.loads(cluster.run(f"qstat -f -F json {job}").stdout)["Jobs"][job] if job else {}
    seen = {
        **vars(result),
        "traceback": result.traceback.splitlines()[-1:],
        "reply": (result.reply.returncode, result.reply.stderr),
        "job": {name: status.get(name) for name in COMPARED},
    }
    text = json.dumps(seen).replace(str(cluster.home), "PBS_HOME")
    return json.loads(re.sub(rf"\d+\.{cluster.name}|0x[0-9a-f]+", "ID", text))


@pytest.mark.allow_hook_failures  # Some log a traceback with a refusal. The logs are compared.
@pytest.mark.parametrize("script", HOOKS)
def test_same_as_on_a_real_server(real_cluster, script):
    if "FAKEPBS_PUBLIC_HOOKS" not in os.environ:
        pytest.skip("FAKEPBS_PUBLIC_HOOKS names no folder")
    hook = Path(os.environ["FAKEPBS_PUBLIC_HOOKS"], script)
    attempts, config = HOOKS[script]
    config = config and hook.with_name(config)
    with Cluster(real_cluster.name, isolated_hooks=True) as fake:
        for cluster in (fake, real_cluster):
            cluster.run("qmgr -c 'set server scheduling=false'")
            for queue in QUEUES.split():
                cluster.run(f"qmgr -c 'create queue {queue} queue_type=execution,enabled=true'")
            for name, (kind, flags) in RESOURCES.items():
                cluster.add_resource(name, kind, flags)
        for attempt in SUBMISSIONS + attempts:
            assert observe(fake, hook, config, attempt) == observe(real_cluster, hook, config, attempt), (
                attempt
            )
