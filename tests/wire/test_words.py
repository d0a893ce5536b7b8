"""Packing words, and the care taken of the caller's bytearray."""

import array
import itertools
import struct
import tracemalloc

import numpy as np
import pytest

from warptypes import wire


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, 1, 1],
        (True, False, np.True_, np.uint64(1)),
        (n for n in (1, 0, 1, 1)),
        b"\1\0\1\1",
        array.array("q", [1, 0, 1, 1]),
        memoryview(array.array("H", [1, 0, 1, 1])),
        np.array([1, 0, 1, 1], ">i8"),
        np.array([[1, 1], [0, 1]], np.int8).T,
        np.array([[1, 0], [1, 1]], object),
        np.array([7, 0, 255, 1], np.uint8).view(bool),
    ],
)
def test_sources(values):
    assert wire.pack_u32(values, slots=4) == words(1, 0, 1, 1)


def test_golden_words():
    golden = bytes.fromhex("efbeadde ffffffff")
    assert wire.pack_u32([0xDEADBEEF, 2**32 - 1]) == golden
    assert wire.pack_u32(np.array([0xDEADBEEF, 2**32 - 1])) == golden
    assert wire.pack_repeated_u32(0xDEADBEEF, 3) == golden[:4] * 3
    back = wire.unpack_u32(golden, 2)
    assert back.tolist() == [0xDEADBEEF, 2**32 - 1]
    assert back.dtype == np.uint32 and back.flags.writeable


def test_no_words():
    assert wire.pack_u32([]) == wire.pack_u32(np.array([])) == wire.pack_repeated_u32(1, 0) == b""
    assert wire.unpack_u32(b"", 0).shape == (0,)


@pytest.mark.parametrize("stale", [0, 5, 12, 40])
def test_out_is_replaced_and_padded_with_zeros(stale):
    out = bytearray(b"\xff" * stale)
    assert wire.pack_u32([9], slots=1, min_words=3, out=out) is out
    assert out == words(9, 0, 0)
    assert wire.pack_u32([1, 2], min_words=1, out=out) == words(1, 2)
    assert wire.pack_repeated_u32(0, 4, out=out) is out
    assert out == bytes(16)


@pytest.mark.parametrize(
    ("pack", "arguments", "options", "message"),
    [
        (wire.pack_u32, [[1, 2]], {"slots": 3}, "expected exactly 3 values, got 2"),
        (wire.pack_u32, [np.arange(2)], {"slots": 0}, "expected exactly 0 values, got 2"),
        (wire.pack_u32, [itertools.count()], {"slots": 1}, "expected exactly 1 value, got more"),
        (wire.pack_u32, [[1, -1]], {}, "item 1 is -1, outside u32"),
        (wire.pack_u32, [[2**32]], {}, "item 0 is 4294967296, outside u32"),
        (wire.pack_u32, [[10**5000]], {}, "item 0 is about .* outside u32"),
        (wire.pack_u32, [np.array([0, -1], np.int8)], {}, "item 1 is -1, outside u32"),
        (wire.pack_u32, [np.array([[0, 2**32]], ">u8")], {}, "item 1 is 4294967296, outside u32"),
        (wire.pack_u32, [[1, 2.0]], {}, "item 1 is 2.0, not an integer"),
        (wire.pack_u32, [[[1]]], {}, "item 0 .* not an integer"),
        (wire.pack_u32, [np.ones(2, np.float32)], {}, "the elements are f32"),
        (wire.pack_u32, [np.ma.array([1], mask=[1])], {}, "a masked array"),
        (wire.pack_u32, [5], {}, "expected integers in order"),
        (wire.pack_u32, [{1: 2}], {}, "expected integers in order"),
        (wire.pack_u32, [{1, 2}], {}, "expected integers in order"),
        (wire.pack_u32, [[1]], {"min_words": -1}, "min_words is negative"),
        (wire.pack_u32, [[1]], {"slots": 1.0}, "slots is 1.0"),
        (wire.pack_u32, [[1]], {"min_words": 2**58}, "cannot allocate"),
        (wire.pack_u32, [np.broadcast_to(1, 2**58)], {}, "cannot allocate"),
        (wire.pack_u32, [range(2**58)], {}, "cannot allocate"),
        (wire.pack_u32, [range(2**70)], {}, "cannot allocate"),
        (wire.pack_repeated_u32, [2**32, 0], {}, "the value .* outside u32"),
        (wire.pack_repeated_u32, [1.0, 1], {}, "the value .* not an integer"),
        (wire.pack_repeated_u32, [1, -1], {}, "words is negative"),
        (wire.pack_repeated_u32, [1, np.int64(2**62)], {}, "cannot allocate"),
    ],
)
def test_a_refusal_names_the_field_and_leaves_out_alone(pack, arguments, options, message):
    out = bytearray(b"before")
    with pytest.raises(wire.WireError, match=f"(?s)offsets: {message}.*fix: "):
        pack(*arguments, **options, out=out, field="offsets")
    assert out == b"before"


