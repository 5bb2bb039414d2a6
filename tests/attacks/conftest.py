"""A second opinion on an attack's labels and effect, from tshark and grid.parquet.

It goes by addresses, times and content, where the product goes by socket marks, and it imports none
of the product. That is sound only for a run with one attack, and no event that looks like it.
"""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

PORTS = {"mqtt": "1883", "modbus": "502", "iec104": "2404", "dnp3": "20000", "c37118": "4712"}
PACKET = {"src": "ip.src", "dst": "ip.dst", "id": "ip.id", "sum": "tcp.checksum"}
WIRE = PACKET | {
    "time": "frame.time_epoch", "size": "frame.len", "sender": "eth.src", "receiver": "eth.dst",
    "arp": "arp.opcode", "claimed": "arp.src.proto_ipv4", "asked": "arp.dst.proto_ipv4",
    "stream": "tcp.stream", "port": "tcp.dstport", "flags": "tcp.flags", "data": "tcp.payload",
    "seq": "tcp.seq_raw", "udp": "udp.length", "icmp": "icmp.type",
    "mqtt": "mqtt.msg", "function": "modbus.func_code",
    "type104": "iec60870_asdu.typeid", "dnp3": "dnp3.al.func",
}  # fmt: skip
AIR = PACKET | {
    "time": "frame.time_epoch", "sender": "wlan.sa", "receiver": "wlan.da", "ta": "wlan.ta",
    "ra": "wlan.ra", "subtype": "wlan.fc.type_subtype", "protected": "wlan.fc.protected",
    "reason": "wlan.fixed.reason_code", "step": "wlan_rsna_eapol.keydes.msgnr",
}  # fmt: skip
REORDER = "-otcp.reassemble_out_of_order:TRUE"
SYN, DEAUTHENTICATION, ACTION = "0x0002", "0x000c", "0x000d"


@pytest.fixture
def second_opinion(tshark):
    def read(folder, capture, labels, fields, *options):
        rows = tshark(folder / capture, "frame", *fields.values(), options=options)
        frames = pd.DataFrame(rows, columns=list(fields), dtype=object)
        for end in ("src", "dst", "id"):  # not those that an ICMP error quotes
            frames[end] = [each.partition(",")[0] for each in frames[end]]
        roles = pd.read_parquet(folder / labels)["role"].astype(object)
        return frames.assign(time=frames["time"].astype(float), role=roles)

    def check(folder, manifest):
        plan, (attack,) = manifest["plan"], manifest["attacks"]
        devices = {each["name"]: SimpleNamespace(**each) for each in plan["devices"]}
        key = '-ouat:80211_keys:"wpa-pwd","{passphrase}:{ssid}"'.format(**plan["wifi"])
        grid = pd.read_parquet(folder / "grid.parquet")
        grid["time"] = grid["time"].astype("int64") / 1000
        run = Run(
            **attack | {"devices": devices},
            plan=plan,
            wire=read(folder, "capture.pcapng", "labels.parquet", WIRE, REORDER),
            air=read(folder, "air.pcapng", "air-labels.parquet", AIR, key),
            grid=grid,
        )
        run.attackers, run.victims = (
            [devices[name] for name in attack[part]] for part in ("attackers", "victims")
        )
        check_wire_labels(run)
        check_air_labels(run)
        EFFECTS[run.kind](run, run.evidence)

    return check


