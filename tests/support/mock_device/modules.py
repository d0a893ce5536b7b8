"""Loaded modules and their functions. A cubin stands for the PTX that NVRTC made it from."""

import ctypes
import hashlib
import os
import struct
import tempfile
from itertools import groupby

from . import library
from .decode import Kernel
from .forms import UnknownPtx
from .opcodes import TYPES, literal_bits
from .syntax import parse

ELF_MAGIC = b"\x7fELF"
DEFAULT_SHARED_BYTES = 48 * 1024
SECONDS = 120  # of CPU time, for one launch


class CudaError(Exception):
    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


def elf_size(header):
    program_headers, section_headers = struct.unpack_from("<QQ", header, 0x20)
    program_size, programs, section_size, sections = struct.unpack_from("<HHHH", header, 0x36)
    return max(program_headers + program_size * programs, section_headers + section_size * sections)


def _ptx_path(cubin):
    content = cubin[: elf_size(cubin) - 1]  # CuPy drops the last byte
    return library.CACHE / "ptx" / f"{hashlib.sha256(content).hexdigest()[:32]}.ptx"


def remember_ptx(cubin, ptx):
    path = _ptx_path(cubin)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(ptx.rstrip(b"\0"))
    os.replace(file.name, path)


class Module:
    """`image` is a cubin, or PTX."""

    def __init__(self, image, arch):
        self.device, self.arch, self.origin = library.current_device(), arch, "PTX"
        is_cubin = image.startswith(ELF_MAGIC)
        if is_cubin:
            self.origin = _ptx_path(image)
            if not self.origin.exists():
                raise CudaError(200, "the cubin was compiled while the mock device was not there")
            image = self.origin.read_bytes()
        self._program = parse(image.rstrip(b"\0").decode())
        target = self._program.arch
        if target > arch or (is_cubin and target // 10 != arch // 10):
            raise CudaError(209, f"code for sm_{target} does not run on sm_{arch}")
        self._functions, self.addresses = {}, {}
        variables = [v for v in self._program.variables.values() if v.space != "shared"]
        self.sizes = {variable.name: variable.bytes for variable in variables}
        for variable in variables:
            self.addresses[variable.name] = library.allocate(variable.bytes)
        for variable in variables:
            self._initialise(variable)

    def _initialise(self, variable):
        content = bytearray()
        for text in variable.values:
            bits = literal_bits(text, TYPES[variable.type])
            if bits is None:
                bits = self.addresses.get(text.removeprefix("generic(").removesuffix(")"))
            if bits is None:
                raise UnknownPtx(f"the initial value {text}")
            content += bits.to_bytes(8, "little")[: variable.item_bytes]
        content = bytes(content).ljust(variable.bytes, b"\0")
        ctypes.memmove(self.addresses[variable.name], content, variable.bytes)

    def function(self, name):
        """A name has one function, and so one set of attributes, however often it is asked for."""
        if name not in self._program.functions:
            raise CudaError(500, f"the module has no kernel {name}")
        if name not in self._functions:
            self._functions[name] = Function(self, Kernel(self._program, name, self.addresses))
        return self._functions[name]


class Function:
    def __init__(self, module, kernel):
        self.module, self.kernel = module, kernel
        self.static_shared = kernel.sizes["shared"]
        self.most_dynamic_shared = DEFAULT_SHARED_BYTES - self.static_shared

    def read_arguments(self, pointers):
        """`pointers` is the address of an array with the address of each argument."""
        addresses = (ctypes.c_void_p * len(self.kernel.parameters)).from_address(pointers)
        sizes = [size for _, size in self.kernel.parameters]
        return tuple(map(ctypes.string_at, addresses, sizes))

    def run(self, grid, block, dynamic_shared, arguments, backwards):
        kernel, parameters = self.kernel, b""
        for (offset, _), argument in zip(kernel.parameters, arguments, strict=True):
            parameters = parameters.ljust(offset, b"\0") + argument
        launch = library.Launch(
            code=ctypes.addressof(kernel.code),
            initial_slots=ctypes.addressof(kernel.initial_slots),
            slot_count=len(kernel.initial_slots),
            parameters=parameters,
            parameter_bytes=len(parameters),
            frame_bytes=kernel.sizes["local"],
            static_shared=self.static_shared,
            dynamic_shared=dynamic_shared,
            grid=grid,
            block=block,
            arch=self.module.arch,
            backwards=backwards,
            seconds=SECONDS,
        )
        code = library.library().launch(ctypes.byref(launch))
        if code:
            where = f"at `{kernel.texts[launch.failed_at]}` in {self.module.origin}"
            raise CudaError(code, f"{kernel.name}: {launch.failure.decode()}, {where}")

    def executed_inline_asm(self):
        """The statements of each block of inline PTX of which something has run so far."""
        code, texts = self.kernel.code, self.kernel.texts
        return [
            [text for text, _ in groupby(texts[n] for n in block)]
            for block in self.kernel.inline_asm
            if any(code[n].executed for n in block)
        ]
