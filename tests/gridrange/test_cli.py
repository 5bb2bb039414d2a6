"""What every command has in common."""

import json
from pkgutil import iter_modules

import pytest

import gridrange
from capture.errors import printable
from gridrange import commands
from gridrange.cli import main
from tests.capture.flows.traffic import CASES

ESCAPES = "\x1b]0;owned\x07\x9b2J\r"


def ended(*arguments):
    with pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    return end.value.code


@pytest.mark.parametrize("command", [module.name for module in iter_modules(commands.__path__)])
def test_help_is_plain(command, capsys):
    assert ended(command, "--help") == 0
    assert "\\[" not in capsys.readouterr().out


def test_escapes_in_files_and_their_names_stay_text(tmp_path, capsys):
    (tmp_path / f"{ESCAPES}.pcap").write_bytes((CASES / "truncated.pcap").read_bytes())
    (tmp_path / "bad.yaml").write_text(f"{json.dumps(ESCAPES)}: 1")
    assert ended("flows", tmp_path, "-o", tmp_path / "rows.csv") == 0
    for said in (capsys.readouterr().err, ended("run", tmp_path / "bad.yaml")):
        assert "owned" in said
        assert said.replace("\n", "").isprintable()
    assert json.loads(printable(json.dumps(ESCAPES, ensure_ascii=False))) == ESCAPES


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("report", "x.pdf", "would hold a web page; end its name in .html"),
        ("predictions", "x.xlsx", "would hold CSV"),
        ("predictions", "-", "cannot go to standard output"),
    ],
)
def test_a_name_that_promises_something_else_is_refused(
    option, name, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(gridrange.UserError, match=message):
        gridrange.evaluate(None, CASES / "tcp.pcap", **{option: name})
    assert not list(tmp_path.iterdir())