class Run(SimpleNamespace):
    def during(self, frames):
        return frames["time"].between(self.start, self.end)

    def by_attacker(self):
        return self.wire["sender"].isin([each.mac for each in self.attackers])

    def between(self, sources, targets):
        ips = ([each.ip for each in ends] for ends in (sources, targets))
        return self.wire["src"].isin(next(ips)) & self.wire["dst"].isin(next(ips))

    def streams(self):
        """The frames of the connections that the attacker opened for the attack."""
        wire, targets = self.wire, self.victims
        ports = [PORTS[each.protocol] for each in targets]
        if self.kind == "guess-password":
            ports = ["80"]
        elif self.kind == "port-scan":
            ports = wire["port"]
        elif ports[0] == PORTS["mqtt"]:
            targets = [self.devices["broker"]]
        opening = (wire["flags"] == SYN) & wire["port"].isin(ports) & self.during(wire)
        return wire["stream"].isin(wire["stream"][opening & self.between(self.attackers, targets)])

    def published(self):
        """The messages that the attacker sent."""
        frames = self.wire[self.streams() & self.by_attacker()]
        return [body for bodies in frames["mqtt"] for body in bodies.split(",") if body]

    def forwarded(self):
        """The broker's frames to the control centre."""
        return self.between([self.devices["broker"]], [self.devices["control-centre"]])

    def filed(self):
        """Each report that the broker passed on, with when, and whether the attacker sent it."""
        own, frames = set(self.published()), self.wire[self.forwarded()]
        reports = pd.DataFrame(
            json.loads(bytes.fromhex(body)) | {"time": time, "own": body in own}
            for time, bodies in zip(frames["time"], frames["mqtt"], strict=True)
            for body in bodies.split(",")
            if body
        )
        return reports.assign(own=reports["own"] & (reports["time"] > self.start))

    def passed_on(self):
        """Other hosts' packets that the attacker sent."""
        return self.by_attacker() & ~self.wire["src"].isin(
            ["", "0.0.0.0", *(a.ip for a in self.attackers)]
        )

    def states(self, device):
        return self.grid[self.grid["device"] == device.name].set_index("time", drop=False)

    def rogue(self):
        beacons = self.air["ta"][self.air["subtype"] == "0x0008"]
        return set(beacons) - {bridge["mac"] for bridge in self.plan["bridges"]}

    def kicks(self):
        air = self.air
        forged = (air["subtype"] == DEAUTHENTICATION) & (air["reason"] == "0x0002")
        return forged & air["ra"].isin([each.mac for each in self.victims]) & self.during(air)


def check_wire_labels(run):
    wire, own = run.wire, run.by_attacker()
    expected = pd.Series("normal", wire.index, dtype=object)
    if run.kind == "udp-flood":
        expected[run.between(run.attackers, run.victims) & (wire["udp"] != "")] = "attack"
        expected[run.between(run.victims, run.attackers) & (wire["icmp"] == "3")] = "response"
    elif run.kind == "syn-flood":
        expected[wire["src"].isin(run.plan["spare_ips"])] = "attack"
    elif run.kind in ("relay", "obstruct", "tamper"):
        content, passed = wire["src"] + wire["seq"] + wire["data"], run.passed_on()
        expected[passed] = np.where(content[passed].isin(content[~passed]), "relayed", "attack")
    elif run.kind == "rogue-access-point":
        air, (victim,) = run.air, run.victims
        joined = air["time"][(air["step"] == "4") & air["ra"].isin(run.rogue())].min()
        expected[(wire["sender"] == victim.mac) & wire["time"].between(joined, run.end)] = "relayed"
    elif run.kind not in ("deauthenticate", "host-scan", "jam"):
        expected[run.streams()] = np.where(own[run.streams()], "attack", "response")
    if run.kind == "replay-command":
        expected[wire.duplicated([*PACKET, "seq", "data"]) & (wire["data"] != "")] = "attack"
    if run.kind in ("replay-command", "tamper"):
        # TCP meets a forged segment that it has had before with a bare acknowledgement.
        again = (expected == "attack") & wire.duplicated(["sender", "src", "seq", "data"])
        again |= (expected == "attack") & ~run.streams() & (run.kind != "tamper")
        echoes = (wire["role"] == "response") & (expected == "normal") & (wire["arp"] == "")
        assert (wire["data"][echoes] == "").all() and echoes.sum() <= again.sum()
        expected[echoes] = "response"
    if bodies := run.published():
        stream = wire[run.forwarded() & (wire["time"] > run.start) & (wire["data"] != "")]
        bodies = set(bodies)
        holds = [not bodies.isdisjoint(each.split(",")) for each in stream["mqtt"]]
        expected[stream.index[holds]] = "relayed"
    packets = wire["arp"] == ""
    assert wire[packets & (wire["role"] != expected)].to_dict("records")[:3] == []

    arp = wire[~packets]
    ips = [each.ip for each in run.attackers]
    lies = own[~packets] & ~arp["claimed"].isin(ips)
    assert (arp["role"][lies] == "attack").all()
    assert lies.any() == (run.kind in ("relay", "obstruct", "tamper"))
    if run.kind == "host-scan":
        asked = own[~packets] & run.during(arp) & (arp["receiver"] == "ff:ff:ff:ff:ff:ff")
        assert (arp["role"][asked] == "attack").mean() > 0.98  # it looks hosts up for itself too
    # Any other look-up is the attack's only if it is by or for one of the attack's addresses.
    ips += run.plan["spare_ips"]
    related = (
        lies | arp["claimed"].isin(ips) | arp["asked"].isin(ips) | (expected[~packets] != "normal")
    )
    assert (arp["role"][~related | (arp["time"] < run.start)] == "normal").all()


