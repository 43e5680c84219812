"""Says in words what admins have put into a store that its backup lacks."""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo

from sqlalchemy import Connection, select

from pbslife.bank.amounts import hours_text
from pbslife.bank.charges import AUTHOR
from pbslife.bank.records import EXPIRY, Entry
from pbslife.hook.pricing import RATE_SCALE
from pbslife.store.tables.bank import bank_accounts, bank_clusters, bank_entries, bank_members, bank_rates
from pbslife.times import local_text


def lost_acts(replaced: Connection, backup: Connection, zone: tzinfo) -> list[str]:
    present, restored = dict(_settings(replaced)), dict(_settings(backup))
    lines = [text for key, text in present.items() if restored.get(key) != text]
    lines += [
        f"{text} in the backup only; remove that again"
        for key, text in restored.items()
        if key not in present
    ]
    entries = Counter(_entries(replaced, zone)) - Counter(_entries(backup, zone))
    return [*lines, *entries.elements()]


def _settings(connection: Connection) -> Iterator[tuple[object, str]]:
    """Each with a key that is the same for the same setting."""
    for row in connection.execute(select(bank_clusters).order_by(*bank_clusters.primary_key)):
        state = "is deleted" if row.deleted else f"has mode {row.mode}, and bills by {row.account_field}"
        yield row.name, f"{row.name}: the bank {state}"
    for row in connection.execute(select(bank_rates).order_by(*bank_rates.primary_key)):
        rate = f"the rate of {row.resource} in {row.queue or 'all queues'} is {row.rate / RATE_SCALE:g}"
        yield ("rate", row.cluster, row.queue, row.resource), f"{row.cluster}: {rate}"
    for row in connection.execute(select(bank_accounts).order_by(*bank_accounts.primary_key)):
        state = "is deleted" if row.deleted else f"is under {row.parent}" if row.parent else "exists"
        yield ("account", row.cluster, row.key), f"{row.cluster}: the account {row.name} {state}"
    for row in connection.execute(select(bank_members).order_by(*bank_members.primary_key)):
        member = f"{row.user} is a member of {row.account}{', their default' * row.is_default}"
        yield ("member", row.cluster, row.account, row.user), f"{row.cluster}: {member}"


def _entries(connection: Connection, zone: tzinfo) -> Iterator[str]:
    """The collector posts its own again."""
    by_admins = bank_entries.c.subject.is_(None) | (bank_entries.c.author != AUTHOR)
    query = select(bank_entries).where(by_admins).order_by(bank_entries.c.id)
    for entry in map(Entry._make, connection.execute(query)):
        amount = "a deposit" if entry.kind == EXPIRY else f"{hours_text(abs(entry.amount))} CPU hours"
        parts = [f"{entry.cluster}: {entry.kind} of {amount} for {entry.account}"]
        if entry.subject:
            parts.append(f"about {entry.subject}")
        else:
            dates = (("from", entry.start), ("until", entry.end))
            parts += [f"{word} {local_text(time, zone)}" for word, time in dates if time is not None]
            parts += [f"every {entry.every}"] if entry.every else []
        parts.append(f"by {entry.author} at {local_text(entry.time, zone)}")
        yield ", ".join(parts) + (f" ({entry.reason})" if entry.reason else "")
