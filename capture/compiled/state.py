"""Everything that the engine remembers, and the rows that it makes."""

from typing import Annotated, Any

from capture.compiled.packet import Key, Packet, Skip
from capture.compiled.records import Int32, Record, feature_layout
from capture.features import SIGNS, names

OPENINGS = 1 << 15
"""The most connections that the two-second KDD window holds."""
ORPHANS = 256
"""The most fragments that can wait for the first fragment of their datagram."""
READINGS = 8
"""How many numbers of each message are followed."""
ROLE_SHIFT = 48
"""A mark holds the role above this bit, so stronger marks are greater."""

# Records of finished features. Their fields come from the feature table.
_ONE_WAY = [name for name in names("cic") if name.startswith("fwd_")]
_BOTH_WAYS = [name for name in names("cic") if not name.startswith(("fwd_", "bwd_"))]
Kdd = Annotated[Any, feature_layout(names("kdd"))]
Cic = Annotated[Any, feature_layout(_BOTH_WAYS)]
CicOneWay = Annotated[Any, feature_layout(_ONE_WAY, "fwd_")]
Signals = Annotated[Any, feature_layout([*SIGNS, *names("report")])]


class Spread(Record):
    """Running statistics of a series."""

    count: int
    total: float
    least: float
    greatest: float
    squares: float  # The sum of squared deviations from the mean.


class Bulks(Record):
    run_start: int
    run_end: int
    run_bytes: int
    run_packets: Int32
    count: Int32
    packets: int
    bytes: int
    duration: int


class Way(Record):
    """The packets of one row in one direction."""

    sizes: Spread
    gaps: Spread
    bulks: Bulks
    last: int
    frame_bytes: int
    header_bytes: int
    header_min: Int32
    data_packets: Int32
    initial_window: Int32
    retransmissions: Int32
    flags: Annotated[list[Int32], 8]  # Packets with each TCP flag, from FIN up.


class Tally(Record):
    """The row that a flow is filling."""

    packets: int
    first: int
    set_back: int  # The state's, when the row began.
    subflow_gaps: int
    active_since: int
    macs: Annotated[list[int], 2]
    conflicting_mac: int
    mark: int
    marked: int
    icmp_type: Int32
    icmp_code: Int32
    vlan_id: Int32
    function_rank: Int32
    gaps: Spread
    ways: Annotated[list[Way], 2]
    active: Spread
    idle: Spread


class Side(Record):
    """One end of a connection, as a sender."""

    bytes: int
    first_sequence: int
    next_sequence: int
    acknowledged: int  # The highest acknowledgement that it has sent.
    tcp_timestamp: int
    asked: int  # When it sent a request that still has no answer.
    message_rest: int  # Bytes of a grid message still to come; -1 when the boundary is lost.
    message_counter: int
    has_sequence: bool
    has_acknowledged: bool
    has_counter: bool
    sent_syn: bool
    sent_fin: bool


class Connection(Record):
    key: Key
    serial: int
    opening: int  # Its serial number among IP connections, for the KDD windows.
    first: int
    last: int
    request: int  # A hash of the last Modbus request's server, unit, function and address.
    reading_shift: Annotated[float, "float32"]  # As its last publication left it.
    service: Int32
    server: Int32  # The side that has the service's port.
    flag: Int32
    error: Int32
    urgent: Int32
    wrong_fragments: Int32
    answered: bool
    established: bool
    closed: bool
    counted_open: bool
    other_words: bool
    second_master: bool
    sides: Annotated[list[Side], 2]


class Counts(Record):
    """Connections in one KDD window that share a host, a service, both, or a host and a port."""

    connections: Int32
    syn_errors: Int32
    rejections: Int32
    distinct: Int32  # Services of a host, or hosts of a service.


class Neighbours(Record):
    """A connection's four `Counts` in one window, without the connection itself."""

    host: Counts
    service: Counts
    host_and_service: Int32
    host_and_port: Int32


class Flow(Record):
    """A slot of the flow table. Links are slot numbers, and slot 0 stands for none."""

    hash: int
    due: int  # When to check whether it has fallen silent.
    chain: Int32
    next_due: Int32
    next_in_slice: Int32
    reprieves: Int32  # How many more times a full table will pass it over.
    in_slice: bool
    connection: Connection
    tally: Tally
    neighbours: Annotated[list[Neighbours], 2]
    functions: Annotated[list[int], 4]  # One bit for each function code in the row.
    signals: Signals


