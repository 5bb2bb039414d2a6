"""What a protocol's module is given, and what it says of a message."""

from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple

from capture.compiled.jit import Bytes, compiled, fingerprint, inlined, mix
from capture.compiled.readings import Readings, list_reading, name_target, name_unit
from capture.compiled.records import Int32, Record
from capture.compiled.stash import Arena, Stash
from capture.compiled.tables import Memory, recall

MORE, FOREIGN = 0, -1
"""What `measure` returns when it needs more bytes, and when they are not its protocol."""
ANSWER, REQUEST, READ, MANAGEMENT, WRITE = range(1, 6)
"""Kinds of message, from the least telling to the most."""
IN_ORDER, LATE, COPY, REPLAY = range(4)
"""How a message came: as it should, after those that follow it, from a relay, or a second time."""
CLIENT, SERVER = 1, 2
"""Who sent a message: the master or subscriber, or the device or broker."""

FOLLOWED_NUMBERS = 8
LONGEST_NAME, DEEPEST = 1024, 16
MOST_IN_FLIGHT = 256


class Envelope(Record):
    """Where a message was found."""

    now: int
    connection: int  # A hash of it.
    direction: int  # A hash of the connection and the way.
    sender: int  # Hashes of the two addresses.
    receiver: int
    origin: int
    dialect: int  # The module's to set. It lasts as long as the connection.
    from_server: bool
    is_first: bool  # No message came before it on this connection.
    saw_opening: bool
    after_gap: bool
    is_whole: bool  # If not, the module gets only its start.
    is_altered: bool  # A copy that is not what its sender sent.
    listing: bool  # Whether all its readings are wanted, and not just the first numbers.


class Message(Record):
    """What a message says. It starts as zeros."""

    sent_by: int  # If its content shows that.
    kind: int
    function: int
    regressions: int
    jumps: int
    quantity: int  # How many points it asks for.
    target: int  # A hash of what it asks for.
    identity: int  # A hash of the name that the sender goes by.
    series: int  # A hash that is the same for all messages whose numbers are to be compared.
    words: int  # A hash of its text that is not numbers.
    count: int  # Of the `numbers`.
    refusal: bool
    malformed: bool
    is_carrier: bool  # It only carries a part of a message, or another protocol's.
    is_command: bool  # Its values are commanded, and not reported.
    is_disruptive: bool  # It stops, restarts or wipes a device.
    is_housekeeping: bool  # It writes only what a master does when it connects.
    is_login: bool
    is_subscription: bool
    is_publication: bool


class Note(Memory):
    """Bytes that a module keeps for later messages."""

    detail: int
    stash: Stash


class Counter(Memory):
    last: int
    top: int  # Where it last went back from.
    stride: int
    steady: Int32  # How many steps in a row had that stride.
    rising: Int32  # How many in a row were small and forward.
    doubts: int


class Request(Record):
    key: int
    detail: int
    time: int  # 0 once it is answered or given up.


class Requests(Memory):
    """The last requests of a connection."""

    count: int
    oldest: int  # None before this one is waiting.
    ring: Annotated[list[Request], MOST_IN_FLIGHT]


class Level(Record):
    name_size: int
    index: int
    end: int


class Path(Record):
    """The name of a place in nested data."""

    size: int
    levels: Annotated[list[Level], DEEPEST + 1]
    text: Annotated[Bytes, LONGEST_NAME + 32]


class Reader(Record):
    """The message in hand, and all that the modules remember."""

    envelope: Envelope
    message: Message
    numbers: Annotated[list[float], FOLLOWED_NUMBERS]  # The message's first values.
    names: Annotated[list[int], FOLLOWED_NUMBERS]  # Hashes of their points.
    path: Path
    scratch: Annotated[Bytes, 512]
    counters: Annotated[list[Counter], 1 << 14]
    requests: Annotated[list[Requests], 1 << 11]
    notes: Annotated[list[Note], 1 << 16]
    arena: Arena
    readings: Readings


class Protocol(NamedTuple):
    """A protocol's module, as the engine sees it.

    `measure(data, strict)` returns the length of the message that starts `data`, `MORE` or
    `FOREIGN`. With `strict` it has no port or earlier message to go by, so it accepts only what
    could hardly be anything else. `read(reader, data)` then fills `reader.message`.
    `functions` has the names of its function codes.
    """

    name: str
    measure: Callable[[Bytes, bool], int]
    read: Callable[[Reader, Bytes], None]
    functions: Mapping[int, str]
    tcp_ports: tuple[int, ...] = ()
    udp_ports: tuple[int, ...] = ()
    ether_type: int = 0
    has_master: bool = True


@inlined
def classify(message: Message, function: int, kind: int) -> None:
    """Give a message its function code, from 0 to 255, and its kind."""
    message.function, message.kind = function, kind


@inlined
def set_unit(reader: Reader, label: Bytes, number: int) -> None:
    """Name the unit of the next values: `label`, then `number` unless it is negative."""
    if reader.envelope.listing:
        name_unit(reader.readings, label, number)


@inlined
def set_target(reader: Reader, label: Bytes, number: int, count: int) -> None:
    """Name the first point that a request reads, like `add_value`, and how many; 0 for all."""
    if reader.envelope.listing:
        name_target(reader.readings, label, number, count)


@inlined
def wants_values(reader: Reader) -> bool:
    """Whether more values of this message are of any use."""
    return reader.envelope.listing or reader.message.count < FOLLOWED_NUMBERS


@compiled
def add_value(reader: Reader, label: Bytes, number: int, value: float) -> None:
    """Add a reading. Its point is `label`, then `number` unless it is negative."""
    message, name = reader.message, mix(fingerprint(label, 0, len(label)), number)
    if message.count < FOLLOWED_NUMBERS:
        reader.numbers[message.count], reader.names[message.count] = value, name
        message.count += 1
    if reader.envelope.listing:
        list_reading(reader.readings, name, label, number, value, message.is_command)


@compiled
def note_of(reader: Reader, key: int) -> Note:
    """The note under `key`, which is empty if it is new or was forgotten."""
    note = recall(reader.notes, key, reader.envelope.now)
    note.seen = reader.envelope.now
    return note
