"""The file that holds a GPU's inputs and outputs. docs/selftest.md gives its form."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ... import wire
from ..._core.lanes import WIDTHS
from .case import Values

MAGIC = b"warptypes recording\n"
VERSION = 1
_LENGTH_BYTES = 8


class BadRecording(ValueError):
    """Its text completes the sentence "The file ..."."""


class Entry(NamedTuple):
    id: str
    width: int
    inputs: tuple[Values, ...]
    output: Values


class Recording(NamedTuple):
    device: str
    entries: list[Entry]


def encode(recording: Recording) -> bytes:
    places: dict[bytes, int] = {}  # many entries share an array

    def place(array: Values) -> int:
        return places.setdefault(wire.encode(array), len(places))

    entries = [
        {"id": id, "width": width, "inputs": list(map(place, inputs)), "output": place(output)}
        for id, width, inputs, output in recording.entries
    ]
    index = json.dumps({"device": recording.device, "entries": entries}).encode()
    parts = (len(part).to_bytes(_LENGTH_BYTES, "little") + part for part in (index, *places))
    return b"".join([MAGIC, wire.pack_u32([VERSION]), *parts])


def decode(data: bytes) -> Recording:
    start = len(MAGIC) + 4
    if not data.startswith(MAGIC) or len(data) < start:
        raise BadRecording("is no recording; make one with `warptypes selftest --record FILE`")
    version = int.from_bytes(data[len(MAGIC) : start], "little")
    if version != VERSION:
        raise BadRecording(f"has version {version} of the format; upgrade warptypes to read it")
    parts: list[bytes] = []
    while start < len(data) or not parts:
        length = int.from_bytes(data[start : start + _LENGTH_BYTES], "little")
        start += _LENGTH_BYTES + length
        if start > len(data):
            raise BadRecording("is cut short; copy or record it again")
        parts.append(data[start - length : start])
    try:
        index, arrays = json.loads(parts[0]), dict(enumerate(map(wire.decode, parts[1:])))
        entries = [_entry(fields, arrays) for fields in index["entries"]]
        recording = Recording(str(index["device"]), entries)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise BadRecording("is damaged or cut short; copy or record it again") from error
    if not entries:
        raise BadRecording("holds no results; record it again")
    return recording


def _entry(fields: dict[str, Any], arrays: dict[int, Values]) -> Entry:
    inputs = tuple(arrays[n] for n in fields["inputs"])
    width = WIDTHS[WIDTHS.index(fields["width"])]
    return Entry(str(fields["id"]), width, inputs, arrays[fields["output"]])
