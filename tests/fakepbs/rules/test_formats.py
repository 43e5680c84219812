"""What the commands take for an attribute. These tests also pass on a real server."""

import pytest


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("-N " + "a" * 230, 0, ""),
        ("-N " + "a" * 231, 2, "qsub: Job name is too long "),
        ("-k oeoe", 0, ""),
        ("-k d", 2, "qsub: illegal -k value"),
        ("-M 'a,  b'", 0, ""),
        ("-M a#b", 2, "qsub: illegal -M value"),
        ("-S /a,/b", 2, "qsub: illegal -S value"),
        ("-u alice,bob", 2, "qsub: illegal -u value"),
        ("-W tolerate_node_failures=foo", 2, "qsub: illegal -W value"),
        ("-W no_stdio_sockets=Y", 0, ""),
        ("-W no_stdio_sockets=tRUE", 166, "qsub: "),
        ("-l select=1,place=GROUP=host:group=arch", 0, ""),
        ("-l select=1,place=group=nosuch", 187, "qsub: Unknown resource Resource_List.place"),
        ("-l select=1,place=group=ncpus", 252, "qsub: Resource is not of type string or array_of_strings"),
        ("-l 'select=\"1: ncpus=1\"'", 166, "qsub: Illegal attribute or resource value Resource_List.select"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_qsub_checks_each_value(cluster, options, status, message):
    reply = cluster.run(f"qsub -h {options} -- /bin/true")
    assert (reply.returncode, reply.stderr[: len(message)]) == (status, message)
