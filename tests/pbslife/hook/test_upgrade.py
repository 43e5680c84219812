"""A site's own hook runs before ours, so it is the first to meet a library that has just been upgraded."""

from pathlib import Path

import pytest

import pbslife
from pbslife.admin import library

QSUB = "qsub -h -l ncpus=2 -- /bin/true"
OWN_HOOK = """import sys, pbs
sys.path.insert(0, pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib")
from pbslife.hook import effective_resources, emit, guard
if pbs.event().job.Account_Name:
    with guard(refuse="failed"):
        emit("site.before")
        emit("site.sized", {"cpus": [effective_resources().cpus, effective_resources().cpus]})
"""
# A server that still runs any released version needs these, and no other names, of the new files.
LASTING_NAMES = {
    "hook/extension.py": ["from pbslife.hook import effective\n", "effective.current_need()"],
    "hook/__init__.py": ["_IS_DEPLOYED =", "def _was_upgraded()", "def _forget_library()"],
}


def sources():
    return library._sources(Path(pbslife.__file__).parent)


def renamed(text):
    return text.replace("HookRequest", "NewRequest").replace("request_size", "new_size")


@pytest.mark.isolated_hooks
@pytest.mark.parametrize("option", ["", "-A physics"], ids=["not yet called", "called before"])
def test_a_sites_hook_works_straight_after_an_upgrade(site, tmp_path, monkeypatch, option):
    (tmp_path / "own.py").write_text(OWN_HOOK)
    site.cluster.install_hook(tmp_path / "own.py", event="queuejob", order=5)
    site.run(QSUB.replace("-h", f"-h {option}"))
    for name, source in sources().items():
        path = tmp_path / "newer" / renamed(str(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(renamed(source.decode()))
    monkeypatch.setattr(pbslife, "__file__", str(tmp_path / "newer/__init__.py"))
    site.deploy()
    site.run(QSUB.replace("-h", "-h -A physics"))
    assert site.events("site.sized")[-1]["data"]["cpus"] == [2, 2]
    assert len(site.events("submit.requested")) == 2


@pytest.mark.parametrize("name", LASTING_NAMES)
def test_the_names_that_released_versions_rely_on_stay(name):
    source = sources()[Path(name)].decode()
    assert [text for text in LASTING_NAMES[name] if text not in source] == []
