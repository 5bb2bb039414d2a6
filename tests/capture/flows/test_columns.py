"""The feature table, and what derives from it."""

import subprocess
import sys

import pytest

from capture.columns import headers
from capture.feature_docs import page
from tests.capture.flows.traffic import CASES


@pytest.mark.parametrize("columns", ["cic", "cicflowmeter"])
def test_headers_are_those_of_the_other_tools(columns):
    assert ",".join(headers(columns)) == (CASES / f"{columns}.header").read_text().strip()


def test_the_reference_page_is_current(pytestconfig):
    written = (pytestconfig.rootpath / "docs" / "features.md").read_text()
    assert written == page() + "\n", "run: python -m capture.feature_docs > docs/features.md"


def test_the_table_needs_no_numba():
    code = "import sys, capture.columns; sys.exit('numba' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
