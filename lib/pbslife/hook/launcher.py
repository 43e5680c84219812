"""Runs a site's script with its shared modules. `pbslife hooks apply` puts this text into the hook itself.

So it needs no file, on the server or on a node. If the hook library fails, the script still runs, unwatched.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType

    from pbslife.hook.watch.run import WatchedRun

WATCH = "pbslife.hook.watch"


class Launcher:
    """The server keeps one for each hook until it restarts its Python. It also imports the hook's modules."""

    def __init__(
        self,
        script: str,
        files: "dict[str, bytes]",
        modules: "dict[str, str]",
        spare_modules: "dict[str, str]",
        is_watched: bool,
    ) -> None:
        """`modules` has each module's file. `spare_modules` stand in for the hook library where it is not."""
        import pbs

        self.pbs, self.files, self.is_watched = pbs, files, is_watched
        self.is_on_node = bool(pbs.event().type & pbs.MOM_EVENTS)
        self.modules = self.own_modules = modules
        self.all_modules = dict(modules, **spare_modules)
        self.library = pbs.pbs_conf["PBS_HOME"] + "/server_priv/pbslife/lib"
        self.used_files: set[str] = set()
        self.code = self.compile(script)
        self.imported: dict[str, ModuleType] = {}

    def compile(self, path: str) -> "CodeType":
        self.used_files.add(path)
        return compile(self.files[path], path, "exec", dont_inherit=True, optimize=0 if __debug__ else 2)

    def run(self, namespace: "dict[str, object]") -> None:
        self.modules = self.all_modules
        watch = None if self.is_on_node else self.use_library()
        others = self.show_modules() if self.modules else None
        try:
            exec(self.code, namespace)
        except BaseException as error:
            if watch:
                watch.escaped = error
            raise
        finally:
            if others is not None:
                self.hide_modules(others)
            if watch:
                watch.used_files = self.used_files
                watch.end()

    def use_library(self) -> "WatchedRun | None":
        if self.library not in sys.path:
            sys.path.insert(0, self.library)
        try:
            if not self.is_watched and self.all_modules == self.own_modules:
                return None
            watch = sys.modules.get(WATCH) or __import__(WATCH, fromlist=["begin"])
            self.modules = self.own_modules
            return watch.begin(self.files) if self.is_watched else None
        except Exception as error:
            name = self.pbs.event().hook_name
            self.pbs.logmsg(
                self.pbs.LOG_ERROR, f"pbslife: the hook {name} runs without the library: {error!a}"
            )
            # Python remembers that a folder was missing.
            sys.path_importer_cache.pop(self.library, None)
            return None

    def show_modules(self) -> "dict[str, ModuleType]":
        """All of a server's hooks share sys.modules. Returns the modules of others that have our names."""
        others = self.take_modules()
        if self.imported.keys() <= self.modules.keys():  # Otherwise the library has come back.
            sys.modules.update(self.imported)
        sys.meta_path.insert(0, self)
        return others

    def hide_modules(self, others: "dict[str, ModuleType]") -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        self.imported = self.take_modules()
        sys.modules.update(others)

    def take_modules(self) -> "dict[str, ModuleType]":
        return {name: sys.modules.pop(name) for name in self.modules if name in sys.modules}

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in self.modules:
            return None
        from importlib.machinery import ModuleSpec

        file = self.modules[name]
        return ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))  # type: ignore[arg-type]

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        if self.modules[module.__name__] in self.files:  # A folder needs no __init__.py.
            exec(self.compile(self.modules[module.__name__]), vars(module))
