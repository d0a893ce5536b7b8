"""Reads machine code out of a cubin, with NVIDIA's cuobjdump."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pytest


def tool(name):
    """From the `interop` extra, or else from a CUDA toolkit on the path."""
    folders = [*(str(Path(p, "nvidia", "cu13", "bin")) for p in sys.path), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs {name}")


@lru_cache(maxsize=8)
def _dump(cubin, flag):
    environment = os.environ | {"NVDISASM_PATH": str(Path(tool("nvdisasm")).parent)}
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [tool("cuobjdump"), flag, file.name]
        return subprocess.check_output(command, text=True, env=environment, stderr=subprocess.PIPE)


def _opcode(line):
    return line.split()[line.startswith("@")]


def _lines(listing):
    lines = re.findall(r"/\*[0-9a-f]{4,}\*/\s+([@A-Z][^;]*?)\s*;", listing)
    return [line for line in lines if line != "NOP"]


def _amounts(usage):
    return {name: int(amount) for name, amount in re.findall(r"\b([A-Z]+):(\d+)", usage)}


def instructions(cubin):
    """The opcodes with their modifiers, such as `LDG.E.128`, without the NOPs that pad the end."""
    return list(map(_opcode, _lines(_dump(cubin, "-sass"))))


def longest_loop(cubin):
    """The opcodes from the target of a backward branch to that branch, without NOPs."""
    found = re.findall(r"/\*([0-9a-f]{4,})\*/\s+([@A-Z][^;]*?)\s*;", _dump(cubin, "-sass"))
    lines = {int(address, 16): line for address, line in found}
    jumps = {at: re.search(r"BRA.* (0x\w+)", line) for at, line in lines.items()}
    spans = [range(int(jump[1], 16), at + 1) for at, jump in jumps.items() if jump]
    longest = max(spans, key=len)
    return [_opcode(line) for at, line in lines.items() if at in longest and line != "NOP"]


def resources(cubin):
    """`REG`, `STACK`, `SHARED` and `LOCAL`. Spilled registers show as stack."""
    return _amounts(_dump(cubin, "-res-usage").partition("Function")[2])


class Function(NamedTuple):
    lines: list[str]  # the instructions, with their guards and operands
    usage: dict[str, int]  # as `resources` gives it


def functions(cubin):
    """Each kernel of a cubin that has several, by its mangled name."""
    parts = re.split(r"Function : (\w+)", _dump(cubin, "-sass"))[1:]
    usages = dict(re.findall(r"Function (\w+):\s+(.*)", _dump(cubin, "-res-usage")))
    return {
        name: Function(_lines(listing), _amounts(usages[name]))
        for name, listing in zip(parts[::2], parts[1::2], strict=True)
    }


def launch_bound(cubin, name):
    info = _dump(cubin, "-elf").partition(f"\n.nv.info.{name}\n")[2]
    return int(re.search(r"EIATTR_MAX_THREADS\s+Format:.*\s+Value:\s+(\w+)", info)[1], 16)


def bytes_in_flight(lines):
    """The most bytes of global loads that a thread has issued, and has not yet needed.

    It follows straight code and leaves out guarded loads, so it describes a whole tile. A load is
    needed once an instruction reads its result, and loads are taken to end in order.
    """
    pending, most = [], 0
    for line in lines:
        opcode = _opcode(line)
        registers = [int(number) for number in re.findall(r"\bR(\d+)", line)]
        if opcode.startswith(("BRA", "EXIT", "BAR", "CALL")):
            pending = []
        read = set(
            registers if opcode.startswith(("ST", "RED.", "ISETP", "FSETP")) else registers[1:]
        )
        needed = [n for n, (results, _) in enumerate(pending) if results & read]
        pending = pending[max(needed, default=-1) + 1 :]
        if opcode.startswith("LDG") and not line.startswith("@"):
            bits = re.search(r"\.[US]?(8|16|64|128)\b", opcode)
            size = int(bits[1]) // 8 if bits else 4
            pending.append((set(range(registers[0], registers[0] + max(size // 4, 1))), size))
            most = max(most, sum(size for _, size in pending))
    return most
