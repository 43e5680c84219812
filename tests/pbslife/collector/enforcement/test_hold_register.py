from sqlalchemy import select

from pbslife.collector.enforcement.hold_register import JUDGED, SHORT, WAIVED, Hold, read_holds, save_holds
from pbslife.store.database import Store
from pbslife.store.tables.enforcement import gate_holds


def test_refusal_and_reorders_share_the_column_reason(tmp_path):
    holds = [
        Hold("1.mars", 10, SHORT, refusal="chem has expired"),
        Hold("2.mars", 20, JUDGED, reorders=3),
        Hold("3.mars", 30, WAIVED),
    ]
    with Store(tmp_path / "store.db", create=True) as store, store.write() as connection:
        save_holds(connection, "mars", holds)
        assert read_holds(connection, "mars") == {hold.job_id: hold for hold in holds}
        reasons = connection.scalars(select(gate_holds.c.reason).order_by(gate_holds.c.job_id)).all()
    assert reasons == ["chem has expired", "3", ""]
