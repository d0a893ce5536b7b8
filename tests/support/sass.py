"""Reads machine code out of a cubin, with NVIDIA's cuobjdump."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


def tool(name):
    """From the `interop` extra, or else from a CUDA toolkit on the path."""
    folders = [*(str(Path(p, "nvidia", "cu13", "bin")) for p in sys.path), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")


def _dump(cubin, flag):
    environment = os.environ | {"NVDISASM_PATH": str(Path(tool("nvdisasm")).parent)}
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        return subprocess.check_output(
            [tool("cuobjdump"), flag, file.name], text=True, env=environment
        )


def instructions(cubin):
    """The opcodes with their modifiers, such as `LDG.E.128`, without the NOPs that pad the end."""
    opcodes = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?([A-Z][\w.]*)", _dump(cubin, "-sass"))
    return [opcode for opcode in opcodes if opcode != "NOP"]


def resources(cubin):
    """`REG`, `STACK`, `SHARED` and `LOCAL`. Spilled registers show as stack."""
    usage = _dump(cubin, "-res-usage").partition("Function")[2]
    return {name: int(amount) for name, amount in re.findall(r"\b([A-Z]+):(\d+)", usage)}
