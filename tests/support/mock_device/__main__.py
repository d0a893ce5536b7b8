"""Runs a Python program with the mock device as its GPU.

PYTHONPATH=tests python -m support.mock_device examples/quickstart.py
PYTHONPATH=tests python -m support.mock_device -m warptypes selftest
"""

import argparse
import runpy
import sys
from pathlib import Path

from . import install, plugged_in

parser = argparse.ArgumentParser("python -m support.mock_device", description=__doc__)
parser.add_argument("--arch", default="sm_90")
parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
parser.add_argument("program")
parser.add_argument("arguments", nargs=argparse.REMAINDER)
options = parser.parse_args()

install(options.arch)
sys.argv = [options.program, *options.arguments]
with plugged_in():
    if options.is_module:
        runpy.run_module(options.program, run_name="__main__", alter_sys=True)
    else:
        sys.path.insert(0, str(Path(options.program).parent))
        runpy.run_path(options.program, run_name="__main__")
