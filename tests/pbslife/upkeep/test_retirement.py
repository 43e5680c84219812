from unittest import mock

from tests.support.serving import serving


def test_a_retired_cluster_comes_back_with_its_collector_and_loses_nothing(site):
    def metrics():
        with serving(site.store) as api:
            return api.caller("monitor")("/metrics").text

    lag = f'pbslife_collector_lag_seconds{{cluster="{site.server.cluster}"}}'
    site.drain()
    with mock.patch("pbslife.cli.retire.time") as clock:
        clock.time.return_value = site.now() + 3600
        assert site.command("pbslife", "retire", site.server.cluster).returncode == 0
    assert lag not in metrics()
    job = site.run("qsub -h -- /bin/true")
    assert "pbs.job.queued" in site.types(job)
    assert lag in metrics()
