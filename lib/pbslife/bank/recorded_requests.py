"""Reads what runs and occurrences asked for, and where they ran, for a policy that goes by that.

The history keeps only their sizes. Few sites need more, so the rest is read from the records when one does.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from pbslife.bank.charges import Chargeable
from pbslife.events.fields import Fields, record_fields
from pbslife.events.values import integer
from pbslife.history.kept_records import records_about
from pbslife.rules.names import RESOURCE_PREFIX
from pbslife.rules.pricing import PriceList
from pbslife.rules.server_settings import under

_RECORDS = ("S", "E", "R", "Q", "B", "U")
"""Those that list the resources. An earlier one is preferred, since S has them as they were at the start."""
_FAR = 2**62


def with_requests(
    connection: Connection, cluster: str, found: Sequence[Chargeable], prices: PriceList
) -> list[Chargeable]:
    subjects = {one.subject for one in found if prices.at(one.start).more_resources}
    records: defaultdict[str, list[tuple[str, Fields]]] = defaultdict(list)
    for one in records_about(connection, subjects):
        if one.cluster == cluster and one.record in _RECORDS:
            records[one.subject].append((one.record, record_fields(one.body)))
    return [_with_request(one, records[one.subject]) if one.subject in records else one for one in found]


def _with_request(usage: Chargeable, records: list[tuple[str, Fields]]) -> Chargeable:
    def distance(record: tuple[str, Fields]) -> tuple[int, bool, int]:
        letter, fields = record
        start, count = integer(fields.get("start")), integer(fields.get("run_count"))
        is_of_another_run = letter in ("E", "R") and count != usage.run_count
        return _FAR if start is None else abs(start - usage.start), is_of_another_run, _RECORDS.index(letter)

    # Of two runs that began in one second, only the later can have taken any time.
    fields = min(reversed(records), key=distance)[1]
    request = {**under(RESOURCE_PREFIX, fields), **(usage.request or {})}
    return usage._replace(request=request, exec_vnode=usage.exec_vnode or fields.get("exec_vnode", ""))
