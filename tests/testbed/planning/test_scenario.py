import json
from pathlib import Path

import pytest

import gridrange
from capture.errors import UserError
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario

FLOOD = "attacks:\n  - {kind: udp-flood, start: 10, duration: 10, %s}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("duraton: 60", "duraton: no such field; did you mean 'duration'?"),
        ("Duration: 60", "did you mean 'duration'?"),
        ("duration: soon", "duration: input should be a valid number"),
        ("duration: .nan", "duration: input should be"),
        ("duration: 60\nduration: 90", "line 2: 'duration' is given twice"),
        ("duration: [60", "line 1: expected ',' or ']'"),
        ("attacks:\n\t- kind: relay", "line 2"),
        ("", "must hold `name: value` lines"),
        ("a: &x [1]\nb: *x", "aliases are not supported"),
        ("a: " + "[" * 500, "nested over 12 deep"),
        ("#" * 300_000, "over the limit of 256 KiB"),
        ("attacks: [{kind: tampr}]", "attacks[0]: 'tampr' is unknown; did you mean 'tamper'?"),
        ("attacks: [{start: 1}]", "attacks[0]: it needs a `kind`"),
        ("attacks: [{kind: relay, start: 1}]", "attacks[0].duration: this is required"),
        ("events: [{kind: rebot, start: 1}]", "events[0].kind: 'rebot' is unknown; did you mean"),
        ("events: [{kind: roam, start: 1, device: meter}]", "events[0].device: it needs 1"),
        ("events: [{kind: roam, start: 999}]", "events[0].start: it is after the end"),
        ("grid: neighborhood", "did you mean 'neighbourhood'?"),
        ("size: 3", "a size of at least 16"),
        (FLOOD % "rat: 5", "attacks[0].rat: no such field; did you mean 'rate'?"),
        (FLOOD % "rate: [9, 1]", "attacks[0].rate: a range is written [lowest, highest]"),
        (FLOOD % "victim: senser-1", "attacks[0].victim: neighbourhood has no device 'senser-1'"),
        (FLOOD % "when: {device: x, quantity: setting}", "attacks[0].when.device"),
        (FLOOD % "when: {device: x, quantity: setting, abov: 1}", "did you mean 'above'?"),
        # An attack can name only devices, and is bounded in rate and time.
        (FLOOD % "victim: 127.0.0.1", "has no device '127.0.0.1'"),
        (FLOOD % "attacker: lo", "has no device 'lo'"),
        (FLOOD % "address: 127.0.0.1", "attacks[0].address: no such field"),
        (FLOOD % "interface: lo", "attacks[0].interface: no such field"),
        (FLOOD % "rate: 5001", "attacks[0].rate: input should be less than or equal to 5000"),
        (FLOOD % "rate: [1, 5001]", "attacks[0].rate[1]: input should be less than or equal"),
        (
            "duration: 9000\nattacks: [{kind: udp-flood, start: 1, duration: 8000}]",
            "at most 5,000,000 packets",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_field(tmp_path, text, expected):
    path = tmp_path / "mine.yaml"
    path.write_text(text)
    with pytest.raises(gridrange.UserError) as error:
        gridrange.run(path, out=tmp_path / "out")
    assert expected in str(error.value)
    assert "mine.yaml" in str(error.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    original = Path("testbed/scenarios/replay.yaml")
    (tmp_path / "copy.yaml").write_text(original.read_text(), encoding, newline="\r\n")
    assert load_scenario(str(tmp_path / "copy.yaml")) == load_scenario("replay")


@pytest.mark.parametrize("grid", gridrange.list()["grids"])
def test_every_scenario_fits_every_grid(grid):
    for name in gridrange.list()["scenarios"]:
        scenario = load_scenario(name)
        if grid == "mesh" and any(each.attack.needs_access_point for each in scenario.attacks):
            with pytest.raises(UserError, match="stays with one access point"):
                make_plan(scenario, name, grid_name=grid)
            continue
        assert len(make_plan(scenario, name, grid_name=grid).attacks) == len(scenario.attacks)


def test_the_published_schema_is_current():
    published = json.loads(Path("docs/scenario.schema.json").read_text())
    assert published == gridrange.schema(), "run: gridrange schema > docs/scenario.schema.json"
