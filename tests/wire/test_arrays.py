"""The array format: its exact bytes, and what is refused."""

import array
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warptypes as wt
from warptypes import wire
from warptypes._core.errors import WarpError

CODES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c16".split()
ONE = "0100000000000000"
fuzz = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def head(code, *shape):
    return struct.pack(f"<BB{len(shape)}q", code, len(shape), *shape)


def random_array(dtype, shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 256, size, np.uint8)
    return raw.view(dtype).reshape(shape)


@pytest.mark.parametrize(
    ("value", "golden"),
    [
        (np.array([True]), f"00 01 {ONE} 01"),
        (np.int8(-2), "01 00 fe"),
        (np.int16(-2), "02 00 feff"),
        (np.int32(-2), "03 00 feffffff"),
        (np.int64(-2), "04 00 feffffffffffffff"),
        (np.uint8(1), "05 00 01"),
        (
            np.array([[1, 2], [3, 0x0405]], "u2"),
            "06 02" + " 0200000000000000" * 2 + "0100020003000504",
        ),
        (np.uint32(0x01020304), "07 00 04030201"),
        (np.uint64(0x0102030405060708), "08 00 0807060504030201"),
        (np.float16(2**-24), "09 00 0100"),
        (np.float32(-0.0), "0a 00 00000080"),
        (np.zeros((1, 0)), f"0b 02 {ONE} 0000000000000000"),
        (np.complex128(1 - 2j), "0c 00 000000000000f03f 00000000000000c0"),
    ],
)
def test_golden_bytes(value, golden):
    form = bytes.fromhex(golden)
    assert wire.encode(value) == form
    back = wire.decode(form)
    assert (back.dtype, back.shape, back.tobytes()) == (value.dtype, value.shape, value.tobytes())


@pytest.mark.parametrize("dtype", CODES)
def test_layout_does_not_change_the_bytes(dtype):
    base = random_array(dtype, (4, 6))
    unaligned = np.frombuffer(b"\0" + base.tobytes(), dtype, offset=1)
    for twin in (base.T, base[::-1, ::2], base[:1, 0], np.broadcast_to(base, (2, 4, 6)), unaligned):
        assert wire.encode(twin) == head(CODES.index(dtype), *twin.shape) + twin.tobytes()
    swapped = base.byteswap().view(base.dtype.newbyteorder())
    assert wire.encode(swapped.T) == wire.encode(base.T)


@pytest.mark.parametrize(
    ("dtype", "bits"), [("f2", 0x7C01), ("f4", 0xFF800001), ("f8", 0x7FF0000000000001)]
)
@pytest.mark.parametrize("order", "<>")
def test_signalling_nans_survive(dtype, bits, order):
    word = dtype.replace("f", "u")
    nans = np.full(3, bits, order + word).view(order + dtype)
    assert wire.decode(wire.encode(nans)).view(word).tolist() == [bits] * 3
    assert wire.decode(wire.encode(nans[0])).view(word) == bits


@pytest.mark.parametrize("shape", [(1,) * 64, (0, 2**62), (2**31, 0, 2**31)])
@pytest.mark.parametrize("dtype", ["?", "u1"])
def test_extreme_shapes(shape, dtype):
    assert wire.decode(wire.encode(np.zeros(shape, dtype))).shape == shape


def test_bools_are_written_as_0_or_1():
    flags = np.array([0, 2, 255, 1], np.uint8)
    assert wire.encode(flags.view(bool)) == head(0, 4) + b"\0\1\1\1"
    assert wire.encode(flags.view(bool)[::2]) == head(0, 2) + b"\0\1"
    assert flags.tolist() == [0, 2, 255, 1]


def test_other_holders_of_typed_data():
    assert wire.encode(array.array("h", [1, 2])) == wire.encode(np.array([1, 2], np.int16))


class OnGpu:
    def __dlpack_device__(self):
        return 2, 0


