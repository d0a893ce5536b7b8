"""Every PTX instruction that the mock device knows. Anything else is refused.

A row holds a pattern for the whole opcode, the function in native/ that runs it, and its operands:

    r     a register or a literal, or a vector of them in braces
    p     a result with an optional second one, as in `d|p`
    a     an address in brackets, whose offset goes into the instruction
    A     an address in brackets, whose offset is added first
    r=0   an operand that may be left out, and its default
    _     a result that the text does not have
"""

import re
from functools import cache


class UnknownPtx(NotImplementedError):
    """The mock device does not know this text, and will not guess at it."""


def one(words):
    return rf"\.(?:{'|'.join(words.split())})"


def maybe(words):
    return f"(?:{one(words)})?"


INT = one("s16 u16 s32 u32 s64 u64")
WORD = one("s32 u32 s64 u64")
ANY_INT = one("s8 u8 s16 u16 s32 u32 s64 u64")
BITS = one("b16 b32 b64")
VALUE = one("[bsu]16 [bsuf]32 [bsuf]64")
STORED = one("[bsu]8 [bsu]16 [bsuf]32 [bsuf]64")
HALF = one("f16 f16x2 bf16 bf16x2")
SCALAR_FLOAT = one("f16 bf16 f32 f64")
FLOAT = one("f16 f16x2 bf16 bf16x2 f32 f64")
ROUND = one("rn rz rm rp")
WHOLE = one("rni rzi rmi rpi")
FTZ, SAT = maybe("ftz"), maybe("sat")
COMPARE = one("eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan") + maybe("and or xor")
SCOPE = one("cta gpu sys")
SHARED = one("shared shared::cta")
SPACE = maybe("global shared shared::cta local const param")
CACHE_HINTS = maybe("ca cg cs lu cv wb wt") + maybe("nc")
CACHE_HINTS += maybe("L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate")
PREFETCH = maybe("L2::64B L2::128B L2::256B")
VECTOR = maybe("v2 v4")
ORDER = f"(?:{one('weak volatile')}|{one('relaxed acquire release')}{SCOPE})?"
# Compilers write an atomic's order, scope, space and operation in any order.
ATOMIC = f"(?:{one('relaxed acquire release acq_rel global')}|{SCOPE}|{SHARED})*"
UPDATE = (
    rf"{ATOMIC}(?:{one('and or xor exch')}{ATOMIC}{one('b32 b64')}"
    rf"|{one('min max')}{ATOMIC}{WORD}|{one('inc dec')}{ATOMIC}\.u32"
    rf"|\.add{ATOMIC}(?:{one('u32 s32 u64 f32 f64')}|\.noftz{ATOMIC}{HALF}))"
)
BARRIER = rf"(?:bar|barrier){maybe('cta')}"
ALIGNED = maybe("aligned")

UNARY, BINARY, TERNARY = "r r", "r r r", "r r r r"

