"""Finished runs and datasets, in words."""

from pathlib import Path

from capture.dataset.index import CARD, MERGED, Index
from capture.runs import REPORT, AttackRecord, Manifest
from fusion_model.alerts import Alert
from testbed.planning.plan import Plan


def summary(manifest: Manifest, folder: Path) -> str:
    """What attacked, its effect, whether and how soon it was caught, and where the files are."""
    air = f" and {manifest.air_packets:,} on the air" if manifest.air_packets else ""
    lines = [
        f"\n{manifest.scenario}: {manifest.duration_s:g} simulated seconds in "
        f"{manifest.wall_s:.0f} s, {manifest.packets:,} frames at the sensor{air}"
    ]
    for attack in manifest.attacks:
        outcome = "succeeded" if attack.succeeded else "failed"
        lines += [
            f"Attack:    {describe(attack, manifest)}",
            f"Effect:    {outcome}: {attack.evidence['summary']}",
            f"Detection: {verdict(attack, manifest)}",
        ]
    if not manifest.attacks:
        lines.append("Attack:    none")
    if manifest.detection:
        lines.append(f"False alerts: {manifest.detection['false_alerts']}")
    lines.append(f"Files:     {folder} (open {folder / REPORT})")
    return "\n".join(lines)


def describe(attack: AttackRecord, manifest: Manifest) -> str:
    """Who attacked whom, and when."""
    attackers, victims = _some(attack.attackers), _some(attack.victims)
    parties = f"on {victims}" if attackers == victims else f"from {attackers} on {victims}"
    return (
        f"{attack.kind} ({attack.label}, {attack.technique}) {parties}, "
        f"from {attack.start - manifest.start:.0f} s to {attack.end - manifest.start:.0f} s"
    )


def verdict(attack: AttackRecord, manifest: Manifest) -> str:
    """Whether the detector caught an attack."""
    if not manifest.detection:
        return "no detector was watching"
    score = next(score for score in manifest.detection["attacks"] if score["id"] == attack.id)
    if score["caught"]:
        return f"caught after {score['delay_s']:.1f} s"
    other = score["mistaken_for"]  # All that the first release stored.
    why = score.get("why_missed") or (other and f"it was called {other}, and not {attack.label}")
    return f"missed: {why}" if why else "missed"


def alert_line(alert: Alert, plan: Plan) -> str:
    """An alert, with the grid's names for the addresses that the detector saw."""
    names = {bridge.mac: bridge.name for bridge in plan.bridges}
    names |= {key: r.name for r in plan.routers for p in r.ports for key in (p.ip, p.mac)}
    names |= {key: d.name for d in plan.devices for key in (d.ip, d.mac, d.spare_mac)}
    where = _some(list(dict.fromkeys(names.get(address, address) for address in alert.addresses)))
    why = "; ".join(alert.reasons)
    return f"{alert.label} at {where} ({alert.confidence:.0%}, {alert.tier} tier): {why}"


def loss_warning(manifest: Manifest) -> str | None:
    """What to say if the sensor could not keep up."""
    if not manifest.dropped:
        return None
    return (
        f"WARNING: the sensor dropped {manifest.dropped:,} packets, so this run's captures and "
        "labels are incomplete. Lower the attacks' rates, or use the warp engine."
    )


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{len(names)} devices"


def dataset_summary(index: Index, folder: Path) -> str:
    """What a dataset holds, and where it is."""
    hours = sum(run.duration_s for run in index.runs) / 3600
    lines = [f"\n{index.campaign}: {len(index.runs)} runs, {hours:.1f} simulated hours"]
    for split, rows in index.rows.items():
        counts = ", ".join(f"{count:,} {label}" for label, count in sorted(rows.items()))
        lines.append(f"{split + ':':<12}{counts}")
    lines += [f"Made again: {run}, after: {'; '.join(why)}" for run, why in index.retries.items()]
    if MERGED not in index.files:
        lines.append(f"For {MERGED}, run the same command with --nsl-kdd KDDTrain+.txt")
    return "\n".join([*lines, f"Files:      {folder} (open {folder / CARD})"])
