"""On random kernels, the plugin refuses the lines that the compiler does, and no others."""

import random
import re

from support import checkers
from support.random_kernels import BLOCKS, Writer, arguments_for
from support.texts import module_from

import warptypes as wt
from warptypes._analysis.uniformity import Analysis

COUNT = 10
NAMES = ", ".join(name for name in wt.__all__ if name not in ("range", "abs"))
HEADER = f"import warptypes as wt\nfrom warptypes import {NAMES}\n"


def annotated(text):
    def annotate(found):
        names = found[1].split(", ")
        dtypes = [name.partition("_")[2] or "i32" for name in names]
        buffers = (f"{name}: Buffer[{dtype}]" for name, dtype in zip(names, dtypes, strict=True))
        return f"def k(warp: Warp, {', '.join(buffers)}) -> None:"

    return re.sub(r"def k\(warp, (.*)\):", annotate, text)


def refused_lines(text, dtypes, width, monkeypatch):
    """All that the compiler's analysis finds, where a launch stops at the first."""
    found, findings, threads = [], Analysis.findings, 3 * width
    launch = module_from(text)["k"].using(width=width)[BLOCKS, threads]
    with monkeypatch.context() as patch:
        patch.setattr(Analysis, "findings", lambda self: found.extend(findings(self)) or ())
        launch.source(*arguments_for(dtypes, BLOCKS * threads, 0), target="hip")
    return {(finding.place.lineno, finding.code) for finding in found}


def test_the_plugin_and_the_compiler_agree(tmp_path, monkeypatch):
    rng, kernels = random.Random(4), {}
    while len(kernels) < COUNT:
        writer = Writer(rng)
        text = annotated(writer.text())
        if not writer.helpers:  # of a helper, mypy knows only the signature
            kernels[f"random_{len(kernels)}.py"] = text, writer.dtypes
    for name, (text, _) in kernels.items():
        (tmp_path / name).write_text(HEADER + text)
    reported, total = checkers.run(tmp_path, *kernels), 0
    for name, (text, dtypes) in kernels.items():
        errors = checkers.errors_in(reported, name)
        ours = {(n - HEADER.count("\n"), code) for n, code in errors if code.startswith("warp-")}
        narrow, wide = (refused_lines(text, dtypes, width, monkeypatch) for width in (32, 64))
        assert narrow & wide <= ours <= narrow, name
        total += len(ours)
    assert total > COUNT
