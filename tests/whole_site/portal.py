"""The portal, as the admin on the store and as a user through the API."""

import csv
from types import SimpleNamespace

from tests.support.portal import Page, Reader, tour


def check(site, store, api_url, user):
    """Every link leads to a page, and each reader's download has just the jobs that they may see."""
    token, settings = site.folder / "portal.token", site.folder / "portal.toml"
    token.write_text(site.admin(f"pbslife token create {user}-portal --user {user}"))
    settings.write_text(f'[client]\nurl = "{api_url}"\ntoken_file = "{token}"\n')
    jobs = site.listing("pbslife jobs")
    for environment, visible in (
        ({"PBSLIFE_STORE": str(store)}, jobs),
        (
            {"PBSLIFE_CONFIG": str(settings), "PBSLIFE_STORE": ""},
            [job for job in jobs if job["user"] == user],
        ),
    ):
        reader = Reader(SimpleNamespace(environment=environment))
        tour(lambda address, reader=reader: _links(reader, address, site.pruned.jobs))
        downloaded = csv.DictReader(reader.request("/jobs.csv").text.splitlines())
        assert [(row["id"], row["state"], int(row["cpu_seconds"])) for row in downloaded] == [
            (job["id"], job["state"], job["cpu_seconds"]) for job in visible
        ]
        for job in visible:
            assert job["id"] in reader(f"/jobs/{job['id']}").text


def _links(reader, address, pruned):
    """The ledger still links to a pruned job, whose page says what became of it."""
    reply = reader.request(address)
    is_of_pruned = any(f"Job {job} has been pruned" in reply.text for job in pruned)
    if is_of_pruned and reply.status_code == 400 and address.startswith("/jobs/"):
        return []
    assert reply.status_code == 200, f"{address}: {Page(reply.text).text}"
    return Page(reply.text).addresses if reply.mimetype == "text/html" else []
