"""Requests to a family of generic netlink. Importing a library for it would slow every start."""

import os
import socket
import struct

_HEADER = struct.Struct("=IHHIIBB2x")
_GENERIC, _CONTROLLER, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 16, 3, 1, 2
_REQUEST, _ACKNOWLEDGE, _ERROR = 1, 4, 2


class Netlink:
    """A socket in the namespace in which it is made."""

    def __init__(self, family: str) -> None:
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _GENERIC)
        self.family = _CONTROLLER
        answer = self._exchange(_GET_FAMILY, _REQUEST, {_FAMILY_NAME: family.encode() + b"\0"})
        at = _HEADER.size
        while (attribute := struct.unpack_from("=HHH", answer, at))[1] != _FAMILY_ID:
            at += attribute[0] + 3 & ~3
        self.family = attribute[2]

    def ask(self, command: int, attributes: dict[int, bytes] | None = None) -> None:
        """Have the kernel do something, or raise why it would not."""
        self._exchange(command, _REQUEST | _ACKNOWLEDGE, attributes or {})

    def _exchange(self, command: int, flags: int, attributes: dict[int, bytes]) -> bytes:
        body = b"".join(
            struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
            for kind, value in attributes.items()
        )
        size = _HEADER.size + len(body)
        self.socket.send(_HEADER.pack(size, self.family, flags, 0, 0, command, 1) + body)
        answer = self.socket.recv(1 << 16)
        kind, code = struct.unpack_from("=4xH10xi", answer)
        if kind == _ERROR and code < 0:  # a new radio's number comes as a positive code
            raise OSError(-code, f"netlink refused command {command}: {os.strerror(-code)}")
        return answer
