"""Hooks of the execution host do here what they did on a real cluster of three nodes."""

from pathlib import Path

import pytest

from tests.support import mom_snippets, mom_stories

DATA = Path(__file__).parents[3] / "data" / "mom"
SNIPPETS = mom_stories.load(DATA / "snippets.jsonl")


@pytest.mark.parametrize("story", mom_stories.load(DATA / "stories.jsonl"), ids=lambda story: story["name"])
@pytest.mark.allow_hook_failures
def test_story(story):
    assert mom_stories.simulate(story) == story["seen"]


@pytest.mark.parametrize(("event", "host"), dict.fromkeys((case["event"], case["host"]) for case in SNIPPETS))
def test_snippets(event, host):
    cases = [case for case in SNIPPETS if (case["event"], case["host"]) == (event, host)]
    assert mom_snippets.simulate(cases) == cases
