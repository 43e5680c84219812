"""An account's pages. Each module that is imported here puts its views on the blueprint."""

from pbslife.web.pages.account import changes, ledger, members, overview, statements, transfers
from pbslife.web.pages.account.common import blueprint

__all__ = ["blueprint", "changes", "ledger", "members", "overview", "statements", "transfers"]
