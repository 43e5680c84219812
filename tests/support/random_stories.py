"""Seeded random stories for `mom_stories`: a job, a hook that looks and acts, and a user who interferes."""

import random

HOSTS = ("mars1", "mars2", "mars")
VERDICTS = [
    "e.reject('no')",
    "e.reject()",
    "1 / 0",
    "j.rerun()",
    "j.delete()",
    "j.rerun(); e.reject('again')",
    "j.delete(); e.reject('never')",
    "j.Hold_Types = pbs.hold_types('s'); j.rerun(); e.reject('held')",
    "e.accept()",
]
CHANGES = [
    "v.state = pbs.ND_OFFLINE; v.comment = 'sick in ' + ev",
    "v.comment = 'seen'",
    "v.resources_available['site_n'] = 7",
    "v.resources_available['site_a'] = 'x,y'",
    "j.Variable_List['SCRATCH'] = '/scratch'",
    "j.resources_used['site_z'] = pbs.size('5mb')",
    "j.resources_used['site_f'] = 0.5",
]
LOOKS = [
    "j.job_state, j.Exit_status, j.run_count",
    "j.in_ms_mom(), sorted(e.vnode_list)",
    "j.Resource_List, j.exec_vnode",
    "j.Variable_List.get('SCRATCH'), j.resources_used['site_z']",
    "j.euser, j.queue, j.Account_Name, j.array_index",
    "e.vnode_list[host].resources_assigned",
]
INTERFERENCE = [
    ["qdel JOB"],
    ["qrerun JOB"],
    ["qsig -s TERM JOB"],
    ["qsig -s suspend JOB", "wait 1", "qsig -s resume JOB"],
    ["pbs_release_nodes -j JOB -a"],
]
OVER = "until job_state = [FH]|Not Running: (Insufficient|Not enough)"


def story(seed):
    chance = random.Random(seed)
    pick = chance.choice
    hosts = HOSTS[: pick([1, 1, 2, 2, 3])]
    select = "+".join(f"1:ncpus={pick([1, 2])}{pick(['', ':mem=50mb'])}:vnode={host}" for host in hosts)
    is_array = chance.random() < 0.15
    is_disturbed = not is_array and chance.random() < 0.35
    extras = (
        "-J 1-2 -Wmax_run_subjobs=1" if is_array else pick(["", "", "-A physics", "-lwalltime=5:00", "-r y"])
    )
    program = "/bin/sleep 10" if is_disturbed else f"/bin/sh -c 'sleep 2; exit {pick([0, 0, 3])}'"
    steps = [f"qsub -lselect={select} {extras} -- {program}"]
    steps += ["until substate = 42", *pick(INTERFERENCE)] if is_disturbed else []
    events = ["epilogue", "end", "preterm"] if is_disturbed else ["begin", "prologue", "launch", "epilogue"]
    lines = ["v = e.vnode_list[host]", f"say({pick(LOOKS)})"]
    if chance.random() < 0.4:
        lines += [f"if ev == '{pick(['prologue', 'epilogue'])}': j.resources_used['site_n'] = len(ev)"]
    act = "; ".join([*chance.sample(CHANGES, pick([0, 1, 1])), pick(VERDICTS)])
    lines += [f"if first and ev == '{pick(events)}' and host == '{pick(hosts)}': {act}"]
    settings = pick([[], [], ["fail_action=offline_vnodes"]])
    return {"name": f"random-{seed}", "code": "\n".join(lines), "settings": settings, "steps": [*steps, OVER]}
