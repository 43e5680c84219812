"""The type stubs name what the module has."""

import ast
from pathlib import Path

import pytest

from fakepbs.api import objects
from fakepbs.api.module import pbs

STUBS = ast.parse((Path(__file__).parents[3] / "lib" / "pbs-stubs" / "__init__.pyi").read_text())


def declared(body):
    names = (
        node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_") for node in body
    )
    return {name for name in names if name[0] != "_"}


def test_module_members():
    assert declared(STUBS.body) == {name for name in vars(pbs) if name[0] != "_"} - {"v1"}


@pytest.mark.parametrize("name", ["_job", "_resv", "_queue", "_vnode", "_server"])
def test_object_members(name):
    stub = next(node for node in STUBS.body if getattr(node, "name", None) == name)
    members = {member for member in vars(getattr(objects, name)) if member[0] != "_"}
    assert declared(stub.body) == members - {"attributes_readonly"}
