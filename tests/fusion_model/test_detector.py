import json
import shutil
import signal
import subprocess
import sys
import textwrap
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import gridrange
from capture.errors import UserError
from capture.runs import Manifest
from fusion_model.alerts import Alert, read_eve
from fusion_model.detection.detector import Detector
from fusion_model.detection.explain import shapley_values
from fusion_model.inputs.slices import History, bare_slices, slice_seconds
from fusion_model.models.normal import log_odds
from fusion_model.sources.parts import open_data
from tests.capture.flows.traffic import pcap

COMMAND = [sys.executable, "-m", "gridrange", "detect"]


def slices(run):
    return pq.read_table(run / "flows.parquet")


def alerts_of(model, rows, cuts=(), tier="both"):
    detector, seconds = Detector(model, tier), slice_seconds(rows)
    alerts = []
    for start, end in pairwise([0, *cuts, len(rows)]):
        alerts += detector.feed(rows[start:end], seconds[max(end - 1, 0)])
    return alerts + detector.finish()


@pytest.mark.parametrize("tier", ["both", "edge", "full"])
@pytest.mark.parametrize("scenario", ["benign", "dos", "mitm"])
def test_each_tier_raises_one_incident_an_attack(scenario, tier, trained, fresh_runs, tmp_path):
    run, output = fresh_runs[scenario], tmp_path / "alerts.jsonl"
    found = gridrange.detect(
        run / "capture.pcapng", model=trained("mcdfn").folder, tier=tier, output=output
    )
    expected = [] if scenario == "benign" else [(scenario, "edge" if tier == "edge" else "full")]
    assert [(alert.label, alert.tier) for alert in found.alerts] == expected
    score = gridrange.score(run, output)
    assert (score.missed, score.false_alerts) == ([], 0)


def test_a_flood_is_one_alert_with_updates_and_reasons(trained, fresh_runs):
    new, update, closed = alerts_of(trained("mcdfn"), slices(fresh_runs["dos"]))
    assert [each.status for each in (new, update, closed)] == ["new", "update", "closed"]
    assert new.slices < update.slices <= closed.slices == pytest.approx(360, abs=5)
    assert (new.flow.src_ip, new.flow.dest_port) == ("10.0.0.99", 502)
    assert new.reasons
    assert new.reasons[0] in str(new)


@pytest.mark.parametrize("arch", ["mcdfn", "cnn-lstm"])
def test_alerts_do_not_depend_on_batches_or_labels(arch, trained, fresh_runs):
    rows = slices(fresh_runs["dos"])
    whole = alerts_of(trained(arch), rows)
    cuts = np.sort(np.random.default_rng(0).integers(len(rows), size=80))
    assert whole
    assert alerts_of(trained(arch), rows.drop_columns(["label", "role"]), cuts) == whole


def test_a_second_too_big_to_hold_is_judged_in_pieces(trained, make_run, tmp_path):
    rows = slices(make_run(tmp_path / "run", "dos", 5))
    flooded = np.flatnonzero(np.asarray(rows["label"]) == "dos")[50]
    rows = rows.take(np.sort(np.concatenate([np.arange(len(rows)), np.full(10_000, flooded)])))
    detector = Detector(trained("mcdfn"))
    assert detector.feed(rows[: flooded + 9000], 0)
    assert sum(map(len, detector._feed._waiting)) <= 4096
    whole = alerts_of(trained("mcdfn"), rows)
    assert whole[-1].slices > 10_000
    assert alerts_of(trained("mcdfn"), rows, range(700, len(rows), 700)) == whole


def test_silence_closes_an_incident_and_a_clock_that_goes_back_starts_anew(trained, fresh_runs):
    rows, detector = slices(fresh_runs["mitm"]), Detector(trained("mcdfn"))
    end = slice_seconds(rows)[-1] + 1
    assert "closed" not in [alert.status for alert in detector.feed(rows, end)]
    assert [alert.status for alert in detector.feed(None, end + 60)] == ["closed"]
    twice = alerts_of(trained("mcdfn"), pa.concat_tables([rows, rows]))
    assert [alert.incident for alert in twice if alert.status == "new"] == [1, 2]


