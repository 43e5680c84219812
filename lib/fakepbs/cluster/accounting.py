"""The accounting log's records, field for field as PBS writes them. Nothing is escaped."""

from collections.abc import Mapping

from fakepbs.cluster.attributes import status
from fakepbs.cluster.state.model import Job, Reservation, Run
from fakepbs.cluster.state.server import Server


def write(server: Server, kind: str, subject: str, text: str) -> None:
    server.logs.accounting.write(f"{kind};{subject};{text}")


def requested(server: Server, kind: str, subject: str, user: str, more: str = "") -> None:
    write(server, kind, subject, f"requestor={server.at_host(user)}{more}")


def _quoted(value: str) -> str:
    if value.startswith(("'", '"')):
        return value  # PBS assumes that it is quoted already, even if the quote is not closed.
    if '"' in value:
        return f"'{value}'"
    return f'"{value}"' if " " in value or "," in value or "'" in value else value


def _fields(pairs: Mapping[str, str]) -> str:
    return "".join(f"{name}={_quoted(value)} " for name, value in pairs.items())


def _identity(job: Job, *, with_reservation: bool = True) -> str:
    attributes = job.attributes
    text = f"user={attributes['euser']} group={attributes['egroup']} "
    if "Account_Name" in attributes:
        text += f'account="{attributes["Account_Name"]}" '
    project = attributes["project"]
    text += f'project="{project}" ' if " " in project else f"project={project} "
    text += f"jobname={attributes['Job_Name']} queue={job.queue.name} "
    reservation = job.submitted_to
    if reservation and with_reservation:
        text += f"resvname={reservation.attributes['Reserve_Name']} resvID={reservation.id} "
    return (
        text + f"ctime={attributes['ctime']} qtime={attributes['qtime']} etime={attributes.get('etime', 0)} "
    )


def _where(job: Job) -> str:
    return "".join(
        f"{name}={job.attributes[name]} " for name in ("exec_host", "exec_vnode") if name in job.attributes
    )


def _indices(job: Job) -> str:
    return f"array_indices={job.attributes['array_indices_submitted']} " if job.array else ""


def _resources(job: Job) -> str:
    unknown = {} if "select" in job.resources.defaulted else job.unknown_resources
    return _fields(status.resource_list(job.resources) | unknown)


def queued(server: Server, job: Job) -> None:
    depend = f"depend={status.depend_text(server, job.depend)} " if job.depend else ""
    identity = _identity(job, with_reservation=job.run is None)
    write(server, "Q", job.id, identity + _where(job) + depend + _indices(job) + _resources(job))


def started(server: Server, job: Job) -> None:
    text = f"{_identity(job)}start={job.attributes['stime']} {_where(job)}{_indices(job)}{_resources(job)}"
    write(server, "S", job.id, text + (_assigned(server, job, job.run) if job.run else ""))


def _phase(job: Job) -> str:
    return f"{_identity(job)}start={job.attributes['stime']} {_where(job)}{_resources(job)}"


def phase_began(server: Server, job: Job, run: Run) -> None:
    """Write the `c` record that follows a release of nodes. Its start is still the run's start."""
    write(server, "c", job.id, _phase(job) + _assigned(server, job, run))


def pruned(server: Server, job: Job, run: Run) -> None:
    """Write the `s` record of a job that a hook has made smaller as it started."""
    write(server, "s", job.id, _phase(job) + _assigned(server, job, run))


def phase_ended(server: Server, job: Job, kind: str, used: Mapping[str, str]) -> None:
    """Write `u` when nodes are released, or `e` at the end of a run that released some."""
    counts = f"session={job.attributes['session_id']} run_count={job.attributes['run_count']} "
    usage = "".join(f" resources_used.{name}={value}" for name, value in used.items())
    write(server, kind, job.id, _phase(job) + counts + usage)


def _assigned(server: Server, job: Job, run: Run) -> str:
    """The resource_assigned fields. An exclusive job is assigned all that its nodes have."""
    shares = [share for chunk in run.allocation for share in chunk]
    terms: dict[str, list[tuple[int, str]]] = {}
    if job.resources.place.exclusive:
        for node in {share.node: None for share in shares}:
            for name in filter(node.capacity.get, node.capacity):
                terms.setdefault(name, []).append((1, node.settings.group("resources_available")[name]))
    else:
        for share in shares:
            for name in filter(share.amounts.get, share.amounts):
                terms.setdefault(name, []).append(
                    (1, server.resources[name].format_amount(share.amounts[name]))
                )
    return "".join(
        f"resource_assigned.{name}={server.resources[name].total(parts)} "
        for name, parts in sorted(terms.items())
    )


def ended(server: Server, job: Job, kind: str) -> None:
    """Write `E` for a job that is over, or `R` for a run that will be repeated."""
    attributes = job.attributes
    used = "".join(f"resources_used.{name}={value} " for name, value in job.used.items())
    eligible = (
        f"eligible_time={attributes['eligible_time']} "
        if server.settings.is_on("eligible_time_enable")
        else ""
    )
    write(
        server,
        kind,
        job.id,
        f"{_phase(job)}session={attributes.get('session_id', 0)} end={server.clock.seconds} "
        f"Exit_status={attributes.get('Exit_status', 0)} {used}{eligible}"
        f"run_count={attributes.get('run_count', 0)}",
    )


def suspended(server: Server, job: Job, run: Run) -> None:
    """Until MoM has reported usage, as it does after a hook, PBS writes uninitialised memory here."""
    used = status.usage(job, run, server.clock.steady) if run.reported else {}
    text = "".join(f"resources_used.{name}={value} " for name, value in used.items())
    write(server, "z", job.id, text or "\udca3\udce9\x14")


def altered(server: Server, job: Job, changes: Mapping[str, str | None]) -> None:
    fields = (
        f"{name}=UNSET" if value is None else f'{name}="{value}"' if " " in value else f"{name}={value}"
        for name, value in changes.items()
    )
    write(server, "a", job.id, " ".join(fields))


def confirmed(server: Server, reservation: Reservation, requestor: str) -> None:
    current = reservation.current
    text = f"requestor={requestor} start={current.start} end={current.end} "
    text += f"nodes={status.exec_vnode(server, current.allocation)}"
    if reservation.is_standing:
        text += f" count={reservation.attributes['reserve_count']}"
    write(server, "Y", reservation.id, text)


def began(server: Server, reservation: Reservation) -> None:
    attributes, current = reservation.attributes, reservation.current
    account = f"account={attributes['Account_Name']} " if "Account_Name" in attributes else ""
    lists = ("Authorized_Users", "Authorized_Groups", "Authorized_Hosts")
    write(
        server,
        "B",
        reservation.id,
        f"owner={attributes['Reserve_Owner']} name={attributes['Reserve_Name']} {account}"
        f"queue={reservation.queue.name} ctime={attributes['ctime']} start={current.start} end={current.end} "
        f"duration={current.end - current.start} "
        + (f"nodes={status.reserved_nodes(server, current)} " if any(current.allocation) else "")
        + "".join(f"{name}={attributes[name]} " for name in lists if name in attributes)
        + _fields(status.reservation_resources(reservation)),
    )
