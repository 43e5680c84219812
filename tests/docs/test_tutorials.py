"""The tutorials and the README do what they say. With --pbs-host, the server's steps run on real PBS."""

import pytest

from tests.docs.reader import ROOT, ServerHost, Shell, follow, is_shown_by
from tests.support.site import Site

TUTORIALS = sorted(path.name for path in (ROOT / "docs" / "tutorials").glob("*.md"))


@pytest.mark.parametrize("name", [name for name in TUTORIALS if name != "hook-writer.md"])
def test_a_tutorial(cluster, tmp_path, name):
    with Site(cluster, tmp_path, deployed=False) as site, ServerHost(site, tmp_path) as server_host:
        assert follow(f"docs/tutorials/{name}", tmp_path, server_host) > 10


@pytest.mark.allow_hook_failures
def test_the_hook_writers_tutorial(cluster, tmp_path):
    with Site(cluster, tmp_path, deployed=False) as site, ServerHost(site, tmp_path, 0) as server_host:
        assert follow("docs/tutorials/hook-writer.md", tmp_path, server_host) > 20


def test_the_readme(tmp_path):
    Shell(tmp_path).type("pbslife demo --dir demo")
    assert follow("README.md", tmp_path) > 3


@pytest.mark.parametrize(
    ("printed", "shown", "is_same"),
    [
        ("a   b\n\nc\n", "a b\nc\n", True),
        ("one\ntwo\nthree\n", "one\n...\n", True),
        ("2027-01-05 01:02:03  queued\n", "2026-03-02 10:00:00  queued\n", True),
        ("ran 00:40:00\n", "ran 00:41:00\n", False),
        ("1.50 hours\n", "1x50 hours\n", False),
        ("one\nan error\n", "one\n", False),
        ("an error\n", "", False),
    ],
)
def test_what_counts_as_the_same_output(printed, shown, is_same):
    assert is_shown_by(printed, shown) == is_same
