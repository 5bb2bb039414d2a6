"""A folder of captures with an attacks.csv: scored, trained on and evaluated with no code."""

import json
import shutil

import pytest

import gridrange
from capture.errors import UserError
from capture.runs import Manifest
from fusion_model.alerts import Alert
from fusion_model.sources.parts import open_data

LISTED = (
    "start,end,label,attacker,victim\n2027-01-15T08:00:20Z,2027-01-15T08:00:30Z,dos,10.0.0.9,\n"
)
TIME = 1_800_000_022


def site_of(runs, folder):
    folder.mkdir()
    lines = ["capture,start,end,label,attacker,victim"]
    for run in runs:
        shutil.copy(run / "capture.pcapng", folder / f"{run.name}.pcapng")
        for attack in Manifest.read(run).model_dump()["attacks"]:
            attacker, victim = attack["devices"]
            hosts = f"{attacker['ip']} {attacker['mac']},{victim['ip']}"
            lines.append(f"{run.name},{attack['start']},{attack['end']},{attack['label']},{hosts}")
    (folder / "attacks.csv").write_text("\n".join(lines))
    return folder


def test_a_site_is_trained_on_evaluated_and_scored(training_runs, fresh_runs, cli, tmp_path):
    old = site_of(sorted(training_runs.iterdir()), tmp_path / "old")
    new = site_of(fresh_runs.values(), tmp_path / "new")
    model = gridrange.train(old, tmp_path / "model", arch="lightgbm")
    found = gridrange.evaluate(model, new)
    assert found.scores.macro_f1 > 0.95
    assert [each.caught for each in found.detection.attacks] == [True, True]
    assert gridrange.evaluate(model, new / "dos.pcapng").detection.catch_rate == 1

    gridrange.detect(new / "dos.pcapng", model=model, output=tmp_path / "eve.json")
    arguments = (new / "attacks.csv", tmp_path / "eve.json", "--capture", new / "dos.pcapng")
    score = json.loads(cli("score", *arguments, "--json").stdout)
    assert (score["catch_rate"], score["right_label_rate"], score["false_alerts"]) == (1, 1, 0)


def test_a_site_updates_a_model(trained, fresh_runs, tmp_path):
    site = site_of([fresh_runs["mitm"]], tmp_path / "site")
    model = gridrange.update(site, out=tmp_path / "new", model=trained("edge"), epochs=1)
    assert "site/mitm.pcapng" in model.card.training_data


def test_a_capture_with_no_labels_is_extracted_and_predicted(trained, fresh_runs, tmp_path):
    capture = shutil.copy(fresh_runs["dos"] / "capture.pcapng", tmp_path)
    found = gridrange.evaluate(trained("edge"), capture)
    assert found.scores is None
    assert found.predicted["dos"] > 300


@pytest.fixture
def scored(tmp_path):
    def score(text, **options):
        (tmp_path / "attacks.csv").write_text(LISTED)
        (tmp_path / "alerts").write_text(text)
        return gridrange.score(tmp_path / "attacks.csv", tmp_path / "alerts", **options)

    return score


@pytest.mark.parametrize(
    ("alerts", "caught", "false"),
    [
        ([(22, "probe", "10.0.0.9", "new")], True, 0),
        ([(0, "dos", "10.0.0.9", "new"), (25, "dos", "10.0.0.9", "update")], True, 1),
        ([(22, "dos", "10.0.0.8", "new")], False, 0),
        ([(41, "dos", "10.0.0.9", "new")], False, 0),
        ([(91, "dos", "10.0.0.9", "new")], False, 1),
    ],
)
def test_the_rule_for_a_list(scored, alerts, caught, false):
    lines = (Alert(TIME - 22 + t, label, (ip,), how, 1).eve_line() for t, label, ip, how in alerts)
    score = scored("".join(lines))
    assert (score.attacks[0].caught, score.false_alerts) == (caught, false)


ZEEK = (
    "#separator \\x09\n#unset_field\t-\n#path\tnotice\n"
    "#fields\tts\tuid\tid.orig_h\tid.resp_h\tnote\tmsg\tsrc\tdst\n"
    f"{TIME}.000000\t-\t-\t-\tScan::Port_Scan\tscanned 15 ports\t10.0.0.9\t-\n#close\t2027-01-15\n"
)
SNORT = {"timestamp": "01/15-09:00:22.000000", "src_ap": "10.0.0.9:1025", "rule": "1:1000:1"}


@pytest.mark.parametrize(
    "text",
    [
        ZEEK,
        ZEEK.replace("\n", " \r\n"),
        json.dumps({"ts": "2027-01-15T08:00:22.000000Z", "note": "A::B", "id.orig_h": "10.0.0.9"}),
        json.dumps(SNORT),
        json.dumps(SNORT | {"seconds": TIME}),
    ],
)
def test_zeeks_notices_and_snorts_alerts(scored, text):
    assert scored(text, zone="Europe/Rome").attacks[0].delay_s == 2


def test_snorts_time_needs_its_zone(scored):
    with pytest.raises(UserError, match="--zone"):
        scored(json.dumps(SNORT))


def test_an_endless_time_is_refused_by_its_line(scored):
    with pytest.raises(UserError, match="line 1, is not"):
        scored(json.dumps(SNORT | {"seconds": float("inf")}))


UNSW_FULL = (
    "10.0.0.1,1390,10.0.0.2,53,udp,CON,0.5,132,164,31,29,0,0,dns,5,6,2,3,0,0,0,0,66,82,0,0,0,0,"
    "1421927414,1421927414,0.017,0.013,0,0,0,0,0,0,0,0,3,7,1,3,1,1,1,{},{}\n"
)
UNSW_SPLIT = (
    "\ufeffid,dur,proto,service,state,spkts,dpkts,sbytes,dbytes,rate,sttl,dttl,sload,dload,sloss,"
    "dloss,sinpkt,dinpkt,sjit,djit,swin,stcpb,dtcpb,dwin,tcprtt,synack,ackdat,smean,dmean,"
    "trans_depth,response_body_len,ct_srv_src,ct_state_ttl,ct_dst_ltm,ct_src_dport_ltm,"
    "ct_dst_sport_ltm,ct_dst_src_ltm,is_ftp_login,ct_ftp_cmd,ct_flw_http_mthd,ct_src_ltm,"
    "ct_srv_dst,is_sm_ips_ports,attack_cat,label\n",
    "1,0.5,udp,dns,CON,2,3,132,164,9,31,29,5,6,0,0,0.017,0.013" + ",0" * 25 + ",{},{}\n",
)


@pytest.mark.parametrize(
    ("header", "row", "normal"), [("", UNSW_FULL, ""), (*UNSW_SPLIT, "Normal")]
)
def test_unsw_nb15_in_both_its_forms(header, row, normal, tmp_path):
    rows = [(normal, 0), (" Reconnaissance ", 1), ("DoS", 1), ("Backdoors", 1)]
    (tmp_path / "a.csv").write_text(header + "".join(row.format(*each) for each in rows), "utf-8")
    (part,) = open_data(tmp_path / "a.csv")
    table = part.load()
    assert part.source == "unsw-nb15"
    assert table.text("label").tolist() == ["benign", "probe", "dos", "r2l"]
    assert table.text("service")[0] == "domain_u"
    numbers = table.numbers.lines(["duration_us", "fwd_frame_bytes", "bwd_gap_mean_us"])[:, 0]
    assert numbers.tolist() == pytest.approx([500_000, 132 + 2 * 14, 13])