def test_a_series_is_causal_masked_and_the_same_live(fresh_runs):
    rows = slices(fresh_runs["dos"])
    table, seconds = History().add(bare_slices(rows)), slice_seconds(rows)
    keys = table.values("series_key", -1)
    offline, history = table.summaries.windows(keys), History()
    for second in np.unique(seconds):
        live = history.add(bare_slices(rows.filter(seconds == second)))
        windows = live.summaries.windows(live.values("series_key", -1))
        np.testing.assert_array_equal(windows, offline[seconds == second])
        np.testing.assert_array_equal(
            live.numbers.values, table.numbers.values[:, seconds == second]
        )
    np.testing.assert_array_equal(
        offline[..., -1].sum(axis=1), np.minimum(seconds - seconds[0] + 1, 30)
    )
    assert len(np.unique(keys[np.asarray(rows["label"]) == "dos"])) <= 13
    assert len(live.summaries.keys) <= 8 * 31


def test_shapley_values_are_those_of_the_shap_library(trained, fresh_runs):
    import shap

    model, table = trained("edge"), open_data(fresh_runs["mitm"])[0].load()
    row = pc.index(table.rows["label"], "mitm").as_py()
    inputs = model.inputs(table.take(np.array([row])))

    def odds(records):
        made = inputs.extended(records.astype(np.float32), np.zeros(len(records), int))
        return log_odds(model.probabilities(made)[1:])[:, 1]

    explainer = shap.PermutationExplainer(odds, np.array([model.card.typical]), seed=0)
    (by_input,) = explainer(inputs.features.astype(float), max_evals=20_000, silent=True).values
    theirs = pd.Series(by_input).groupby(model.card.preprocessing.names).sum()
    ours = pd.Series(shapley_values(model, table, row, 2, orderings=200))
    assert ours.sum() == pytest.approx(theirs.sum(), abs=0.01)
    assert ours.sub(theirs, fill_value=0).abs().max() < 0.1 * theirs.max()


def test_the_manuals_own_detector_is_run_live_and_scored(warp, tmp_path, monkeypatch, request):
    manual, names = (request.config.rootpath / "docs/detection.md").read_text(), {}
    monkeypatch.chdir(tmp_path)
    exec(manual.split("```python")[1].split("```")[0], names)
    live = names["run"].manifest.detection
    assert live["attacks"][0]["caught"]
    gridrange.detect("syn/capture.pcapng", detector=names["SynCounter"](), output="eve.json")
    assert gridrange.score("syn", "eve.json").model_dump() == live


def test_a_pipe_gives_the_files_alerts_as_they_come_and_a_signal_loses_none(
    trained, fresh_runs, tmp_path
):
    model, capture = trained("mcdfn").folder, fresh_runs["dos"] / "capture.pcapng"
    gridrange.detect(capture, model=model, output=tmp_path / "file.jsonl")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "-", "--model", model], **pipes) as process:
        process.stdin.write(capture.read_bytes())
        process.stdin.flush()
        first = process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert first + process.stdout.read() == (tmp_path / "file.jsonl").read_bytes()
        assert b"incidents: 1" in process.stderr.read()
    assert process.returncode == 0


def test_bad_input_leaves_no_file_and_overwrites_none(trained, fresh_runs, tmp_path):
    model, output = trained("edge").folder, tmp_path / "alerts.jsonl"
    with pytest.raises(UserError, match="manifest"):
        gridrange.detect(fresh_runs["dos"] / "manifest.json", model=model, output=output)
    assert not output.exists()
    output.write_text("mine")
    with pytest.raises(UserError, match="already exists"):
        gridrange.detect(fresh_runs["dos"] / "capture.pcapng", model=model, output=output)
    assert output.read_text() == "mine"
    with pytest.raises(UserError, match="no interface 'nothing0'"):
        gridrange.detect(interface="nothing0", model=model)


def test_what_the_engine_could_not_read_is_told(trained, fresh_runs, tmp_path):
    model, whole = trained("edge"), (fresh_runs["benign"] / "capture.pcapng").read_bytes()
    (tmp_path / "odd.pcap").write_bytes(pcap([(0, bytes(60))] * 3, link_type=147))
    (tmp_path / "cut.pcapng").write_bytes(whole[:-9])
    both = [tmp_path / "cut.pcapng", tmp_path / "odd.pcap"]
    for done in (
        gridrange.detect(both, model=model),
        gridrange.adapt(both, tmp_path / "new", model=model),
    ):
        cut, skipped = done.warnings
        assert "cut short" in cut
        assert "3 of 602 packets could not be read (unknown_link_type 3)" in skipped
    with pytest.raises(UserError, match=r"no packet could be read: all 3 .*unknown_link_type"):
        gridrange.detect(tmp_path / "odd.pcap", model=model, output=tmp_path / "eve.json")
    assert not (tmp_path / "eve.json").exists()


