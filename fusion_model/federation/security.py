"""Who may connect: anyone on loopback, and elsewhere only holders of a federation's certificate."""

import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from capture.errors import UserError

MOST_MESSAGE_BYTES: Final = 256 << 20
OPTIONS: Final = (
    ("grpc.max_send_message_length", MOST_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MOST_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    ("grpc.so_reuseport", 0),
    # Pings find a peer whose machine has gone without closing its connection.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 30_000),
)


class Identity(NamedTuple):
    """The federation's authority, and one member's key and certificate, in PEM."""

    authority: bytes
    key: bytes
    certificate: bytes


def identity_for(address: str, tls: Path | None) -> Identity | None:
    """What the folder `tls` holds. Only a loopback address may do without."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or parts.port is None or parts.netloc != address:
            raise ValueError(address)
    except ValueError:
        raise UserError(f"{address!r} is not HOST:PORT") from None
    if tls is None:
        if not _is_loopback(parts.hostname):
            raise UserError(f"{address} is not on loopback, so it needs --tls")
        return None
    authority, key, certificate = (tls / name for name in ("ca.pem", "key.pem", "cert.pem"))
    try:
        context = ssl.create_default_context(cafile=authority)
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise UserError(
            f"{tls} must hold ca.pem, cert.pem and its key.pem with no password: {error}"
        ) from None
    return Identity(authority.read_bytes(), key.read_bytes(), certificate.read_bytes())


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
