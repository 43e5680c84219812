import time

import pytest

from tests.support.bank import DAY, whole_job
from tests.support.people import running_centre


@pytest.fixture
def site(store, store_location, tmp_path):
    """In chem, alice has used 40 hours and bob 60 in the last ten days. Both have a cap."""
    with running_centre(store, store_location, tmp_path) as made:
        now = int(time.time())
        made.bank.feed(
            *whole_job("1.mars", now - 10 * DAY, 10, cpus=4),
            *whole_job("2.mars", now - 5 * DAY, 20, cpus=3, user="bob"),
            *whole_job("3.mars", now - 4 * DAY, 7, user="bob", account="classified"),
        )
        made.admin("cap -a chem -u alice -t 70")
        made.admin("cap -a chem -u bob -t 91")
        yield made


@pytest.fixture(params=["store", "api"])
def manager(request, site, tmp_path):
    """The admin on the store, and a PI through the API."""
    if request.param == "api":
        return site.user("pia")
    settings = tmp_path / "writes.toml"
    settings.write_text("[serve]\nwrites = true\n")
    site.admin.environment["PBSLIFE_CONFIG"] = str(settings)
    return site.admin
