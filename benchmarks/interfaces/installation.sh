#!/usr/bin/env bash
# Installs Partsight outside the checkout in three ways, and uses each. Takes the committed state.
#
#     bash benchmarks/interfaces/installation.sh [FOLDER]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
cd "${1:-$(mktemp -d)}"

echo "== The train extra, from a wheel"
python3 -m venv full
full/bin/pip wheel --quiet --no-deps --wheel-dir dist "git+file://$checkout"
wheel=$(echo dist/partsight-*.whl)
full/bin/pip install --quiet "${wheel}[train]"
full/bin/partsight demo --out from-wheel

echo "== The train extra, from a git URL"
full/bin/pip uninstall --quiet --yes partsight
full/bin/pip install --quiet "partsight[train] @ git+file://localhost$checkout"  # older pip wants a host
full/bin/partsight demo --out from-git --minutes 0.5

echo "== The plain install"
python3 -m venv plain
plain/bin/pip install --quiet "$wheel"
plain/bin/python -c "import importlib.util as u; assert not u.find_spec('torch')"
plain/bin/partsight detect from-wheel/model from-wheel/data/JPEGImages --draw drawn
