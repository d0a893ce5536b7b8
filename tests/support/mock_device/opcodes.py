"""What an opcode alone says about an instruction, and the bits of literals."""

import re
import struct
from functools import cache

from .forms import UnknownPtx, form_of
from .library import Instruction, Type, address_of, modifier_bits

LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
_ORDERED = {
    "eq": EQUAL,
    "ne": LESS | GREATER,
    "lt": LESS,
    "le": LESS | EQUAL,
    "gt": GREATER,
    "ge": GREATER | EQUAL,
}
RELATIONS = {
    **_ORDERED,
    **{f"{name}u": bits | UNORDERED for name, bits in _ORDERED.items()},
    **{"lo": LESS, "ls": LESS | EQUAL, "hi": GREATER, "hs": GREATER | EQUAL},
    **{"num": LESS | EQUAL | GREATER, "nan": UNORDERED},
}

# Bits, and how many of them are the exponent's.
_FLOATS = {"f64": (64, 11), "f32": (32, 8), "f16": (16, 5), "bf16": (16, 8)}
_FLOATS |= {"e4m3": (8, 4), "e5m2": (8, 5)}
TYPES = {
    "pred": Type(1, 0, 0, 1),
    **{
        f"{kind}{bits}": Type(bits, kind == "s", 0, 1) for kind in "bsu" for bits in (8, 16, 32, 64)
    },
    **{name: Type(bits, 0, exponent, 1) for name, (bits, exponent) in _FLOATS.items()},
    **{f"{name}x2": Type(bits, 0, exponent, 2) for name, (bits, exponent) in _FLOATS.items()},
}


@cache
def _template(opcode):
    function, _ = form_of(opcode)
    name, *modifiers = opcode.replace("::cta", "").split(".")
    types = [TYPES[word] for word in modifiers if word in TYPES] or [TYPES["b32"]]
    if name == "bar":
        modifiers += [] if "warp" in modifiers else ["aligned"]
    counts = [int(word[1]) for word in modifiers if re.fullmatch(r"[vx]\d", word)]
    return Instruction(
        run=address_of(f"run_{function}"),
        modifiers=sum(modifier_bits().get(word, 0) for word in set(modifiers)),
        relation=RELATIONS[modifiers[0]] if name in ("set", "setp") else 0,
        count=counts[0] if counts else 1,
        type=types[0],
        source=types[:2][-1],
    )


def instruction_for(opcode):
    """It still lacks its guard and operands."""
    return Instruction.from_buffer_copy(_template(opcode))


def literal_bits(text, wanted):
    """`wanted` is the Type that the literal is read as. Gives None for text that is no literal."""
    if match := re.fullmatch(r"(-?)(0[xX][\da-fA-F]+|0b[01]+|[1-9]\d*|0[0-7]*)U?", text):
        sign, digits = match.groups()
        number = int(sign + digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
        if wanted.exponent_bits and number:
            raise UnknownPtx(f"the integer {text} as a float")
        return number % 2**64
    if re.fullmatch(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}", text):
        raw = bytes.fromhex(text[2:])
        if 8 * len(raw) == wanted.bits or not wanted.exponent_bits:
            return int.from_bytes(raw)
        (value,) = struct.unpack(">f" if len(raw) == 4 else ">d", raw)
    elif re.fullmatch(r"-?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?", text):
        value = float(text)
    else:
        return None
    if wanted.bits not in (32, 64):
        raise UnknownPtx(f"the literal {text} in {wanted.bits} bits")
    return int.from_bytes(struct.pack(">f" if wanted.bits == 32 else ">d", value))
