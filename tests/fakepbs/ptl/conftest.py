import pytest

from fakepbs.ptl import suite, unmodelled
from fakepbs.ptl.decorators import requirements


@pytest.fixture
def num_moms():
    return 1


@pytest.fixture
def ptl(num_moms):
    @requirements(num_moms=num_moms)
    class Suite(suite.PBSTestSuite):
        pass

    Suite.setUpClass()
    yield Suite()
    Suite.doClassCleanups()
    unmodelled.met.clear()
