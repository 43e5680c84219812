"""An exechost_periodic hook: takes a sick node offline, and brings it back when it is well again.

The server must have the resource ngpus.
"""

import os
import shutil
import subprocess

import pbs

SCRATCH = "/scratch"
LEAST_FREE_GB = 10
TIMEOUT_SECONDS = 10
MARK = "health check: "


def scratch_problem() -> "str | None":
    if not os.path.ismount(SCRATCH):
        return f"{SCRATCH} is not mounted"
    free_gb = shutil.disk_usage(SCRATCH).free >> 30
    return f"{SCRATCH} has {free_gb} GB free" if free_gb < LEAST_FREE_GB else None


def gpu_problem(expected: int) -> "str | None":
    try:
        listing = subprocess.check_output(["nvidia-smi", "-L"], timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return "nvidia-smi hangs"
    except (OSError, subprocess.CalledProcessError):
        return "nvidia-smi fails"
    found = sum(line.startswith(b"GPU ") for line in listing.splitlines())
    return f"{found} of {expected} GPUs answer" if found < expected else None


name = pbs.get_local_nodename()
# Only the server knows the vnode's state, but only changes to the event's vnode count.
known, vnode = pbs.server().vnode(name), pbs.event().vnode_list[name]
if known is None:
    raise LookupError(f"the server has no vnode {name}")
gpus = known.resources_available["ngpus"]
problem = scratch_problem() or (gpus and gpu_problem(gpus))
is_offline = (known.state or 0) & pbs.ND_OFFLINE
is_ours = (known.comment or "").startswith(MARK)

# A node that an administrator took offline is left alone.
if problem and (is_ours or not is_offline):
    vnode.state = pbs.ND_OFFLINE
    vnode.comment = MARK + problem
elif is_ours and not problem:
    vnode.state = pbs.ND_FREE
    vnode.comment = None
