"""Exact bytes for arrays, 32-bit words and single scalars, little-endian on every host.

A call either succeeds whole, or raises `WireError` and changes nothing.
"""

from warptypes.wire._arrays import decode, decode_payload, encode, unpack_mask
from warptypes.wire._error import WireError
from warptypes.wire._memory import fit
from warptypes.wire._scalar import ScalarCodec, scalar
from warptypes.wire._words import pack_repeated_u32, pack_u32, unpack_u32

__all__ = [
    "ScalarCodec",
    "WireError",
    "decode",
    "decode_payload",
    "encode",
    "fit",
    "pack_repeated_u32",
    "pack_u32",
    "scalar",
    "unpack_mask",
    "unpack_u32",
]
