"""Has the server's own Python compile a manifest's files, since it can be much older than ours."""

import functools
import json
import subprocess
from pathlib import Path

from pbslife.admin.site_hooks.manifest import Manifest
from pbslife.errors import PbslifeError

_CHECK = """
import json, sys
faults = []
for path, source in json.load(sys.stdin).items():
    try:
        compile(source.encode("latin-1"), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        faults.append([path, getattr(error, "lineno", None), getattr(error, "msg", None) or repr(error)])
print(json.dumps([sys.version.split()[0], faults]))
"""
_ANSWER_SECONDS = 60


def require_compilable(python: Path, manifest: Manifest) -> None:
    sources = {
        str(manifest.path.parent / path): source.decode("latin-1")
        for one in manifest.hooks.values()
        for path, source in one.package.files.items()
    }
    version, faults = json.loads(_ask(python, json.dumps(sources)))
    if faults:
        lines = (f"{path}, line {line or 1}: {message}" for path, line, message in faults)
        raise PbslifeError("\n".join([*lines, f"The server's Python, {version}, cannot compile that."]))


@functools.lru_cache(maxsize=4)
def _ask(python: Path, sources: str) -> str:
    """Every test of a site installs the same manifest, and need not start a Python for it."""
    try:
        reply = subprocess.run(
            [python, "-c", _CHECK], input=sources, capture_output=True, text=True, timeout=_ANSWER_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PbslifeError(f"could not run {python}: {error}") from None
    if reply.returncode or not reply.stdout:
        raise PbslifeError(f"{python} failed: {reply.stderr.strip()}")
    return reply.stdout.splitlines()[-1]
