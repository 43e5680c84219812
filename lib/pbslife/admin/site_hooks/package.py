"""Makes one script for PBS of a hook's own script, its shared modules and the launcher that runs them.

PBS gives a hook only one script, and sends only that to the nodes. With everything in it, a hook also changes
in one step, and `qmgr -c 'print hook'` remains a whole backup.
"""

import ast
import re
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path

from pbslife import hook
from pbslife.admin.server_hooks import as_bytes, as_text
from pbslife.hook.layout import WATCHED_HEADING

_LIBRARY = Path(hook.__file__).parent
_HEADING = "# pbslife: a hook with its modules.\n"
_SPARE_MODULES = {
    "pbslife": "pbslife/__init__.py",
    "pbslife.hook": "pbslife/hook/__init__.py",
    **{f"pbslife.hook.{name}": f"pbslife/hook/{name}.py" for name in ("faults", "guarding", "layout")},
}
_ARGUMENTS = re.compile(r"^        arguments = (\{$.*?^        \})$", re.MULTILINE | re.DOTALL)
_TEMPLATE = """{heading}# `pbslife hooks apply` made it from {script}. Change that, and apply again.


def _launcher():
    import sys

    name = "_pbslife_hook_{digest}"
    if name not in sys.modules:
        arguments = {{
{arguments}        }}
        text = (
{launcher}        )
        module = type(sys)(name)
        exec(compile(text, "<pbslife>", "exec"), vars(module))
        module.launcher = module.Launcher(**arguments)
        sys.modules[name] = module
    return sys.modules[name].launcher


globals().pop("_launcher")().run(globals())
"""


@dataclass(frozen=True, kw_only=True)
class Package:
    script: str
    """The name of the script among `files`."""
    files: dict[str, bytes]
    """By their paths from the manifest's folder, which are also their names in tracebacks."""
    modules: dict[str, str] = field(default_factory=dict)
    """The file of each shared module. A folder has the name of an __init__.py, even if it lacks one."""
    is_watched: bool = False

    @property
    def uses_library(self) -> bool:
        return any(b"pbslife" in source for source in self.files.values())

    def below(self, folder: Path) -> "Package":
        """With whole paths, which a debugger and coverage need."""
        return replace(
            self,
            script=str(folder / self.script),
            files={str(folder / path): source for path, source in self.files.items()},
            modules={name: str(folder / path) for name, path in self.modules.items()},
        )


def script_for(package: Package, *, is_wrapped: bool = False) -> str:
    """Unless `is_wrapped`, a script that needs nothing else and is not watched stays just as it is."""
    if not (is_wrapped or package.is_watched or package.modules or package.uses_library):
        return as_text(package.files[package.script])
    spare_modules = _SPARE_MODULES if package.uses_library else {}
    files = package.files | (_spare_files() if spare_modules else {})
    listed = "".join(f"{' ' * 16}{path!a}: (\n{_lines(files[path], 20)}{' ' * 16}),\n" for path in files)
    values = {
        "script": ascii(package.script),
        "is_watched": ascii(package.is_watched),
        "modules": ascii(package.modules),
        "spare_modules": ascii(spare_modules),
        "files": f"{{\n{listed}{' ' * 12}}}",
    }
    arguments = "".join(f'{" " * 12}"{key}": {text},\n' for key, text in values.items())
    launcher = _lines((_LIBRARY / "launcher.py").read_bytes(), 12)
    return _TEMPLATE.format(
        heading=WATCHED_HEADING if package.is_watched else _HEADING,
        script=ascii(package.script),
        digest=blake2b((arguments + launcher).encode(), digest_size=8).hexdigest(),
        arguments=arguments,
        launcher=launcher,
    )


def package_of(script: str, name: str) -> Package:
    """The site's files in a script that the server has. A plain script gets the file name `name`."""
    plain = Package(script=name, files={name: as_bytes(script)})
    found = _ARGUMENTS.search(script) if script.startswith((WATCHED_HEADING, _HEADING)) else None
    try:
        arguments = ast.literal_eval(found[1] if found else "")
        ours = arguments["spare_modules"].values()
        files = {path: bytes(source) for path, source in arguments["files"].items() if path not in ours}
        package = Package(
            script=arguments["script"],
            files=files,
            modules=arguments["modules"],
            is_watched=arguments["is_watched"],
        )
    except (SyntaxError, ValueError, KeyError, TypeError):
        return plain
    return package if package.script in files else plain


def _lines(source: bytes, indent: int) -> str:
    return "".join(f"{' ' * indent}{line!r}\n" for line in source.splitlines(keepends=True) or [b""])


def _spare_files() -> dict[str, bytes]:
    sources = {path: _LIBRARY / Path(path).name for path in list(_SPARE_MODULES.values())[2:]}
    sources[_SPARE_MODULES["pbslife.hook"]] = _LIBRARY / "spare.py"
    return {path: source.read_bytes() for path, source in sources.items()}
