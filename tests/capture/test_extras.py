import sys

import pytest

from capture import extras
from capture.errors import UserError


def test_an_absent_library_brings_the_line_for_this_environment(monkeypatch):
    monkeypatch.setitem(extras.LIBRARIES, "cluster", ("json", "no_such_library"))
    with pytest.raises(UserError, match="a scheduler needs the cluster extra: ") as refusal:
        extras.require_extra("cluster", "a scheduler")
    assert sys.prefix in str(refusal.value)
    assert "gridrange[cluster]" in str(refusal.value)
    monkeypatch.setitem(extras.LIBRARIES, "cluster", ("json",))
    extras.require_extra("cluster", "a scheduler")
