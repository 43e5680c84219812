"""The files with which `pbslife hooks init` starts a site's repository."""

from enum import StrEnum

from pbslife.admin.server_hooks import SHIPPED


class Forge(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


_FILES = {
    "hooks.toml": "hooks.toml",
    "hooks/cap.py": "cap.py",
    "lib/limits.py": "limits.py",
    "tests/test_cap.py": "cap_tests.py",
    "pytest.ini": "pytest.ini",
    ".gitignore": "gitignore.txt",
}
_CI_FILES = {Forge.GITHUB: ".github/workflows/hooks.yml", Forge.GITLAB: ".gitlab-ci.yml"}


def starter_files(forge: Forge) -> dict[str, bytes]:
    sources = _FILES | {_CI_FILES[forge]: f"{forge}.yml"}
    return {path: (SHIPPED / "starter" / source).read_bytes() for path, source in sources.items()}
