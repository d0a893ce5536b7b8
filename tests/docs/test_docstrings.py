"""Runs the examples in the docstrings of the public names, and requires one of each collective."""

import ast
import builtins
import doctest
import inspect

import numpy as np
import pytest

import warptypes as wt

SCOPES = (wt.Warp, wt.Tile, wt.Group, wt.Block)
# Every other method of a scope is a collective or opens a scope, and so is any that is added.
MEMORY_METHODS = {"shared", "local", "commit_copies", "wait_copies"}
COLLECTIVES = {
    method.__qualname__: method
    for scope in SCOPES
    for name, method in inspect.getmembers(scope, inspect.isfunction)
    if not name.startswith("_") and name not in MEMORY_METHODS
} | {method.__qualname__: method for method in (wt.SingleLane.broadcast, wt.PerLane.assume_uniform)}


def documented():
    public = [getattr(wt, name) for name in wt.__all__]
    members = [member for cls in filter(inspect.isclass, public) for member in methods_of(cls)]
    return {
        thing.__qualname__: thing
        for thing in public + members
        if str(getattr(thing, "__module__", "")).startswith("warptypes")
        and ">>>" in (thing.__doc__ or "")
    }


def methods_of(cls):
    return [method for _, method in inspect.getmembers(cls, inspect.isfunction)]


@pytest.mark.parametrize("name", documented())
def test_example(name):
    names = {"np": np, "wt": wt} | {n: getattr(wt, n) for n in wt.__all__ if n not in dir(builtins)}
    text = documented()[name].__doc__
    test = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed, report[0]


@pytest.mark.parametrize("name", COLLECTIVES)
def test_a_collective_says_who_calls_it_and_has_an_example(name):
    text = " ".join(COLLECTIVES[name].__doc__.split())
    assert "must call it together" in text or "ny lanes may call it" in text
    examples = doctest.DocTestParser().get_examples(COLLECTIVES[name].__doc__)
    assert any(f".{COLLECTIVES[name].__name__}(" in example.source for example in examples)
    assert any(map(str.isdigit, "".join(example.source + example.want for example in examples)))
    assert any(example.want for example in examples)


def test_declarations_for_type_checkers_inherit_their_docstrings():
    """An editor would show a declaration's own docstring in place of the one with the example."""
    for cls in {base for scope in SCOPES for base in scope.__mro__[:-1]}:
        for node in ast.walk(ast.parse(inspect.getsource(cls))):
            if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
                assert not any(map(ast.get_docstring, node.body)), cls