def test_a_failing_generator_leaves_out_alone():
    out = bytearray(b"before")
    with pytest.raises(ZeroDivisionError):
        wire.pack_u32((1 // n for n in (1, 0)), out=out)
    assert out == b"before"


@pytest.mark.parametrize("count", [0, 1, 3])
def test_an_out_with_a_view_is_reused_only_at_its_own_size(count):
    out = bytearray(words(1, 2))
    with memoryview(out) as view:
        for call in (
            lambda: wire.pack_u32([7] * count, out=out),
            lambda: wire.pack_repeated_u32(7, count, out=out),
            lambda: wire.fit(out, 4 * count),
        ):
            with pytest.raises(wire.WireError, match="while a view of it exists"):
                call()
            assert out == words(1, 2)
        wire.pack_u32([3, 4], out=out)
        assert view == words(3, 4)


def test_values_may_alias_out():
    out = bytearray(b"\1\2\3")
    assert wire.pack_u32(out, out=out) == words(1, 2, 3)
    assert wire.pack_u32(np.frombuffer(out, "<u4")[::-1], out=out) == words(3, 2, 1)
    out = bytearray(range(256))
    assert wire.pack_u32(memoryview(out)[:64], out=out) == words(*range(64))


@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
@pytest.mark.parametrize("stale", [0, 4_000_000])
def test_packing_makes_no_second_copy(dtype, stale):
    values, out = np.arange(1_000_000, dtype=dtype), bytearray(stale)
    tracemalloc.start()
    try:
        wire.pack_u32(values, out=out)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert out == values.astype("<u4").tobytes()
    assert peak < len(out) - stale + len(out) / 4


@pytest.mark.parametrize(("size", "message"), [(7, "1 missing"), (12, "4 trailing")])
def test_unpack_wants_the_exact_length(size, message):
    with pytest.raises(wire.WireError, match=f"bins: expected exactly 8 bytes.*{message}"):
        wire.unpack_u32(bytes(size), 2, field="bins")


def test_fit():
    out = bytearray(b"abcdef")
    assert wire.fit(out, 2) is out and out == b"ab"
    assert wire.fit(out, 200_001) == b"ab" + bytes(199_999)
    for length in (-1, 1.0, True, 2**60, 2**80):
        with pytest.raises(wire.WireError):
            wire.fit(out, length)
    assert wire.fit(out, 3) == b"ab\0"


@pytest.mark.parametrize("out", [bytes(4), memoryview(bytearray(4)), np.zeros(4, np.uint8)])
def test_out_must_be_a_bytearray(out):
    with pytest.raises(wire.WireError, match="must be a bytearray"):
        wire.pack_u32([1], out=out)
    with pytest.raises(wire.WireError, match="must be a bytearray"):
        wire.fit(out, 4)
