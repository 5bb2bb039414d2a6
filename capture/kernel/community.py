"""Community ID, version 1 with seed 0: the flow hash that Zeek, Suricata and Wireshark share.

SHA-1 is written out because a call to hashlib would cost more than all the rest of a row.
"""

from typing import Any

import numpy as np

from capture.kernel.jit import Bytes, kernel
from capture.kernel.packet import ICMP, IPV4, IS_ICMP, NO_PROTOCOL, SCTP, TCP, UDP
from capture.kernel.state import Row

SCRATCH_WORDS = 80
_WORD = 0xFFFFFFFF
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


@kernel
def _rotate(word: int, bits: int) -> Any:
    return np.uint32(np.uint32(word << bits) | np.uint32(word) >> 32 - bits)


@kernel
def _sha1(words: Any) -> None:
    """Replace one padded block, in the first 16 words, with its digest, in the first 5."""
    start = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0)
    a, b, c, d, e = start
    for step in range(80):
        if step >= 16:
            mixed = words[step - 3] ^ words[step - 8] ^ words[step - 14] ^ words[step - 16]
            words[step] = _rotate(mixed, 1)
        if step < 20:
            term = (d ^ b & (c ^ d)) + 0x5A827999
        elif 40 <= step < 60:
            term = (b & c | d & (b | c)) + 0x8F1BBCDC
        else:
            term = (b ^ c ^ d) + (0x6ED9EBA1 if step < 40 else 0xCA62C1D6)
        a, b, c, d, e = (
            (term + e + words[step] + _rotate(a, 5)) & _WORD,
            a,
            _rotate(b, 30) + 0,
            c,
            d,
        )
    for index, word in enumerate((a, b, c, d, e)):
        words[index] = start[index] + word & _WORD


@kernel
def _append(words: Any, halves: int, value: int, count: int) -> int:
    """Append the low `count` 16-bit halves of `value` to a message that has `halves` of them."""
    for index in range(count):
        half = value >> 16 * (count - 1 - index) & 0xFFFF
        words[halves + index >> 1] |= half if (halves + index) & 1 else half << 16
    return halves + count


@kernel
def write_community_id(out: Bytes, at: int, row: Row, words: Any) -> int:
    """Write the row's id, if it is IP, and return where it ends."""
    key = row.key
    if key.protocol == NO_PROTOCOL:
        return at
    first, second = key.ends[0], key.ends[1]
    first_port, second_port, one_way = first.port, second.port, False
    if key.protocol_type == IS_ICMP:
        first_port = row.cic.icmp_type & 0xFF
        second_port = _COUNTERPARTS[0 if key.protocol == ICMP else 1, first_port]
        one_way = second_port < 0
        second_port = row.cic.icmp_code & 0xFF if one_way else second_port
    if first.high != second.high:
        reverse = np.uint64(first.high) > np.uint64(second.high)
    elif first.low != second.low:
        reverse = np.uint64(first.low) > np.uint64(second.low)
    else:
        reverse = np.uint64(first_port) > np.uint64(second_port)
    if reverse and not one_way:
        first, second, first_port, second_port = second, first, second_port, first_port

    for index in range(16):
        words[index] = 0
    halves = 1  # The seed
    for end in (first, second):
        if key.ether_type == IPV4:
            halves = _append(words, halves, end.low, 2)
        else:
            halves = _append(words, _append(words, halves, end.high, 4), end.low, 4)
    halves = _append(words, halves, key.protocol << 8, 1)
    if key.protocol in (TCP, UDP, SCTP) or key.protocol_type == IS_ICMP:
        halves = _append(words, halves, first_port << 16 | second_port, 2)
    _append(words, halves, 0x8000, 1)
    words[15] = 16 * halves
    _sha1(words)

    words[5] = 0
    out[at], out[at + 1], out[at + 29] = _VERSION, _COLON, _PADDING
    for digit in range(27):
        word, bit = 6 * digit >> 5, 6 * digit & 31
        out[at + 2 + digit] = _BASE64[(words[word] << 32 | words[word + 1]) >> 58 - bit & 63]
    return at + 30
