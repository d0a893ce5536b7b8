"""Turns one kernel, with the functions that it calls, into an array of instructions."""

import ctypes
import re
from collections import ChainMap
from typing import NamedTuple

from .forms import UnknownPtx, form_of
from .library import Instruction, address_of, modifier_bits
from .opcodes import TYPES, instruction_for, literal_bits
from .syntax import BEGIN_ASM, END_ASM, NAME, split_operands, variable_from

# These take the first slots, in the order of `Special` in native/machine.hpp.
SPECIAL = [f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"]
SPECIAL += ["%laneid", "%warpid", *(f"%lanemask_{how}" for how in ("eq", "lt", "le", "gt", "ge"))]
SPECIAL += ["%dynamic_smem_size"]

POISON = 0xCDCD_CDCD_CDCD_CDCD
INTEGER = TYPES["b64"]
_ADDRESS = re.compile(rf"\[\s*({NAME})\s*(?:\+\s*(-?\w+)\s*)?\]")
_INSTRUCTION = re.compile(rf"(?:@(!?)\s*({NAME}) )?([\w.:]+) ?(.*)")
_CALL = re.compile(rf"(?:\(\s*({NAME})\s*\)\s*,\s*)?({NAME})\s*(?:,\s*\(([^)]*)\))?")


class Symbol(NamedTuple):
    slot: int  # holds the register's value, or the variable's address in its space
    space: str = "reg"
    bytes: int = 0


class Callee(NamedTuple):
    return_slot: int
    symbols: dict[str, Symbol]  # its parameters and its result


def _aligned(offset, align):
    return -(-offset // align) * align


class Kernel:
    """`addresses` holds those of the module's global and constant variables."""

    def __init__(self, program, name, addresses):
        self.name, self.most_threads = name, program.functions[name].most_threads
        self.texts = []  # the statement that each instruction came from
        self.inline_asm = []  # the range of instructions of each block of inline PTX
        self.parameters = []  # the offset and size of each
        self.sizes = {"param": 0, "local": 0, "shared": 0}
        self._program, self._addresses = program, addresses
        self._code, self._slots = [], [0] * len(SPECIAL)
        self._literals, self._jumps, self._dynamic_shared = {}, [], []
        self._globals = {name: Symbol(slot) for slot, name in enumerate(SPECIAL)}
        self._globals |= {"_": Symbol(self._slot()), "WARP_SZ": Symbol(self._constant(32))}
        self._callees, self._starts, self._calls = {}, {}, {}
        self._decode(program.functions[name])
        while pending := self._callees.keys() - self._starts.keys():
            self._decode(program.functions[min(pending)])
        self._finish()

    def _finish(self):
        self._refuse_recursion([self.name])
        for instruction, labels, label in self._jumps:
            if label not in labels:
                raise UnknownPtx(f"the label {label}")
            instruction.offset = labels[label]
        for slot, align in self._dynamic_shared:
            self._slots[slot] = self.sizes["shared"] = _aligned(self.sizes["shared"], align)
        self.code = (Instruction * len(self._code))(*self._code)
        self.initial_slots = (ctypes.c_uint64 * len(self._slots))(*self._slots)

    def _refuse_recursion(self, path):
        for callee in self._calls[path[-1]]:
            if callee in path:
                raise UnknownPtx(f"the recursion of {callee}")
            self._refuse_recursion([*path, callee])

    def _slot(self, value=POISON):
        self._slots.append(value)
        return len(self._slots) - 1

    def _constant(self, value):
        if value not in self._literals:
            self._literals[value] = self._slot(value)
        return self._literals[value]

    def _place(self, variable, space):
        if variable.count is None:
            self._dynamic_shared.append((slot := self._slot(), variable.align))
            return Symbol(slot, space)
        offset = _aligned(self.sizes[space], variable.align)
        self.sizes[space] = offset + variable.bytes
        if space == "param":
            self.parameters.append((offset, variable.bytes))
        return Symbol(self._constant(offset), space, variable.bytes)

    def _callee(self, function):
        if function.name not in self._callees:
            variables = function.results + function.parameters
            symbols = {variable.name: self._place(variable, "local") for variable in variables}
            self._callees[function.name] = Callee(self._slot(), symbols)
        return self._callees[function.name]

    def _decode(self, function):
        self._function, self._starts[function.name] = function, len(self._code)
        self._calls[function.name] = set()
        if function.is_entry:
            symbols = {p.name: self._place(p, "param") for p in function.parameters}
        else:
            symbols = dict(self._callee(function).symbols)
        self._names, self._labels = ChainMap(symbols), ChainMap()
        for statement in [*function.statements, "ret"]:
            self._statement = statement
            try:
                self._decode_statement(statement)
            except UnknownPtx as error:
                raise UnknownPtx(f"{error}, in `{statement}`") from None

    def _decode_statement(self, text):
        if text == "{":
            self._names, self._labels = self._names.new_child(), self._labels.new_child()
        elif text == "}":
            self._names, self._labels = self._names.parents, self._labels.parents
        elif text.endswith(":"):
            self._labels[text[:-1].strip()] = len(self._code)
        elif text == BEGIN_ASM:
            self._asm_start = len(self._code)
        elif text == END_ASM:
            self.inline_asm.append(range(self._asm_start, len(self._code)))
        elif match := re.fullmatch(r"\.reg ?\.\w+ (.*)", text):
            # A register gets its slot when it is first used. `%r<9>` declares the prefix `%r<`.
            for name in match[1].replace(" ", "").split(","):
                self._names[re.sub(r"\d+>", "", name)] = None
        elif text.startswith((".local", ".param", ".shared")):
            variable = variable_from(text)
            space = "shared" if variable.space == "shared" else "local"
            self._names[variable.name] = self._place(variable, space)
        elif match := _INSTRUCTION.fullmatch(text):
            negated, guard, opcode, operands = match.groups()
            self._guard = self._symbol(guard).slot if guard else self._constant(1), bool(negated)
            if opcode != ".pragma":
                self._decode_instruction(opcode, operands)
        else:
            raise UnknownPtx("the statement")

    def _symbol(self, name):
        for scope in self._names.maps:
            if name in scope or name.rstrip("0123456789") + "<" in scope:
                if scope.get(name) is None:
                    scope[name] = Symbol(self._slot())
                return scope[name]
        if name not in self._globals:
            variable = self._program.variables.get(name)
            if variable is None:
                raise UnknownPtx(f"the name {name}")
            if variable.space == "shared":
                self._globals[name] = self._place(variable, "shared")
            else:
                self._globals[name] = Symbol(self._constant(self._addresses[name]), variable.space)
        return self._globals[name]

    def _emit(self, instruction, slots=()):
        if isinstance(instruction, str):
            instruction = Instruction(run=address_of(f"run_{instruction}"))
        instruction.guard, instruction.skip_if = self._guard
        instruction.slots[: len(slots)] = slots
        self._code.append(instruction)
        self.texts.append(self._statement)
        return instruction

    def _computed(self, opcode, *sources):
        self._emit(instruction_for(opcode), [result := self._slot(), *sources])
        return result

    def _value(self, text, wanted=INTEGER):
        if text.startswith("!"):
            return self._computed("not.pred", self._value(text[1:].strip()))
        bits = None if text.startswith("%") else literal_bits(text, wanted)
        return self._symbol(text).slot if bits is None else self._constant(bits)

    def _address(self, text, instruction):
        """Gives the base's slot and the offset."""
        match = _ADDRESS.fullmatch(text)
        if not match:
            raise UnknownPtx(f"the address {text}")
        base, offset = match[1], int(match[2] or "0", 0)
        if base[0].isdigit():
            return self._value(base), offset
        symbol, bits = self._symbol(base), modifier_bits()
        spaces = sum(bits[name] for name in ("param", "local", "shared", "global", "const"))
        if symbol.space != "reg" and not instruction.modifiers & spaces:
            instruction.modifiers |= bits[symbol.space]
        # Only a kernel's own parameters lie outside the thread's frame.
        in_frame = symbol.space == "local" or not self._function.is_entry
        if instruction.modifiers & bits["param"] and in_frame:
            instruction.modifiers ^= bits["param"] | bits["local"]
        return symbol.slot, offset

    def _decode_instruction(self, opcode, text):
        if opcode in ("bra", "bra.uni"):
            self._jumps.append((self._emit("bra"), self._labels, text))
        elif opcode in ("call", "call.uni"):
            self._decode_call(text)
        elif opcode in ("ret", "ret.uni"):
            if self._function.is_entry:
                self._emit("exit")
            else:
                self._emit("ret", [self._callee(self._function).return_slot])
        else:
            self._decode_form(opcode, split_operands(text))

    def _decode_form(self, opcode, operands):
        (function, kinds), instruction, slots = form_of(opcode), instruction_for(opcode), []
        if kinds[:1] == ["_"]:
            operands.insert(0, "_")
        if function == "cp_async" and len(operands) == 3:
            operands.append(operands[2])
        operands += [kind[2:] for kind in kinds[len(operands) :] if "=" in kind]
        if len(operands) != len(kinds):
            raise UnknownPtx(f"{len(operands)} operands")
        for kind, operand in zip(kinds, operands, strict=True):
            if kind == "a":
                base, instruction.offset = self._address(operand, instruction)
                slots.append(base)
            elif kind == "A":
                base, offset = self._address(operand, instruction)
                slots.append(self._computed("add.u64", base, self._constant(offset % 2**64)))
            elif kind == "p":
                slots += [self._value(name.strip()) for name in f"{operand}|_".split("|")[:2]]
            else:
                items = split_operands(operand.strip("{}"))
                slots += [self._value(item, instruction.source) for item in items]
        if function == "mov" and len(slots) > 2:
            function = "unpack" if operands[0].startswith("{") else "pack"
            instruction.run, instruction.count = address_of(f"run_{function}"), len(slots) - 1
        expected = (
            14 if function == "mma" else len(kinds) + kinds.count("p") + instruction.count - 1
        )
        if len(slots) != expected:
            raise UnknownPtx(f"{len(slots)} values")
        self._emit(instruction, slots)

    def _decode_call(self, text):
        match = _CALL.fullmatch(text)
        if not match:
            raise UnknownPtx("the indirect call")
        result, name = match[1], match[2]
        arguments = [self._symbol(item) for item in split_operands((match[3] or "").strip())]
        if name in ("vprintf", "__assertfail"):
            self._emit(name, [argument.slot for argument in arguments])
            return
        function = self._program.functions.get(name)
        if function is None:
            raise UnknownPtx(f"the function {name}")
        callee = self._callee(function)
        self._calls[self._function.name].add(name)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            self._copy(callee.symbols[parameter.name], argument)
        self._jumps.append((self._emit("call", [callee.return_slot]), self._starts, name))
        if result:
            self._copy(self._symbol(result), callee.symbols[function.results[0].name])

    def _copy(self, to, source):
        if to.space != "local" or source.space != "local":
            raise UnknownPtx("an argument in a register")
        self._emit("copy_parameter", [to.slot, source.slot, self._constant(to.bytes)])
