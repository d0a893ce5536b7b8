"""The `warptypes` command. Each subcommand is a module with `HELP`, `configure` and `run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module, metadata

from ..._core.errors import WarpError

_COMMANDS = ("check", "course", "cuda", "grade", "selftest")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="warptypes")
    parser.add_argument("--version", action="version", version=metadata.version("warptypes"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.HELP, description=module.HELP)
        command.set_defaults(run=module.run)
        module.configure(command)
    options = parser.parse_args(argv)
    try:
        status: int = options.run(options)
    except WarpError as error:
        print(error, file=sys.stderr)
        return 1
    return status
