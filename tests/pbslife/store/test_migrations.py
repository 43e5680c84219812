from sqlalchemy import text

from pbslife.store import schema

DESCRIPTIONS = {
    "sqlite": [
        'SELECT t.name, c.name, c.type, c."notnull", c.dflt_value, c.pk'
        " FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
        "SELECT t.name, k.* FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'",
        "SELECT name, sql FROM sqlite_master WHERE type IN ('index', 'trigger')"
        " AND tbl_name != 'pbslife_version'",
    ],
    "postgresql": [
        "SELECT table_name, column_name, data_type, is_nullable,"
        " collation_name, column_default"
        " FROM information_schema.columns WHERE table_schema = current_schema()",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema()"
        " AND tablename != 'pbslife_version'",
        "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint"
        " WHERE connamespace = current_schema()::regnamespace",
        "SELECT trigger_name, event_manipulation FROM information_schema.triggers"
        " WHERE trigger_schema = current_schema()",
    ],
}


def described(connection):
    return [set(connection.execute(text(query))) for query in DESCRIPTIONS[connection.dialect.name]]


def test_the_migrations_lead_to_the_schema_of_a_new_store(store):
    with store.write() as connection:
        fresh = described(connection)
        schema.metadata.drop_all(connection)
        connection.execute(text(f"DROP TABLE {schema.VERSION_TABLE}"))
        schema.migrate(connection)
        assert described(connection) == fresh
        assert schema.stored_revision(connection) == schema.REVISION
    assert all(fresh)
