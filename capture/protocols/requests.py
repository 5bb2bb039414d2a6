"""Match answers to requests, with many in flight and however they are numbered."""

from capture.compiled.jit import compiled
from capture.compiled.records import SECOND
from capture.compiled.tables import recall
from capture.protocols.message import COPY, MOST_IN_FLIGHT, REPLAY, Reader, Requests

NO_REQUEST = -1
_BURST = SECOND // 10  # Requests of one number that are further apart were not sent together.


@compiled
def _requests(reader: Reader) -> Requests:
    requests = recall(reader.requests, reader.envelope.connection, reader.envelope.now)
    requests.seen = reader.envelope.now
    requests.oldest = max(requests.oldest, requests.count - MOST_IN_FLIGHT)
    while (
        requests.oldest < requests.count
        and not requests.ring[requests.oldest % MOST_IN_FLIGHT].time
    ):
        requests.oldest += 1
    return requests


@compiled
def ask(reader: Reader, key: int, detail: int) -> None:
    """Remember a request. Its answer will have `key`, and needs `detail`, which is not negative."""
    if reader.envelope.origin in (COPY, REPLAY):
        return
    requests, now = _requests(reader), reader.envelope.now
    for index in range(requests.oldest, requests.count):
        request = requests.ring[index % MOST_IN_FLIGHT]
        if request.key == key and now - request.time > _BURST:
            request.time = 0  # The master gave up on it, or the sensor missed its answer.
    request = requests.ring[requests.count % MOST_IN_FLIGHT]
    request.key, request.detail, request.time = key, detail, now
    requests.count += 1


@compiled
def answer(reader: Reader, key: int) -> int:
    """The detail of the request that this message answers, or `NO_REQUEST`."""
    requests, found = _requests(reader), NO_REQUEST
    if reader.envelope.origin in (COPY, REPLAY):
        for index in range(max(requests.count - MOST_IN_FLIGHT, 0), requests.count):
            request = requests.ring[index % MOST_IN_FLIGHT]
            if request.key == key and not request.time:
                found = request.detail
        return found
    for index in range(requests.oldest, requests.count):
        request = requests.ring[index % MOST_IN_FLIGHT]
        if request.key == key and request.time:
            found, request.time = request.detail, 0
            if not reader.envelope.after_gap:  # If it is, the earlier ones' answers were lost.
                break
    return found
