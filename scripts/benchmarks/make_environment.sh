#!/bin/sh
# Builds the environment for scripts/benchmark.py: the peers, and this checkout of proxframe.
# Usage: make_environment.sh [FOLDER]. Set PYTHON to choose the interpreter; NumPy 1 needs 3.12 or older.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=${1:-$root/.venv-benchmarks}
"${PYTHON:-python3}" -m venv "$folder"
"$folder/bin/python" -m pip install --quiet -r "$root/scripts/benchmarks/requirements.txt" -e "$root[sklearn,dask,plot]"
echo "Run: $folder/bin/python $root/scripts/benchmark.py"
