"""The state estimator's residuals, from a real run's packets."""

import json

import numpy as np
import pandas as pd
import pytest

import gridrange
from capture.errors import UserError
from capture.runs import Manifest
from fusion_model.alerts import read_eve
from fusion_model.sources.parts import open_data
from gridrange.wiring import read_wiring


@pytest.fixture(scope="module")
def run(warp, made_once):
    return made_once("run", "injection", "--size", 16, "--duration", 150, "--network", "wired")[0]


def test_each_protocols_reports_give_what_the_grid_was_doing(run):
    readings = gridrange.readings(run / "capture.pcapng", wiring=run)
    states = pd.read_parquet(run / "grid.parquet")
    reports = readings[readings["kind"] == "report"].dropna(subset="element")
    last = reports.groupby(["element", "quantity"])["scaled"].last()
    assert reports["protocol"].nunique() == 5
    for device in Manifest.read(run).plan["devices"]:
        if device.get("element"):
            true, told = (
                states[states["device"] == device["name"]].iloc[-1],
                last[device["element"]],
            )
            assert told["voltage_pu"] == pytest.approx(true["voltage_pu"], abs=0.02)
            assert told["power_kw"] == pytest.approx(true["power_kw"], rel=0.1, abs=0.5)


def test_a_tampered_reading_has_the_residual(warp, made_once):
    run = made_once("run", "mitm", "--network", "hwsim")[0]
    table = open_data(run)[0].load()
    residual, altered = (table.numbers.line(n) for n in ("residual_device", "altered_packets"))
    assert np.median(residual[altered > 0]) > 5
    assert np.median(residual[(altered == 0) & (residual > 0)]) < 2


def test_a_false_reading_has_the_residual(run):
    table = open_data(run)[0].load()
    residual, false = table.numbers.line("residual_device"), table.text("label") == "injection"
    assert np.median(residual[false & (residual > 0)]) > 10
    assert np.quantile(residual[~false & (residual > 0)], 0.95) < 3


def test_the_wiring_gives_the_same_alerts_offline_as_live(run, tmp_path):
    gridrange.detect(run / "capture.pcapng", wiring=run, output=tmp_path / "eve.json")
    alerts = read_eve(tmp_path / "eve.json")
    assert alerts == read_eve(run / "alerts.jsonl")
    assert alerts[0].label == "injection"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"element": "nowhere"}, "no element named 'nowhere'"),
        ({"ip": "meter"}, r"instruments\[0\].ip"),
        ({"protocol": "modbsu"}, "did you mean 'modbus'"),
    ],
)
def test_a_fault_in_the_wiring_is_named(run, tmp_path, change, cause):
    wiring = json.loads((run / "wiring.json").read_text())
    wiring["instruments"][0] |= change
    (tmp_path / "wiring.json").write_text(json.dumps(wiring))
    with pytest.raises(UserError, match=cause):
        read_wiring(tmp_path / "wiring.json")
