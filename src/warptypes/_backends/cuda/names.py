"""Users' names and text, made safe for C++."""

from __future__ import annotations

import re

_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union unsigned using virtual void
    volatile wchar_t while xor xor_eq
    wt i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64 bf16 f8e4m3 f8e5m2 threadIdx blockIdx
    blockDim gridDim warpSize printf errno stdin stdout stderr linux unix i386""".split()
)
_MAYBE_A_MACRO = re.compile(r"[A-Z0-9_]+|(cuda|hip|CU|HIP)[A-Z_].*")


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._counts: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted` if C++ allows it and it is free, else something close."""
        stem = re.sub(r"[^\x00-\x7f]", lambda match: f"u{ord(match[0]):04x}", wanted)
        stem = re.sub(r"[\W_]+", "_", stem).strip("_") or "t"
        if stem[0].isdigit():
            stem = f"t{stem}"
        name = f"{stem}_" if stem in _RESERVED or _MAYBE_A_MACRO.fullmatch(stem) else stem
        while name in self._taken or (name == "t" and not wanted):
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


def comment(text: str) -> str:
    """One line of printable ASCII, which cannot run on into the next."""
    printable = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text)
    return "// " + printable.rstrip("\\/ ")


def string_literal(text: str) -> str:
    escaped = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}"
        for b in text.encode(errors="replace")
    )
    return '"' + "".join(escaped).replace("\\012", "\\n") + '"'
