"""A command removes or replaces only what it wrote."""

import pytest

from capture.errors import UserError
from capture.output import PARTIAL, new_folder, whole_file


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(UserError, match="already exists"), whole_file(tmp_path / "a") as scratch:
        scratch.write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_link_is_replaced_and_never_followed(tmp_path):
    (tmp_path / "mine").write_text("mine")
    for name in ("a", f".a{PARTIAL}"):
        (tmp_path / name).symlink_to("mine")
    with whole_file(tmp_path / "a", overwrite=True) as scratch:
        scratch.write_text("ours")
    assert [(tmp_path / name).read_text() for name in names(tmp_path)] == ["ours", "mine"]


def test_a_second_command_cannot_touch_the_firsts_folder(tmp_path):
    with new_folder(tmp_path / "out", "last") as work:
        (work / "last").touch()
        with pytest.raises(UserError, match="another command"), new_folder(tmp_path / "out", ""):
            pass
    assert names(tmp_path / "out") == ["last"]


@pytest.mark.parametrize("saved", [[], ["last"]])
def test_an_interruption_leaves_what_the_user_saved(saved, tmp_path):
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out", "last") as work:
        (work / "last").touch()
        for name in saved:
            (tmp_path / "out" / name).touch()
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.rglob("*")] == (["out", *saved] if saved else [])


def test_a_clash_at_the_end_loses_neither_file(tmp_path):
    with pytest.raises(UserError, match="appeared meanwhile"), new_folder(tmp_path, "a") as work:
        (work / "a").write_text("ours")
        (tmp_path / "a").write_text("mine")
    assert [(place / "a").read_text() for place in (tmp_path, work)] == ["mine", "ours"]


def test_resumed_work_holds_no_link_that_leads_out(tmp_path):
    (tmp_path / "out" / PARTIAL).mkdir(parents=True)
    (tmp_path / "out" / PARTIAL / "weights.npz").symlink_to(tmp_path / "mine")
    with (
        pytest.raises(UserError, match="leads out"),
        new_folder(tmp_path / "out", "", resumable=True),
    ):
        pass
