import pytest

from capture.errors import UserError
from testbed.planning.documents import read_mapping
from testbed.planning.scenario import load_scenario


def test_a_leading_zero_is_not_octal_and_no_is_a_word(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "description: no\nduration: 0120\n"
        "attacks: [{kind: udp-flood, start: 020, duration: 089, futile: yes}]\n"
    )
    scenario = load_scenario(str(tmp_path / "a.yaml"))
    (attack,) = scenario.attacks
    assert (scenario.description, scenario.duration) == ("no", 120)
    assert (attack.start, attack.duration, attack.futile) == (20, 89, True)


def test_json_is_read_as_json(tmp_path):
    path = tmp_path / "a.json"
    path.write_text('{\n\t"a": {\n\t\t"b": 1e3\n\t}\n}', "utf-8-sig")
    assert read_mapping(path) == {"a": {"b": 1000}}
    for text, cause in (
        ('{"a": 1,\n"b": }', "line 2: it is not JSON"),
        ('{"a": 1, "a": 2}', "'a' is given twice"),
        ("[" * 100_000, "not JSON"),
    ):
        path.write_text(text)
        with pytest.raises(UserError, match=cause):
            read_mapping(path)
