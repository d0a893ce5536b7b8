"""Single scalars."""

import pickle

import numpy as np
import pytest

from warptypes import wire
from warptypes._core.scalars import DTYPES


@pytest.mark.parametrize(
    ("kind", "value", "golden"),
    [
        (np.bool_, True, "01"),
        (np.bool_, 0, "00"),
        (np.bool_, np.array(2, np.uint8).view(bool), "01"),
        (np.int8, -128, "80"),
        (np.int16, np.int64(-2), "feff"),
        (np.uint32, np.array(0x01020304, ">u4"), "04030201"),
        (np.uint64, 2**64 - 1, "ff" * 8),
        (np.float16, 1, "003c"),
        (np.float32, 0.1, "cdcccc3d"),
        (np.float32, np.float64("-inf"), "000080ff"),
        (np.float64, -0.0, "0000000000000080"),
    ],
)
def test_golden_scalars(kind, value, golden):
    codec = wire.scalar(kind)
    assert codec.to_bytes(value).hex() == golden
    back = codec.from_bytes(bytes.fromhex(golden))
    assert type(back) is kind and back == kind(value)
    assert codec.byte_width == len(golden) // 2


@pytest.mark.parametrize(
    ("kind", "bits"),
    [(np.float16, "017c"), (np.float32, "010080ff"), (np.float64, "010000000000f07f")],
)
def test_signalling_nans_survive(kind, bits):
    codec, data = wire.scalar(kind), bytes.fromhex(bits)
    assert codec.write(codec.from_bytes(data), bytearray(len(data))) == data


def test_any_nonzero_byte_is_true():
    flag = wire.scalar(np.bool_)
    written = [flag.to_bytes(flag.from_bytes(bytes([byte]))) for byte in range(256)]
    assert written == [b"\0"] + [b"\1"] * 255


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (np.bool_, 2),
        (np.uint8, 256),
        (np.uint8, np.int8(-1)),
        (np.int32, 1.0),
        (np.int32, "1"),
        (np.int32, np.arange(2)),
        (np.float16, 1e6),
        (np.float64, 10**400),
        (np.float64, np.complex128(1)),
        (np.float64, np.longdouble(1)),
        (np.float64, None),
    ],
)
def test_a_value_must_fit(kind, value):
    codec = wire.scalar(kind)
    out = bytearray(b"x" * codec.byte_width)
    with pytest.raises(wire.WireError, match="does not fit"):
        codec.write(value, out)
    assert out == b"x" * codec.byte_width


def test_write_fills_a_buffer_of_the_exact_width():
    codec, record = wire.scalar(np.uint16), bytearray(b"....")
    part = memoryview(record)[1:3]
    assert codec.write(0x4241, part) is part
    for out in (record, bytearray(), b"..", memoryview(record)[::2], None):
        with pytest.raises(wire.WireError):
            codec.write(0, out)
    assert record == b".AB."


@pytest.mark.parametrize("size", [0, 3, 5])
def test_from_bytes_wants_the_exact_width(size):
    with pytest.raises(wire.WireError, match="expected exactly 4 bytes"):
        wire.scalar(np.float32).from_bytes(bytes(size))


def test_columns():
    assert " ".join("+".join(wire.scalar(dtype).columns) for dtype in DTYPES) == (
        "bool i8 i16 i32 i64 u8+bool u16 u32+symbol u64 f16 f32 f64 bf16 f8e4m3 f8e5m2"
    )


@pytest.mark.parametrize("kind", [np.complex128, np.str_, np.integer, int, float, None, 3])
def test_only_the_scalar_types_have_a_codec(kind):
    with pytest.raises(wire.WireError, match="no scalar type"):
        wire.scalar(kind)


def test_codecs_are_values():
    codec = wire.scalar(np.float32)
    assert {pickle.loads(pickle.dumps(codec)), wire.scalar(">f4")} == {codec}
    assert codec != wire.scalar(np.int32)
    assert repr(codec) == "wire.scalar(f32)"