def test_a_detector_that_fails_does_not_lose_the_run(warp, tmp_path):
    class Failing:
        calls = 0

        def feed(self, batch, clock_s):
            self.calls += 1
            return [Alert(clock_s, "dos", (None, "10.0.0.1"))] if self.calls == 1 else 1 / 0

    with pytest.raises(UserError, match=r"ZeroDivisionError.*test_detector.py.* is whole in"):
        gridrange.run(
            "benign", size=16, duration=60, network="wired", out=tmp_path, detector=Failing()
        )
    manifest = Manifest.read(tmp_path)
    assert (manifest.altered_files(tmp_path), manifest.detection) == ([], None)
    assert [alert.addresses for alert in read_eve(tmp_path / "alerts.jsonl")] == [("10.0.0.1",)]


def in_own_network(script):
    """Run Python in a new network namespace, which has only its own loopback."""
    unshare = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs `ip` and user namespaces")
    command = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-c"]
    result = subprocess.run(
        [*unshare, *command, textwrap.dedent(script)],
        stdout=subprocess.PIPE,
        check=True,
        timeout=120,
    )
    return json.loads(result.stdout)


def test_an_interface_is_heard_live(trained, fresh_runs, tmp_path):
    """A toy flood is played to the namespace's loopback, and silence then closes its slice."""
    heard = in_own_network(f"""
        import json, pathlib, socket, threading, time, gridrange
        from capture.provenance.pcapng import read_blocks

        blocks = read_blocks(pathlib.Path("{fresh_runs["dos"]}/capture.pcapng"))
        frames = [block.frame for block in blocks if block.frame and block.frame[23] == 6][:90]
        stop = threading.Event()

        def play(news):
            if "listening" not in news:
                return
            with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
                sender.bind(("lo", 0))
                for frame in frames:
                    sender.send(frame)
                    time.sleep(1 / 30)

        found = gridrange.detect(
            interface="lo", model="{trained("mcdfn").folder}", output="{tmp_path}/eve.json",
            progress=play, on_alert=lambda _: stop.set(), stop=stop,
        )
        print(json.dumps([found.packets, found.dropped]))
    """)
    assert heard == [90, 0]
    assert read_eve(tmp_path / "eve.json")[0].label == "dos"


def test_flows_of_an_interface_are_written_as_they_finish(tmp_path):
    seen_early, packets = in_own_network(f"""
        import json, pathlib, signal, socket, subprocess, sys, time
        out = pathlib.Path("{tmp_path}/rows.csv")
        command = [sys.executable, "-m", "gridrange", "flows", "-i", "lo", "-o", out]
        flows = subprocess.Popen([*command, "--timeout", "0.5", "--json"], stdout=subprocess.PIPE)
        def wait_for_lines(count):
            while flows.poll() is None:
                if out.exists() and out.read_text().count("\\n") >= count:
                    return
                time.sleep(0.05)
        with socket.socket(type=socket.SOCK_DGRAM) as sink:
            sink.bind(("127.0.0.1", 0))
            wait_for_lines(1)
            sink.sendto(b"first", sink.getsockname())
            wait_for_lines(2)
            early = flows.poll() is None
            sink.sendto(bytes(9000), sink.getsockname())
        flows.send_signal(signal.SIGINT)
        print(json.dumps([early, json.loads(flows.communicate()[0])["packets"]]))
    """)
    assert (seen_early, packets) == (True, 2)
    assert pd.read_csv(tmp_path / "rows.csv")["fwd_bytes"].tolist() == [5, 9000]
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_an_overloaded_interface_counts_what_it_drops(trained):
    packets, dropped, warnings = in_own_network(f"""
        import json, socket, threading, gridrange
        stop = threading.Event()

        def overload(news):
            if "listening" not in news:
                return
            with socket.socket(type=socket.SOCK_DGRAM) as sink:
                sink.bind(("127.0.0.1", 0))
                for _ in range(20_000):
                    sink.sendto(bytes(8000), sink.getsockname())
            stop.set()

        model = "{trained("edge").folder}"
        found = gridrange.detect(interface="lo", model=model, progress=overload, stop=stop)
        print(json.dumps([found.packets, found.dropped, found.warnings]))
    """)
    assert dropped > 0
    assert packets + dropped == 20_000
    assert "dropped unseen" in warnings[-1]