def check_air_labels(run):
    air, rogue = run.air, run.rogue()
    key = [*PACKET, "sender", "receiver"]
    on_wire = set(run.wire[[*key, "role"]].itertuples(index=False, name=None))
    known = {each[:-1] for each in on_wire}
    honest = ~air["ta"].isin(rogue) & ~air["ra"].isin(rogue)
    copies = air[honest & (air["src"] != "")][[*key, "role"]].itertuples(index=False, name=None)
    copies = [each for each in copies if each[:-1] in known]
    assert len(copies) > 1000
    assert [each for each in copies if each not in on_wire][:3] == []

    plain = ~air["protected"].isin(["1", "True"])
    expected = np.select(
        [air["ta"].isin(rogue) | run.kicks() | (air["subtype"] == ACTION), air["ra"].isin(rogue)],
        ["attack", "response"],
        "normal",
    )
    assert air[plain & (air["role"] != expected)].to_dict("records")[:3] == []


def starved(run, evidence):
    shares = []
    for victim in run.victims:
        states = run.states(victim)
        readings = states["readings"][states["time"].between(run.start + 0.5, run.end + 0.5)]
        shares.append(readings.mean() * victim.period_s)
    one_reading = max(each.period_s for each in run.victims) / (run.end - run.start)
    assert evidence["delivered"] == approx(np.mean(shares), abs=1.5 * one_reading)
    assert np.mean(shares) < 0.6
    assert evidence["readings_stopped"] == evidence["readings_lost"] > 0


def deauthenticated(run, evidence):
    starved(run, evidence)
    air, (victim,) = run.air, run.victims
    joins = ((air["step"] == "4") & (air["ta"] == victim.mac) & run.during(air)).sum()
    assert 1 <= evidence["disconnections"] <= joins + 1 <= run.kicks().sum()


def tampered(run, evidence):
    wire, (victim,) = run.wire, run.victims
    # From the bytes, because tshark takes the altered copy for a retransmission.
    replies = wire[(wire["src"] == victim.ip) & (wire["data"].str[14:16] == "04")]
    replies = replies.assign(volts=[int(each[18:22], 16) for each in replies["data"]])
    true, false = (
        replies[replies["sender"] == each.mac].groupby("seq")["volts"].first()
        for each in (victim, *run.attackers)
    )
    assert evidence["relative_error"] == approx((false / true).median() - 1, abs=0.003)
    consequences(run, evidence)


def errors(run, key, quantity):
    """The median relative error of each victim's false reports."""
    reports = run.filed().query("own")
    for victim in run.victims:
        told = reports[reports["id"] == victim.name]
        true = run.states(victim)[quantity].reindex(np.ceil(told["time"]))
        yield np.nanmedian(told[key].to_numpy() / true.to_numpy()) - 1


def misreported(key, quantity):
    def check(run, evidence):
        worst = max(errors(run, key, quantity), key=abs)
        assert evidence["relative_error"] == approx(worst, rel=0.04)
        consequences(run, evidence)

    return check


def consequences(run, evidence):
    states = run.states(run.devices["tap-changer-1"])
    states = states[states["time"].between(run.start, run.end + 15)]
    moves = states["setting"].diff().fillna(0)
    wrong_way = (moves * evidence["relative_error"] < 0).sum()
    assert evidence["tap_moves"] == (wrong_way if "voltage" in evidence["summary"] else 0)
    # An alarm stands for five rows.
    assert evidence["bad_data_alarms"] == approx(states["bad_data"].sum() / 5, abs=1)


