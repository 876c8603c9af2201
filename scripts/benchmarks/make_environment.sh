#!/usr/bin/env bash
# Builds the environment for scripts/benchmark.py: the peers, and this checkout of proxframe. Inside it goes another,
# for the peers that need Python 3.12.
# Usage: make_environment.sh [FOLDER]. PYTHON and OLDER_PYTHON choose the two interpreters.
set -euo pipefail
source "$(dirname "$0")/../environment.sh"
folder=${1:-$root/.venv-benchmarks}
"$python" -m venv "$folder"
"$folder/bin/python" -m pip install --quiet -r "$root/scripts/benchmarks/requirements.txt" -e "${root}[sklearn,dask,plot]"
"${OLDER_PYTHON:-python3.12}" -m venv "$folder/older"
"$folder/older/bin/python" -m pip install --quiet -r "$root/scripts/benchmarks/requirements-older.txt"
echo "Run: $folder/bin/python $root/scripts/benchmark.py"
