"""How an NVIDIA GPU serves a warp's access: in requests, sectors and banks.

Reports and pictures both take their rules from here.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .chunk import Values

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4
WIDEST_ACCESS = 16  # the most bytes that one instruction moves for a lane

_ABSENT = np.iinfo(np.int64).max  # the address of an inactive lane, which sorts last


class Requests(NamedTuple):
    """One instruction, in some warps. The arrays have a row for each warp and a column a lane."""

    addresses: Values  # in bytes
    active: Values  # each row has an active lane
    size: int  # the bytes that each lane moves


class Traffic(NamedTuple):
    sectors: int
    useful_bytes: int  # a byte that several lanes of a request want counts once


def addresses_of(data: Values, elements: Values) -> Values:
    """Of the elements with these numbers in C order. The array is taken to start aligned, at 0."""
    backwards = [(n - 1) * s for n, s in zip(data.shape, data.strides, strict=True) if s < 0]
    addresses = np.array(-sum(backwards), np.int64)
    for extent, stride in zip(data.shape[:0:-1], data.strides[:0:-1], strict=True):
        elements, index = np.divmod(elements, extent)
        addresses = addresses + index * stride
    total: Values = addresses + elements * (data.strides[0] if data.ndim else 0)
    return total


def requests_of(data: Values, elements: Values, active: Values, run: int) -> list[Requests]:
    """The instructions by which each active lane uses `run` neighbours from its element on.

    As in the emitted code, a vector moves in the widest pieces that divide it. Where it is strided
    or not aligned to them, it moves one element at a time.
    """
    addresses, size = addresses_of(data, elements), data.itemsize
    step = data.strides[-1] if data.ndim else size
    piece = math.gcd(size * run, WIDEST_ACCESS) if step == size else size
    if piece == size:
        return _repeated(Requests(addresses, active, size), run, step)
    aligned = addresses % piece == 0
    return [
        *_repeated(Requests(addresses, active & aligned, piece), size * run // piece, piece),
        *_repeated(Requests(addresses, active & ~aligned, size), run, step),
    ]


def _repeated(first: Requests, count: int, step: int) -> list[Requests]:
    addresses, active, size = first
    warps = active.any(axis=1)
    if not warps.all():
        addresses, active = addresses[warps], active[warps]
    return [Requests(addresses + n * step, active, size) for n in range(count) if len(active)]


def _sorted(values: Values, active: Values) -> tuple[Values, Values]:
    """Each row's active values in ascending order, and which places hold one."""
    ascending = np.sort(np.where(active, values, _ABSENT), axis=1)
    return ascending, ascending != _ABSENT


def _firsts(ascending: Values, held: Values) -> Values:
    """Where a row has a value that it has not had before."""
    firsts = held.copy()
    firsts[:, 1:] &= ascending[:, 1:] != ascending[:, :-1]
    return firsts


def traffic_of(requests: Requests) -> Traffic:
    """Global memory moves whole sectors. A request moves each that any of its lanes touches."""
    addresses, held = _sorted(requests.addresses, requests.active)
    sectors = int(np.count_nonzero(_firsts(addresses // SECTOR_BYTES, held)))
    return Traffic(sectors, int(np.count_nonzero(_firsts(addresses, held))) * requests.size)


def lanes_served_together(size: int) -> int:
    """The banks move 128 bytes a pass, so 8-byte accesses go by half-warps and 16 by quarters."""
    return BANKS * BANK_BYTES // max(size, BANK_BYTES)


def bank_passes(requests: Requests, updates: bool) -> Values:
    """For each warp and each run of lanes that is served together, the passes that it takes.

    A bank serves one word a pass. Lanes that want the same word share a pass, unless they
    update it atomically.
    """
    warps, width = requests.active.shape
    unit, units = max(requests.size, BANK_BYTES), lanes_served_together(requests.size)
    lanes = min(units, width)
    wanted, held = _sorted(
        (requests.addresses // unit).reshape(-1, lanes), requests.active.reshape(-1, lanes)
    )
    slots = np.arange(len(wanted))[:, None] * units + wanted % units
    served = slots[held if updates else _firsts(wanted, held)]
    by_bank = np.bincount(served, minlength=len(wanted) * units).reshape(warps, -1, units)
    passes: Values = by_bank.max(axis=2)
    return passes


def collisions(requests: Requests) -> Values:
    """For each warp, the most lanes that want one address. Atomics there take turns."""
    addresses, held = _sorted(requests.addresses, requests.active)
    place = np.arange(addresses.shape[1])
    start = np.maximum.accumulate(np.where(_firsts(addresses, held), place, 0), axis=1)
    most: Values = np.where(held, place - start + 1, 0).max(axis=1)
    return most
