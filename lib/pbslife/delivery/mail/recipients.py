"""Who gets an account's mail."""

from sqlalchemy import Connection

from pbslife.bank.accounts import lineage, with_ancestors
from pbslife.bank.managers import managers


def recipients(connection: Connection, cluster: str, key: str, domain: str) -> list[str]:
    """Its addresses and its managers. If it has no manager, the nearest ones above it, who manage it too."""
    tree = with_ancestors(connection, cluster, [key])
    if key not in tree:
        return []
    appointed = managers(connection, cluster, tree)
    users = next((appointed[one] for one in lineage(tree, key) if one in appointed), {})
    found = [*(f"{user}@{domain}" for user in users), *(tree[key].addresses or "").split()]
    return sorted({address.lower(): address for address in reversed(found)}.values())