class OnCuda:
    __cuda_array_interface__ = None


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 2], "has no dtype"),
        (1.5, "has no dtype"),
        (np.zeros(1, np.complex64), "no dtype complex64"),
        (np.array([None]), "no dtype object"),
        (np.array(["a"]), "no dtype"),
        (np.zeros(1, "M8[s]"), "no dtype datetime"),
        (np.zeros(1, "i4,i4"), "no dtype"),
        (np.ma.array([1, 2], mask=[0, 1]), "lose its mask"),
        (OnGpu(), r"array\.get\(\)"),
        (OnCuda(), r"array\.get\(\)"),
        (np.broadcast_to(np.True_, 2**61), "cannot allocate"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_encode_refuses(value, message):
    with pytest.raises(wire.WireError, match=message):
        wire.encode(value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "head is missing"),
        (b"\x05", "head is missing"),
        (head(5, 1, 1)[:-1], "head is cut"),
        (head(16) + bytes(16), "unknown dtype byte 16"),
        (head(5, *[1] * 65) + b"\0", "rank 65"),
        (head(5, -1, -1) + b"\0", "negative"),
        (head(5, 0, -1), "negative"),
        (head(5, 2**32, 2**32), "overflows"),
        (head(11, 0, 2**60), "overflows"),
        (head(5, 2**62, 0, 2), "overflows"),
        (head(7, 2) + bytes(7), "1 missing"),
        (head(7, 2) + bytes(9), "1 trailing"),
        (head(7, 0) + bytes(4), "4 trailing"),
        (head(0, 3) + b"\1\2\0", "element 1 is the byte 2"),
        (np.frombuffer(head(0, 2) + b"\1\7", "u4"), "element 1 is the byte 7"),
        ("text", "cannot use this str"),
        (None, "cannot use this NoneType"),
        (np.array([None]), "pointers"),
        (OnGpu(), "on a GPU"),
    ],
)
def test_decode_refuses(data, message):
    with pytest.raises(wire.WireError, match=message) as caught:
        wire.decode(data)
    assert caught.value.filename == __file__


def test_refusal_comes_before_allocation():
    size = 4_000_000
    for form in (head(5, 100 * size) + b"\0", head(0, size) + bytes(size - 1) + b"\2"):
        tracemalloc.start()
        try:
            with pytest.raises(wire.WireError):
                wire.decode(form)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < size / 4


def test_any_buffer_decodes_to_an_independent_array():
    form = wire.encode(np.arange(3, dtype=np.int16))
    raw = np.frombuffer(form, np.uint8)
    for data in (
        bytearray(form),
        memoryview(form).cast("I"),
        raw.reshape(2, 8),
        raw.repeat(2)[::2],
    ):
        back = wire.decode(data)
        assert back.tolist() == [0, 1, 2]
        assert back.flags.writeable and back.flags.owndata and back.flags.aligned
        assert back.dtype.isnative


@pytest.mark.parametrize("start", [b"\x00", head(0, 2) + b"\1", head(0, 1) + b"\2"])
def test_a_handler_can_resize_the_refused_buffer(start):
    received = bytearray(start)
    with pytest.raises(wire.WireError) as caught:
        wire.decode(received)
    received += b"\1"
    assert caught.value.__traceback__ and received == start + b"\1"


def test_decode_payload():
    for dtype in (np.uint16, np.dtype(">u2"), "u2"):
        assert wire.decode_payload(dtype, [2, np.int8(1)], b"\1\0\0\1").tolist() == [[1], [256]]
    assert wire.decode_payload(bool, 2, b"\1\0").tolist() == [True, False]
    assert wire.decode_payload(np.complex128, (), bytes(16)).shape == ()


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        (np.complex64, (), "no dtype"),
        (float, (), "no dtype"),
        (None, (), "no dtype"),
        ("nonsense", (), "no dtype"),
        (np.uint8, (-1,), "negative"),
        (np.uint8, (1.0,), "not an integer"),
        (np.uint8, None, "not an integer"),
        (np.uint8, (0, 10**5000), "overflows"),
        (np.uint8, np.array([2**32, 2**32]), "overflows"),
        (np.uint8, (1,) * 65, "rank 65"),
        (np.uint16, (), "1 missing"),
        (np.bool_, (), "not 0 or 1"),
    ],
)
def test_decode_payload_refuses(dtype, shape, message):
    with pytest.raises(wire.WireError, match=message):
        wire.decode_payload(dtype, shape, b"\2")


