"""The request that the gate is judging, with its requestor's rights and the snapshot to judge it by."""

from pbslife.hook.gate import access, spending, tally
from pbslife.hook.gate.snapshot import NEVER
from pbslife.rules.names import RESOURCE_PREFIX, SERVER_DAEMONS
from pbslife.rules.server_settings import under
from pbslife.rules.values import account_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.snapshot import AccountFigures, Snapshot
    from pbslife.hook.request import HookRequest
    from pbslife.rules.pricing import Cost
    from pbslife.rules.server_settings import Texts
    from pbslife.rules.sizing import Need


class Admission:
    def __init__(self, request: "HookRequest", snapshot: "Snapshot", is_enforced: bool) -> None:
        self.request, self.snapshot, self.now = request, snapshot, request.time
        self.settings, self.prices = snapshot.settings, snapshot.prices
        self.is_enforced = is_enforced
        """If not, the gate only notes what it would have refused, and fills in a new request's account."""
        self.is_by_stranger = False
        """Whether the requestor seems to have no right to do this. The request may then add no cost."""

    @property
    def is_by_manager(self) -> bool:
        """Whether PBS lets the requestor change anyone's job or reservation."""
        user, host = self.request.submitter, self.request.requestor_host
        return user in ("root", *SERVER_DAEMONS) or access.is_manager(self.settings.attributes, user, host)

    def is_trusted_by(self, user: str) -> bool:
        """Whether the requestor is that user, a manager, or someone whom the user's .rhosts names."""
        requestor = self.request.submitter
        return requestor == user or self.is_by_manager or access.trusts(user, requestor)

    def may_change_job(self, job: "Texts") -> bool:
        owner = owner_of(job)
        if self.request.requestor == owner or self.is_by_manager:
            return True
        # With flatuid, PBS does not look at .rhosts for this.
        return not self.request.pbs.server().flatuid and self.is_trusted_by(owner)

    def may_see(self, account: "AccountFigures") -> bool:
        return account.has_member(self.request.submitter) or self.is_by_manager

    def refuse_stranger(self) -> None:
        """Call this before checking a balance. Even a yes or a no lets a stranger work out the figure."""
        if self.is_by_stranger:
            raise spending.RefusedError(
                "Unauthorized Request: this would spend another user's hours. Ask that user or a manager."
            )

    def account_of(self, job: "Texts") -> "str | None":
        return account_named(job.get(self.snapshot.attribute))

    def cost(self, need: "Need") -> "Cost":
        return self.prices.cost(need, self.now)

    def is_fallback(self, queue: str, unit: str) -> bool:
        return self.settings.is_behind(queue, self.prices.unit(unit, self.now).fallback_queue)

    def member_lineage(
        self, name: "str | None", user: str, option: "str | None" = None
    ) -> "list[AccountFigures]":
        self.refuse_stranger()
        return spending.member_lineage(self.snapshot, name, user, option)

    def funds(self, lineage: "list[AccountFigures]", user: str, unit: "str | None" = None) -> spending.Funds:
        return spending.Funds(
            self.snapshot, lineage, user, unit or self.prices.at(self.now).main_unit, self.now
        )

    def check_other_units(
        self,
        lineage: "list[AccountFigures]",
        user: str,
        costs: "list[Cost]",
        number: int,
        *,
        queue: "str | None" = None,
        noun: str = "subjobs",
    ) -> None:
        """A request must be covered in each unit that its queue and nodes could yet make it pay in."""
        for cost in costs[1:]:
            if not cost.amount:
                break
            funds = self.funds(lineage, user, cost.unit)
            wanted = f"this request may need {{}} ({spending.need_text(cost.need, number, noun)})"
            funds.may_use_pass = False
            funds.check(cost.amount * number, wanted, "Name its queue or kind of node", queue=queue)

    def count(
        self,
        funds: spending.Funds,
        kind: str,
        *,
        added: int,
        total: int,
        job_id: "str | None" = None,
        starts: "str | None" = None,
    ) -> None:
        """Add the request to the tally. Call this last, when nothing can refuse the request any more."""
        request, accounts = self.request, [one.account for one in funds.standings]
        # Starting from the clock keeps serial numbers rising even if the tally's files were lost.
        at_least = max([int(self.now * 1e6)] + [one.serial + 1 for one in accounts])
        subject = job_id if kind == tally.RESERVE else request.subject
        place = f"{int(self.now)}\t{request.day}\t{request.log_bytes}"
        self.snapshot.tally.append(
            at_least,
            min(max(added, 0), NEVER),
            f"{min(total, NEVER)}\t{place}\t{kind}\t{funds.user}\t{subject or ''}",
            user=funds.user,
            accounts=[one.key for one in accounts],
            unit=funds.unit.name,
            pass_number=funds.pass_number,
            starts=starts,
        )


def resources_of(attributes: "Texts") -> "dict[str, str]":
    return under(RESOURCE_PREFIX, attributes)


def owner_of(attributes: "Texts") -> str:
    return (attributes.get("Job_Owner") or attributes.get("Reserve_Owner", "")).partition("@")[0]


def user_of(attributes: "Texts") -> str:
    """The user that a job runs as. The accounting log names this user, who must belong to the account."""
    return attributes.get("euser") or owner_of(attributes)
