"""Alerts, and their form as Suricata EVE JSON."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

import communityid

from capture.errors import UserError
from capture.labels import LABELS
from capture.sources.compression import DAMAGE, MAGIC_BYTES, unpacked
from fusion_model.progress import Say, silently

FORMAT_VERSION: Final = 1
Status = Literal["new", "update", "closed"]
_MALFORMED: Final = (
    *(ValueError, LookupError, TypeError, AttributeError),
    *(OverflowError, RecursionError),
)


class _Signature(NamedTuple):
    text: str
    technique: str
    severity: int


# From ATT&CK for ICS. A label that covers both commands and reports has their parent technique.
_SIGNATURES: Final = {
    "dos": _Signature("Denial of service", "T0814", 1),
    "mitm": _Signature("Adversary in the middle", "T0830", 1),
    "replay": _Signature("Replayed messages", "T1692", 1),
    "injection": _Signature("False data or commands", "T1692", 1),
    "probe": _Signature("Scanning", "T0846", 2),
    "r2l": _Signature("Attempt to gain access", "T1694.001", 2),
    "u2r": _Signature("Privilege escalation", "T0890", 1),
}
_UNKNOWN: Final = _Signature("Anomalous traffic", "", 2)
_PROTOCOLS: Final = {1: "ICMP", 6: "TCP", 17: "UDP", 58: "IPv6-ICMP", 132: "SCTP"}
_FIRST_SIGNATURE_ID: Final = 1_900_000


@dataclass(frozen=True)
class Flow:
    """The ends of the flow that gave the strongest evidence. A part that it lacks is None."""

    src_ip: str | None = None
    dest_ip: str | None = None
    src_port: int | None = None
    dest_port: int | None = None
    protocol: int | None = None
    src_mac: str | None = None
    dest_mac: str | None = None
    community_id: str | None = field(default=None, compare=False)
    """The flow engine's own. Without it, ICMP's type and code must stand in the ports."""

    def eve(self) -> dict[str, Any]:
        """The flow's fields of an EVE record."""
        fields: dict[str, Any] = {"src_ip": self.src_ip, "dest_ip": self.dest_ip}
        if self.protocol:
            fields["proto"] = _PROTOCOLS.get(self.protocol, str(self.protocol))
        if self.protocol in (6, 17, 132):
            fields |= {"src_port": self.src_port, "dest_port": self.dest_port}
        if self.community_id:
            fields["community_id"] = self.community_id
        elif self.protocol and self.src_ip and self.dest_ip:
            ports = (self.src_port, self.dest_port) if self.protocol in _PROTOCOLS else (None, None)
            ends = communityid.FlowTuple(self.protocol, self.src_ip, self.dest_ip, *ports)
            fields["community_id"] = communityid.CommunityID().calc(ends)
        if self.src_mac:
            fields["ether"] = {"src_mac": self.src_mac, "dest_mac": self.dest_mac}
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Alert:
    """News of one incident. `time` is in epoch seconds, on the capture's clock.

    A detector of one's own need give only `time`, `label` and the IP or MAC `addresses` involved.
    """

    time: float
    label: str
    addresses: tuple[str, ...]
    status: Status = "new"
    incident: int | None = None
    confidence: float = 1.0
    tier: str = "external"
    slices: int = 1
    reasons: tuple[str, ...] = ()
    flow: Flow = Flow()
    suspects: tuple[str, ...] = ()
    """The addresses of the host that seems to have done it, if any does."""
    harmed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A row without IP has None or NaN there, and a detector should not have to care.
        given = [self.addresses] if isinstance(self.addresses, str) else self.addresses
        known = tuple(
            str(each) for each in given if isinstance(each, str | IPv4Address | IPv6Address)
        )
        object.__setattr__(self, "addresses", known)

    def __str__(self) -> str:
        clock = datetime.fromtimestamp(self.time, UTC).strftime("%H:%M:%S")
        where = f"at {_some(self.addresses)}"
        if self.suspects:
            where = f"from {_some(self.suspects)}" + f" on {_some(self.harmed)}" * bool(self.harmed)
        why = f": {'; '.join(self.reasons)}" if self.reasons else ""
        return f"{clock} {self.label} ({self.confidence:.0%}, {self.tier} tier) {where}{why}"

    def eve_line(self) -> str:
        """The alert as one line of EVE JSON."""
        signature = _SIGNATURES.get(self.label, _UNKNOWN)
        number = LABELS.index(self.label) if self.label in LABELS else 0
        record = {
            "timestamp": datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
            "event_type": "alert",
            **self.flow.eve(),
            "alert": {
                "action": "allowed",
                "gid": 1,
                "signature_id": _FIRST_SIGNATURE_ID + number,
                "rev": 1,
                "signature": f"GRIDRANGE {signature.text}",
                "category": signature.text,
                "severity": signature.severity,
                "metadata": {
                    "label": [self.label],
                    "mitre_technique_id": [signature.technique] if signature.technique else [],
                    "confidence": [f"{self.confidence:.3f}"],
                    "tier": [self.tier],
                },
            },
            "gridrange": {
                "format_version": FORMAT_VERSION,
                "incident": self.incident,
                "status": self.status,
                "slices": self.slices,
                "devices": self.addresses,
                "suspects": self.suspects,
                "harmed": self.harmed,
                "reasons": self.reasons,
            },
        }
        return json.dumps(record) + "\n"


