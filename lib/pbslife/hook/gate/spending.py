"""Who may spend from an account, and how much. The gate and the collector decide by these same rules."""

from pbslife.hook.gate.snapshot import EXPIRED, IN_FORCE, Standing
from pbslife.rules.pricing import UNITS_PER_HOUR, price, with_others
from pbslife.rules.resources import size_text, usage
from pbslife.rules.values import duration_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.snapshot import AccountFigures, Snapshot
    from pbslife.rules.pricing import Cost
    from pbslife.rules.sizing import Need

HOLD_COMMENT = "Held by the allocation bank"
"""Begins the comment of each job that the bank holds."""
HOLD_VARIABLE = "PBSLIFE_HELD"
"""Set in a job that the gate holds, since qhold overwrites a comment and a server restart clears it."""

_OPTIONS = {"Account_Name": "-A NAME", "project": "-P NAME"}
_LONGEST_NAME_SHOWN = 64


class RefusedError(Exception):
    """Its message is for the user, and gives the numbers and the next step."""

    def without_figures(self) -> str:
        return str(self)


class ShortfallError(RefusedError):
    """Its message gives a balance, which only the members of `account` may see."""

    def __init__(self, message: str, account: "AccountFigures", fallback: "str | None" = None) -> None:
        super().__init__(message)
        self.account, self.fallback = account, fallback
        """The queue in which the policy would let a job run all the same."""

    def without_figures(self) -> str:
        return f"{self.account.name} does not cover this request. Ask for less, or ask one of its members."


def member_lineage(
    snapshot: "Snapshot", name: "str | None", user: str, option: "str | None" = None
) -> "list[AccountFigures]":
    """Return the account and its ancestors, or refuse if the user is no member. No refusal gives a figure."""
    lineage = snapshot.lineage(name or "")
    if lineage and lineage[0].has_member(user):
        return lineage
    option = option or _OPTIONS[snapshot.attribute]
    advice = f"name one of yours with {option}; `sbank balance statement` lists them."
    if name is None:
        raise RefusedError(f"{user} has no default account. Ask an administrator for one, or {advice}")
    if not lineage:
        shown = "".join(filter(str.isprintable, name[:_LONGEST_NAME_SHOWN]))
        raise RefusedError(f"there is no account '{shown}'. Check the spelling, or {advice}")
    raise RefusedError(f"{user} is not a member of {lineage[0].name}. Ask to be added, or {advice}")


def check_bounded(need: "Need") -> None:
    if not need.walltime_seconds:
        option = "max_walltime" if need.shrinks else "walltime"
        raise RefusedError(
            f"this job has no {option}, so nothing bounds its cost. Give it one with -l {option}=HH:MM:SS."
        )


