"""The manual's links, its YAML examples and its catalogue."""

import re
from pathlib import Path

import pytest

import gridrange
from attacks import ATTACKS
from gridrange.datasets.campaign import load_campaign
from testbed.planner import make_plan
from testbed.scenario import load_scenario

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def example(page, tmp_path):
    (text,) = re.findall(r"```yaml\n(.*?)```", Path(page).read_text(), re.S)
    (tmp_path / "example.yaml").write_text(text)
    return str(tmp_path / "example.yaml")


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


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
