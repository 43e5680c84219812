"""Sizes a reservation, and tells whether it pays for what a job in it asks for.

PBS limits such jobs only in the resources that the reservation asked for. Of any other, such as its nodes'
gpus, they may take all there is.
"""

from pbslife.rules import whole_nodes
from pbslife.rules.resources import IN_CHUNKS, largest
from pbslife.rules.sizing import Need, need_in
from pbslife.rules.traits import Traits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.rules.pricing import Policy
    from pbslife.rules.server_settings import ServerSettings, Texts

_ANY_NUMBER = 2**20
"""How many jobs that ask for no cpu fit into a reservation."""


def reserved_need(server: "ServerSettings", resources: "Texts", nodes: "str | None" = None) -> Need:
    """Once an exclusive reservation has its `nodes`, their real size replaces the largest it could get."""
    need = need_in(dict(resources, place="free") if nodes else resources, server.queue(""), server)
    need.is_reservation, need.exec_vnode = True, nodes or ""
    if nodes:
        need.amounts = dict(need.amounts, nodect=whole_nodes.host_count(nodes, server))
        need.amounts = largest(need.amounts, whole_nodes.taken(nodes, resources.get("place", ""), server))
    return need


def unbooked(need: Need, reserved: Need, policy: "Policy", server: "ServerSettings") -> "list[str]":
    """The priced resources that `need` asks for, and the reservation does not."""
    asked, booked = Traits(need, server), Traits(reserved, server)
    return [name for name in sorted(policy.bookable) if asked.asks_for(name) and not booked.asks_for(name)]


def refusal(job: Need, reserved: Need, policy: "Policy", server: "ServerSettings") -> "str | None":
    """A job may not run in a reservation that would cost more if it had asked for enough to fill it so."""
    lacking, asked = unbooked(job, reserved, policy, server), Traits(job, server)
    if not lacking:
        return None
    cpus = job.amounts["ncpus"]
    number = max(reserved.amounts["ncpus"] // cpus, 1) if cpus else _ANY_NUMBER
    chunks = [f'{number * count}:{name}="{text}"' for name in lacking for count, text in asked.texts(name)]
    # An exclusive reservation has its nodes' amounts without asking for them.
    added = {name: number * job.amounts.get(name, 0) for name in IN_CHUNKS if not reserved.amounts.get(name)}
    full = Need(
        queue="",
        amounts=dict(reserved.amounts, **added),
        walltime_seconds=reserved.walltime_seconds,
        resources=dict(reserved.resources, select="+".join([reserved.resources.get("select", "1"), *chunks])),
        exec_vnode=reserved.exec_vnode,
    )
    full.is_reservation = True
    paid, due = (policy.costs([need], server)[0] for need in (reserved, full))
    if due.hourly <= (paid.hourly if paid.unit == due.unit else 0):
        return None
    return (
        f"the reservation {job.queue} does not pay for the {' and '.join(lacking)} that this job asks for. "
        "Run the job in another queue, or make a reservation that asks for the same."
    )
