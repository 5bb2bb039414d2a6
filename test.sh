#!/usr/bin/env bash
# Installs what the tests need, and runs them. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
./install.sh dev
exec "${GRIDRANGE_VENV:-.venv}/bin/pytest" --numprocesses auto --maxprocesses 4 --dist loadgroup "$@"
