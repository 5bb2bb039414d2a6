"""Everything that the engine remembers, and the rows that it makes."""

from typing import Annotated, Any

from capture.compiled.packet import Key, Packet, Skip
from capture.compiled.records import Int32, Record, feature_layout
from capture.compiled.stash import Stash
from capture.compiled.tables import Memory, Pool, Rate
from capture.features import SIGNS, names
from capture.protocols.message import FOLLOWED_NUMBERS, Reader

OPENINGS = 1 << 15
"""The most connections that the two-second KDD window holds."""
ORPHANS = 256
"""The most fragments that can wait for the first fragment of their datagram."""
TALKS = 1 << 17
"""The most connections whose streams are followed from packet to packet."""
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
    serial: int  # 0 between rows.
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
    ttl: Int32
    has_sequence: bool
    has_acknowledged: bool
    sent_syn: bool
    sent_fin: bool


class Connection(Record):
    key: Key
    serial: int
    opening: int  # Its serial number among IP connections, for the KDD windows.
    first: int
    last: int
    talk: Int32  # Its place in the state's `talks`, or 0.
    protocol: Int32  # Its place in `capture.protocols.registry`.
    dialect: Int32
    tries: Int32  # Payloads that were of no protocol, and bytes searched, before its first message.
    searched: Int32
    reading_shift: Annotated[float, "float32"]  # As its last publication left it.
    service: Int32
    server: Int32  # The side that has the service's port, or that its messages show to serve.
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
    has_spoken: bool
    has_roles: bool
    is_routed: bool
    sides: Annotated[list[Side], 2]


class Stream(Record):
    """Ordered bytes, on their way to becoming messages."""

    next: int  # The sequence number of the next byte.
    skip: int  # What is still to come of a message that has been read.
    partial: Stash
    is_lost: bool  # The next byte may not start a message.
    is_excused: bool  # It is lost because the sensor missed something, and nothing is malformed.
    after_gap: bool
    is_altered: bool


class Half(Record):
    """One way of a connection: see `capture.compiled.streams`."""

    stream: Stream
    second: Stream
    second_origin: int
    early: Stash
    early_count: int
    early_since: int
    hole_start: int  # The last bytes that the stream went on without.
    hole_end: int
    is_started: bool


class Talk(Record):
    """What only a connection that may speak a grid protocol needs."""

    chain: int
    halves: Annotated[list[Half], 2]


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
    serial: int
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


class Windows(Record):
    opened: int
    tails: Annotated[list[int], 2]
    pool: Pool
    buckets: Annotated[list[Int32], OPENINGS]
    openings: Annotated[list[Opening], OPENINGS]
    groups: Annotated[list[Group], 4 * OPENINGS + 1]


class Host(Memory):
    owner: int  # The MAC that the address is bound to.
    owner_seen: int
    claimant: int  # The MAC that claimed it last.
    announcer: int  # The MAC that claimed it last by ARP, if it was `announced`.
    announced: bool
    is_routed: bool  # Its packets have been seen on both sides of a router.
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
    lied: int  # When it last claimed by ARP an address that is bound to another.
    is_router: bool
    sequences: Annotated[list[int], 2]  # Its last 802.11 numbers plus 1: of beacons, of the rest.
    claims: Annotated[list[Memory], 4]


class Sighting(Memory):
    """A payload, with who sent it; or a name, with who owns it."""

    sender: int
    detail: int


class Segment(Memory):
    """A packet as it was first seen, and what its last relayed copy had."""

    sender: int
    receiver: int
    content: int
    copy_content: int
    ttl: Int32
    vlan_id: Int32


class Number(Record):
    name: int
    steps: int  # How many values it has had.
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
    numbers: Annotated[list[Number], FOLLOWED_NUMBERS]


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
    with_rows: bool
    with_kdd: bool
    with_signals: bool
    whole_frames: bool  # Sizes, headers and deviations as the `cicflowmeter` package has them.
    # The clock and the counts
    started: bool
    has_mesh: bool
    start: int
    clock: int  # It never goes back: a time in the engine is a stamp plus `set_back`.
    set_back: int
    slice_start: int  # As a stamp.
    rows: int
    rows_started: int
    connections: int
    subframes: int  # The packets of aggregates, after the first of each.
    subframe_at: int  # Where in its frame the next of them starts.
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
    segments: Annotated[list[Segment], 1 << 14]
    payloads: Annotated[list[Sighting], 1 << 17]
    frames: Annotated[list[Memory], 1 << 17]
    talk_pool: Pool
    talks: Annotated[list[Talk], TALKS]
    reader: Reader
