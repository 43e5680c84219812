"""The files in mom_priv, which MoM reads when it starts or gets SIGHUP."""

import re
from pathlib import Path

from fakepbs.api.contract import ManagedAttribute, NotModelledError
from fakepbs.rules import values


def read_vnode_definitions(home: Path) -> dict[str, list[ManagedAttribute]]:
    """Each vnode's attributes in mom_priv/config.d, from lines like `n[0]: resources_available.mem=1gb`."""
    vnodes: dict[str, list[ManagedAttribute]] = {}
    for path in sorted((home / "mom_priv" / "config.d").glob("*")):
        for line in values.config_lines(path.read_text()):
            if found := re.fullmatch(r"([^:\s]+)\s*:\s*(\w+)(?:\.([\w-]+))?\s*=\s*(.+)", line):
                vnodes.setdefault(found[1], []).append(ManagedAttribute(found[2], found[3], found[4]))
            elif line.split() != ["$configversion", "2"]:
                raise NotModelledError(f"fakepbs does not model `{line}` in {path}")
    return vnodes
