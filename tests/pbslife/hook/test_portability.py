"""What runs inside pbs_server may use only Python 3.6 and its standard library."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
FILES = [
    ROOT / "lib/pbslife/__init__.py",
    *(
        path
        for folder in ("hooks", "lib/pbslife/hook", "lib/pbslife/rules", "examples/hooks")
        for path in (ROOT / folder).rglob("*.py")
    ),
]
HARMFUL = {"threading", "subprocess", "multiprocessing", "socket", "sqlite3", "urllib", "http"}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def evaluated_annotations(tree):
    """Those in quotes, under `if TYPE_CHECKING` and of local variables are never evaluated."""
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            yield node.annotation
        elif isinstance(node, ast.FunctionDef):
            yield node.returns
        elif isinstance(node, ast.Module | ast.ClassDef):
            yield from (line.annotation for line in node.body if isinstance(line, ast.AnnAssign))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_syntax_and_imports(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 6))
    allowed = sys.stdlib_module_names - HARMFUL | {"pbs"}
    for name in imported(tree):
        assert name.partition(".")[0] in allowed or name.startswith(
            ("pbslife.hook", "pbslife.rules", "pbslife.__version__")
        )
    for annotation in evaluated_annotations(tree):
        assert not isinstance(annotation, ast.Subscript | ast.BinOp), ast.unparse(annotation)


def test_no_newer_function_is_used():
    check = [sys.executable, "-c", "import vermin; vermin.main()", "--target=3.6-", "--violations", "-p=1"]
    reply = subprocess.run([*check, *FILES], capture_output=True, text=True)
    assert reply.returncode == 0, reply.stdout + reply.stderr
