"""What users do. PBS or the bank may refuse any of it; the oracle knows what came of it."""

from tests.whole_site import promises
from tests.whole_site.oracle import account_of
from tests.whole_site.site import QUEUES, USERS


def submit(site, more="", user=None, is_for_peer=False):
    chance = site.chance
    user = user or chance.choice(USERS)
    minutes = chance.choice([5, 10, 20, 40])
    # Some run into their walltime, and some fail.
    script = f"sleep {chance.randint(1, minutes * 70)}; exit {chance.choice([0, 0, 0, 3])}"
    options = f"-N {site.new_name()} {_account(site, user, '-A ')} -l walltime=00:{minutes:02}:00"
    more = more or f"-q {chance.choice(['workq', 'workq', 'dear', 'router'])} {_size(chance)}"
    return site.pbs(user, f"qsub {options} {more} -- /bin/sh -c '{script}'", is_for_peer)


def _account(site, user, option):
    """Mostly one of the user's, in any case of letters; else none, a stranger's or one that is not known."""
    chance = site.chance
    name = chance.choice(site.books.accounts_of(user) * 12 + [*site.books.accounts, "typo", "", "", "", ""])
    return name and option + chance.choice([str.lower, str.upper, str.title])(name)


def _select(chance):
    extra = chance.choice(["", "", ":mem=2gb", ":ngpus=1"])
    return f"-l select={chance.choice([1, 1, 2, 3])}:ncpus={chance.choice([1, 2, 4, 8])}{extra}"


def _size(chance):
    return (
        f"{_select(chance)} -l place={chance.choice(['free', 'free', 'scatter', 'scatter', 'scatter:excl'])}"
    )


def submit_array(site):
    submit(site, f"-J 1-{site.chance.randint(2, 9)} -l select=1:ncpus={site.chance.choice([2, 4, 8])}")


def submit_for_later(site):
    wait = site.chance.choice(["-h", f"-a {site.stamp(site.chance.randint(60, 1800))}"])
    submit(site, f"{wait} {_size(site.chance)}")


def submit_forged_record(site):
    site.pbs("alice", f"""qsub -N {site.new_name()} -A 'x" user=bob' -l walltime=00:01:00 -- /bin/true""")


def meet_sites_hook(site):
    site.hooks.meet()


def some_job(site, states, wanted=lambda job: True):
    found = [job for job in site.oracle.live_jobs(states) if wanted(job)]
    return site.chance.choice(found) if found else None


def _asker(site, job):
    """Now and then a stranger, whose request reaches the hooks before PBS refuses it."""
    return site.chance.choice([job.owner] * 8 + ["root", site.chance.choice(USERS)])


def alter(site):
    chance = site.chance
    if job := some_job(site, "QHWBR", lambda job: not job.parent):
        walltime = f"-l walltime=00:{chance.choice([3, 15, 30, 55]):02}:00"
        change = chance.choice([walltime, walltime, _select(chance), _account(site, job.owner, "-A ")])
        site.pbs(_asker(site, job), f"qalter {change or '-N ' + site.new_name()} {job.id}")


def move(site):
    if job := some_job(site, "QHW"):
        queues = [*QUEUES, *(one.queue.name for one in site.oracle.reservations() if one.owner == job.owner)]
        site.pbs(_asker(site, job), f"qmove {site.chance.choice(queues)} {job.id}")


def move_to_peer(site):
    if job := some_job(site, "QHW", lambda job: not job.array):
        site.pbs(job.owner, f"qmove workq@venus {job.id}")


def fetch_from_peer(site):
    """The peer runs nothing. Its jobs were submitted there, or have been here before."""
    if not site.peer.server.jobs or site.chance.random() < 0.3:
        submit(site, f"-q workq@venus {_size(site.chance)}", is_for_peer=True)
    job = site.chance.choice(list(site.peer.server.jobs.values()))
    site.pbs(job.owner, f"qmove {site.chance.choice(QUEUES)}@mars {job.id}@venus", is_for_peer=True)


