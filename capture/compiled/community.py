"""Community ID, version 1 with seed 0: the flow hash that Zeek, Suricata and Wireshark share.

SHA-1 is written out, over many rows at once so that it runs in vector registers. A call to hashlib
would cost more than all the rest of a row.
"""

from typing import Annotated, Any

import numpy as np

from capture.compiled.jit import Bytes, compiled
from capture.compiled.packet import ICMP, IPV4, IS_ICMP, NO_PROTOCOL, SCTP, TCP, UDP
from capture.compiled.records import Record
from capture.compiled.state import Row

LANES = 32
_START = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)
_ROUND_CONSTANTS = (0x5A827999, 0x6ED9EBA1, 0x8F1BBCDC, 0xCA62C1D6)
_BASE64 = np.frombuffer(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", np.uint8
)
_VERSION, _COLON, _PADDING = b"1:="

# The ICMP and ICMPv6 types that answer each other; -1 for one-way messages.
_COUNTERPARTS = np.full((2, 256), -1, np.int64)
for _row, _requests, _replies in (
    (0, [8, 10, 13, 15, 17], [0, 9, 14, 16, 18]),
    (1, [128, 130, 133, 135, 139, 144], [129, 131, 134, 136, 140, 145]),
):
    _COUNTERPARTS[_row, _requests + _replies] = _replies + _requests


class Digests(Record):
    """SHA-1's message words and its five state words, with a lane for each row."""

    words: Annotated[Any, np.dtype((np.uint32, (80, LANES)))]
    state: Annotated[Any, np.dtype((np.uint32, (5, LANES)))]


@compiled
def _rotate(word: Any, bits: int) -> Any:
    return word << bits | word >> 32 - bits


@compiled
def _sha1(digests: Digests) -> None:
    """Digest each lane's one padded block."""
    words, state = digests.words, digests.state
    for step in range(64):
        for lane in range(LANES):
            mixed = words[step + 13, lane] ^ words[step + 8, lane] ^ words[step + 2, lane]
            words[step + 16, lane] = _rotate(np.int64(mixed ^ words[step, lane]), 1)
    for index in range(5):
        for lane in range(LANES):
            state[index, lane] = _START[index]
    for step in range(80):
        phase = step // 20
        constant = _ROUND_CONSTANTS[phase]
        for lane in range(LANES):
            a, b, c, d = state[0, lane], state[1, lane], state[2, lane], state[3, lane]
            choice, parity, majority = d ^ b & (c ^ d), b ^ c ^ d, b & c | d & (b | c)
            term = parity if phase & 1 else majority if phase else choice
            total = np.int64(term + state[4, lane] + words[step, lane]) + constant
            state[0, lane], state[1, lane] = total + _rotate(np.int64(a), 5), a
            state[2, lane], state[3, lane], state[4, lane] = _rotate(np.int64(b), 30), c, d
    for index in range(5):
        for lane in range(LANES):
            state[index, lane] += _START[index]


@compiled
def _write_block(words: Any, lane: int, row: Row) -> None:
    key = row.key
    first, second = key.ends[0], key.ends[1]
    first_port, second_port, one_way = first.port, second.port, False
    if key.protocol_type == IS_ICMP:
        first_port = row.cic.icmp_type & 0xFF
        second_port = _COUNTERPARTS[0 if key.protocol == ICMP else 1, first_port]
        one_way = second_port < 0
        second_port = row.cic.icmp_code & 0xFF if one_way else second_port
    a, b = first_port, second_port
    if first.high != second.high:
        a, b = first.high, second.high
    elif first.low != second.low:
        a, b = first.low, second.low
    if (a > b) != (a ^ b < 0) and not one_way:  # Compared without sign.
        first, second, first_port, second_port = second, first, second_port, first_port

    # The 16-bit seed comes first, so each word has the end of one field and the start of another.
    parts = 1 if key.ether_type == IPV4 else 4
    carry = 0
    for index in range(2 * parts):
        end, left = first if index < parts else second, parts - 1 - (index & parts - 1)
        part = (end.high if left > 1 else end.low) >> 32 * (left & 1)
        words[index, lane], carry = carry << 16 | part >> 16 & 0xFFFF, part & 0xFFFF
    count = 2 * parts + 1
    words[count - 1, lane] = carry << 16 | (key.protocol & 0xFF) << 8
    if key.protocol in (TCP, UDP, SCTP) or key.protocol_type == IS_ICMP:
        words[count, lane] = first_port << 16 | second_port
        count += 1
    words[count, lane], words[15, lane] = 1 << 31, 32 * count


@compiled
def digest_rows(digests: Digests, rows: list[Row]) -> None:
    """Hash up to `LANES` rows, each in its lane."""
    for index in range(16):
        for lane in range(LANES):
            digests.words[index, lane] = 0
    for lane in range(len(rows)):
        _write_block(digests.words, lane, rows[lane])
    _sha1(digests)


@compiled
def write_community_id(out: Bytes, at: int, row: Row, digests: Digests, lane: int) -> int:
    """Write the id of the row in a lane, if it is IP, and return where it ends."""
    if row.key.protocol == NO_PROTOCOL:
        return at
    text, state = out[at : at + 30], digests.state
    text[0], text[1], text[29] = _VERSION, _COLON, _PADDING
    for triple in range(7):
        word, bit = 24 * triple >> 5, 24 * triple & 31
        following = np.int64(state[word + 1, lane]) if word < 4 else np.int64(0)
        bits = (np.int64(state[word, lane]) << 32 | following) >> 40 - bit
        for digit in range(4 if triple < 6 else 3):
            text[2 + 4 * triple + digit] = _BASE64[bits >> 18 - 6 * digit & 63]
    return at + 30
