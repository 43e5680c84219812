import re
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from pbslife.admin.server_hooks import list_hooks, ours, require_version
from pbslife.errors import PbslifeError
from pbslife.server.pbs_server import PbsServer
from tests.support.site import Site


def server_running(version):
    listing = f"Server mars\n    pbs_version = {version}\n\n"
    return PbsServer("mars", Path(), lambda argv, stdin: CompletedProcess(argv, 0, listing, ""), session=None)


@pytest.mark.parametrize("version", ["20.0.1", "22.05.11", "19.2.8.20200925072630", "PBSPro_13.1.0.160576"])
def test_an_old_server_is_told_the_version_that_it_needs(version):
    with pytest.raises(PbslifeError, match=rf"mars runs PBS {version}, but the hooks need OpenPBS 23\.06"):
        require_version(server_running(version))


@pytest.mark.parametrize("version", ["23.06.06", "24.1.0", "2021.1.3.20220217134230", "2024.1.0", "unknown"])
def test_a_later_server_and_pbs_professional_pass(version):
    assert require_version(server_running(version)) is None


def test_deploy_changes_nothing_on_an_old_server(cluster, tmp_path):
    with Site(cluster, tmp_path, deployed=False) as site:
        run = site.server.run

        def as_version_20(argv, stdin):
            reply = run(argv, stdin)
            listing = re.sub(r"pbs_version = \S+", "pbs_version = 20.0.1", reply.stdout)
            return CompletedProcess(argv, reply.returncode, listing, reply.stderr)

        site.server = replace(site.server, run=as_version_20)
        reply = site.command("pbslife", "deploy")
        assert (reply.returncode, "need OpenPBS 23.06 or later" in reply.stderr) == (1, True)
        assert ours(list_hooks(site.server)) == {}
        assert not site.server.folder.exists()
