"""`warptypes check`: mypy with the plugin, and no configuration."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import tempfile
from pathlib import Path

HELP = "find lane bugs in kernels without running them"

# Strict where kernels need it, and quiet about the code around them.
_CONFIGURATION = """\
[mypy]
plugins = warptypes.mypy
check_untyped_defs = True
ignore_missing_imports = True
follow_imports = silent
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file or a folder")
    parser.epilog = (
        "The exit status is 0 if all is well, 1 for errors, and 2 if it could not check."
    )


def run(options: argparse.Namespace) -> int:
    if importlib.util.find_spec("mypy") is None:
        print(
            "warptypes check needs the extra warptypes[mypy]: pip install 'mypy>=1.18'",
            file=sys.stderr,
        )
        return 2
    from mypy import api

    # A cache of its own, so that it and the project's mypy do not evict each other.
    cache = Path(os.environ.get("MYPY_CACHE_DIR", ".mypy_cache"), "warptypes")
    with tempfile.TemporaryDirectory() as folder:
        configuration = Path(folder, "mypy.ini")
        configuration.write_text(_CONFIGURATION)
        flags = [f"--config-file={configuration}", f"--cache-dir={cache}"]
        report, problems, status = api.run([*flags, "--", *options.paths])
    sys.stdout.write(report)
    sys.stderr.write(problems)
    return status
