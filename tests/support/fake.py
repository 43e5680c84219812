"""Short ways to submit to a fake cluster and to read what it did."""

import time


def submit(cluster, options="", seconds=600, user="alice"):
    reply = cluster.run(f"qsub {options} -- /bin/sleep {seconds}", user=user)
    assert reply.returncode == 0, reply.stderr
    return reply.stdout.strip()


def qmgr(cluster, *directives):
    for directive in directives:
        reply = cluster.run(["qmgr", "-c", directive])
        assert reply.returncode == 0, reply.stderr


def attributes(cluster, name):
    """Of a job or a reservation."""
    reply = cluster.run(f"pbs_rstat -f {name}" if name[0] in "RSM" else f"qstat -fw {name}")
    return dict(line.strip().split(" = ", 1) for line in reply.stdout.splitlines() if " = " in line)


def states(cluster):
    """The state letters of all jobs and subjobs, in order."""
    return "".join(line.split()[4] for line in cluster.run("qstat -t").stdout.splitlines()[2:])


def records(cluster, kind):
    logs = sorted(cluster.home.glob("server_priv/accounting/*"))
    lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()]
    return [line[20:] for line in lines if line[20:22] == f"{kind};"]


def later(cluster, seconds):
    """A time as qsub -a and pbs_rsub take it."""
    return time.strftime("%Y%m%d%H%M.%S", time.localtime(cluster.now + seconds))
