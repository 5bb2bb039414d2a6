"""Turn the flow engine's one-second slices into a table, the same way in training and detection."""

from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from capture.flows import LIST_COLUMNS
from fusion_model.inputs.matrix import Matrix
from fusion_model.inputs.schema import AGES, CATEGORICAL, MEASURED, RESIDUAL_FEATURES
from fusion_model.inputs.series import DEVICE_FEATURES, SeriesRecorder
from fusion_model.inputs.table import Table, with_columns
from powergrid.wiring import Wiring

ADDRESS_COLUMNS: Final = ("src_ip", "dst_ip", "conflicting_mac", "src_mac", "dst_mac")
FLOW_COLUMNS: Final = (*ADDRESS_COLUMNS, "src_port", "dst_port", "protocol", "community_id")
_OLDEST_S, _USUAL_S = 30, 20
_UDP, _GROUP_IP = 17, r"\.255$|^2(2[4-9]|3\d)\.|^ff"


def slice_seconds(rows: pa.Table) -> NDArray[np.int64]:
    """The epoch second that each row covers."""
    return np.asarray(rows["slice_start"]).astype("datetime64[s]").view(np.int64)


def bare_slices(rows: pa.Table) -> Table:
    """What a detector may see of slices: their features, and the names that go into alerts."""
    numbers = Matrix.of(rows, MEASURED)
    _cap_ages(numbers)
    categories = {name: rows[name].cast(pa.string()) for name in CATEGORICAL}
    lists = [name for name in LIST_COLUMNS if name in rows.column_names]
    kept = ["slice_start", *FLOW_COLUMNS, *lists]
    traits = _parts(rows, numbers) | {"is_announcement": _announcements(rows, numbers)}
    return Table(with_columns(rows.select(kept), **categories, **traits), numbers)


def _announcements(rows: pa.Table, numbers: Matrix) -> NDArray[np.bool_]:
    """UDP to a whole network, as from NetBIOS or mDNS, that is of no grid protocol."""
    found = (np.asarray(rows["protocol"]) == _UDP) & (numbers.line("grid_messages") == 0)
    unsure = np.flatnonzero(found & (numbers.line("broadcast_packets") == 0))
    to_group = pc.match_substring_regex(rows["dst_ip"].take(unsure), _GROUP_IP)
    found[unsure] = np.asarray(to_group.fill_null(False))
    return np.asarray(found)


def _parts(rows: pa.Table, numbers: Matrix) -> dict[str, NDArray[np.bool_]]:
    """What tells an incident which end of a flagged slice to suspect."""
    commands = numbers.line("grid_writes") > 0
    others = numbers.line("mqtt_publishes") + numbers.line("grid_second_master")
    src_serves = np.asarray(rows["src_port"]) < np.asarray(rows["dst_port"])
    from_server = (numbers.line("fwd_bytes") > numbers.line("bwd_bytes")) == src_serves
    return {
        "is_command": commands,
        "is_forwarded": (numbers.line("mqtt_publishes") > 0) & from_server,
        "is_answer": (numbers.line("grid_messages") > 0) & ~commands & (others == 0),
        "is_forgeable": numbers.line("wifi_unprotected_disconnects") > 0,
        "is_usual_pair": numbers.line("pair_age_s") >= _USUAL_S,
    }


class History:
    """What a capture has shown so far: each device's last seconds, and with `wiring` the state."""

    def __init__(self, wiring: Wiring | None = None) -> None:
        self._recorder, self._residuals = SeriesRecorder(), None
        self._set_back_s = 0
        if wiring is not None:
            from fusion_model.inputs.residuals import Residuals

            self._residuals = Residuals(wiring)

    def set_back(self, seconds: int) -> None:
        """The clock was set back, so the next slices are that much later than they say."""
        self._set_back_s += seconds

    def add(self, slices: Table) -> Table:
        """The capture's next bare slices, with all that a model reads."""
        seconds = slice_seconds(slices.rows) + self._set_back_s
        summaries, keys = self._recorder.add(slices.rows, slices.numbers, seconds)
        names = (*MEASURED, *DEVICE_FEATURES)
        lines = [slices.numbers.values, summaries.totals(keys)]
        if self._residuals:
            names += tuple(RESIDUAL_FEATURES)
            lines.append(self._residuals.add(slices.rows, seconds))
        follows = np.arange(len(slices)) > 0
        rows = slices.rows.drop_columns([*set(LIST_COLUMNS) & set(slices.rows.column_names)])
        rows = with_columns(rows, source="testbed", series_key=keys, follows=follows)
        return Table(rows, Matrix(names, np.vstack(lines)), summaries)


def _cap_ages(numbers: Matrix) -> None:
    """Hold ages and totals as at 30 s, so that no model can tell the time into a run."""
    share = _OLDEST_S / np.maximum(numbers.line("duration"), _OLDEST_S)
    for name in ("src_bytes", "dst_bytes"):
        numbers.line(name)[:] *= share
    caps = dict.fromkeys((*AGES, "duration"), _OLDEST_S) | {"connection_age_us": _OLDEST_S * 10**6}
    for name, cap in caps.items():
        np.minimum(numbers.line(name), cap, out=numbers.line(name))
