"""A site's profile, with the bundled model, on a small plant that is nothing like our grids."""

import random
import struct

import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from fusion_model.detection.site import learning, watch
from fusion_model.models.model import load_model
from gridrange.planned import read_planned
from tests.capture.flows.protocols import wire
from tests.capture.flows.traffic import ACK, BROADCAST, EPOCH, SYN, Talk, mac, pcap, tcp, udp

MASTER, PLC, RTU, SECOND_MASTER, BROKER, LAPTOP = 1, 2, 3, 4, 5, 7
WRITE = wire.modbus(1, 5, b"\0\0\0\0")


def dialogue(start, talk, *turns):
    frames = talk.open() + [talk.send(*turn) for turn in turns] + [talk.send(0, flags=ACK)]
    return [(start + place / 100, frame) for place, frame in enumerate(frames)]


def plant(seconds, seed, *, rtu_until=10**6):
    """Two masters with random ids poll a PLC, two meters share a topic, and a PC uses NetBIOS."""
    rng, packets = random.Random(seed), []

    def converse(talk, period, turns, until=seconds):
        packets.extend(dialogue(0, talk, *[(0, wire.login())] * (talk.ports[1] == 1883)))
        for number, time in enumerate(range(1, min(until, seconds), period)):
            sent = [talk.send(*turn) for turn in turns(number)] + [talk.send(0, flags=ACK)]
            packets.extend((time + rng.random() / 100 + n / 50, f) for n, f in enumerate(sent))

    def poll(_):
        number, values = rng.randrange(1 << 16), struct.pack("!B2H", 4, rng.randint(2290, 2310), 5)
        return [(0, wire.modbus(number, 3)), (1, wire.modbus(number, 3, values))]

    def integrity_poll(number):
        value = bytes([30, 4, 0, 0, 0]) + struct.pack("<h", rng.randint(2290, 2310))
        asked = wire.dnp3(number % 16, 1, bytes([60, 1, 6]))
        return [(0, *asked), (1, *wire.dnp3(number % 16, 129, value))]

    def publication(_):
        return [(0, wire.publish("hall/temperature", f"{rng.gauss(21, 0.1):.1f}"))]

    for master in (MASTER, SECOND_MASTER):
        converse(Talk(master, PLC), 2, poll)
    converse(Talk(MASTER, RTU, 20000), 3, integrity_poll, rtu_until)
    for meter in (10, 11):
        converse(Talk(meter, BROKER, 1883), 5, publication)
    for time in range(4, seconds, 30):
        name_query = udp(LAPTOP, 255, (137, 137), bytes(range(50)), macs=(LAPTOP, BROADCAST))
        packets += [(time + n * 0.75, name_query) for n in range(3)]
    return packets


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    (folder / "normal.pcap").write_bytes(pcap(sorted(plant(3700, 0))))
    done = gridrange.adapt(folder / "normal.pcap", folder / "model")
    assert done.possible_attacks == []
    return done.model.folder


@pytest.fixture
def detect(tmp_path):
    def alerts(packets, **options):
        (tmp_path / "day.pcap").write_bytes(pcap(sorted(packets)))
        return gridrange.detect(tmp_path / "day.pcap", **options).alerts

    return alerts


def restart(time):
    return dialogue(time, Talk(LAPTOP, RTU, 20000, 41000 + time), (0, *wire.dnp3(0, 13)))


def write(time, client=LAPTOP):
    return dialogue(time, Talk(client, PLC, 502, 41000 + time), (0, WRITE), (1, WRITE))


@pytest.mark.parametrize("is_adapted", [True, False])
def test_the_plants_own_ways_raise_nothing(site, detect, is_adapted):
    assert detect(plant(900, 1), model=site if is_adapted else None) == []


