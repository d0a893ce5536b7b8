"""`warptypes selftest`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

HELP = "Run every routine and collective on the simulator, and on the GPU if there is one."


def configure(parser: argparse.ArgumentParser) -> None:
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--record", metavar="FILE", type=Path, help="also save the GPU's results")
    files.add_argument(
        "--replay", metavar="FILE", type=Path, help="hold the simulator against saved results"
    )


def run(options: argparse.Namespace) -> int:
    return _replay(options.replay) if options.replay else _test(options.record)


def _refuse(message: str) -> int:
    print(f"warptypes selftest: {message}", file=sys.stderr)
    return 2


def _test(path: Path | None) -> int:
    from ..._core.errors import LaunchError
    from ..._runtime import driver
    from ..selftest import recording, runner

    try:
        driver.require_gpu()
    except LaunchError as error:
        if path:
            return _refuse(f"--record saves a GPU's results, but {error.args[0]}")
        device = None
        print(f"Simulator alone: {error.args[0]}.\n", flush=True)
    else:
        device = runner.device_name()
        print(f"Simulator, and {device}.\n", flush=True)
    table, entries = runner.run(runner.all_cases(), with_gpu=device is not None)
    print(table)
    if path and device and entries:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(recording.encode(recording.Recording(device, entries)))
        except OSError as error:
            return _refuse(f"cannot write {path}: {error.strerror}")
        print(f"Recorded {len(entries)} results in {path}.")
    return int(bool(table.failures))


def _replay(path: Path) -> int:
    from ..selftest import recording, runner

    try:
        recorded = recording.decode(path.read_bytes())
    except OSError as error:
        return _refuse(f"cannot read {path}: {error.strerror}")
    except recording.BadRecording as error:
        return _refuse(f"{path} {error}")
    print(f"Simulator against a recording of {recorded.device}.\n", flush=True)
    table = runner.replay(runner.all_cases(), recorded)
    print(table)
    return int(bool(table.failures))
