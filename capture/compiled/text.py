"""Write the text columns of finished rows straight into Arrow's layout."""

from enum import IntEnum
from typing import Any

import numpy as np

from capture.compiled.community import LANES, Digests, digest_rows, write_community_id
from capture.compiled.jit import Bytes, compiled, decimal, entry
from capture.compiled.packet import IPV4_PREFIX, IPV6, IS_ARP, NO_MAC, NO_PROTOCOL, Endpoint, Key
from capture.compiled.state import Row

LONGEST_TEXT = 96
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_MAPPED = np.frombuffer(b"::ffff:", np.uint8)
_OCTETS = np.array([[*f"{n}.".ljust(4).encode(), len(f"{n}.")] for n in range(256)], np.uint8)
"""Each byte's digits and a dot, then how many characters that is."""
_COLON, _DASH = b":-"


class Text(IntEnum):
    """The columns that `write_text` can write."""

    SRC_IP = 0
    DST_IP = 1
    SRC_MAC = 2
    DST_MAC = 3
    CONFLICTING_MAC = 4
    COMMUNITY_ID = 5
    FIVE_TUPLE = 6


@compiled
def _group(end: Endpoint, index: int) -> int:
    return (end.high if index < 4 else end.low) >> 48 - 16 * (index & 3) & 0xFFFF


@compiled
def _ipv6(out: Bytes, at: int, end: Endpoint) -> int:
    """RFC 5952: the first longest run of two or more zero groups becomes `::`."""
    gap_start, gap_length, run = -1, 1, 0
    for index in range(8):
        run = 0 if _group(end, index) else run + 1
        if run > gap_length:
            gap_start, gap_length = index + 1 - run, run
    for index in range(8):
        if gap_start <= index < gap_start + gap_length:
            if index in (gap_start, 7):
                out[at] = _COLON
                at += 1
            continue
        if index:
            out[at] = _COLON
            at += 1
        group = _group(end, index)
        for shift in range(12, -1, -4):
            if group >> shift or not shift:
                out[at] = _HEX[group >> shift & 15]
                at += 1
    return at


@compiled
def write_address(out: Bytes, at: int, key: Key, side: int) -> int:
    """Write one end's IP address, if it has one, and return where it ends."""
    end = key.ends[side]
    if key.protocol == NO_PROTOCOL and key.protocol_type != IS_ARP:
        return at
    if key.ether_type == IPV6:
        if end.high or end.low >> 32 != IPV4_PREFIX >> 32:
            return _ipv6(out, at, end)
        for index in range(len(_MAPPED)):
            out[at + index] = _MAPPED[index]
        at += len(_MAPPED)
    for shift in range(24, -1, -8):
        octet, text = _OCTETS[end.low >> shift & 0xFF], out[at:]
        text[0], text[1], text[2], text[3] = octet[0], octet[1], octet[2], octet[3]
        at += octet[4]
    return at - 1


@compiled
def _mac(out: Bytes, at: int, mac: int) -> int:
    if mac == NO_MAC:
        return at
    text = out[at:]
    for index in range(6):
        byte, place = mac >> 40 - 8 * index & 0xFF, 3 * index
        text[place], text[place + 1], text[place + 2] = _HEX[byte >> 4], _HEX[byte & 15], _COLON
    return at + 17


@compiled
def _five_tuple(out: Bytes, at: int, key: Key) -> int:
    for side in range(2):
        at = write_address(out, at, key, side) + 1
        out[at - 1] = _DASH
    for number in (key.ends[0].port, key.ends[1].port, key.protocol):
        at = decimal(out, at, number) + 1
        out[at - 1] = _DASH
    return at - 1


@entry
def write_text(rows: list[Row], column: int, ends: Any, out: Bytes, scratch: list[Digests]) -> None:
    """Write a column's strings from `ends[0]` on. A row that has none gets an empty one."""
    at = ends[0] + 0
    for index in range(len(rows)):
        row = rows[index]
        if column <= Text.DST_IP.value:
            at = write_address(out, at, row.key, column)
        elif column == Text.COMMUNITY_ID.value:
            if index % LANES == 0:
                digest_rows(scratch[0], rows[index : index + LANES])
            at = write_community_id(out, at, row, scratch[0], index % LANES)
        elif column == Text.FIVE_TUPLE.value:
            at = _five_tuple(out, at, row.key)
        else:
            macs = (row.src_mac, row.dst_mac, row.conflicting_mac)
            at = _mac(out, at, macs[column - Text.SRC_MAC.value])
        ends[index + 1] = at