def read_eve(path: Path, warn: Say = silently) -> list[Alert]:
    """The alerts in an EVE file, ours or another tool's. Other events are passed over."""
    return read_lines(path, lambda line: alert_of_eve(json.loads(line)), "an EVE record", warn)


def read_lines(
    path: Path, alert_of: Callable[[str], Alert | None], kind: str, warn: Say
) -> list[Alert]:
    """The alerts in a file whose every line is `kind`.

    A writer that was stopped leaves its last line cut short, and `warn` is told of that.
    """
    alerts = []
    for number, line in enumerate(_lines(path, warn), start=1):
        try:
            if line.strip() and (alert := alert_of(line)):
                alerts.append(alert)
        except _MALFORMED as error:
            is_json = line.startswith("{") and isinstance(error, json.JSONDecodeError)
            if not line.endswith("\n") and (is_json or (alerts and "\t" in line)):
                warn(f"{path}, line {number}, is cut short, and was passed over")
                continue
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{path}, line {number}, is not {kind}: {cause}") from None
    return alerts


def _lines(path: Path, warn: Say) -> Iterator[str]:
    with path.open("rb") as file:
        content, compression = unpacked(file, file.peek(MAGIC_BYTES))
        try:
            for line in io.TextIOWrapper(content, "utf-8-sig", "replace"):
                yield line.lstrip("\ufeff")  # Files joined end to end each bring their own mark.
        except EOFError:
            warn(f"{path} is cut short: its {compression} stream has no end")
        except DAMAGE as error:
            raise UserError(f"cannot read {path}: {error}") from None


def alert_of_eve(record: dict[str, Any]) -> Alert | None:
    """None for another kind of event."""
    if record["event_type"] != "alert":
        return None
    ours = record.get("gridrange", {})
    if (version := ours.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise ValueError(f"format version {version} is not known")
    time = datetime.fromisoformat(record["timestamp"])
    if time.tzinfo is None:
        raise ValueError("its timestamp has no time zone")
    metadata = {
        name: values[0] if isinstance(values, list) else values
        for name, values in record["alert"].get("metadata", {}).items()
        if values
    }
    ether, protocol = record.get("ether", {}), str(record.get("proto"))
    numbers = {name: number for number, name in _PROTOCOLS.items()}
    flow = Flow(
        **{name: record.get(name) for name in ("src_ip", "dest_ip", "src_port", "dest_port")},
        **{name: ether.get(name) for name in ("src_mac", "dest_mac")},
        community_id=record.get("community_id"),
        protocol=int(protocol) if protocol.isdigit() else numbers.get(protocol),
    )
    ends = (flow.src_ip, flow.dest_ip, flow.src_mac, flow.dest_mac)
    return Alert(
        time=time.timestamp(),
        label=metadata.get("label", "").lower(),
        addresses=tuple(str(each) for each in ours.get("devices") or ends if each),
        status=ours.get("status", "new"),
        incident=None if ours.get("incident") is None else int(ours["incident"]),
        confidence=float(metadata.get("confidence", 1)) if ours else 1.0,
        tier=metadata.get("tier", "external"),
        slices=ours.get("slices", 1),
        reasons=tuple(ours.get("reasons", ())),
        flow=flow,
        suspects=tuple(map(str, ours.get("suspects", ()))),
        harmed=tuple(map(str, ours.get("harmed", ()))),
    )


def _some(addresses: tuple[str, ...]) -> str:
    named = [address for address in addresses if _is_ip(address)] or list(addresses)
    return ", ".join(named[:4]) + (f" and {len(named) - 4} more" if named[4:] else "")


def _is_ip(address: str) -> bool:
    try:
        ip_address(address)
    except ValueError:
        return False
    return True
