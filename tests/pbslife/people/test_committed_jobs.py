from tests.support.people import Person
from tests.support.serving import fill_site


def test_naming_a_job_or_array_gives_its_rows_of_the_whole_listing(store, store_location):
    fill_site(store)
    admin = Person(PBSLIFE_STORE=store_location)
    rows = admin.rows("committed")
    assert any("[]" in row["job"] for row in rows)
    assert any(row["job"].startswith("R") for row in rows)
    for job in {row["job"] for row in rows}:
        assert admin.rows(f"committed -j {job}") == [row for row in rows if row["job"] == job]
    assert admin.rows("committed -j 999") == []
