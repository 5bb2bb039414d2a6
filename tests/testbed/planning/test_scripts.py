"""Attacks that users write, as scripts beside their scenarios."""

import shutil
from pathlib import Path

import jsonschema
import pytest
import yaml

import gridrange
from gridrange.datasets.campaign import load_campaign

SCRIPT = Path("examples/slow-drift.py").read_text()


@pytest.fixture
def scenario(tmp_path):
    def write(old="", new="", name="slow-drift.py"):
        assert old in SCRIPT
        (tmp_path / name).write_text(SCRIPT.replace(old, new, 1))
        text = Path("examples/drift.yaml").read_text().replace("slow-drift.py", name)
        (tmp_path / "drift.yaml").write_text(text)
        return tmp_path / "drift.yaml"

    return write


def test_a_script_attacks_and_is_labelled_and_kept(warp, tmp_path):
    run = gridrange.run("examples/drift.yaml", out=tmp_path / "out", network="hwsim")
    (attack,) = run.manifest.attacks
    assert (attack.id, attack.label, attack.succeeded) == ("slow-drift-1", "injection", True)
    sent = run.flows().query("role == 'attack' and protocol_type == 'tcp'")
    assert {device.ip for device in attack.devices} <= set(sent["src_ip"])
    assert run.manifest.plan["attacks"][0]["script"] == SCRIPT


def test_a_fault_while_attacking_ends_the_run_and_names_the_line(warp, scenario, tmp_path):
    path = scenario("foothold.now()", "foothold.today()")
    with pytest.raises(gridrange.UserError, match="slow-drift, line 25: AttributeError"):
        gridrange.run(path, out=tmp_path / "out", network="wired")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("import Field", "import Feld", "line 3: ImportError"),
        ("(Attack):", "(Attack)", "SyntaxError"),
        ("(Attack):", ":", "one subclass of Attack, not 0"),
        ('"injection"', '"drift"', "needs a `label`, one of dos, mitm"),
        ('technique = "T1692.002"', "", "needs a `technique`"),
        ("def effect", "def affect", "needs the method 'effect'"),
        ("pu_per_minute:", "duration:", "cannot be called 'duration'"),
        ("pu_per_minute:", "pu_per_min:", "no such field; did you mean 'pu_per_min'"),
        ("le=1", "le=0.07", r"pu_per_minute\[1\]: input should be less"),
    ],
)
def test_a_bad_script_is_explained(scenario, old, new, expected):
    with pytest.raises(gridrange.UserError, match=expected):
        gridrange.run(scenario(old, new))


@pytest.mark.parametrize("name", ["tamper.py", "=sum.py", "-x.py"])
def test_a_script_needs_a_plain_name_of_its_own(scenario, name):
    with pytest.raises(gridrange.UserError, match="a name of its own"):
        gridrange.run(scenario(name=name))


def test_a_campaign_varies_a_script_and_carries_it_in_each_plan(tmp_path):
    shutil.copytree("examples", tmp_path, dirs_exist_ok=True)
    batches = [
        {"split": split, "scenarios": "drift.yaml", "first_seed": seed}
        | {"parameters": {"pu_per_minute": seed / 10}}
        for seed, split in enumerate(("train", "validation", "test"))
    ]
    (tmp_path / "campaign.yaml").write_text(yaml.dump({"runs": batches}))
    attacks = [job.plan.attacks[0] for job in load_campaign(str(tmp_path / "campaign.yaml"))[1]]
    assert [attack.parameters["pu_per_minute"] for attack in attacks] == [0, 0.1, 0.2]
    assert {attack.script for attack in attacks} == {SCRIPT}


def test_an_editor_accepts_a_script_and_still_refuses_a_misspelt_kind():
    document = yaml.safe_load(Path("examples/drift.yaml").read_text())
    jsonschema.validate(document, gridrange.schema())
    document["attacks"][0]["kind"] = "slow-drift"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, gridrange.schema())
