"""Lowering from text alone, in an environment that recovers from errors."""

import ast
import builtins
import textwrap

import pytest

import warptypes as wt
from warptypes._analysis.convergence import check_convergence
from warptypes._frontend.environment import Environment
from warptypes._frontend.helpers import Helper
from warptypes._frontend.lowering import Arguments, lower_in
from warptypes._frontend.source import Source
from warptypes._ir.nodes import Program, ops_in


class TextEnvironment(Environment):
    recovery_depth = 1

    def __init__(self, text):
        text = textwrap.dedent(text)
        self.sources = {
            node.name: Source.from_text("k.py", text.splitlines(), node)
            for node in ast.parse(text).body
        }
        helpers = {name: Helper(source) for name, source in self.sources.items()}
        self.names = vars(builtins) | vars(wt) | helpers | {"wt": wt, "range": range, "TWO": 2}
        self.errors = []

    def lookup(self, source, name):
        return self.names[name]

    def attribute(self, owner, name):
        return getattr(owner, name)

    def call(self, function, args, kwargs):
        return function(*args, **kwargs)

    def annotation(self, source, text, local_names):
        return eval(text, self.names | local_names)

    def report(self, error):
        self.errors.append((error.lineno, error.code))


def lowered(text):
    environment = TextEnvironment(text)
    source = environment.sources["k"]
    program = Program("k", source.span(source.tree), 32, (32, 1, 1))
    lower_in(source, Arguments(program, {"warp": wt.Warp(32)}, {}), environment)
    return program, environment.errors


def test_a_helper_is_inlined_from_its_text_with_its_defaults_and_annotations():
    program, errors = lowered("""
        def scaled(v: PerLane[i32], by=TWO + 1):
            return v * by
        def k(warp):
            a = scaled(warp.lane)
            b = scaled(PerLane(0.5))
    """)
    assert errors == [(6, "warp-type")]
    assert [op.args[1].value for op in ops_in(program.body) if op.name == "multiply"] == [3]


def test_each_mistake_is_reported_once_and_the_rest_is_still_analysed():
    program, errors = lowered("""
        def k(warp):
            a, items = PerLane(0), []
            for i in wt.range(4):
                if warp.lane > 2:
                    a = a + missing
                    b = a
                with warp.active() as g:
                    c = g.nothing
            items.append(a)
            d = items[0] + b + c
            if warp.lane > 2:
                e = warp.sum(warp.lane)
    """)
    assert errors == [(6, "warp-unbound"), (9, "warp-unsupported")]
    with pytest.raises(wt.CompileError) as caught:
        check_convergence(program)
    assert (caught.value.lineno, caught.value.code) == (13, "warp-divergent")
