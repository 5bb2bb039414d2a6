"""Turn a finished spool into a run's captures, labels, grid states and account of its attacks."""

import socket
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from attacks.interface import Effect
from capture import runs
from capture.provenance.ethernet import Contact
from capture.provenance.labelling import Capture, Provenance, label_captures
from capture.provenance.origins import Tag
from capture.provenance.wpa2 import Keyring
from capture.runs import AIR_LABELS, GRID, LABELS, AttackRecord, DeviceRecord
from powergrid.telemetry import Reading
from testbed.engines.runner import Outcome
from testbed.planning.plan import Plan
from testbed.planning.scripts import definition
from testbed.results.observations import Observations
from testbed.results.spool import Spool
from testbed.world import spool
from testbed.world.states import STATE

_ROWS_PER_GROUP = 1 << 17


def write_results(plan: Plan, outcome: Outcome, source: Spool, folder: Path) -> list[AttackRecord]:
    """Write into `folder` from the spool `source`, and return what each attack did."""
    ledger, journal = source.ledger(), source.journal()
    counts = _label(plan, outcome, ledger, source.folder, folder)
    _write_states(plan, source.folder / spool.STATES, folder / GRID)
    (source.folder / spool.JOURNAL).replace(folder / spool.JOURNAL)
    records = []
    for number, planned in enumerate(plan.attacks):
        kind = definition(planned)
        marks = {entry["event"]: entry for entry in ledger if entry.get("attack") == number}
        roles: Counter[str] = Counter({t.role: n for t, n in counts.items() if t.attack == number})
        if "start" in marks:
            start, end = marks["start"]["time"], marks["end"]["time"]
            seen = Observations(
                plan, planned, run_start=outcome.start, window=(start, end),
                states=folder / GRID, journal=journal + ledger, roles=roles,
            )  # fmt: skip
            succeeded, summary, figures = kind(**planned.parameters).effect(seen)
            # Whatever else went wrong in the grid, an attack that sent nothing did not cause it.
            effect = Effect(
                succeeded and roles.total() > 0, summary, marks["end"]["notes"] | figures
            )
        else:
            start = end = outcome.start + plan.duration_s
            effect = Effect(False, "its condition never arose, so it did not start", {})
        devices = (
            plan.by_name[name] for name in dict.fromkeys(planned.attackers + planned.victims)
        )
        records.append(
            AttackRecord(
                id=planned.id,
                kind=planned.kind,
                label=kind.label,
                technique=kind.technique,
                start=start,
                end=end,
                succeeded=effect.succeeded,
                evidence={"summary": effect.summary, **effect.figures},
                attackers=planned.attackers,
                victims=planned.victims,
                devices=[DeviceRecord(name=d.name, ip=d.ip, mac=d.mac) for d in devices],
                frames=dict(roles),
            )
        )
    return records


def _label(
    plan: Plan, outcome: Outcome, ledger: list[dict[str, Any]], source: Path, folder: Path
) -> Counter[Tag]:
    def capture(name: str, labels: str) -> Capture:
        return Capture(source / name, outcome.packets[name], folder / name, folder / labels)

    provenance = Provenance(
        attacks=[(attack.id, definition(attack).label) for attack in plan.attacks],
        origins=source / spool.ORIGINS,
        contacts=[
            Contact(
                round(entry["time"] * 1e9),
                entry["attack"],
                socket.inet_aton(plan.by_name[entry["device"]].ip),
                socket.inet_aton(entry["peer"]),
            )
            for entry in ledger
            if entry["event"] == "contact"
        ],
        rogues={
            bytes.fromhex(entry["mac"].replace(":", "")): entry["attack"]
            for entry in ledger
            if entry["event"] == "rogue"
        },
        keyring=Keyring(plan.wifi.ssid, plan.wifi.passphrase),
    )
    air = capture(runs.AIR, AIR_LABELS) if runs.AIR in outcome.packets else None
    return label_captures(capture(runs.CAPTURE, LABELS), air, provenance)


def _write_states(plan: Plan, source: Path, target: Path) -> None:
    names = [device.name for device in plan.field_devices]
    rows_at_once = max(_ROWS_PER_GROUP // len(names), 1) * len(names)

    def table(rows: np.ndarray) -> Any:
        columns = {
            "time": pa.array(rows["time"] * 1000, pa.timestamp("ms", "UTC")),
            "device": pa.array(names).take(np.arange(len(rows)) % len(names)),
        }
        for field in STATE.names[1:] if STATE.names else ():
            if rows[field].ndim == 1:
                columns[field] = np.ascontiguousarray(rows[field])
                continue
            prefix = "" if field == "true" else f"{field}_"
            for quantity, values in zip(Reading._fields, rows[field].T, strict=False):
                columns[prefix + quantity] = np.ascontiguousarray(values)
        return pa.table(columns)

    schema = table(np.empty(0, STATE)).schema
    with source.open("rb") as file, pq.ParquetWriter(target, schema, compression="zstd") as writer:
        while len(rows := np.fromfile(file, STATE, rows_at_once)):
            writer.write_table(table(rows))
