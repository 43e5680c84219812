import json

import jsonschema
import pytest

from pbslife.events import types
from tests.support import cli
from tests.support.logs import DATA, T0, line, queued


@pytest.fixture
def events_of(tmp_path):
    def listed(path):
        assert cli.run("pbslife", "import", path, "--store", tmp_path / "db").returncode == 0
        return cli.listing("pbslife", "events", "--store", tmp_path / "db")

    return listed


@pytest.fixture
def schema():
    return json.loads(cli.run("pbslife", "events", "--schema").stdout)


def test_the_schema_names_every_type(schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["properties"]["type"]["anyOf"][0]["enum"] == types.ALL


@pytest.mark.parametrize(
    "recording", ["lifecycle-master", "awkward", "corners", "maintenance", "off-the-nodes"]
)
def test_recorded_events_follow_the_schema_and_have_no_other_fields(recording, events_of, schema):
    for kind in ("job", "reservation"):
        schema["$defs"][kind]["unevaluatedProperties"] = False
    validator = jsonschema.Draft202012Validator(schema)
    events = events_of(DATA / "recordings" / recording / "accounting")
    assert len(events) > 20
    for event in events:
        validator.validate(event)


def test_a_job_event_is_typed(tmp_path, events_of):
    more = "depend=afterok:1.mars@mars:2.mars@mars "
    more += "Resource_List.select=2:mem=1gb Resource_List.walltime=01:00:00"
    (tmp_path / "log").write_text(queued(0, "3.mars", more) + line(1, "D", "3.mars", "requestor=bob@login1"))
    first, second = events_of(tmp_path / "log")
    job = {
        "cluster": "mars",
        "queue": "workq",
        "user": "alice",
        "group": "staff",
        "project": "p",
        "account": "physics",
        "name": "job",
        "ctime": T0,
        "qtime": T0,
        "etime": T0,
        "dependencies": [{"type": "afterok", "jobs": ["1.mars", "2.mars"]}],
        "resources": {"select": "2:mem=1gb", "walltime": 3600, "ncpus": 4},
        "chunks": [{"count": 2, "resources": {"mem": 2**30}}],
    }
    assert (first["type"], first["subject"], first["time"]) == (
        "pbs.job.queued",
        "3.mars",
        "2026-03-02T10:00:00Z",
    )
    assert first["data"] == job
    assert second["data"] == job | {"requestor": "bob", "requestor_host": "login1"}