# A function's name may refer to the pattern's groups.
FORMS = [
    # Moves and memory.
    (rf"mov(?:{VALUE}|\.pred)", "mov", UNARY),
    (rf"selp{VALUE}", "selp", TERNARY),
    (rf"ldu?{ORDER}{SPACE}{ORDER}{CACHE_HINTS}{PREFETCH}{VECTOR}{STORED}", "ld", "r a"),
    (rf"st{ORDER}(?!\.const){SPACE}{ORDER}{CACHE_HINTS}{VECTOR}{STORED}", "st", "a r"),
    (rf"cvta{maybe('to')}{one('global shared local const')}\.u64", "cvta", UNARY),
    (rf"isspacep{one('global shared local')}", "isspacep", UNARY),
    (rf"atom{UPDATE}", "atom", "r a r"),
    (rf"atom{ATOMIC}\.cas{ATOMIC}{BITS}", "atom", "r a r r"),
    (rf"red{UPDATE}", "atom", "_ a r"),
    (rf"fence{maybe('sc acq_rel')}{SCOPE}|membar{one('cta gl sys')}", "nothing", ""),
    (rf"cp\.async{one('ca cg')}{SHARED}\.global{PREFETCH}", "cp_async", "A A r r=-1"),
    (r"cp\.async\.commit_group", "cp_async_commit", ""),
    (r"cp\.async\.wait_group", "cp_async_wait", "r"),
    (r"cp\.async\.wait_all", "cp_async_wait_all", ""),
    # Integers.
    (rf"(add|sub|min|max|div|rem){INT}", r"\1", BINARY),
    (r"(add|sub)\.sat\.s32", r"\1_saturated", BINARY),
    (rf"(neg|abs){one('s16 s32 s64')}", r"\1", UNARY),
    (rf"mul{one('lo hi wide')}{INT}", "mul", BINARY),
    (rf"mad{one('lo hi wide')}{INT}", "mad", TERNARY),
    (rf"mul24{one('lo hi')}{one('s32 u32')}", "mul24", BINARY),
    (rf"sad{INT}", "sad", TERNARY),
    (rf"dp4a{one('s32 u32')}{one('s32 u32')}", "dp4a", TERNARY),
    (rf"(add|sub)\.cc{WORD}", r"\1_cc", BINARY),
    (rf"(addc|subc){maybe('cc')}{WORD}", r"\1", BINARY),
    (rf"mad{one('lo hi')}\.cc{WORD}", "mad_cc", TERNARY),
    (rf"madc{one('lo hi')}{maybe('cc')}{WORD}", "madc", TERNARY),
    (rf"(and|or|xor)(?:{BITS}|\.pred)", r"\1", BINARY),
    (rf"(not|cnot)(?:{BITS}|\.pred)", r"\1", UNARY),
    (rf"shl{BITS}", "shl", BINARY),
    (rf"shr(?:{BITS}|{INT})", "shr", BINARY),
    (rf"shf{one('l r')}{one('wrap clamp')}\.b32", "shf", TERNARY),
    (rf"(popc|clz|brev){one('b32 b64')}", r"\1", UNARY),
    (rf"bfind{maybe('shiftamt')}{WORD}", "bfind", UNARY),
    (rf"bfe{WORD}", "bfe", TERNARY),
    (rf"bfi{one('b32 b64')}", "bfi", "r r r r r"),
    (r"lop3\.b32", "lop3", "r r r r r"),
    (r"prmt\.b32", "prmt", TERNARY),
    # Floats.
    (rf"(add|sub|mul)(?:{ROUND})?{FTZ}{SAT}{FLOAT}", r"float_\1", BINARY),
    (rf"(?:fma|mad){ROUND}{FTZ}{maybe('sat relu')}{FLOAT}", "float_fma", TERNARY),
    (rf"div(?:{ROUND}|\.full){FTZ}{one('f32 f64')}", "float_div", BINARY),
    (rf"div\.approx{FTZ}\.f32", "float_div_approx", BINARY),
    (rf"(rcp|sqrt){ROUND}{FTZ}{one('f32 f64')}", r"float_\1", UNARY),
    (rf"(rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh)\.approx{FTZ}\.f32", r"float_\1", UNARY),
    (rf"(ex2|tanh)\.approx{FTZ}{HALF}", r"float_\1", UNARY),
    (r"(rcp|rsqrt)\.approx\.ftz\.f64", r"float_\1_upper", UNARY),
    (r"rsqrt\.approx\.f64", "float_rsqrt", UNARY),
    (rf"(neg|abs){FTZ}{FLOAT}", r"float_\1", UNARY),
    (rf"(min|max){FTZ}{FLOAT}", r"float_\1", BINARY),
    (rf"(min|max){FTZ}\.NaN{FTZ}{FLOAT}", r"float_\1_nan", BINARY),
    (rf"copysign{one('f32 f64')}", "copysign", BINARY),
    (rf"testp{one('finite infinite number notanumber normal subnormal')}{FLOAT}", "testp", UNARY),
    # Comparisons and conversions.
    (rf"setp{COMPARE}{FTZ}(?:{VALUE}|{HALF})", "setp", "p r r r=0"),
    (rf"set{COMPARE}{FTZ}(?:{VALUE}|{HALF}){{2}}", "set", "r r r r=0"),
    (rf"cvt{SAT}{ANY_INT}{ANY_INT}", "integer_to_integer", UNARY),
    (rf"cvt{ROUND}{FTZ}{SAT}{SCALAR_FLOAT}{ANY_INT}", "integer_to_float", UNARY),
    (rf"cvt{WHOLE}{FTZ}{SAT}{ANY_INT}{SCALAR_FLOAT}", "float_to_integer", UNARY),
    (rf"cvt(?:{ROUND}|{WHOLE})?{FTZ}{SAT}{SCALAR_FLOAT}{SCALAR_FLOAT}", "float_to_float", UNARY),
    (rf"cvt{ROUND}(?:\.relu|\.satfinite)+{one('f16 bf16')}\.f32", "float_to_float", UNARY),
    (rf"cvt{ROUND}(?:\.relu|\.satfinite)*{one('f16x2 bf16x2')}\.f32", "floats_to_pair", BINARY),
    (rf"cvt\.rn\.satfinite{maybe('relu')}{one('e4m3x2 e5m2x2')}\.f32", "floats_to_pair", BINARY),
    (rf"cvt\.rn\.satfinite{maybe('relu')}{one('e4m3x2 e5m2x2')}\.f16x2", "float_to_float", UNARY),
    (rf"cvt\.rn{maybe('relu')}\.f16x2{one('e4m3x2 e5m2x2')}", "float_to_float", UNARY),
    # Collectives.
    (rf"shfl\.sync{one('up down bfly idx')}\.b32", "shfl", "p r r r r"),
    (rf"vote\.sync(?:{one('all any uni')}\.pred|\.ballot\.b32)", "vote", BINARY),
    (rf"match{one('any all')}\.sync{one('b32 b64')}", "match", "p r r"),
    (rf"redux\.sync(?:{one('add min max')}\.[su]32|{one('and or xor')}\.b32)", "redux", BINARY),
    (r"activemask\.b32", "activemask", "r"),
    (r"bar\.warp\.sync", "warp_barrier", "r"),
    (rf"{BARRIER}\.sync{ALIGNED}", "barrier", "r r=0"),
    (rf"{BARRIER}\.arrive{ALIGNED}", "barrier_arrive", "r r"),
    (rf"{BARRIER}\.red{one('popc and or')}{ALIGNED}{one('u32 pred')}", "barrier_reduce", BINARY),
    (
        rf"ldmatrix\.sync\.aligned(?=.*\.m8n8)(?:{one('m8n8 x1 x2 x4 trans')}|{SHARED})+\.b16",
        "ldmatrix",
        "r a",
    ),
    (r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(f16|bf16)\.\1\.f32", "mma", TERNARY),
    # Control. Jumps, calls and returns are in decode.py.
    (r"exit", "exit", ""),
    (r"trap", "trap", ""),
    (r"nanosleep\.u32", "sleep", "r"),
]


@cache
def form_of(opcode):
    """The function's name, and the kinds of its operands."""
    for pattern, function, operands in FORMS:
        if match := re.fullmatch(pattern, opcode):
            return match.expand(function), operands.split()
    raise UnknownPtx(f"the instruction {opcode}")
