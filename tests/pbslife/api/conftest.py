import pytest

from pbslife.store.database import Store
from tests.support.munge import running_munged
from tests.support.serving import fill_site, serving


@pytest.fixture(scope="session")
def munge_socket():
    with running_munged() as socket:
        yield socket


@pytest.fixture(scope="session")
def site_store(tmp_path_factory):
    """Tests may add tokens to it, and nothing else."""
    with Store(tmp_path_factory.mktemp("site") / "pbslife.db", create=True) as store:
        fill_site(store)
        yield store


@pytest.fixture(scope="module")
def site(site_store):
    with serving(site_store) as api:
        yield api


@pytest.fixture
def api(store):
    """A server on an empty store, once for each engine."""
    with serving(store) as started:
        yield started
