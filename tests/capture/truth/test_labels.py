"""Ground truth as people bring it: a list of attacks, or a table of frames."""

import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from capture.runs import Manifest
from capture.truth.attacks import read_attacks
from tests.capture.flows.traffic import RST, SYN, pcap, tcp, udp

HEADER = "start,end,label,attacker,victim\n"
FLOOD = "2023-11-14T22:13:40Z,2023-11-14T22:13:50Z,dos,10.0.0.9,10.0.0.2\n"
FLOOD_FRAMES = 20


def packets():
    """A minute of polling. From second 20 to 30, host 9 floods host 2, which refuses it."""
    found = [(time, udp(1, host, (4000, 5000), b"poll")) for time in range(60) for host in (2, 3)]
    for number in range(FLOOD_FRAMES):
        time, port = 20.1 + number / 2, 2000 + number
        found += [(time, tcp(9, 2, (port, 80), SYN)), (time + 0.01, tcp(2, 9, (80, port), RST))]
    return sorted(found)


@pytest.fixture
def labelled(tmp_path):
    (tmp_path / "day.pcap").write_bytes(pcap(packets()))

    def read(text):
        (tmp_path / "truth.csv").write_text(text, encoding="utf-8")
        rows = gridrange.flows(tmp_path / "day.pcap", labels=tmp_path / "truth.csv")
        return rows.groupby(["label", "src_ip"]).size().to_dict()

    return read


RIGHT = {("benign", "10.0.0.1"): 2, ("dos", "10.0.0.9"): FLOOD_FRAMES}


@pytest.mark.parametrize(
    "text",
    [
        HEADER + FLOOD,
        "notes," + HEADER + '"with ""hping3"",\n\n# from the bench",' + FLOOD,
        HEADER + "1700000020,1700000030.5,SYN flood,02-00-00-00-00-09,\n",
        HEADER + "14 Nov 2023 23:13:40 CET,14 Nov 2023 23:13:50 CET,DoS,10.0.0.8/29,\n",
        "\ufeffLab log\r\n\r\nAttack type;Date;Start time;End time;Time zone;Source IP\r\n"
        "DDoS;14.11.2023;23:13:40;23:13:50;Europe/Rome;10.0.0.9\r\n;;;;;\r\n",
    ],
)
def test_a_range_labels_its_attackers_traffic_and_no_other(labelled, text):
    assert labelled(text) == RIGHT


def test_without_an_attacker_the_victims_usual_traffic_stays_benign(labelled):
    with pytest.warns(UserWarning, match="names no attacker"):
        assert labelled(HEADER + FLOOD.replace("10.0.0.9", "")) == RIGHT


@pytest.mark.parametrize(("label", "aside"), [("dos", "benign"), ("probe", "probe")])
def test_only_a_probe_reaches_past_its_listed_victims(labelled, tmp_path, label, aside):
    (tmp_path / "day.pcap").write_bytes(pcap(sorted([*packets(), (25.3, udp(9, 3, (7, 7), b""))])))
    found = labelled(HEADER + FLOOD.replace("dos", label))
    assert found[aside, "10.0.0.9"] == 1 + FLOOD_FRAMES * (aside == label)


@pytest.mark.parametrize("only_attacks", [False, True])
def test_a_table_of_frames(labelled, only_attacks):
    rows = [
        f"{number},{'dos' if frame[23] == 6 else 'Normal'}\n"
        for number, (_, frame) in enumerate(packets(), start=1)
    ]
    kept = [row for row in rows if "dos" in row or not only_attacks]
    assert labelled("No.,Label\n" + "".join(kept)) == RIGHT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + FLOOD.replace("Z", ""), "line 2: the start .* has no time zone"),
        (f'notes,{HEADER}"a\nb",{FLOOD},{FLOOD.replace("Z", "")}', "line 4: the start"),
        (HEADER + FLOOD.replace("T22", "T21"), "matches no packet.*check the date and the time"),
        (HEADER + FLOOD.replace("0.0.9,10.0.0.2", "0.0.77,"), "matches no packet of 10.0.0.77"),
        (HEADER + FLOOD.replace("10.0.0.9", "kali"), "'kali' is not an IP address"),
        (HEADER + FLOOD.replace("dos", "gremlins"), "the label is 'gremlins'"),
        (HEADER + "01/02/2023 10:00 UTC,01/02/2023 10:05 UTC,dos,,\n", "day or with the month"),
        (HEADER + "1700000030,1700000020,dos,,\n", "before its start"),
        ("frame,label\n1,benign\n2,dos\n", "more frames than its 2 labels"),
        ("frame,label\n999,dos\n", "name frame 999"),
    ],
)
def test_what_cannot_be_right_is_refused(labelled, text, cause):
    with pytest.raises(UserError, match=cause):
        labelled(text)


@pytest.mark.xdist_group("dataset")
@pytest.mark.parametrize("kind", ["mitm", "dos", "replay"])
def test_times_and_addresses_give_nearly_the_labels_of_provenance(kind, smoke_dataset, tmp_path):
    both = either = 0
    for run in smoke_dataset.glob(f"runs/{kind}-*"):
        lines = [HEADER]
        for attack in Manifest.read(run).model_dump()["attacks"]:
            ips = {each["name"]: each["ip"] for each in attack["devices"]}
            hosts = (" ".join(map(ips.get, attack[part])) for part in ("attackers", "victims"))
            lines.append(f"{attack['start']},{attack['end']},{attack['label']},{','.join(hosts)}\n")
        (tmp_path / "attacks.csv").write_text("".join(lines))
        true, told = (
            gridrange.flows(run / "capture.pcapng", slice_s=1, labels=labels)["label"] != "benign"
            for labels in (run / "labels.parquet", tmp_path / "attacks.csv")
        )
        both, either = both + (true & told).sum(), either + (true | told).sum()
    assert both >= 0.9 * either > 0


def test_other_peoples_lists(public_data):
    site = public_data / "outside" / "mod-sentinel"
    assert len(read_attacks(public_data / "outside/qut-dnp3/attacks.csv")) > 200
    rows = gridrange.flows(site / "mitm.pcap.xz", slice_s=1, labels=site / "attacks.csv")
    attacked = rows[rows["label"] == "mitm"]
    start = pd.Timestamp("2025-10-06T15:44:14Z")
    assert attacked["slice_start"].between(start, start + pd.Timedelta(seconds=604)).all()
    relayed = rows[rows["relayed_packets"] > 0]
    assert (relayed["label"] == "mitm").mean() > 0.95
