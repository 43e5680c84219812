"""The centre's configuration file, which its collector, its portal and a visitor's commands all read."""

import json
import tomllib
from pathlib import Path

from pbslife.admin.demo.folder import HOME, STORE
from pbslife.config import Config, parse_config

_SETTINGS = """\
store = {store}

[efficiency]
gpu_percent = "gpu_util"

[serve]
writes = true

[webhooks.help-desk]
url = {url}
secret_file = {secret_file}
types = ["pbs.job.refused", "pbs.job.ended", "pbs.account.*", "pbs.node.*"]
batch_size = 500
"""


def settings_file(folder: Path) -> Path:
    return folder / HOME / "pbslife.toml"


def write_settings(folder: Path, *, url: str, secret_file: Path) -> None:
    values = {"store": folder / STORE, "url": url, "secret_file": secret_file}
    quoted = {name: json.dumps(str(value), ensure_ascii=False) for name, value in values.items()}
    settings_file(folder).write_text(_SETTINGS.format_map(quoted), encoding="utf-8")


def read_settings(folder: Path) -> Config:
    path = settings_file(folder)
    config = parse_config(tomllib.loads(path.read_text(encoding="utf-8")), str(path))
    config.require(*config.mistakes)
    return config
