"""Backslashes, commas and quotes under `qsub -V`, against what a real server and its jobs showed."""

import json
import re
from pathlib import Path

import pytest

from fakepbs.cluster.attributes import job_attributes
from tests.support.fake import attributes

KEPT = Path(__file__).parents[3] / "data" / "sessions" / "variables.jsonl"


@pytest.mark.parametrize("mode", ["without_hook", "with_hook"])
def test_variable_reaches_the_job_as_on_a_real_server(cluster, tmp_path, mode):
    if mode == "with_hook":
        (tmp_path / "empty.py").write_text("import pbs\n")
        cluster.install_hook(tmp_path / "empty.py")
    for case in map(json.loads, KEPT.read_text().splitlines()):
        job = cluster.run("qsub -h -V -- /bin/true", env={"AA": case["value"], "ZZ": "end"}).stdout.strip()
        assert re.search("AA=.*ZZ=end", attributes(cluster, job)["Variable_List"])[0] == case[mode]
        environment = job_attributes.environment(cluster.server.jobs[job].attributes["Variable_List"])
        assert environment["AA"] == case["job_gets"]
