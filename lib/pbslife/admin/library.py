"""The copy of the hook library that the server imports, from below PBS_HOME.

`lib` is a link to a folder that holds one whole copy, so a hook never finds half of an upgrade.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pbslife
from pbslife.hook import layout

_COPY_PREFIX = f"{layout.LIBRARY}-"


def is_current(folder: Path) -> bool:
    """Whether the server's copy is the library of this pbslife, byte for byte."""
    return _sources(folder / layout.LIBRARY / "pbslife") == _sources(Path(pbslife.__file__).parent)


def is_present(folder: Path) -> bool:
    return (folder / layout.LIBRARY / "pbslife" / "hook" / "__init__.py").is_file()


@contextmanager
def installed(folder: Path) -> Iterator[None]:
    """Put the library in place, and put the previous one back if the block fails."""
    if is_current(folder):
        yield
        return
    link = folder / layout.LIBRARY
    previous = _present_copy(link)
    try:
        copy = Path(tempfile.mkdtemp(prefix=_COPY_PREFIX, dir=folder))
        for name, source in _sources(Path(pbslife.__file__).parent).items():
            path = copy / "pbslife" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        _point(link, copy.name)
        yield
    except BaseException:
        _point(link, previous)
        raise
    finally:
        _remove_unused_copies(folder)


def remove(folder: Path) -> None:
    link = folder / layout.LIBRARY
    if _present_copy(link):
        link.unlink()
    _remove_unused_copies(folder)


def _sources(package: Path) -> dict[Path, bytes]:
    paths = [*package.glob("__init__.py"), *package.glob("hook/**/*.py"), *package.glob("rules/*.py")]
    return {path.relative_to(package): path.read_bytes() for path in paths}


def _present_copy(link: Path) -> str | None:
    """The link's target. An install by hand leaves a plain folder, which is first made into a linked copy."""
    if link.is_dir() and not link.is_symlink():
        _point(link, link.rename(tempfile.mkdtemp(prefix=_COPY_PREFIX, dir=link.parent)).name)
    return os.readlink(link) if link.is_symlink() else None


def _point(link: Path, target: str | None) -> None:
    if target is None:
        link.unlink(missing_ok=True)
        return
    new = link.with_suffix(".new")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    new.replace(link)


def _remove_unused_copies(folder: Path) -> None:
    used = (folder / layout.LIBRARY).resolve()
    for copy in folder.glob(f"{_COPY_PREFIX}*"):
        if copy.resolve() != used:
            shutil.rmtree(copy)
