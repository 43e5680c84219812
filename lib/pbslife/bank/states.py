"""Says in one word how a balance stands, and which balances are worth showing."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbslife.bank.queries import BalanceRow

SOON_SECONDS = 30 * 86400

USED_UP, BLOCKED, LOW, OK, EXPIRED, UNFUNDED = "used-up", "blocked", "low", "ok", "expired", "unfunded"
STATES = (USED_UP, BLOCKED, LOW, OK, EXPIRED, UNFUNDED)
"""The most pressing first."""
TROUBLES = (USED_UP, BLOCKED, LOW)


def state_of(balance: Mapping[str, Any], now: int) -> str:
    """It takes a `BalanceRow`. A blocked one has hours, but live jobs or a parent leave none available."""
    if balance["expired"]:
        return EXPIRED
    if balance["since"] is None:
        return UNFUNDED
    if balance["limit_hours"] <= balance["usage_hours"]:
        return USED_UP
    if balance["available_hours"] <= 0:
        return BLOCKED
    is_low = balance["runs_out_at"] is not None and balance["runs_out_at"] < now + SOON_SECONDS
    return LOW if is_low else OK


def worth_showing(rows: Iterable["BalanceRow"]) -> list["BalanceRow"]:
    """Every account has a row in the site's first unit, even if all its hours are in another."""
    rows = list(rows)
    funded = {row["account"] for row in rows if _is_funded(row)}
    return [row for row in rows if _is_funded(row) or row["account"] not in funded]


def _is_funded(row: "BalanceRow") -> bool:
    return row["since"] is not None or bool(row["future_deposits"] or row["committed_hours"])
