#!/usr/bin/env bash
# Installs the last commit as a user would, in fresh environments outside the checkout:
# from a wheel and from a git URL, each of which runs the demo, and then with no extras.
#
#     benchmarks/install_check.sh [wheel] [git] [base]    # by default, all three
#
# PYTHON names the interpreter.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$checkout" source
"$checkout/.venv/bin/python" -m build --wheel --no-isolation --outdir dist source >build.log 2>&1
wheel=$(echo "$work"/dist/*.whl)

install() { # into the environment named first
  [[ -d $1 ]] || "${PYTHON:-python3}" -m venv --without-pip "$1"
  "$checkout/.venv/bin/python" -m pip --python "$1" install --quiet --no-compile "${@:2}"
}

demo() {
  install "$1" --requirement source/constraints.txt # the torch that the project is tested on
  install "$1" "$2"
  "$1/bin/oddmote" demo --seconds 1 --http off --out "$1-demo"
}

for way in ${*:-wheel git base}; do
  echo "== $way, on $("${PYTHON:-python3}" --version)"
  case $way in
  wheel) demo wheel "${wheel}[sim]" ;;
  git) demo git "oddmote[sim] @ git+file://localhost$checkout" ;; # older pips want a host
  base)
    install base "$wheel"
    base/bin/python -c "
from oddmote.node import Detector, service
detector = Detector.load('source/tests/fixtures/model-1.bundle', node='room-1')
print(detector.step([channel.typical for channel in detector.spec.channels]))"
    ;;
  esac
done
