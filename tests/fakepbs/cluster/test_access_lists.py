"""Access lists for users and hosts. These tests also pass on a real server."""

import pytest

from tests.support.fake import qmgr


def test_servers_list_of_users_applies_to_every_command(cluster):
    qmgr(cluster, "set server acl_users=alice", "set server acl_user_enable=true")
    for command in "qsub -h -- /bin/true", "qstat":
        assert [cluster.run(command, user).returncode for user in ("alice", "bob")] == [0, 159]
    assert cluster.run("qstat", "root").returncode == 0


@pytest.mark.parametrize(
    ("kind", "entries", "status"),
    [
        ("host", "*{end}", 0),
        ("host", "{HOST}", 0),
        ("host", "", 0),
        ("host", "*.example.org", 160),
        ("host", "*,-{host}", 160),
        ("user", "alice@*,-alice@{host}", 159),
    ],
)
def test_queue_admits_by_the_most_specific_entry(cluster, kind, entries, status):
    entries = entries.format(host=cluster.name, HOST=cluster.name.upper(), end=cluster.name[1:])
    qmgr(cluster, f"set queue workq acl_{kind}_enable=true")
    if entries:
        qmgr(cluster, f'set queue workq acl_{kind}s="{entries}"')
    assert cluster.run("qsub -h -- /bin/true").returncode == status
