"""`sbank policy apply` on files as people write them."""

import pytest

from tests.support import cli

UNIT = "[units.su]\n"
ANY = "[[tariffs]]\nsum = { ncpus = 1 }\n"
GOOD = """
[units.su]
label = "service units"
price = 0.04
currency = "€"
when_empty = { credit = "10%", queue = "backfill", sub_accounts = "refuse" }

[[tariffs]]
name = "large"
queues = ["big", "huge"]
when = { gpu_model = ["a100", "h100"], ngpus = true }
largest = { ncpus = 1, mem = "48/382gb" }
factor = 0.2

[[tariffs]]
sum = { nodes = 2, mem = 0.25 }
factor = 3
"""


@pytest.fixture
def apply(tmp_path, monkeypatch):
    monkeypatch.setenv("PBSLIFE_STORE", str(tmp_path / "db"))
    cli.run("sbank", "cluster", "create", "-c", "mars")

    def run(content):
        (tmp_path / "policy.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return cli.run("sbank", "policy", "apply", tmp_path / "policy.toml")

    return run


def test_users_are_shown_the_policy(apply):
    assert "no policy is in force" in cli.run("sbank", "policy", "show").stderr
    assert apply(GOOD).returncode == 0
    rows = cli.listing("sbank", "policy", "show")
    assert [(row["tariff"], row["queues"], row["when"], row["per_hour"]) for row in rows] == [
        ("large", "big huge", "gpu_model=a100|h100 ngpus=true", "0.2 * max(ncpus * 1, mem * 48/382gb)"),
        ("2", None, None, "3 * (nodes * 2 + mem * 0.25/1gb)"),
    ]
    assert cli.run("sbank", "policy", "show").stdout.splitlines()[-2:] == [
        "The price of service units is 0.04 € each.",
        "An account that runs out of service units may go below 0 by 10% of its deposits,"
        " and then has its jobs sent to the queue backfill. An empty sub-account is refused.",
    ]


def test_a_file_pasted_and_saved_on_windows_is_the_same_policy(apply):
    apply(GOOD)
    assert (
        "nothing has changed"
        in apply(GOOD.replace("\n", "\r\n").replace(" ", "\xa0").encode("utf-8-sig")).stdout
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it has no unit"),
        (UNIT, "from 1 to 200 tariffs"),
        (UNIT + "[tariffs]\nsum = { ncpus = 1 }", "each under a line [[tariffs]]"),
        (UNIT + ANY.replace("tariffs", "tariff"), "unknown key 'tariff'; is it tariffs?"),
        (UNIT + ANY + "factr = 2", "tariff 1 has the unknown key 'factr'; is it factor?"),
        (UNIT + ANY + "factor = 0,2", "not valid TOML"),
        (UNIT + ANY + "factor = -1", "factor must be a positive number"),
        (UNIT + ANY + "factor = nan", "factor must be a positive number"),
        (UNIT + ANY + "factor = 1e999999", "factor must be a positive number"),
        (UNIT + ANY + "factor = true", "factor must be a positive number"),
        (UNIT + ANY + 'factor = "__import__(1)"', "factor must be a positive number"),
        (UNIT + ANY + "largest = { ncpus = 1 }", "either sum or largest"),
        (UNIT + ANY + 'queues = ["a"]', "the last tariff must have no"),
        (UNIT + ANY + ANY + 'queues = ["a"]', "tariff 2 would never apply, since tariff 1 comes before it"),
        (UNIT + ANY + "queues = []\n" + ANY, "queues is empty"),
        (UNIT + ANY + 'queues = "a, b"\n' + ANY, "'a, b' is not a queue's name"),
        (UNIT + ANY + "when = { ngpus = 2 }\n" + ANY, "when.ngpus must be true or false"),
        (UNIT + ANY + "when = { gpu_model = 3090 }\n" + ANY, "or text in quotes"),
        (UNIT + ANY.replace("ncpus", "walltime"), "walltime is not an amount"),
        (UNIT + ANY.replace("= 1", '= "1/4gb"'), "ncpus is a number, and not a size"),
        (UNIT + ANY.replace("ncpus = 1", 'mem = "1/4gigs"'), "cannot read the size '4gigs'"),
        (UNIT + ANY.replace("= 1", '= "1/0"'), "divides by 0"),
        (UNIT + ANY.replace("= 1", "= 1, NCPUS = 2"), "'NCPUS' is there twice"),
        (UNIT + "[units.gpu]\n" + ANY, "its unit must be one of su, gpu"),
        (UNIT + '[units.gpu]\nshort = "SU"\n' + ANY, "su and gpu are both called su"),
        ('[units."S U"]\n' + ANY, "name a unit with"),
        (UNIT + "price = 0.1\n" + ANY, "a price and a currency together"),
        (UNIT + 'label = "a\\nb"\n' + ANY, "label must be one line"),
        (UNIT + 'when_empty = "backfill"\n' + ANY, "must be a table with any of credit, queue"),
        (GOOD.encode("utf-16"), "save it as UTF-8"),
        ("a = " + "[" * 100_000, "not valid TOML"),
        ("#" * 300_000, "at most 256 KB"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_fault_is_named_and_changes_nothing(apply, content, message):
    reply = apply(content)
    assert (reply.returncode, message in reply.stderr) == (1, True), reply.stderr
    assert cli.listing("sbank", "policy", "list") == []
