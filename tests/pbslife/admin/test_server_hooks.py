from pathlib import Path
from subprocess import CompletedProcess

import pytest

from pbslife.admin.server_hooks import require_version
from pbslife.errors import PbslifeError
from pbslife.pbs_server import PbsServer


def server_running(version):
    listing = f"Server mars\n    pbs_version = {version}\n\n"
    return PbsServer("mars", Path(), lambda argv, stdin: CompletedProcess(argv, 0, listing, ""))


@pytest.mark.parametrize("version", ["20.0.1", "22.05.11", "19.2.8.20200925072630", "PBSPro_13.1.0.160576"])
def test_an_old_server_is_told_the_version_that_it_needs(version):
    with pytest.raises(PbslifeError, match=rf"mars runs PBS {version}, but the hooks need OpenPBS 23\.06"):
        require_version(server_running(version))


@pytest.mark.parametrize("version", ["23.06.06", "24.1.0", "2021.1.3.20220217134230", "2024.1.0", "unknown"])
def test_a_later_server_and_pbs_professional_pass(version):
    assert require_version(server_running(version)) is None
