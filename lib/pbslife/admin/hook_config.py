"""The configuration's [hooks] table, and which events a deployment must have."""

from collections.abc import Iterable
from typing import NamedTuple

from pbslife.config import Config
from pbslife.errors import PbslifeError
from pbslife.hook.hooked_events import ALL_EVENTS, DEFAULT_EVENTS

DEFAULT_ALARM_SECONDS = 10


class HookConfig(NamedTuple):
    events: tuple[str, ...] | None
    """None if the file does not choose."""
    alarm_seconds: int
    refuse_unsafe_text: bool


def hook_config(config: Config) -> HookConfig:
    section = config.file.section("hooks")
    section.allow("events", "alarm_seconds", "refuse_unsafe_text")
    alarm_seconds = section.get("alarm_seconds", DEFAULT_ALARM_SECONDS)
    if not 1 <= alarm_seconds <= 600:
        raise section.error("alarm_seconds", "must be from 1 to 600")
    names = section.texts("events")
    try:
        events = None if names is None else chosen_events(names)
    except PbslifeError as error:
        raise section.error("events", f"is wrong: {error}") from None
    return HookConfig(events, alarm_seconds, section.get("refuse_unsafe_text", True))


def chosen_events(names: Iterable[str]) -> tuple[str, ...]:
    """Check names as an admin types them. `all` stands for the default ones."""
    chosen = {name.strip().lower() for name in names} - {""}
    if "all" in chosen:
        chosen = chosen - {"all"} | set(DEFAULT_EVENTS)
    unknown = sorted(chosen.difference(ALL_EVENTS))
    if unknown or not chosen:
        fault = f"pbslife has no hook for {unknown[0]!r}" if unknown else "no event is named"
        raise PbslifeError(f"{fault}; choose from all, {', '.join(ALL_EVENTS)}")
    return tuple(event for event in ALL_EVENTS if event in chosen)