def stealthy(run, evidence):
    grid = run.grid[run.during(run.grid) & run.grid["device"].isin([v.name for v in run.victims])]
    wrong = (grid["estimated_power_kw"] / grid["power_kw"] - 1).groupby(grid["device"]).median()
    assert evidence["estimate_error"] == approx(wrong.abs().max(), rel=0.15)
    assert evidence["estimate_error"] <= 1.05 * max(map(abs, errors(run, "p", "power_kw")))
    assert evidence["alarmed_share"] == approx(grid["bad_data"].mean(), abs=0.05)


def relocated(run, evidence):
    (victim,) = run.victims
    bus = run.plan["feeder"]["elements"][victim.element]["bus"]
    assert evidence["reports"] == len(
        run.filed().query(f"id == {victim.name!r} and site != {bus!r}")
    )


def replayed(run, evidence):
    (victim,) = run.victims
    reports = run.filed().query(f"id == {victim.name!r}")
    older = reports[reports["t"].diff() < 0]
    assert older["own"].all() and evidence["old_readings"] == len(older)
    assert evidence["oldest_s"] == approx((older["time"] - older["t"]).max(), abs=0.2)


def operated(run, evidence):
    wire, (victim,) = run.wire[run.streams() & run.by_attacker()], run.victims
    writes = wire["function"].isin(["5", "6"]) | wire["type104"].isin(["45", "50"])
    seconds = set(np.ceil(wire["time"][writes | (wire["dnp3"] == "5")] + 0.005))
    states = run.states(victim)
    moved = states["time"][states["setting"].diff() < 0]
    assert evidence["operations"] == moved.isin(seconds).sum()
    dark = states["voltage_pu"][states["time"] > run.start] == 0
    assert evidence["outage_s"] == dark.sum()


def answered(run, evidence):
    wire, macs = run.wire, [each.mac for each in run.victims]
    heard = wire["sender"].isin(macs) & (wire["receiver"] == run.attackers[0].mac)
    heard &= wire["time"].between(run.start, run.end + 0.5)
    heard &= wire["arp"] == "2" if run.kind == "host-scan" else run.streams()
    assert evidence["devices_answering"] == wire["sender"][heard].nunique()
    look_ups = 0 if run.kind == "host-scan" else 4 * len(macs)
    assert heard.sum() <= evidence["answers"] <= heard.sum() + look_ups


def guessed(run, evidence):
    # From the bytes, because tshark does not dissect an answer that came as a retransmission.
    frames = run.wire[run.streams()]
    asked, accepted = (
        frames["stream"][frames["data"].str.startswith(start.hex())].nunique()
        for start in (b"POST /login", b"HTTP/1.1 200")
    )
    assert (evidence["attempts"], evidence["accepted"]) == (asked, accepted)


def relayed(run, evidence):
    wire, (victim,) = run.wire, run.victims
    assert evidence["relayed"] == run.passed_on().sum()
    diverted = (wire["sender"] == victim.mac) & (wire["receiver"] == run.attackers[0].mac)
    assert evidence["poisoned_caches"] == (diverted & (wire["dst"] != run.attackers[0].ip)).any()


def lured(run, evidence):
    joined = run.air[(run.air["step"] == "4") & run.air["ra"].isin(run.rogue())]
    assert evidence["joined"] == joined["ta"].nunique()


EFFECTS = {
    "deauthenticate": deauthenticated,
    "exhaust-connections": starved,
    "false-data": misreported("v", "voltage_pu"),
    "false-location": relocated,
    "guess-password": guessed,
    "host-scan": answered,
    "impersonate": misreported("p", "power_kw"),
    "jam": starved,
    "modbus-flood": starved,
    "mqtt-flood": starved,
    "obstruct": starved,
    "port-scan": answered,
    "register-scan": answered,
    "relay": relayed,
    "replay-command": operated,
    "replay-readings": replayed,
    "rogue-access-point": lured,
    "stealthy-false-data": stealthy,
    "syn-flood": starved,
    "tamper": tampered,
    "udp-flood": starved,
    "unauthorised-command": operated,
    "under-report": misreported("p", "power_kw"),
}
