import pytest

from tests.support.gate import DAY, HOUR

pytestmark = pytest.mark.fake_only


def notices(site):
    return [
        (event["subject"], event["type"].removeprefix("pbs.account."), event["data"].get("threshold_percent"))
        for event in site.events("pbs.account")
    ]


def use(site, hours):
    site.submit(f"-l walltime={hours}:00:00", seconds=hours * HOUR)
    site.collect(after=hours * HOUR)


@pytest.mark.parametrize("site", ["sqlite", "postgresql"], indirect=True)
def test_each_threshold_is_told_once_and_armed_again_by_a_deposit(site):
    use(site, 74)
    assert notices(site) == []
    use(site, 1)
    site.crash()
    use(site, 25)
    passed = [("chem", "threshold.passed", 75), ("chem", "threshold.passed", 90), ("chem", "exhausted", None)]
    assert notices(site) == passed
    site.deposit("chem", 100)
    site.collect()
    use(site, 50)
    assert notices(site) == [*passed, passed[0]]
    data = site.events("pbs.account")[-1]["data"]
    assert (data["limit_hours"], data["usage_hours"], data["members"]) == (200, 150, ["alice"])


def test_expiry_is_warned_of_and_then_told(site):
    site.create("term", 10, end=site.now() + 30 * DAY)
    site.collect(after=16 * DAY - 1)
    assert notices(site) == []
    site.collect(after=1)
    assert notices(site) == [("term", "expiring", None)]
    site.collect(after=14 * DAY)
    assert notices(site) == [("term", "expiring", None), ("term", "expired", None)]


def test_site_chooses_the_thresholds(site):
    site.configure("[bank]\nthresholds = [10]")
    site.crash()
    use(site, 95)
    assert notices(site) == [("chem", "threshold.passed", 10)]


@pytest.mark.parametrize(
    "line",
    [
        "thresholds = 90",
        "thresholds = [0.9]",
        "thresholds = [150]",
        "expiry_warning_days = -1",
        "threshold = [90]",
    ],
)
def test_bad_setting_is_named(site, line):
    site.configure(f"[bank]\n{line}")
    reply = site.command("pbslife", "collect", "--once")
    assert reply.returncode == 1
    assert f"[bank]: {line.split()[0]} " in reply.stderr
