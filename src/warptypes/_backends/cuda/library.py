"""The C++ helpers that emitted code calls. A source holds only those that it uses."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

_TYPES = """\
#define WT_FN __device__ inline __attribute__((always_inline))
using i8 = signed char;  using i16 = short;  using i32 = int;  using i64 = long long;
using u8 = unsigned char;  using u16 = unsigned short;  using u32 = unsigned;
using u64 = unsigned long long;  using f32 = float;  using f64 = double;
struct f16 { u16 bits; };  struct bf16 { u16 bits; };
struct f8e4m3 { u8 bits; };  struct f8e5m2 { u8 bits; };
"""


@cache
def _sections(language: str) -> dict[str, str]:
    """The text that defines each name."""
    sections = {}
    for name in ("scalars", "narrow", "memory", "matrices", "collectives", language):
        text = Path(__file__).with_name("prelude").joinpath(f"{name}.cuh").read_text("ascii")
        for names, section in re.findall(r"^//: ([^\n]*)\n(.*?)(?=^//: |\Z)", text, re.M | re.S):
            sections.update(dict.fromkeys(names.split(), section.strip()))
    return sections


def prelude(code: str, language: str, width: int) -> str:
    """What must stand before this code."""
    sections, seen, ordered = _sections(language), set(), []

    def include(name: str) -> None:
        section = sections.get(name)
        if section and section not in seen:
            seen.add(section)
            for word in re.findall(r"\w+", re.sub('//.*|"[^"]*"', "", section)):
                include(word)
            ordered.append(section)

    for name in re.findall(r"wt::(\w+)", code):
        include(name)
    for name in re.findall(r"\b(b?f16|f8e4m3|f8e5m2)\b", code):
        include(f"{name}_support")  # generic helpers declare this, and need it for that type alone
    helpers = "\n\n".join([f"constexpr int WIDTH = {width};", *ordered])
    return f"{_TYPES}\nnamespace wt {{\n{helpers}\n}}  // namespace wt\n"
