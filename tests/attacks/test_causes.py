"""An attack is credited with what it caused, and with nothing that merely happened meanwhile."""

import numpy as np
import pandas as pd
import pytest
import yaml

from gridrange.production import produce
from powergrid.telemetry import MeterReport, Reading
from testbed.engines.readiness import Choice
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario
from testbed.results.causes import Causes
from testbed.results.spool import Spool
from testbed.results.states import due_readings
from testbed.world.states import STATE

SCRIPT = '''
from attacks.effects import starved
from attacks.interface import Attack


class Hush(Attack):
    """Keeps taking a meter's client id, and reports nothing."""

    label, technique = "dos", "T0814"
    taken: bool = True

    async def run(self, foothold):
        async for _ in foothold.ticks(4):
            async with foothold.publisher(foothold.victims[0].name if self.taken else "nobody"):
                pass

    def effect(self, seen):
        return starved(seen)
'''
EVENTS = [
    {"kind": "reboot", "device": "sensor-3", "start": 20, "duration": 15},
    {"kind": "reboot", "device": "meter-9", "start": 20, "duration": 20},
    {"kind": "reconnect-storm", "device": "broker", "start": 62, "duration": 12},
    {"kind": "login", "device": "sensor-2", "start": 14, "duration": 5},
    *({"kind": "switching", "device": "breaker-2", "start": t, "duration": 3} for t in (47, 58)),
]


def attack(kind, attacker, victim, start, duration, **parameters):
    entry = {"kind": kind, "attacker": attacker, "victim": victim}
    entry = {name: value for name, value in entry.items() if value}
    return entry | {"start": start, "duration": duration} | parameters


def trickle(victim, start, duration):
    return attack("udp-flood", "laptop-2", victim, start, duration, rate=1, size=1)


HARMLESS = {
    "during a reboot": trickle("sensor-3", 20, 15),
    "beside a real flood": trickle("sensor-4", 20, 15),
    "just after a real flood": trickle("sensor-4", 48, 2),
    **{f"in second {n} of a meter's five": trickle("meter-11", 20 + n, 1) for n in range(5)},
    **{
        f"from the technician's {host}": attack("guess-password", host, "sensor-2", 12, 12, rate=1)
        for host in ("laptop-1", "laptop-2", "workstation")
    },
    "relaying for a flooded victim": attack("obstruct", "laptop-2", "sensor-4", 17, 18, drop=0),
    "while the broker restarts": attack("mqtt-flood", "laptop-1", None, 62, 12, rate=1),
    "true, beside an impostor": attack("under-report", None, "meter-1", 20, 20, share=1),
    "unaltered, beside real tampering": attack("tamper", "laptop-2", "inverter-2", 40, 15, scale=1),
    "from the operator's host": attack("replay-command", "workstation", "breaker-1", 45, 20),
    "a script's, during a reboot": attack("hush.py", "laptop-2", "meter-9", 20, 20, taken=False),
}
HARMFUL = {
    "a flood": attack("udp-flood", "workstation", "sensor-4", 20, 15, rate=1400),
    "the same flood again": attack("udp-flood", "workstation", "sensor-4", 36, 12, rate=1400),
    **{
        f"part {n} of a flood": attack("udp-flood", f"meter-{n}", "inverter-1", 60, 15, rate=220)
        for n in range(2, 8)
    },
    "an impostor": attack("impersonate", "laptop-1", "meter-1", 20, 20),
    "tampering": attack("tamper", "laptop-1", "sensor-2", 40, 15, scale=0.9),
    "one false report": attack("false-data", None, "meter-12", 30, 2),
    "a script's": attack("hush.py", "laptop-1", "meter-10", 20, 20),
    "a short scan": attack("host-scan", "workstation", None, 12, 1, rate=15),
}


def test_only_the_attacks_that_do_harm_succeed(warp, tmp_path):
    attacks = HARMLESS | HARMFUL
    scenario = {
        "duration": 80,
        "events_per_hour": 0,
        "events": EVENTS,
        "attacks": [*attacks.values()],
    }
    (tmp_path / "hush.py").write_text(SCRIPT)
    (path := tmp_path / "causes.yaml").write_text(yaml.dump(scenario))
    plan = make_plan(load_scenario(str(path)), "causes", seed=1, size=24)
    (folder := tmp_path / "run").mkdir()
    records = dict(
        zip(
            attacks,
            produce(plan, Choice("warp", "hwsim"), Spool(folder), folder).attacks,
            strict=True,
        )
    )
    evidence = {name: record.evidence for name, record in records.items()}
    assert [(n, evidence[n]) for n, r in records.items() if r.succeeded != (n in HARMFUL)] == []

    # Each temptation was really there.
    for name in ("during a reboot", "beside a real flood", "while the broker restarts"):
        assert evidence[name]["delivered"] < 0.7
    assert any("no reading of meter-11 was due" in each["summary"] for each in evidence.values())
    journal = pd.read_json(folder / "journal.jsonl", lines=True, dtype=False)
    assert journal.query("event == 'login'")["accepted"].any()
    assert evidence["unaltered, beside real tampering"]["tap_moves"] == 0
    assert evidence["tampering"]["tap_moves"] > 0
    scan = evidence["a short scan"]
    assert 0 < scan["devices_answering"] <= scan["answers"] <= 17


def test_reports_with_one_stamp_keep_their_own_authors():
    plan = make_plan(load_scenario("benign"), "benign", seed=1, size=24)
    causes = Causes(plan, 0, [], np.zeros(0, STATE))
    readings = [Reading(1, power, 0.1, 0) for power in (0.01, 1.7, 2.2)]
    for number, reading in enumerate(readings[:2]):
        key = causes.authors.identify(MeterReport("meter-1", "street", 9.5, reading).encode())
        causes.authors.messages.hand_over(key, 9_600_000_000, number)
    rows = np.zeros(3, STATE)
    rows["time"], rows["reported_age_s"], rows["reported"] = 10, 0.5, readings
    meter = plan.by_name["meter-1"]
    assert [causes.author_of_reading(meter, row) for row in rows] == [0, 1, None]


@pytest.mark.parametrize("period_s", [0.1, 0.9, 1.1, 5])
def test_lost_readings_are_counted_whatever_the_period(period_s):
    due = np.arange(0.33, 100, period_s)
    missing = (due > 40) & (due < 61)
    rows = np.zeros(100, STATE)
    rows["time"] = np.arange(1, 101)
    for time in due[~missing]:
        rows["readings"][int(time)] += 1
        rows["reported_age_s"][int(time)] = int(time) + 1 - time
    arrived, lost = due_readings(rows, period_s)
    assert len(arrived) == (~missing).sum()
    assert lost == pytest.approx(due[missing], abs=1e-3)
