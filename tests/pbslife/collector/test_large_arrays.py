"""What a record of an array costs the collector must not depend on the array's size."""

import contextlib

from sqlalchemy import event

from fakepbs import Cluster
from pbslife.history import fold
from pbslife.rules.pricing import UNITS_PER_HOUR
from tests.support.large_arrays import array_site


@contextlib.contextmanager
def sqlite_steps(store):
    """A list that grows by one for every ten instructions that SQLite runs."""
    steps = []

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 10)

    event.listen(store.engine, "checkout", count)
    yield steps
    event.remove(store.engine, "checkout", count)


def test_a_subjobs_records_and_a_qalter_cost_the_same_in_a_larger_array(tmp_path, mocker):
    costs = []
    for subjobs in (100, 1000):
        (folder := tmp_path / str(subjobs)).mkdir()
        ran = subjobs // 2
        with Cluster("mars") as cluster, array_site(cluster, folder, subjobs, ran) as site:
            with sqlite_steps(site.store) as steps:
                for record in site.log.run(ran + 1):
                    site.read(record)
                costs.append(len(steps))
            folds = mocker.spy(fold, "_fold_subjob")
            site.read(site.log.altered(30))
            assert folds.call_count == 0
            mocker.stop(folds)
            left = 2 * subjobs - (ran + 1) / 60 - (subjobs - ran - 1) / 2
            assert site.enforced("chem") == round(left * UNITS_PER_HOUR)
    assert 0 < costs[1] < 1.1 * costs[0]
