"""HTTP/1.1, on h11: one request a connection."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlencode

import h11

from testbed.planning.plan import Device
from testbed.world.devices.stream import Stream, connect
from testbed.world.networks.host import Host

PORT = 80
_PATIENCE_S = 30

Responder = Callable[[str, bytes], tuple[int, bytes]]
"""Given a request's target and body, returns the status and the body of the response."""


async def _receive(stream: Stream, parser: h11.Connection) -> tuple[h11.Event, bytes]:
    parts = []
    while True:
        try:
            event = parser.next_event()
        except h11.RemoteProtocolError as error:
            raise ValueError(str(error)) from error
        if event is h11.NEED_DATA:
            async with asyncio.timeout(_PATIENCE_S):
                parser.receive_data(await stream.read())
        elif isinstance(event, h11.Data):
            parts.append(event.data)
        elif isinstance(event, h11.Request | h11.Response):
            head = event
        else:
            return head, b"".join(parts)


def _message(parser: h11.Connection, head: h11.Event, body: bytes) -> bytes:
    return b"".join(
        parser.send(event) or b"" for event in (head, h11.Data(body), h11.EndOfMessage())
    )


def _headers(body: bytes) -> list[tuple[str, str]]:
    return [("Content-Length", str(len(body))), ("Connection", "close")]


async def serve(stream: Stream, respond: Responder, delay_s: float) -> None:
    """Answer one request."""
    parser = h11.Connection(h11.SERVER)
    request, body = await _receive(stream, parser)
    assert isinstance(request, h11.Request)
    await asyncio.sleep(delay_s)
    status, body = respond(request.target.decode(), body)
    head = h11.Response(
        status_code=status, reason=HTTPStatus(status).phrase, headers=_headers(body)
    )
    stream.write(_message(parser, head, body))


async def fetch(host: Host, server: Device, target: str, body: bytes = b"", mark: int = 0) -> int:
    """GET, or POST a form, and return the status."""
    parser = h11.Connection(h11.CLIENT)
    headers = [("Host", f"{server.name}.grid"), *_headers(body)]
    headers += [("Content-Type", "application/x-www-form-urlencoded")] if body else []
    request = h11.Request(method="POST" if body else "GET", target=target, headers=headers)
    async with connect(host, server.ip, PORT, mark) as stream:
        stream.write(_message(parser, request, body))
        response, _ = await _receive(stream, parser)
    assert isinstance(response, h11.Response)
    return response.status_code


async def log_in(host: Host, device: Device, password: str, mark: int = 0) -> bool:
    """Submit the maintenance page's form."""
    form = urlencode({"user": "admin", "password": password}).encode()
    return await fetch(host, device, "/login", form, mark) == HTTPStatus.OK
