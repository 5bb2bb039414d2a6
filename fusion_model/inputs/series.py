"""The MCDFN's time series: one summary for each device and second, shared by the device's rows.

A row counts towards both its ends, and reads the series of the one that has lately been less busy:
the field device, not the hub that it talks to. Devices are told apart by MAC, which a flood of
forged addresses shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from capture.features import FEATURES
from fusion_model.inputs.matrix import Matrix

SERIES_STEPS: Final = 30
NO_SERIES: Final = -1
_SENT: Final = ["fwd_packets", "fwd_frame_bytes"]
_ANSWERED: Final = ["bwd_packets", "bwd_frame_bytes"]
_EVENTS: Final = [
    *("syn_packets", "rst_packets", "retransmissions", "new_pair"),
    *("arp_requests", "arp_replies", "arp_conflicts", "src_mac_mismatches", "dst_mac_mismatches"),
    *("relayed_packets", "altered_packets", "repeated_frames"),
    *("other_connection_payloads", "other_host_payloads"),
    *("grid_second_master", "second_master_writes_per_min"),
    *("grid_reads", "grid_writes", "grid_exceptions", "grid_sequence_regressions"),
    *("mqtt_publishes", "mqtt_borrowed_names", "mqtt_reading_shift", "mqtt_other_words"),
    *("http_requests", "http_auth_failures"),
    *("wifi_unprotected_disconnects", "wifi_associations"),
]
_SUMS: Final = {
    "flows_out": "Flows from it",
    "flows_in": "Flows to it",
    "packets_out": "Packets sent",
    "bytes_out": "Bytes sent",
    "packets_in": "Packets received",
    "bytes_in": "Bytes received",
    **{name: FEATURES[name].description for name in _EVENTS},
}
SERIES_CHANNELS: Final = len(_SUMS) + 1
"""The sums, and the mask."""
_SPANS_S: Final = (1, 10)
DEVICE_FEATURES: Final = {
    f"device_{name}_{span}s": f"{description} (whole device, last {span} s)"
    for span in _SPANS_S
    for name, description in _SUMS.items()
}
"""Totals over the end of the series, and their descriptions. Every model gets these as columns."""
_DEVICE: Final = 1 << 32
"""A key is device * _DEVICE + step. The capture's first second is step SERIES_STEPS."""
_GROUP_MAC: Final = "^.[13579bdf](:..){5}$"


