"""Who may spend from an account, and how much. The gate and the collector decide by these same rules."""

from pbslife.rules.pricing import UNITS_PER_HOUR
from pbslife.rules.resources import size_text
from pbslife.rules.values import duration_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pbslife.hook.gate.snapshot import AccountFigures, Snapshot, Standing
    from pbslife.rules.sizing import Need

HOLD_COMMENT = "Held by the allocation bank"
"""Begins the comment of each job that the bank holds."""
HOLD_VARIABLE = "PBSLIFE_HELD"
"""Set in a job that the gate holds, since qhold overwrites a comment and a server restart clears it."""
SMALLER_JOB = "Lower walltime or ncpus"

_OPTIONS = {"Account_Name": "-A NAME", "project": "-P NAME"}
_LONGEST_NAME_SHOWN = 64


class RefusedError(Exception):
    """Its message is for the user, and gives the numbers and the next step."""


class ShortfallError(RefusedError):
    """Its message gives a balance, which only the members of `account` may see."""

    def __init__(self, message: str, account: "AccountFigures") -> None:
        super().__init__(message)
        self.account = account

    def without_figures(self) -> str:
        return f"{self.account.name} does not cover this request. Ask for less, or ask one of its members."


def member_lineage(
    snapshot: "Snapshot", name: "str | None", user: str, now: float, option: "str | None" = None
) -> "list[Standing]":
    """Return the account and its ancestors, or refuse if the user is no member. No refusal gives a figure."""
    lineage = snapshot.lineage(name or "", now)
    if lineage and lineage[0].account.has_member(user):
        return lineage
    option = option or _OPTIONS[snapshot.attribute]
    advice = f"name one of yours with {option}; `sbank balance statement` lists them."
    if name is None:
        raise RefusedError(f"{user} has no default account. Ask an administrator for one, or {advice}")
    if not lineage:
        shown = "".join(filter(str.isprintable, name[:_LONGEST_NAME_SHOWN]))
        raise RefusedError(f"there is no account '{shown}'. Check the spelling, or {advice}")
    raise RefusedError(f"{user} is not a member of {lineage[0].account.name}. Ask to be added, or {advice}")


def check_bounded(need: "Need") -> None:
    if not need.walltime_seconds:
        option = "max_walltime" if need.shrinks else "walltime"
        raise RefusedError(
            f"this job has no {option}, so nothing bounds its cost. Give it one with -l {option}=HH:MM:SS."
        )


def check_job(lineage: "list[Standing]", need: "Need", price: int, number: int) -> None:
    """Refuse a new job unless it is covered. An array has `number` subjobs, each of that need and price."""
    check_bounded(need)
    check_funds(lineage, price * number, f"this job needs {{}} ({need_text(need, number)})", SMALLER_JOB)


def check_funds(lineage: "list[Standing]", amount: int, wanted: str, advice: str, when: str = "") -> None:
    """Refuse an amount that is not covered. `wanted` has `{}` for its hours, and `when` dates the figures."""
    name = lineage[0].account.name
    for one in lineage:
        if one.is_expired:
            whose = name if one is lineage[0] else f"{one.account.name}, which {name} is part of,"
            raise RefusedError(
                f"the allocation of {whose} has expired. Ask for a new one, or use another account."
            )
    least = min(lineage, key=lambda one: one.available)
    if amount > max(least.available, 0):
        cap = "" if least is lineage[0] else f" within the limit of {least.account.name}"
        # What is available is rounded down and what is needed up, so the two never look equal.
        available, needed = rounded_hours(least.available), rounded_hours(-amount).lstrip("-")
        raise ShortfallError(
            f"{name} has {available} CPU hours available{when}{cap}; {wanted.format(needed)}. "
            f"{advice}, or ask for a deposit.",
            lineage[0].account,
        )


def rounded_hours(amount: int) -> str:
    """The amount in CPU hours, rounded down to hundredths."""
    hundredths = amount * 100 // UNITS_PER_HOUR
    whole, rest = divmod(abs(hundredths), 100)
    return "-" * (hundredths < 0) + f"{whole:,}.{rest:02}".rstrip("0").rstrip(".")


def need_text(need: "Need", number: int = 1, noun: str = "subjobs") -> str:
    """Such as `10 subjobs of 8 cpus and 1 gpu for 20:00:00`."""
    each = f"{size_text(need.amounts, ',')} for {duration_text(need.walltime_seconds or 0)}"
    each += " on whole nodes" if need.is_whole else ""
    return each if number == 1 else f"{number:,} {noun} of {each}"