def test_one_message_is_an_incident_in_an_operators_words(site, detect):
    (alert,) = detect(plant(120, 1) + restart(60), model=site)
    assert (alert.time - EPOCH, alert.label) == (61, "injection")
    assert (alert.suspects, alert.harmed[0]) == (("10.0.0.7", mac(LAPTOP)), "10.0.0.3")
    assert alert.reasons[0] == (
        "10.0.0.7 sent 10.0.0.3 the dnp3 request `cold restart`, and has never commanded it before"
    )


def test_a_stranger_that_only_reads_is_an_anomaly(site, detect):
    asked = [(0, wire.modbus(1, 3)), (1, wire.modbus(1, 3, b"\4\x08\xfc\0\5"))]
    (alert,) = detect(plant(120, 1) + dialogue(60, Talk(50, PLC), *asked), model=site)
    assert (alert.label, alert.suspects[0]) == ("anomaly", "10.0.0.50")


@pytest.mark.parametrize("message", [wire.modbus(1, 90), b"\0\1\0\7junk and more junk"])
def test_junk_from_a_master_is_an_anomaly(site, detect, message):
    turns = [(0, wire.modbus(1, 3)), (0, message)]
    (alert,) = detect(
        plant(120, 1) + dialogue(60, Talk(MASTER, PLC, 502, 41000), *turns), model=site
    )
    assert (alert.label, alert.suspects[0]) == ("anomaly", "10.0.0.1")


def test_known_hosts_novelties_do_not_crowd_out_a_stranger(site, detect, monkeypatch):
    monkeypatch.setattr(watch, "_MOST_A_SECOND", 32)
    busy = [
        packet
        for client in (MASTER, SECOND_MASTER, 10, 11)
        for port in range(3000, 3020)
        for packet in dialogue(50.1, Talk(client, BROKER, port, 40000 + port), (0, b"hello"))
    ]
    stranger = dialogue(50.5, Talk(99, PLC), (0, wire.modbus(1, 3)))
    alerts = detect(plant(100, 1) + busy + stranger, model=site)
    assert any("10.0.0.99 is new here" in reason for each in alerts for reason in each.reasons)


def test_silence_is_raised_once_and_has_no_suspect(site, detect):
    (alert,) = detect(plant(400, 1, rtu_until=100), model=site)
    assert (alert.label, alert.suspects, alert.time - EPOCH) == ("anomaly", (), 188)
    assert "no dnp3 message for 90 s" in alert.reasons[0]


def test_the_first_minutes_are_learnt_but_not_what_they_raised(detect):
    notes = []
    flood = [(100 + n / 500, tcp(66, PLC, (2000 + n, 502), SYN, n)) for n in range(2500)]
    asked = [(0, wire.modbus(1, 3)), (1, wire.modbus(1, 3, b"\4\x08\xfc\0\5"))]
    later = dialogue(400, Talk(66, PLC), *asked)
    alerts = detect(plant(500, 1) + flood + later, progress=notes.append)
    assert "learns one from the first 5 minutes" in notes[0]
    assert [(each.time > EPOCH + 300, each.suspects[0]) for each in alerts] == [
        (False, "10.0.0.66"),
        (True, "10.0.0.66"),
    ]
    assert "10.0.0.66 is new here" in " ".join(alerts[1].reasons)


def test_planned_work_excuses_its_own_command_and_no_other(site, detect, tmp_path):
    (tmp_path / "work.csv").write_text(
        "Week 46\n\nFrom;To;Workstation;Device;Job\n"
        "14.11.2023 22:14 UTC;14.11.2023 22:15 UTC;10.0.0.7;10.0.0.2;open the feeder\n"
    )
    packets = plant(500, 1) + write(30) + restart(80) + write(450)
    assert len(detect(packets, model=site)) == 3
    alerts = detect(packets, model=site, planned=tmp_path / "work.csv")
    assert [(each.time - EPOCH, each.harmed[0]) for each in alerts] == [
        (81, "10.0.0.3"),
        (451, "10.0.0.2"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2023-11-14 22:14,2023-11-14 22:15,10.0.0.7,10.0.0.2", "line 2: .* has no time zone"),
        ("1700000060,1700000000,10.0.0.7,10.0.0.2", "before its start"),
        ("1700000000,1700000060,the night shift,10.0.0.2", "`who` .* must be IP addresses"),
    ],
)
def test_a_faulty_list_is_refused(row, cause, tmp_path):
    (tmp_path / "work.csv").write_text(f"start,end,who,device\n{row}\n")
    with pytest.raises(UserError, match=cause):
        read_planned(tmp_path / "work.csv")


