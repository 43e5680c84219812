"""The request that the gate is judging, with its requestor's rights and the snapshot to judge it by."""

from pbslife.hook.gate import access, spending, tally
from pbslife.hook.gate.snapshot import NEVER
from pbslife.rules import pricing, sizing
from pbslife.rules.names import RESOURCE_PREFIX, SERVER_DAEMONS
from pbslife.rules.server_settings import under
from pbslife.rules.values import account_named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.snapshot import AccountFigures, Snapshot, Standing
    from pbslife.hook.request import HookRequest
    from pbslife.rules.server_settings import Texts


class Admission:
    def __init__(self, request: "HookRequest", snapshot: "Snapshot") -> None:
        self.request, self.snapshot, self.now = request, snapshot, request.time
        self.settings, self.rates = snapshot.settings, snapshot.rates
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

    def price(self, need: sizing.Need) -> int:
        return pricing.need_price(need, self.rates)

    def member_lineage(self, name: "str | None", user: str, option: "str | None" = None) -> "list[Standing]":
        self.refuse_stranger()
        return spending.member_lineage(self.snapshot, name, user, self.now, option)

    def count(
        self,
        lineage: "list[Standing]",
        kind: str,
        user: str,
        *,
        added: int,
        total: int,
        job_id: "str | None" = None,
        starts: "str | None" = None,
    ) -> None:
        """Add the request to the tally. Call this last, when nothing can refuse the request any more."""
        request = self.request
        # Starting from the clock keeps serial numbers rising even if the tally's files were lost.
        at_least = max(int(self.now * 1e6), *(one.account.serial + 1 for one in lineage))
        subject = job_id if kind == tally.RESERVE else request.subject
        place = f"{int(self.now)}\t{request.day}\t{request.log_bytes}"
        rest = f"{min(total, NEVER)}\t{place}\t{kind}\t{user}\t{subject or ''}"
        self.snapshot.tally.append(
            at_least, max(added, 0), rest, [one.account.key for one in lineage], starts
        )


def resources_of(attributes: "Texts") -> "dict[str, str]":
    return under(RESOURCE_PREFIX, attributes)


def owner_of(attributes: "Texts") -> str:
    return (attributes.get("Job_Owner") or attributes.get("Reserve_Owner", "")).partition("@")[0]


def user_of(attributes: "Texts") -> str:
    """The user that a job runs as. The accounting log names this user, who must belong to the account."""
    return attributes.get("euser") or owner_of(attributes)
