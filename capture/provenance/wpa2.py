"""Decrypt a run's own WPA2 traffic, to learn which Ethernet frame each 802.11 frame carried."""

import hmac
from hashlib import pbkdf2_hmac

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap

_TO_DS, _PROTECTED, _QOS = 0x01, 0x40, 0x80
_EAPOL = b"\xaa\xaa\x03\x00\x00\x00\x88\x8e"
_GROUP_KEY_ELEMENT = b"\xdd\x16\x00\x0f\xac\x01"
_KEY_ACK, _KEY_ENCRYPTED = 0x0080, 0x1000
_CCMP_BYTES = 8  # of header, and again of integrity code


def _header_length(frame: bytes) -> int:
    return 26 if frame[0] & _QOS else 24


class Keyring:
    """Derives keys from the four-way handshakes that it is shown (IEEE 802.11, clause 12.7)."""

    def __init__(self, ssid: str, passphrase: str) -> None:
        self._master = pbkdf2_hmac("sha1", passphrase.encode(), ssid.encode(), 4096, 32)
        self._nonces: dict[tuple[bytes, bytes], bytes] = {}
        self._pairwise: dict[tuple[bytes, bytes], bytes] = {}
        self._group: dict[bytes, bytes] = {}

    def learn(self, frame: bytes) -> None:
        """Take note of a data frame, if it is part of a handshake."""
        start = _header_length(frame)
        if frame[1] & _PROTECTED or frame[start : start + 8] != _EAPOL:
            return
        message = frame[start + 8 :]
        pair = _pair(frame)
        flags, nonce = int.from_bytes(message[5:7], "big"), message[17:49]
        if flags & _KEY_ENCRYPTED:
            if keys := self._pairwise.get(pair):
                elements = aes_key_unwrap(keys[16:32], message[99:])
                self._group[pair[0]] = elements.partition(_GROUP_KEY_ELEMENT)[2][2:18]
        elif flags & _KEY_ACK:
            self._nonces[pair] = nonce
        elif any(nonce) and pair in self._nonces:
            seed = b"".join([*sorted(pair), *sorted((nonce, self._nonces[pair]))])
            self._pairwise[pair] = b"".join(
                hmac.digest(self._master, b"Pairwise key expansion\0" + seed + bytes([n]), "sha1")
                for n in range(3)
            )

    def ethernet(self, frame: bytes) -> bytes | None:
        """The Ethernet frame inside an encrypted data frame, if its key is known."""
        pair = _pair(frame)
        key = self._group.get(pair[0]) if frame[4] & 1 else self._pairwise.get(pair, b"")[32:48]
        if not key or not frame[1] & _PROTECTED:
            return None
        start = _header_length(frame)
        ccmp = frame[start : start + _CCMP_BYTES]
        priority = frame[24] & 15 if frame[0] & _QOS else 0
        number = (ccmp[:2] + ccmp[4:])[::-1]
        # CCM encrypts in counter mode, and nothing here needs its integrity check.
        counter = bytes([1, priority]) + frame[10:16] + number + b"\0\x01"
        cipher = Cipher(algorithms.AES(key), modes.CTR(counter)).decryptor()
        plain = cipher.update(frame[start + _CCMP_BYTES : -_CCMP_BYTES])
        addresses = frame[16:22] + frame[10:16] if frame[1] & _TO_DS else frame[4:10] + frame[16:22]
        return addresses + plain[6:]


def _pair(frame: bytes) -> tuple[bytes, bytes]:
    """The access point's address and the station's."""
    return (frame[4:10], frame[10:16]) if frame[1] & _TO_DS else (frame[10:16], frame[4:10])
