"""The `radio` group: 802.11 management traffic, forged frames and rogue access points."""

from capture.compiled.hosts import station_of
from capture.compiled.jit import Bytes, compiled, fingerprint, le16, mix, u8
from capture.compiled.packet import (
    IS_WIFI,
    WIFI_CONTROL,
    WIFI_DATA,
    WIFI_MANAGEMENT,
    WIFI_PROTECTED,
    WIFI_RETRY,
    Packet,
)
from capture.compiled.records import SECOND
from capture.compiled.state import Signals, State
from capture.compiled.tables import recall

_LAST_ASSOCIATION, _PROBE_REQUEST, _PROBE_RESPONSE, _BEACON = 3, 4, 5, 8
_DISASSOCIATION, _AUTHENTICATION, _DEAUTHENTICATION, _ACTION, _ACTION_NO_ACK = 10, 11, 12, 13, 14
_FIRST_QOS = 8
_SSID, _CHANNEL, _RSN = 0, 3, 48
_PRIVACY = 0x10
_LONGEST_STEP = 64  # Sequence numbers that a sensor may have missed.
_SETTLING_TIME = 10 * SECOND  # Access points that appear this close together are all original.
_NEW_FOR = 600 * SECOND


@compiled
def _watch_sequence(state: State, signals: Signals, packet: Packet, frame: Bytes) -> None:
    """A forger does not know the victim's counter. Some radios keep a second one for beacons."""
    last = station_of(state, packet.src_mac, packet.now).sequences
    number = (le16(frame, packet.link_at + 22) >> 4) + 1
    managing = packet.key.wifi_type == WIFI_MANAGEMENT
    own = 0 if managing and packet.wifi_subtype == _BEACON else 1
    in_step = not last[own]
    for counter in range(2):
        in_step |= last[counter] != 0 and (number - last[counter]) & 0xFFF <= _LONGEST_STEP
    signals.wifi_sequence_jumps += managing and not in_step
    last[own] = number


@compiled
def _watch_advert(state: State, signals: Signals, packet: Packet, frame: Bytes) -> None:
    """Compare a beacon or probe response with the first ones for its network's name."""
    at, now = packet.payload_at + 12, packet.now
    if at > packet.payload_end or packet.payload_end < packet.link_end:
        return
    ssid, channel, security = 0, 0, le16(frame, at - 2) & _PRIVACY
    while at + 2 <= packet.payload_end:
        element, start, at = u8(frame, at), at + 2, at + 2 + u8(frame, at + 1)
        if at > packet.payload_end or at == start:
            continue
        if element == _SSID and u8(frame, start):  # A hidden network's name is empty or zeros.
            ssid = fingerprint(frame, start, at)
        elif element == _CHANNEL:
            channel = u8(frame, start)
        elif element == _RSN:
            security = mix(security, fingerprint(frame, start, at))
    if not ssid:
        return
    network = recall(state.names, mix(ssid, -1), now)
    if not network.seen:
        network.detail = security
    network.seen = now
    access_point = recall(state.names, mix(ssid, packet.src_mac), now)
    if not access_point.seen:
        access_point.detail = channel
        network.sender += 1
    access_point.seen = now
    came_late = access_point.first - network.first > _SETTLING_TIME
    signals.wifi_new_bssid_frames += came_late and now - access_point.first <= _NEW_FOR
    signals.wifi_advert_changes += security != network.detail or channel != access_point.detail
    signals.wifi_ssid_access_points = max(signals.wifi_ssid_access_points, network.sender)


@compiled
def watch_radio(state: State, signals: Signals, packet: Packet, frame: Bytes) -> None:
    """Add an 802.11 frame to its row."""
    subtype, protected = packet.wifi_subtype, packet.wifi_flags & WIFI_PROTECTED != 0
    kind = packet.key.wifi_type if packet.key.protocol_type == IS_WIFI else WIFI_DATA
    if packet.signal_dbm and (
        not signals.wifi_signal_dbm or packet.signal_dbm > signals.wifi_signal_dbm
    ):
        signals.wifi_signal_dbm = packet.signal_dbm
    if kind == WIFI_CONTROL:
        signals.wifi_control_frames += 1
        return
    signals.wifi_protected_frames += protected
    if packet.wifi_flags & WIFI_RETRY:
        signals.wifi_retries += 1
    elif packet.key.protocol_type == IS_WIFI and (kind == WIFI_MANAGEMENT or subtype < _FIRST_QOS):
        _watch_sequence(state, signals, packet, frame)
    if kind == WIFI_DATA:
        signals.wifi_data_frames += 1
        return
    signals.wifi_associations += subtype <= _LAST_ASSOCIATION
    signals.wifi_probe_requests += subtype == _PROBE_REQUEST
    signals.wifi_probe_responses += subtype == _PROBE_RESPONSE
    signals.wifi_beacons += subtype == _BEACON
    signals.wifi_authentications += subtype == _AUTHENTICATION
    signals.wifi_deauthentications += subtype == _DEAUTHENTICATION
    signals.wifi_disassociations += subtype == _DISASSOCIATION
    signals.wifi_actions += subtype in (_ACTION, _ACTION_NO_ACK)
    if subtype in (_DEAUTHENTICATION, _DISASSOCIATION):
        signals.wifi_unprotected_disconnects += not protected
    elif subtype in (_BEACON, _PROBE_RESPONSE):
        _watch_advert(state, signals, packet, frame)
