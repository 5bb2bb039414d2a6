"""A sighting is one second's evidence against one host. Here, those of the model's verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fusion_model.alerts import Flow
from fusion_model.detection.site.facts import ICMP_ANSWERS
from fusion_model.detection.site.roles import NOBODY, is_group
from fusion_model.inputs.slices import FLOW_COLUMNS, slice_seconds
from fusion_model.models.model import Verdicts

_TRAITS = ("service", "is_command", "is_answer", "is_forgeable", "is_forwarded")


@dataclass(frozen=True)
class Sighting:
    """`time` is the end of its slice. The model's have a `row`, and the profile's have none."""

    time: int
    label: str
    confidence: float
    suspects: tuple[str, ...]
    harmed: tuple[str, ...]
    flow: Flow = Flow()  # noqa: RUF009
    reasons: tuple[str, ...] = ()
    row: int | None = None
    slices: int = 1
    is_command: bool = False
    is_echo: bool = False
    """Encrypted 802.11 data: the air's copy of what the wire carries."""
    is_usual_pair: bool = False
    """Its hosts have long been talking, so it may only be what an attack does to them."""


def ip_rows(rows: pa.Table) -> NDArray[np.bool_]:
    """Which rows are of IP flows."""
    return np.asarray(rows["protocol"]) > 0


def flow_of(row: dict[str, Any]) -> Flow:
    """From a row's `FLOW_COLUMNS`."""
    return Flow(
        src_ip=row["src_ip"],
        dest_ip=row["dst_ip"],
        src_port=row["src_port"],
        dest_port=row["dst_port"],
        protocol=row["protocol"] if row["protocol"] > 0 else None,
        src_mac=row["src_mac"],
        dest_mac=row["dst_mac"],
        community_id=row["community_id"],
    )


def sightings_of(rows: pa.Table, verdicts: Verdicts) -> Iterator[Sighting]:
    """The surest flagged row, with IP and without, for each second, label and pair of devices.

    They come by time. In a second, what shows an attack's source best comes first: IP flows and
    new pairs before usual ones, a broker's copies and echoes, and then the surest.
    """
    flagged = np.flatnonzero(verdicts.flagged)
    # Announcements are the same each time by design, and can only be too many.
    is_flood = np.array(verdicts.classes)[verdicts.predicted[flagged]] == "dos"
    flagged = flagged[is_flood | ~np.asarray(rows["is_announcement"].take(flagged))]
    if not len(flagged):
        return
    predicted = verdicts.predicted[flagged]
    confidence = verdicts.probabilities[flagged, predicted]
    times = slice_seconds(rows)[flagged] + 1
    echoes = np.asarray(pc.equal(rows["service"].take(flagged), "wifi_data"))
    usual = np.asarray(rows["is_usual_pair"].take(flagged))
    forwarded = np.asarray(rows["is_forwarded"].take(flagged))
    order = np.lexsort((-confidence, forwarded, usual, ~ip_rows(rows)[flagged], echoes, times))
    found = rows.select([*FLOW_COLUMNS, *_TRAITS]).take(flagged[order])
    ends = (pc.coalesce(found[f"{end}_mac"], found[f"{end}_ip"], "") for end in ("src", "dst"))
    devices = [end.combine_chunks().dictionary_encode().indices.to_numpy() for end in ends]
    keys = [times[order], predicted[order], ip_rows(found), echoes[order], *devices]
    # Not Arrow's `group_by`, whose engine takes a tenth of a second to load in the first attack.
    _, firsts, counts = np.unique(np.stack(keys), axis=1, return_index=True, return_counts=True)
    places, counts = np.sort(firsts), counts[np.argsort(firsts)]
    for row, place, count in zip(
        found.take(places).to_pylist(), order[places], counts, strict=True
    ):
        label = verdicts.classes[predicted[place]]
        yield Sighting(
            int(times[place]),
            label,
            float(confidence[place]),
            *_parties(row, label),
            flow_of(row),
            row=int(flagged[place]),
            slices=int(count),
            is_command=row["is_command"],
            is_echo=bool(echoes[place]),
            is_usual_pair=bool(usual[place]) and not row["conflicting_mac"],
        )


def _parties(row: dict[str, Any], label: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The suspect stood in for another, lied in its answers, provoked an error, or spoke first.

    Anyone can send a disconnection in an access point's name, and a broker passes on whatever it
    is given, so those have no suspect.
    """
    source, target = ((row[f"{end}_ip"], row[f"{end}_mac"]) for end in ("src", "dst"))
    is_turned = row["service"] in ICMP_ANSWERS or (label == "injection" and row["is_answer"])
    suspects, harmed = (target, source) if is_turned else (source, target)
    if intruder := row["conflicting_mac"]:
        return (intruder,), _named(each for each in source + target if each != intruder)
    if row["is_forwarded"] or (row["is_forgeable"] and label == "dos"):
        return (), _named(source + target)
    return _named(suspects), _named(harmed)


def _named(addresses: Any) -> tuple[str, ...]:
    return tuple(each for each in addresses if each and each not in NOBODY and not is_group(each))
