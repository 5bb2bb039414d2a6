"""Trace what happened in a run back to the attack whose packets caused it, if one did."""

import socket
from bisect import bisect_left, bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.provenance.air import RETRY, carries_traffic
from capture.provenance.authors import Authors
from capture.provenance.origins import Tag, without_radiotap
from powergrid.telemetry import MeterReport
from testbed.planning.plan import Device, Plan
from testbed.planning.zones import PORTS
from testbed.results.pressure import Pressure
from testbed.world.capacities import TIMELY_S

Entry = dict[str, Any]

_RECOVERY_S = 8
"""How long a session takes to come back once it is left alone: a timeout, and a new connection."""
_DISMISSAL_S = 0.2  # from a forged frame to the supplicant's word that it has left
_SCAN_S = 10  # the longest that a station stays away after one
_CLOCK_LAG_S = 0.015  # a reading is stamped by the loop's cached time
_STAMP_S = 0.0011  # a meter's message gives its time to the millisecond
_STAMP = attrgetter("time")
_EVERYONE = b"\xff" * 6


def _mac(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))


class Causes:
    """Is shown every frame as it is labelled, and then answers for the whole run."""

    def __init__(self, plan: Plan, start: int, entries: list[Entry], states: NDArray[Any]) -> None:
        """`entries` are those of the journal and the ledger, and `states` those of the spool."""
        self.plan, self.start = plan, start
        self.authors = Authors(self._report_in)
        self.frames: Counter[tuple[Tag, bytes]] = Counter()
        """By tag and sender's hardware address, without routers' and radios' copies and retries."""
        self._pressure = Pressure(plan)
        self._entries: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry["event"]].append(entry)
        self._states = np.asarray(states).reshape(-1, len(plan.field_devices))
        self._places = {device.name: place for place, device in enumerate(plan.field_devices)}
        self._reports: defaultdict[str, list[MeterReport]] = defaultdict(list)

    def see(self, time_ns: int, frame: bytes, tag: Tag | None, on_air: bool) -> None:
        """Take account of one frame."""
        if not on_air:
            self._pressure.see(time_ns, frame, tag)
            if tag and frame[6:12] not in self.plan.router_legs:
                self.frames[tag, frame[6:12]] += 1
        elif tag:
            self._pressure.hear(time_ns, frame, tag)
            if not carries_traffic(frame := without_radiotap(frame)) and not frame[1] & RETRY:
                self.frames[tag, frame[10:16]] += 1

    def finish(self) -> None:
        """Call after the last frame."""
        self._pressure.finish()
        spans = [(e["attack"], e["device"], e["since"], e["time"]) for e in self.of("given-back")]
        until: dict[str, float] = {}
        for entry in sorted(self.of("left") + self.of("joined"), key=lambda e: -e["time"]):
            name, since = entry["device"], entry["time"]
            end = until.get(name, self.start + self.plan.duration_s)
            if (attack := self.author_of(entry)) is not None:
                spans.append(
                    (attack, name, since, end if entry["bssid"] else min(end, since + _SCAN_S))
                )
            until[name] = since
        for attack, name, since, end in spans:
            self._pressure.held[attack, name].update(range(int(since), int(end) + 1))

    def of(self, kind: str) -> list[Entry]:
        """The entries of one kind."""
        return self._entries[kind]

    def rows(self, name: str, after: float, until: float) -> NDArray[Any]:
        """A device's states with a time in this span. Only a field device has any."""
        place = self._places.get(name)
        first, last = (int(np.clip(t - self.start, 0, len(self._states))) for t in (after, until))
        return self._states[:0, 0] if place is None else self._states[first:last, place]

    def author_of(self, entry: Entry) -> int | None:
        """The attack that caused an entry, if one did."""
        device, time = self.plan.by_name[entry["device"]], entry["time"]
        match entry["event"]:
            case "command" | "login":
                return self._data_from(entry["peer"], entry["peer_port"], device, time)
            case "older-reading" | "other-site":
                reports = self._stamped(device, entry["stamp"], 0)
                found = (self.authors.messages.author(each, time) for each in reports)
            case "poisoned":
                claim = (socket.inet_aton(entry["address"]), _mac(entry["mac"]))
                found = (self.authors.bindings.author((*claim, to), time) for to in _macs(device))
            case "left":
                found = (
                    self.authors.dismissals.author(m, time, _DISMISSAL_S) for m in _macs(device)
                )
                return None if self.switched_off(device, np.array([time]), 0)[0] else _first(found)
            case "joined":
                found = (e["attack"] for e in self.of("rogue") if e["mac"] == entry["bssid"])
            case "link-lost":
                moment = np.array([time])
                attacks = range(len(self.plan.attacks) * (not self.switched_off(device, moment)[0]))
                found = (each for each in attacks if self.held_up(each, device, moment)[0])
            case "regulated":
                return self._author_of_belief(self.plan.by_name[entry["because"]], entry["decided"])
            case "bad-data":  # the reading that fits worst may be a false one's neighbour
                devices = sorted(
                    self.plan.field_devices, key=lambda d: d.element != entry["suspect"]
                )
                found = (self._author_of_belief(each, time) for each in devices)
            case _:
                return entry.get("attack")
        return _first(found)

    def author_of_reading(self, device: Device, row: Any) -> int | None:
        """The attack that made or altered the reading which the control centre held in a row."""
        time, age_s = float(row["time"]), float(row["reported_age_s"])
        if np.isnan(age_s):
            return None
        if device.protocol != "mqtt":
            port, centre = PORTS[device.protocol or ""], self.plan.partner(device)
            return self._data_from(device.ip, port, centre, time - age_s + _CLOCK_LAG_S)
        return _first(
            self.authors.messages.author(each, time)
            for each in self._stamped(device, time - age_s, _STAMP_S + 1e-7 * abs(age_s))
            # Two senders can give their reports the same stamp.
            if np.allclose(each.reading, row["reported"], equal_nan=True)
        )

    def held_up(self, attack: int, device: Device, times: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether an attack's packets were enough to stop a reading due at each time."""
        path = {device.name, self.plan.partner(device).name, "control-centre"}
        held = np.array(sorted(set().union(*(self._pressure.held[attack, each] for each in path))))
        earliest, latest = times - device.period_s - _RECOVERY_S, times + TIMELY_S
        return np.asarray(np.searchsorted(held, earliest) < np.searchsorted(held, latest))

    def switched_off(
        self, device: Device, times: NDArray[Any], recovery_s: float = _RECOVERY_S
    ) -> NDArray[np.bool_]:
        """Whether, at each time, a benign event had the device or its broker down."""
        off = np.zeros(len(times), bool)
        path = [device.name, *([self.plan.partner(device).name] if recovery_s else [])]
        for entry in self.of("off"):
            if entry["device"] in path:
                since = times - entry["time"]
                off |= (since >= 0) & (since <= entry["duration"] + recovery_s)
        return off

    def _data_from(self, ip: str, port: int, receiver: Device, time: float) -> int | None:
        key = (socket.inet_aton(ip), port.to_bytes(2), socket.inet_aton(receiver.ip))
        return self.authors.streams.author(key, time)

    def _author_of_belief(self, device: Device, time: float) -> int | None:
        """The dispatcher decides just after a second's row is written, on fresh readings only."""
        for row in self.rows(device.name, round(time) - 1, round(time)):
            if row["reported_age_s"] <= 2 * device.period_s + 1:
                return self.author_of_reading(device, row)
        return None

    def _stamped(self, meter: Device, stamp: float, slack_s: float) -> list[MeterReport]:
        reports = self._reports[meter.name]
        first = bisect_left(reports, stamp - slack_s, key=_STAMP)
        return reports[first : bisect_right(reports, stamp + slack_s, key=_STAMP)]

    def _report_in(self, body: bytes) -> MeterReport | None:
        with suppress(ValueError):
            report = MeterReport.decode(body)
            if report.meter in self._places and np.isfinite(report.time):
                insort(self._reports[report.meter], report, key=_STAMP)
                return report
        return None


def _macs(device: Device) -> list[bytes]:
    """Every hardware address at which a device listens."""
    return [_mac(device.mac), _mac(device.spare_mac), _EVERYONE]


def _first(attacks: Iterable[int | None]) -> int | None:
    return next((attack for attack in attacks if attack is not None), None)