class Funds:
    """What one member may spend of one unit, in an account and its ancestors, for one request."""

    def __init__(
        self, snapshot: "Snapshot", lineage: "list[AccountFigures]", user: str, unit: str, now: float
    ) -> None:
        self.user, self.unit, self._now = user, snapshot.prices.unit(unit, now), now
        self._settings = snapshot.settings
        self.standings = [Standing(account, unit, snapshot.tally, now) for account in lineage]
        self.left_of_cap = self.standings[0].left_of_cap(user)
        self.pass_number: int | None = None
        """The pass that the request needs."""
        self.may_use_pass = True
        self._asked = 0

    def check_job(self, cost: "Cost", number: int, queue: "str | None") -> None:
        """Refuse a new job for `queue` unless it is covered. An array has `number` subjobs of that cost."""
        check_bounded(cost.need)
        if not self._plainly_covers(cost.amount * number):
            wanted = f"this job needs {{}} ({need_text(cost.need, number)})"
            self.check(cost.amount * number, wanted, smaller_job(cost), queue=queue)

    def _plainly_covers(self, amount: int) -> bool:
        """Nearly every job is, and this spares the server the wording of a refusal."""
        for one in self.standings:
            if one.state != IN_FORCE or amount > one.available:
                return False
        return self.left_of_cap is None or amount <= self.left_of_cap

    def check(
        self, amount: int, wanted: str, advice: str, *, when: str = "", queue: "str | None" = None
    ) -> None:
        """Refuse an amount that is not covered. `wanted` has `{}` for it, and `when` dates the figures.

        `queue` is that of a job, which the fallback queue excuses. A reservation checks each of its dates.
        """
        self._asked += amount
        refusal = (
            self._expiry() or self._over_cap(wanted, advice) or self._shortfall(amount, wanted, advice, when)
        )
        is_excused = isinstance(refusal, ShortfallError) and self._settings.is_behind(queue, refusal.fallback)
        if self.pass_number is None and (refusal is None or is_excused):
            return
        if self.may_use_pass:
            self.pass_number = self.standings[0].usable_pass(self.user, self._asked, self._now)
        if self.pass_number is None:
            raise refusal or RefusedError(
                "this is more than the pass allows. Ask for less, or for another pass."
            )

    def _expiry(self) -> "RefusedError | None":
        name = self.standings[0].account.name
        for one in self.standings:
            if one.state == EXPIRED:
                whose = name if one is self.standings[0] else f"{one.account.name}, which {name} is part of,"
                return RefusedError(
                    f"the allocation of {whose} has expired. Ask for a new one, or use another account."
                )
        return None

    def _over_cap(self, wanted: str, advice: str) -> "ShortfallError | None":
        if self.left_of_cap is None or self._asked <= max(self.left_of_cap, 0):
            return None
        account, left = self.standings[0].account, rounded_hours(self.left_of_cap)
        return ShortfallError(
            f"{self.user} has {left} {self.unit.label} left of a cap in {account.name}; "
            f"{wanted.format(_rounded_up(self._asked))}. {advice}, or ask one of its managers for more.",
            account,
        )

    def _shortfall(self, amount: int, wanted: str, advice: str, when: str) -> "ShortfallError | None":
        short = [one for one in self.standings if amount > max(one.available, 0)]
        if not short:
            return None
        own, least = self.standings[0], min(short, key=lambda one: one.available)
        within = "" if least is own else f" within the limit of {least.account.name}"
        within += ", credit included" if least.has_credit else ""
        may_fall_back = all(
            one.state == IN_FORCE and self.unit.fallback_for(bool(one.account.parent)) for one in short
        )
        available = f"{rounded_hours(least.available)} {self.unit.label}"
        return ShortfallError(
            f"{own.account.name} has {available} available{when}{within}; "
            f"{wanted.format(_rounded_up(amount))}. {advice}, or ask for a deposit.",
            own.account,
            self.unit.fallback_queue if may_fall_back else None,
        )


def smaller_job(cost: "Cost") -> str:
    """Advice that names the resources which set the price. It is always the same under rates."""
    tariff, used = cost.tariff, with_others(usage((cost.need.amounts, 3600)), cost.others, 3600)
    parts = {weight[0]: price(used, (weight,), False) for weight in tariff.weights}
    least = max([1, *parts.values()]) if tariff.takes_largest else 1
    names = [name for name, part in parts.items() if part >= least] if tariff.name else ["ncpus"]
    return " or ".join(["Lower walltime", *names]).replace("nodect", "the number of nodes")


def _rounded_up(amount: int) -> str:
    """What is available is rounded down and what is needed up, so the two never look equal."""
    return rounded_hours(-amount).lstrip("-")


def rounded_hours(amount: int) -> str:
    """The amount as people see it, rounded down to hundredths."""
    hundredths = amount * 100 // UNITS_PER_HOUR
    whole, rest = divmod(abs(hundredths), 100)
    return "-" * (hundredths < 0) + f"{whole:,}.{rest:02}".rstrip("0").rstrip(".")


def need_text(need: "Need", number: int = 1, noun: str = "subjobs") -> str:
    """Such as `10 subjobs of 8 cpus and 1 gpu for 20:00:00`."""
    each = f"{size_text(need.amounts, ',')} for {duration_text(need.walltime_seconds or 0)}"
    each += " on whole nodes" if need.is_whole else ""
    return each if number == 1 else f"{number:,} {noun} of {each}"