def test_a_correction_amends_the_profile(site, detect, tmp_path):
    asked = [(0, wire.modbus(1, 3)), (1, wire.modbus(1, 3, b"\4\x08\xfc\0\5"))]
    packets = plant(400, 1, rtu_until=100) + dialogue(60, Talk(50, PLC), *asked) + restart(20)
    alerts = detect(packets, model=site, output=tmp_path / "eve.json")
    harmless = [each.incident for each in alerts if each.label == "anomaly"]
    assert (len(alerts), len(harmless)) == (3, 2)
    (tmp_path / "a.csv").write_text("incident,label\n" + "".join(f"{n},benign\n" for n in harmless))
    files = {"corrections": tmp_path / "a.csv", "alerts": tmp_path / "eve.json"}
    new = gridrange.update(
        out=tmp_path / "new", model=site, captures=tmp_path / "day.pcap", **files
    )
    assert [each.label for each in detect(packets, model=new)] == ["injection"]
    assert "10.0.0.50" in (new.folder / "assets.csv").read_text()


def test_the_inventory(site):
    assets = pd.read_csv(site / "assets.csv").set_index("address")
    roles = assets["role"][[f"10.0.0.{host}" for host in (MASTER, SECOND_MASTER, PLC, RTU)]]
    assert roles.tolist() == ["master", "master", "field device", "field device"]
    talks = pd.read_csv(site / "conversations.csv").set_index(["from", "to", "service"])
    polling = talks.loc["10.0.0.1", "10.0.0.2", "modbus messages"]
    assert (polling["rhythm"], polling["functions"]) == ("every 2 s", "read holding registers")
    assert "hall/temperature" in (site / "profile.html").read_text()


def test_a_name_from_the_wire_stays_text(tmp_path):
    turns = [(0, wire.login()), (0, wire.publish("=<script>x</script>", "1"))]
    packets = plant(30, 0) + dialogue(2, Talk(12, BROKER, 1883), *turns)
    (tmp_path / "a.pcap").write_bytes(pcap(sorted(packets)))
    done = gridrange.adapt(tmp_path / "a.pcap", tmp_path / "model", all_normal=True)
    assert ",'=<script>" in (done.model.folder / "conversations.csv").read_text()
    assert "&lt;script&gt;x" in done.page.read_text()
    assert "<script>x" not in done.page.read_text()


def forged(start, count):
    frame = tcp(66, PLC, (2000, 502), SYN)
    sources = (((2 << 40 | n + 256).to_bytes(6), (n + 256).to_bytes(3)) for n in range(count))
    return [
        (start + n / 1000, frame[:6] + hardware + frame[12:27] + host + frame[30:])
        for n, (hardware, host) in enumerate(sources)
    ]


def test_a_flood_of_new_addresses_stays_bounded(site, detect, tmp_path, monkeypatch):
    alerts = detect(plant(100, 1) + forged(40, 20_000) + restart(80), model=site)
    assert len(alerts) <= 12
    assert max(len(each.addresses) for each in alerts) <= 64
    assert "cold restart" in alerts[-1].reasons[0]

    monkeypatch.setattr(learning, "MOST_FACTS", 500)
    done = gridrange.adapt(tmp_path / "day.pcap", tmp_path / "model", all_normal=True)
    assert "the profile is full" in done.warnings[-1]
    assert len(load_model(tmp_path / "model").profile.of("address")) == 500
