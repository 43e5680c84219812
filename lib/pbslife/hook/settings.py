"""The hooks' settings: `name = true` lines that `pbslife deploy` writes from the configuration's [hooks]."""

import os

from pbslife.hook import layout

DEFAULTS = {"refuse_unsafe_text": True}

_cache: "dict[str, tuple[tuple[int, int], dict[str, bool]]]" = {}
"""Reading the file for every qsub would add a tenth to this library's time."""


def load(folder: str) -> "dict[str, bool]":
    """With no file, return the defaults. A file that cannot be read raises OSError or ValueError."""
    path = f"{folder}/{layout.SETTINGS}"
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return DEFAULTS
    version = status.st_ino, status.st_ctime_ns
    if path not in _cache or _cache[path][0] != version:
        with open(path, "rb") as file:
            _cache[path] = version, _parse(file.read().decode())
    return _cache[path][1]


def text_of(settings: "dict[str, bool]") -> str:
    return "".join(f"{name} = {str(value).lower()}\n" for name, value in settings.items())


def _parse(text: str) -> "dict[str, bool]":
    settings = dict(DEFAULTS)
    for number, line in enumerate(text.splitlines(), 1):
        name, _, value = map(str.strip, line.partition("="))
        if name in DEFAULTS and value in ("true", "false"):
            settings[name] = value == "true"
        elif line.strip():
            raise ValueError(f"line {number} is not a setting such as `refuse_unsafe_text = true`")
    return settings