def hold(site):
    if job := some_job(site, "QWB"):
        site.pbs(job.owner, f"qhold {job.id}")


def release(site):
    if job := some_job(site, "HB", lambda job: "u" in job.holds):
        site.pbs(job.owner, f"qrls {job.id}")


def delete(site):
    if job := some_job(site, "QHWBRS"):
        site.pbs(_asker(site, job), f"qdel {job.id}")


def delete_range(site):
    if job := some_job(site, "QHB", lambda job: job.array):
        first = site.chance.choice(job.array.indices)
        site.pbs(job.owner, "qdel " + job.id.replace("[]", f"[{first}-{first + site.chance.randint(1, 4)}]"))


def release_node(site):
    """Not in a run that has seen the clock step: only MoM's last poll then tells when, within two minutes."""
    job = some_job(site, "R", lambda job: len(_hosts(job)) > 1 and job.run not in site.stepped_runs)
    if job and _hosts(job)[0] not in site.cluster.server.stopped_moms:
        site.shrunk_jobs.add(job.id)
        site.pbs(job.owner, f"pbs_release_nodes -j {job.id} {site.chance.choice([_hosts(job)[-1], '-a'])}")


def _hosts(job):
    return list(dict.fromkeys(share.node.name for chunk in job.run.allocation for share in chunk))


def swap(site):
    """qorder, which has no hook and no record. A job in a reservation is the likeliest first of the two."""
    first = some_job(site, "QHW", lambda job: job.queue.reservation) or some_job(site, "QHW")
    second = first and some_job(site, "QHW", lambda job: job.queue is not first.queue)
    if second:
        homes = {job: job.queue.reservation for job in (first, second)}
        site.pbs(first.owner if first.owner == second.owner else "root", f"qorder {first.id} {second.id}")
        for job, home in homes.items():
            if home and not job.queue.reservation:
                site.oracle.swapped_out[job.id] = account_of(home)
                if site.collector and site.hooked and site.books.mode == "enforce":
                    promises.a_swapped_job_is_judged(site, job)


def reserve(site, repeat=""):
    chance = site.chance
    user = chance.choice(USERS)
    window = f"-R {site.stamp(chance.randint(60, 1200))} -D {chance.choice([600, 1200, 2400])}"
    account = _account(site, user, "-W Account_Name=")
    site.pbs(user, f"pbs_rsub -N {site.new_name()} {window} {_size(chance)} {account} {repeat}")


def reserve_hourly(site):
    reserve(site, f"-r 'FREQ=HOURLY;COUNT={site.chance.randint(2, 3)}'")


def _some_reservation(site):
    found = [one for one in site.oracle.reservations() if one.owner in USERS]
    return site.chance.choice(found) if found else None


def submit_to_reservation(site):
    if one := _some_reservation(site):
        submit(
            site, f"-q {one.queue.name} -l select=1:ncpus=1 {site.chance.choice(['', '', '-h'])}", one.owner
        )


def alter_reservation(site):
    if (one := _some_reservation(site)) and not one.is_standing:
        site.pbs(one.owner, f"pbs_ralter -D {site.chance.choice([900, 1500, 3000])} {one.id}")


def delete_reservation(site):
    if one := _some_reservation(site):
        site.pbs(one.owner, f"pbs_rdel {one.id}")


ACTIONS = {
    submit: 20,
    submit_array: 5,
    submit_for_later: 5,
    submit_forged_record: 1,
    meet_sites_hook: 3,
    alter: 8,
    move: 4,
    move_to_peer: 2,
    fetch_from_peer: 3,
    hold: 2,
    release: 4,
    delete: 3,
    delete_range: 3,
    release_node: 6,
    swap: 4,
    reserve: 4,
    reserve_hourly: 2,
    submit_to_reservation: 6,
    alter_reservation: 2,
    delete_reservation: 1,
}
"""Each with its weight."""


def act(site):
    [action] = site.chance.choices(list(ACTIONS), ACTIONS.values())
    action(site)