def test_a_mask_from_a_device_is_lenient():
    assert wire.unpack_mask(b"\0\2\xff", 3).tobytes() == b"\0\1\1"
    with pytest.raises(wire.WireError, match="keep: expected exactly 2 bytes"):
        wire.unpack_mask(bytes(3), 2, field="keep")


def test_the_error_points_at_the_caller_and_pickles():
    with pytest.raises(wire.WireError) as caught:
        wire.decode(b"")
    error = pickle.loads(pickle.dumps(caught.value))
    assert type(error) is wire.WireError and str(error) == str(caught.value)
    assert isinstance(error, WarpError) and isinstance(error, ValueError)
    assert (error.code, error.filename, error.lineno) == ("wire", __file__, caught.tb.tb_lineno)


def test_a_failed_allocation_points_at_the_caller():
    with pytest.raises(wire.WireError) as caught:
        wire.fit(bytearray(), 2**62)
    assert (caught.value.filename, caught.value.lineno) == (__file__, caught.tb.tb_lineno)


@st.composite
def damaged_forms(draw):
    shape = draw(st.lists(st.integers(0, 3), max_size=3))
    form = bytearray(wire.encode(random_array(draw(st.sampled_from(CODES)), shape)))
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(form)))
        form[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(form)


extents = st.sampled_from([-(2**63), -1, 0, 1, 2, 2**31, 2**59, 2**60, 2**63 - 1])
wild_heads = st.builds(
    lambda code, shape, rest: head(code, *shape) + rest,
    st.integers(0, 13),
    st.lists(extents, max_size=4),
    st.binary(max_size=2),
)


@pytest.mark.parametrize("forms", [st.binary(max_size=40), damaged_forms(), wild_heads])
@fuzz
@given(data=st.data())
def test_whatever_decodes_encodes_to_the_same_bytes(forms, data):
    form = data.draw(forms)
    try:
        back = wire.decode(form)
    except wire.WireError:
        return
    assert wire.encode(back) == form


@pytest.mark.parametrize(("name", "code"), [("bf16", 13), ("f8e4m3", 14), ("f8e5m2", 15)])
def test_every_pattern_of_the_narrow_floats_survives(name, code):
    dtype = np.dtype(getattr(wt, name))
    bits = np.arange(256**dtype.itemsize).astype(f"<u{dtype.itemsize}")
    array, encoded = bits.view(dtype), head(code, bits.size) + bits.tobytes()
    for twin in (array, array.repeat(2)[::2], bits.byteswap().view(dtype.newbyteorder())):
        assert wire.encode(twin) == encoded
    for decoded in (wire.decode(encoded), wire.decode_payload(dtype, bits.size, array)):
        assert (decoded.dtype, decoded.tobytes()) == (dtype, bits.tobytes())
    codec = wire.scalar(dtype)
    assert [codec.to_bytes(x) for x in array[-200:]] == [n.tobytes() for n in bits[-200:]]
    assert codec.write(1.5, np.zeros(1, dtype))[0] == codec.from_bytes(codec.to_bytes(1.5)) == 1.5


def test_a_tensor_that_numpy_cannot_read():
    torch = pytest.importorskip("torch")
    with pytest.raises(wire.WireError, match=r"view\(wt.bf16\)"):
        wire.encode(torch.zeros(2, dtype=torch.bfloat16))
