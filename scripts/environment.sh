# Sourced by `run` and `test`. `prepare EXTRAS` makes .venv and installs the project in it, unless that has been
# done since pyproject.toml last changed. PROXFRAME_VENV names another folder, and PYTHON another interpreter.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${PROXFRAME_VENV:-$root/.venv}
# The tests' CVXPY has no build for a later Python than the one in .python-version, so that one is preferred.
python=${PYTHON:-python$(<"$root/.python-version")}
[[ -n ${PYTHON:-} ]] || "$python" --version &>/dev/null || python=python3

prepare() {
    local done_for=$venv/installed-$1.toml
    cmp -s "$root/pyproject.toml" "$done_for" && return
    echo "installing proxframe[$1] in $venv" >&2
    [[ -x $venv/bin/pip ]] || "$python" -m venv "$venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "${root}[$1]" >&2
    cp "$root/pyproject.toml" "$done_for"
}
