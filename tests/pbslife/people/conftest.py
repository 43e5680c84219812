import pytest

from tests.support.people import running_centre


@pytest.fixture
def centre(store, store_location, tmp_path):
    with running_centre(store, store_location, tmp_path) as made:
        yield made


@pytest.fixture
def admin(centre):
    return centre.admin


@pytest.fixture
def pia(centre):
    return centre.user("pia")
