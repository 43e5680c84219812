"""The fake against a real server: live with random commands, and offline with what one once showed."""

import json
import os
from pathlib import Path

import pytest

from tests.support import mom_stories, random_stories, sessions
from tests.support.random_commands import Generator

KEPT = sorted((Path(__file__).parents[2] / "data" / "sessions").glob("*.txt"))
SEEDS = [int(seed) for seed in os.environ.get("FAKEPBS_SEEDS", "1,2,3").split(",")]


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_fake_shows_what_the_real_server_showed(path, tmp_path):
    session = sessions.Session.load(path)
    start = session.steps[0].time
    with sessions.observed_fake(session, tmp_path, start, session.has_peer) as observer:
        for step in session.steps:
            assert sessions.play(observer, step) == step.seen, f"{step.user}$ {step.command}"


def agree(real_cluster, folder, make_steps):
    for session, ours in sessions.compare(real_cluster, folder, make_steps):
        session.save(folder / "session.txt")
        step = session.steps[-1]
        assert ours == step.seen, f"{step.user}$ {step.command}; keep {folder}/session.txt as a test"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_commands_have_the_same_effect(seed, real_cluster, tmp_path):
    agree(real_cluster, tmp_path, lambda fake: Generator(seed, fake).steps(50))


@pytest.mark.parametrize("seed", [seed * 10 + number for seed in SEEDS for number in range(5)])
@pytest.mark.allow_hook_failures
def test_random_mom_hooks_have_the_same_effect(seed, real_cluster, tmp_path):
    if sessions.other_nodes(real_cluster) != [real_cluster.name + "1", real_cluster.name + "2"]:
        pytest.skip("needs the nodes that tests/support/mom_stories.py names")
    mom_stories.prepare(real_cluster)
    story = mom_stories.record(real_cluster, random_stories.story(seed))
    (tmp_path / "story.jsonl").write_text(json.dumps(story) + "\n")
    assert mom_stories.simulate(story) == story["seen"], f"keep {tmp_path}/story.jsonl as a test"


@pytest.mark.parametrize(
    "path", [path for path in KEPT if "random" not in path.stem], ids=lambda path: path.stem
)
def test_kept_session_is_still_true_of_the_real_server(path, real_cluster, tmp_path):
    session = sessions.Session.load(path)
    if session.has_peer:
        pytest.skip("needs a second server, which a test on this host cannot set up")
    if session.other_nodes != len(sessions.other_nodes(real_cluster)):
        pytest.skip(f"needs a server with {session.other_nodes} other nodes of 4 cpus")
    steps = [(step.user, step.command) for step in session.steps]
    agree(real_cluster, tmp_path, lambda fake: steps)
