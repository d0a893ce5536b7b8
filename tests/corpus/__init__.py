"""Small kernels that mypy and the compiler must judge alike. Each takes `(x, out)`."""

import ast
import re
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def launch(kernel, width):
    """The configured launch, then its arguments."""
    x = (np.arange(384, dtype=np.int32) * 37 + 11) % 101
    return kernel.using(width=width)[3, 128], x, np.zeros_like(x)


def kernel_names(file):
    tree = ast.parse((FOLDER / file).read_text())
    return [
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(name).endswith("kernel") for name in node.decorator_list)
    ]


def marks(text, word="expect"):
    """Line number -> the code in that line's `# expect: CODE`.

    `# call: CODE` marks the call of a wrong helper, where mypy reports the error again.
    """
    found = (re.search(rf"# {word}: ([\w-]+)", line) for line in text.splitlines())
    return {n: mark[1] for n, mark in enumerate(found, 1) if mark}
