"""How a trace is drawn: as text, SVG and HTML."""

import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import warptypes as wt
from warptypes import Buffer, Warp, i32
from warptypes._core.formatting import show_number

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SVG = "{http://www.w3.org/2000/svg}"
DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()]


@wt.kernel
def varied(warp: Warp, x: Buffer, out: Buffer) -> None:
    v = x[warp.lane]
    out[warp.lane] = warp.shuffle_xor(v, 3)
    out[warp.lane] = warp.tile(4).max(v)
    out[warp.lane] = warp.block.min(v)
    _ = warp.match_any(v), warp.sort_pairs(v, warp.lane), warp.reduce_max(v)
    with warp.partition(warp.lane % 3) as g:
        _ = g.ballot(v == v), g.min(v)
        g.sync()
    if warp.lane > 7:
        with warp.active() as g:
            out[warp.lane] = g.broadcast(v, 0)


def extremes(dtype, width):
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return np.resize(np.array([info.min, info.tiny, np.nan, -np.inf, -0.0, 0.1], dtype), width)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.resize(np.array([low, high, 1], dtype), width)


def words_of(svg):
    return ["".join(text.itertext()) for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_extreme_values_fit_a_terminal_and_an_image(dtype, width):
    x = extremes(dtype, width)
    trace = wt.trace(varied.using(width=width)[1, width], x, x.copy())
    assert trace.fault is None
    text = trace.text(80)
    assert text.isascii() and max(map(len, text.splitlines())) <= 80
    image = ElementTree.fromstring(trace.svg())
    assert int(image.get("width")) < 1400
    for box in image.iter(f"{SVG}rect"):
        for start, size in (("x", "width"), ("y", "height")):
            assert 0 <= float(box.get(start)) <= float(image.get(size)) - float(box.get(size))
    tips = {tip.text for tip in image.iter(f"{SVG}title")}
    assert {f"lane {n}: {show_number(x[n])}" for n in range(width)} <= tips


@wt.kernel
def shifted(warp: Warp, x: Buffer) -> None:
    v = x[warp.lane]
    w = warp.shuffle_down(v, 1)
    if warp.lane < 3:
        x[warp.lane] = w


def test_the_text_of_a_small_kernel():
    text = wt.trace(shifted[1, 32], np.arange(32, dtype=i32) % 5).text(100)
    assert re.sub(r"(?m)^ *\d+ \|", "|", text).splitlines()[3:] == [
        "| v = x[warp.lane]",
        "              v  0-15:   0   1   2   3   4   0   1   2   3   4   0   1   2   3   4   0",
        "                16-31:   1   2   3   4   0   1   2   3   4   0   1   2   3   4   0   1",
        "",
        "| w = warp.shuffle_down(v, 1)",
        "              v  0-15:   0   1   2   3   4   0   1   2   3   4   0   1   2   3   4   0",
        "                16-31:   1   2   3   4   0   1   2   3   4   0   1   2   3   4   0   1",
        " shuffle_down 1  0-15:  <1  <2  <3  <4  <5  <6  <7  <8  <9 <10 <11 <12 <13 <14 <15 <16",
        "                16-31: <17 <18 <19 <20 <21 <22 <23 <24 <25 <26 <27 <28 <29 <30 <31 <31",
        "              w  0-15:   1   2   3   4   0   1   2   3   4   0   1   2   3   4   0   1",
        "                16-31:   2   3   4   0   1   2   3   4   0   1   2   3   4   0   1   1",
        "",
        "| if warp.lane < 3:",
        "  warp.lane < 3  0-15:   T   T   T   F   F   F   F   F   F   F   F   F   F   F   F   F",
        "                16-31:   F   F   F   F   F   F   F   F   F   F   F   F   F   F   F   F",
        "",
        "|     x[warp.lane] = w",
        " x[warp.lane] =  0-15:   1   2   3   .   .   .   .   .   .   .   .   .   .   .   .   .",
    ]


def test_a_wide_terminal_gets_one_row_a_step_under_a_ruler(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    lines = repr(wt.trace(shifted[1, 32], np.arange(32, dtype=i32))).splitlines()
    assert lines[3].split() == ["lane", *map(str, range(32))]
    assert lines[6].removeprefix(" " * 14 + "v") == lines[3].removeprefix(" " * 11 + "lane")


def test_floats_are_rounded_to_five_characters():
    x = np.resize([0.123456, -12.345, 12345.0, 123456.0, -1e-5, 2.0, np.inf, 99999.9], 32)
    first = wt.trace(shifted[1, 32], x).text(300).splitlines()[6]
    assert first.split()[1:9] == ["0.123", "-12.3", "12345", "1.2e5", "-1e-5", "2", "inf", "1e5"]


def test_each_arrow_joins_its_two_columns():
    image = ElementTree.fromstring(wt.trace(shifted[1, 32], np.arange(32, dtype=i32)).svg())
    ruler = [t for t in image.iter(f"{SVG}text") if "lane" in t.get("class").split()]
    lane_at = {float(t.get("x")): int(t.text) for t in ruler}
    curves = "".join(p.get("d") for p in image.iter(f"{SVG}path") if "wire" in p.get("class"))
    ends = [re.findall(r"[\d.]+", curve) for curve in curves.split("M")[1:]]
    arrows = {(lane_at[float(numbers[0])], lane_at[float(numbers[-2])]) for numbers in ends}
    assert arrows == {(min(n + 1, 31), n) for n in range(32)}


def test_source_and_messages_stay_text(tmp_path):
    line = "assert größe < 3, '</text><b> & ]]> \x1b $x$ {0}'"
    source = tmp_path / "a&b.py"
    source.write_text(
        f"import warptypes as wt\n@wt.kernel\ndef k(warp):\n\tgröße = warp.lane\n\t{line}\n",
        encoding="utf-8",
        newline="\r\n",
    )
    trace = wt.trace(runpy.run_path(str(source))["k"][1, 32])
    assert {"größe", line.replace("\x1b", "?")} <= set(words_of(trace.svg()))
    assert "<b>" not in trace.html() + trace._repr_html_() and "\x1b" not in str(trace)


def test_saving(tmp_path):
    trace = wt.trace(shifted[1, 32], np.arange(32, dtype=i32))
    for name, content in (("a.html", trace.html()), ("a.SVG", trace.svg()), ("a.txt", str(trace))):
        assert trace.save(str(tmp_path / name)).read_text(encoding="utf-8") == content
    with pytest.raises(ValueError, match=r"\.html, \.svg or \.txt"):
        trace.save(tmp_path / "a.png")
    assert trace.svg() in trace.html() and "prefers-color-scheme:dark" in trace.svg()
    assert not re.search(r"<script|href=|src=|url\(|@import", trace.html())


def test_a_notebook_gets_the_image_and_the_text():
    formatters = pytest.importorskip("IPython.core.formatters")
    trace = wt.trace(shifted[1, 32], np.arange(32, dtype=i32))
    shown, _ = formatters.DisplayFormatter().format(trace)
    assert trace.svg() in shown["text/html"] and shown["text/plain"] == str(trace)


def test_the_manuals_pictures_are_up_to_date():
    drawn = {n: p.svg() for n, p in runpy.run_path(str(IMAGES / "draw.py"))["pictures"]().items()}
    kept = {path.stem: path.read_text(encoding="utf-8") for path in IMAGES.glob("*.svg")}
    assert drawn == kept, "run docs/images/draw.py"
    assert "155 in all 32 lanes" in words_of(drawn["butterfly"])