@dataclass(frozen=True)
class Summaries:
    """The seconds in which a device was heard, sorted by key."""

    keys: NDArray[np.int64]
    values: NDArray[np.float32]

    @classmethod
    def empty(cls) -> "Summaries":
        """No summaries, as public records have."""
        return cls(np.empty(0, np.int64), np.empty((0, len(_SUMS)), np.float32))

    @classmethod
    def merge(cls, many: Sequence["Summaries"]) -> tuple["Summaries", list[int]]:
        """All in one, and what was added to the keys of each to keep their devices apart."""
        devices = [int(each.keys[-1]) // _DEVICE + 1 if len(each.keys) else 0 for each in many]
        offsets = [int(total) * _DEVICE for total in np.cumsum([0, *devices[:-1]])]
        keys = [each.keys + offset for each, offset in zip(many, offsets, strict=True)]
        return cls(np.concatenate(keys), np.concatenate([each.values for each in many])), offsets

    def behind(self, keys: NDArray[np.int64]) -> "Summaries":
        """Only those that the windows of `keys` read."""
        read = np.isin(self.keys, keys[:, None] - np.arange(SERIES_STEPS))
        return Summaries(self.keys[read], self.values[read])

    def totals(self, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        """One line for each of the `DEVICE_FEATURES`, with its value at each key."""
        distinct, place = np.unique(keys, return_inverse=True)
        latest, totals = np.searchsorted(self.keys, distinct), []
        for span in _SPANS_S:
            heard = latest + 1 - np.searchsorted(self.keys, distinct - span, side="right")
            totals.append(self.values[latest])
            for back in range(1, span):
                rows = np.flatnonzero(heard > back)
                totals[-1][rows] += self.values[latest[rows] - back]
        return np.hstack(totals)[place].T

    def windows(self, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        """The steps up to each key. Silence is zeros; before the capture, the mask is zero too."""
        wanted = keys[:, None] + np.arange(1 - SERIES_STEPS, 1)
        found = np.searchsorted(self.keys, wanted)
        windows = np.zeros((len(keys), SERIES_STEPS, SERIES_CHANNELS), np.float32)
        heard = self.keys[found] == wanted
        windows[heard, :-1] = np.log1p(self.values[found[heard]]) / 4
        windows[..., -1] = wanted % _DEVICE >= SERIES_STEPS
        return windows


class SeriesRecorder:
    """Summarises a capture's slices as they come, keeping only the last window."""

    def __init__(self) -> None:
        self._origin: int | None = None
        self._devices = pa.array([], pa.string())
        self._steps = np.empty(0, np.int64)
        self._values = Summaries.empty().values

    def add(
        self, rows: pa.Table, numbers: Matrix, seconds: NDArray[np.int64]
    ) -> tuple[Summaries, NDArray[np.int64]]:
        """The summaries that the windows of `rows` need, and each row's key into them."""
        if self._origin is None:
            self._origin = int(seconds.min()) - SERIES_STEPS
        ends = [pc.coalesce(rows[f"{end}_mac"], rows[f"{end}_ip"], "") for end in ("src", "dst")]
        chunks = [*ends[0].chunks, *ends[1].chunks, self._devices]
        coded = pa.chunked_array(chunks, pa.string()).combine_chunks().dictionary_encode()
        steps = np.concatenate([np.tile(seconds - self._origin, 2), self._steps])
        all_keys = coded.indices.to_numpy().astype(np.int64) * _DEVICE + steps
        keys, place = np.unique(all_keys, return_inverse=True)
        source, destination, old = np.split(place, [len(rows), 2 * len(rows)])

        values = _sums(numbers, source, destination, len(keys))
        values[old] += self._values

        recent = keys % _DEVICE > steps.max() - SERIES_STEPS
        self._devices = coded.dictionary.take(keys[recent] // _DEVICE)
        self._steps, self._values = keys[recent] % _DEVICE, values[recent]

        nobody = np.asarray(pc.match_substring_regex(coded.dictionary, f"^$|{_GROUP_MAC}"))
        flows = np.pad(np.cumsum(values[:, :2].sum(axis=1), dtype=np.float64), (1, 0))
        lately = flows[1:] - flows[np.searchsorted(keys, keys - _SPANS_S[-1], side="right")]
        busyness = np.where(nobody[keys // _DEVICE], np.inf, lately)
        concerned = np.where(busyness[destination] < busyness[source], destination, source)
        return Summaries(keys, values), keys[concerned]


def _sums(
    numbers: Matrix, source: NDArray[np.intp], destination: NDArray[np.intp], count: int
) -> NDArray[np.float32]:
    """The `_SUMS` of `count` summaries, given the two that each row counts towards."""
    sums = np.zeros((count, len(_SUMS)), np.float32)
    sent, answered, events = (numbers.lines(names) for names in (_SENT, _ANSWERED, _EVENTS))
    ends = np.concatenate([source, destination])
    traffic = [*np.hstack([sent, answered]), *np.hstack([answered, sent])]
    columns = [np.bincount(end, minlength=count) for end in (source, destination)]
    columns += [np.bincount(ends, line, count) for line in traffic]
    sums[:, : len(columns)] = np.transpose(columns)
    event, row = np.nonzero(events)  # Nearly all are zero.
    for end in (source, destination):
        np.add.at(sums, (end[row], len(columns) + event), events[event, row])
    return sums
