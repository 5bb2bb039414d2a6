"""Turn a finished spool into a run's captures, labels, grid states and account of its attacks."""

import socket
from collections import Counter
from pathlib import Path

from attacks.interface import Effect
from capture import runs
from capture.provenance.ethernet import Contact
from capture.provenance.labelling import Capture, Provenance, label_captures
from capture.provenance.origins import Tag
from capture.provenance.wpa2 import Keyring
from capture.runs import AIR_LABELS, GRID, LABELS, AttackRecord, DeviceRecord
from testbed.engines.runner import Outcome
from testbed.planning.plan import Plan
from testbed.planning.scripts import definition
from testbed.results.causes import Causes
from testbed.results.observations import Observations
from testbed.results.spool import Spool
from testbed.results.states import write_states
from testbed.world import spool


def write_results(plan: Plan, outcome: Outcome, source: Spool, folder: Path) -> list[AttackRecord]:
    """Write into `folder` from the spool `source`, and return what each attack did."""
    ledger = source.ledger()
    entries = ledger + source.journal() if plan.attacks else []
    causes = Causes(plan, outcome.start, entries, source.states())
    counts = _label(causes, outcome, source.folder, folder)
    causes.finish()
    write_states(plan, source.folder / spool.STATES, folder / GRID)
    (source.folder / spool.JOURNAL).replace(folder / spool.JOURNAL)
    if (source.folder / runs.PROGRAMS).exists():
        (source.folder / runs.PROGRAMS).replace(folder / runs.PROGRAMS)
    records = []
    for number, planned in enumerate(plan.attacks):
        kind = definition(planned)
        marks = {entry["event"]: entry for entry in ledger if entry.get("attack") == number}
        roles: Counter[str] = Counter({t.role: n for t, n in counts.items() if t.attack == number})
        if "start" in marks:
            start, end = marks["start"]["time"], marks["end"]["time"]
            seen = Observations(causes, number, start, end)
            succeeded, summary, figures = kind(**planned.parameters).effect(seen)
            # Whatever else went wrong in the grid, an attack that sent nothing did not cause it.
            has_sent = any(tag.attack == number for tag, _ in causes.frames)
            effect = Effect(succeeded and has_sent, summary, marks["end"]["notes"] | figures)
        else:
            start = end = outcome.start + plan.duration_s
            effect = Effect(False, "its condition never arose, so it did not start", {})
        involved = (plan.by_name[n] for n in dict.fromkeys(planned.attackers + planned.victims))
        devices = [DeviceRecord(name=d.name, ip=d.ip, mac=d.mac) for d in involved]
        # An alert that names a rogue access point has named the attacker.
        devices += [
            DeviceRecord(name=each["device"], ip=plan.by_name[each["device"]].ip, mac=each["mac"])
            for each in causes.of("rogue")
            if each["attack"] == number
        ]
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
                devices=devices,
                frames=dict(roles),
            )
        )
    return records


def _label(causes: Causes, outcome: Outcome, source: Path, folder: Path) -> Counter[Tag]:
    plan = causes.plan
    whole_air = plan.whole(runs.AIR)

    def capture(name: str, labels: str) -> Capture:
        return Capture(source / name, outcome.packets[name], folder / name, folder / labels)

    provenance = Provenance(
        attacks=[(attack.id, definition(attack).label) for attack in plan.attacks],
        origins=source / spool.ORIGINS,
        wire=source / plan.whole(runs.CAPTURE),
        air=source / whole_air if whole_air in outcome.packets else None,
        routers={mac: socket.inet_aton(ip) for mac, ip in plan.router_legs.items()},
        contacts=[
            Contact(
                round(entry["time"] * 1e9),
                entry["attack"],
                socket.inet_aton(plan.by_name[entry["device"]].ip),
                socket.inet_aton(entry["peer"]),
            )
            for entry in causes.of("contact")
        ],
        rogues={
            bytes.fromhex(entry["mac"].replace(":", "")): entry["attack"]
            for entry in causes.of("rogue")
        },
        keyring=Keyring(plan.wifi.ssid, plan.wifi.passphrase),
        authors=causes.authors,
        witness=causes.see,
    )
    air = capture(runs.AIR, AIR_LABELS) if runs.AIR in outcome.packets else None
    return label_captures(capture(runs.CAPTURE, LABELS), air, provenance)
