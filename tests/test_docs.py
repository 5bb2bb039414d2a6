"""The manual's links, its YAML examples and its catalogue."""

import json
import re
import tomllib
from itertools import chain
from pathlib import Path

import pytest

import gridrange
from attacks import ATTACKS
from fusion_model.alerts import Alert
from gridrange.datasets.campaign import load_campaign
from testbed.planning.planner import make_plan
from testbed.planning.scenario import load_scenario

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def example(page, tmp_path):
    (text,) = re.findall(r"```yaml\n(.*?)```", Path(page).read_text(), re.S)
    (tmp_path / "example.yaml").write_text(text)
    return str(tmp_path / "example.yaml")


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().replace("`", ""), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_scenario_example_is_valid(tmp_path):
    path = example("docs/scenarios.md", tmp_path)
    assert make_plan(load_scenario(path), path).attacks[0].when


def test_the_campaign_example_is_valid(tmp_path):
    assert len(load_campaign(example("docs/datasets.md", tmp_path))[1]) == 22


def test_the_catalogue_is_complete():
    page = Path("docs/scenarios.md").read_text()
    assert [name for name in gridrange.list()["scenarios"] if f"`{name}`" not in page] == []
    for kind, attack in ATTACKS.items():
        assert f"| `{kind}` | {attack.label} | {attack.technique} |" in page


@pytest.mark.parametrize("label", sorted({attack.label for attack in ATTACKS.values()}))
def test_an_alert_names_a_technique_of_the_catalogue(label):
    metadata = json.loads(Alert(0, label, ()).eve_line())["alert"]["metadata"]
    (named,) = metadata["mitre_technique_id"]
    techniques = [attack.technique for attack in ATTACKS.values() if attack.label == label]
    assert any(technique.startswith(named) for technique in techniques)


def test_every_dependency_has_its_licence_listed():
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    names = {re.match(r"[\w-]+", line)[0] for line in chain(project["dependencies"], *extras)}
    assert names - set(re.findall(r"[\w-]+", Path("docs/licences.md").read_text())) == set()
