#!/usr/bin/env bash
# Runs the four UCI grids, one after another, into runs/NAME. Flags go to every run:
#
#     launch/uci.sh --config.num_seeds=10
#
# PYTHON picks the interpreter and RUNS the folder. DRY_RUN=1 prints the commands instead.
set -euo pipefail

python="$(dirname "$0")/../.venv/bin/python"
[[ -x "$python" ]] || python=python3

for preset in breast german statlog optical; do
  command=("${PYTHON:-$python}" -m labelsep.main "--config=$preset" "--workdir=${RUNS:-runs}/$preset" "$@")
  echo "${command[*]}"
  [[ -n "${DRY_RUN:-}" ]] || "${command[@]}"
done
