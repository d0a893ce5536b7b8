"""The package as a whole: what it imports, what it exports, and its stubs."""

import ast
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import warptypes as wt

ROOT = Path(__file__).parents[1]


def test_importing_loads_neither_cupy_nor_mypy():
    script = "import sys; old = set(sys.modules); import warptypes; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cupy", "cuda", "mypy", "typing_extensions"} & {
        name.partition(".")[0] for name in loaded
    }


@pytest.mark.parametrize("module", [wt, wt.wire, wt.routines], ids=lambda module: module.__name__)
def test_public_names_have_docstrings(module):
    for name in module.__all__:
        thing = getattr(module, name)
        if getattr(thing, "__module__", "").startswith("warptypes"):
            assert thing.__doc__, name
            for member, value in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property)):
                    assert inspect.getdoc(value), f"{name}.{member}"


def declared(stub):
    """Each name in a stub, as the path to it and its `def` if it has one."""
    for node in ast.parse(stub.read_text()).body:
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        for member in members:
            name = (
                member.target.id
                if isinstance(member, ast.AnnAssign)
                else getattr(member, "name", None)
            )
            if name:
                yield [node.name, name] if member is not node else [name], member


@pytest.mark.parametrize(
    "stub",
    sorted((ROOT / "stubs").glob("cupy/**/*.pyi")),
    ids=lambda path: path.parent.name + path.stem,
)
def test_stubs_match_the_installed_cupy(stub):
    pytest.importorskip("cupy")
    parts = stub.relative_to(ROOT / "stubs").with_suffix("").parts
    module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
    for path, node in declared(stub):
        thing = module
        if path == ["Stream", "ptr"]:  # set on instances alone
            thing, path = module.Stream.null, ["ptr"]
        for name in path:
            thing = getattr(thing, name)
        if (
            isinstance(node, ast.FunctionDef)
            and not node.decorator_list
            and path[-1] not in ("__enter__", "__exit__")
        ):
            # Cython keeps a signature in the docstring, and a constructor's in its class's.
            owner = getattr(module, path[0])
            text = f"{thing.__doc__} {owner.__doc__}"
            if inspect.isfunction(thing):
                text += str(inspect.signature(thing))
            for argument in node.args.args + node.args.kwonlyargs:
                assert argument.arg == "self" or argument.arg in text, (path, argument.arg)