class Row(Record):
    key: Key
    slice_start: int
    first_seen: int
    last_seen: int
    flow_id: int
    src_mac: int
    dst_mac: int
    conflicting_mac: int
    mark: int
    attack_fraction: float
    src_port: Int32
    dst_port: Int32
    protocol: Int32
    ether_type: Int32
    vlan_id: Int32
    sensor_age_s: Annotated[float, "float32"]
    cic: Cic
    fwd: CicOneWay
    bwd: CicOneWay
    kdd: Kdd
    signals: Signals


class Group(Record):
    """The `Counts` of one host, service or pair of them, in both KDD windows."""

    hash: int
    chain: int
    windows: Annotated[list[Counts], 2]


class Opening(Record):
    time: int
    error: Int32
    groups: Annotated[list[Int32], 4]


class Pool(Record):
    """The free slots of a chained hash table."""

    used: int
    free: int


class Windows(Record):
    opened: int
    tails: Annotated[list[int], 2]
    pool: Pool
    buckets: Annotated[list[Int32], OPENINGS]
    openings: Annotated[list[Opening], OPENINGS]
    groups: Annotated[list[Group], 4 * OPENINGS + 1]


class Memory(Record):
    """An entry of a table that forgets: see `capture.compiled.tables.recall`."""

    key: int
    first: int
    seen: int


class Rate(Record):
    period: int
    current: float
    previous: float


class Host(Memory):
    owner: int  # The MAC that the address is bound to.
    owner_seen: int
    claimant: int  # The MAC that claimed it last.
    first_sent: int
    open_connections: int
    sent: Rate
    received: Rate
    received_bytes: Rate
    flows_from: Rate
    flows_to: Rate
    new_pairs: Rate


class Station(Memory):
    """A MAC."""

    host: int  # The first IPv4 address that was bound to it.
    sequences: Annotated[list[int], 2]  # Its last 802.11 numbers plus 1: of beacons, of the rest.
    claims: Annotated[list[Memory], 4]


class Sighting(Memory):
    """A segment or a payload, with who sent it; or a name, with who owns it."""

    sender: int
    detail: int


class Number(Record):
    last: float
    usual: float  # Its usual change.
    shift: float  # The abrupt step that has not been undone.
    shift_share: float
    shifted: int


class Series(Memory):
    steps: int
    period: float
    periods: float  # How many of them lay between the last two messages.
    words: int
    same_words: int
    words_seen: int
    numbers: Annotated[list[Number], READINGS]


class Outstation(Memory):
    """A server of a grid protocol, last `seen` talking with its `master`."""

    master: int
    other_writes: Rate


class Datagram(Memory):
    key_of_first: Key
    orphans: int


class State(Record):
    # Settings
    slice: int
    timeout: int
    seed: int
    with_kdd: bool
    with_signals: bool
    whole_frames: bool  # Sizes, headers and deviations as the `cicflowmeter` package has them.
    # The clock and the counts
    started: bool
    start: int
    clock: int  # It never goes back: a time in the engine is a stamp plus `set_back`.
    set_back: int
    slice_start: int  # As a stamp.
    rows: int
    connections: int
    out_of_order: int
    steps_back: int
    evicted: int
    skipped: Annotated[list[int], len(Skip) + 1]
    # The flow table's lists
    pool: Pool
    first_due: int
    last_due: int
    first_in_slice: int
    last_in_slice: int
    # Scratch
    packet: Packet
    sizes: Spread
    # Memories
    orphan_count: int
    orphans: Annotated[list[Packet], ORPHANS]
    datagrams: Annotated[list[Datagram], 1 << 12]
    windows: Windows
    hosts: Annotated[list[Host], 1 << 14]
    stations: Annotated[list[Station], 1 << 14]
    pairs: Annotated[list[Memory], 1 << 16]
    names: Annotated[list[Sighting], 1 << 14]
    outstations: Annotated[list[Outstation], 1 << 12]
    series: Annotated[list[Series], 1 << 12]
    segments: Annotated[list[Sighting], 1 << 14]
    payloads: Annotated[list[Sighting], 1 << 17]
    frames: Annotated[list[Memory], 1 << 17]
