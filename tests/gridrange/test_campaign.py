import pytest

import gridrange
from gridrange.datasets.campaign import load_campaign

OTHERS = """
  - {split: validation, scenarios: benign, first_seed: 200}
  - {split: test, scenarios: benign, first_seed: 300}
"""


def campaign(tmp_path, batch):
    (tmp_path / "mine.yaml").write_text(f"runs:\n  - {{first_seed: 100, {batch}}}{OTHERS}")
    return str(tmp_path / "mine.yaml")


def test_the_reference_campaign_keeps_its_promises():
    members = [job.member for job in load_campaign("iot")[1]]
    train, test = ([m for m in members if m.split == split] for split in ("train", "test"))
    assert sum(member.duration_s for member in members) >= 24 * 3600
    for split in (train, test):
        assert {member.scenario for member in split} == set(gridrange.list()["scenarios"])
    assert not {m.grid for m in test} & {m.grid for m in members if m.split != "test"}
    assert max(m.duration_s for m in test if m.scenario == "benign") >= 6 * 3600


def test_parameter_ranges_are_drawn_for_each_run(tmp_path):
    batch = "split: train, scenarios: [dos, mitm], repeats: 3, parameters: {rate: [10, 20]}"
    jobs = load_campaign(campaign(tmp_path, batch))[1]
    rates = {job.plan.attacks[0].parameters["rate"] for job in jobs if job.member.scenario == "dos"}
    assert len(rates) == 3
    assert all(10 <= rate <= 20 for rate in rates)


@pytest.mark.parametrize(
    ("batch", "expected"),
    [
        (
            "split: trian, scenarios: dos",
            "runs[0].split: 'trian' is unknown; did you mean 'train'?",
        ),
        ("split: train, scenarios: doss", "did you mean 'dos'?"),
        ("split: train, scenarios: dos, grid: microgrid", "did you mean 'grids'?"),
        ("split: train, scenarios: dos, parameters: {rat: 1}", "did you mean 'rate'?"),
        ("split: train, scenarios: dos, parameters: {rate: 99999}", "less than or equal to 5000"),
        ("split: train, scenarios: benign, repeats: 101", "have the same seed"),
        ("split: train, scenarios: all, repeats: 999", "at most 5000 runs"),
        ("split: test, scenarios: dos", "the train split has no runs"),
    ],
)
def test_a_bad_campaign_is_refused_before_anything_is_made(tmp_path, batch, expected):
    with pytest.raises(gridrange.UserError) as error:
        gridrange.dataset(campaign(tmp_path, batch), tmp_path / "out")
    assert expected in str(error.value)
    assert "mine.yaml" in str(error.value)
    assert not (tmp_path / "out").exists()
