#!/usr/bin/env bash
# Runs a grid on this machine's NVIDIA GPUs. It fails if JAX finds none.
#
#     [GPUS=0,1] [SPLIT=1] launch/gpus.sh [--dry-run] PRESET [flags...]
#
# One process uses all the GPUs, or those in GPUS. With SPLIT=1, each GPU trains its own part of the grid, and a last
# run merges the parts. PYTHON picks the interpreter. DRY_RUN=1 prints the commands instead.
set -euo pipefail
source "$(dirname "$0")/common.sh"

switch SPLIT
need "$python" "Set PYTHON to an interpreter that has labelsep."
GPUS=${GPUS:-${CUDA_VISIBLE_DEVICES:-}}
if [[ -z $GPUS && -n $SPLIT && -n $DRY_RUN ]]; then
  echo "# GPUS is not set, so this shows two GPUs."
  GPUS=0,1
elif [[ -z $GPUS && -n $SPLIT ]]; then
  GPUS=$(nvidia-smi --query-gpu=index --format=csv,noheader | paste -s -d , -) || GPUS=""
  [[ -n $GPUS ]] || fail "nvidia-smi lists no GPU. Name them, as in GPUS=0,1."
fi
one='([0-9]+|(GPU|MIG)-[A-Za-z0-9/-]+)'
list="^$one(,$one)*\$"
[[ -z $GPUS || $GPUS =~ $list ]] || fail "GPUS is '$GPUS', but it must list numbers or UUIDs, as in GPUS=0,1."
[[ -z $(tr , '\n' <<<"$GPUS" | sort | uniq -d) ]] || fail "GPUS is '$GPUS', which names a GPU twice."

on_gpus=(env "JAX_PLATFORMS=cuda,cpu") # Some work belongs on the host.
[[ -z $GPUS ]] || on_gpus+=("CUDA_VISIBLE_DEVICES=$GPUS")
[[ -z $SPLIT ]] || refuse part
# This check leaves out the CPU, which JAX would settle for on a machine without a GPU.
if [[ -z $DRY_RUN ]] && ! error=$("${on_gpus[@]}" JAX_PLATFORMS=cuda "$python" -c 'import jax; jax.devices()' 2>&1); then
  fail "JAX finds no GPU. It needs the NVIDIA driver and a CUDA build of JAX. Its error: ${error##*$'\n'}"
fi

if [[ -n $SPLIT ]]; then
  IFS=, read -r -a gpus <<<"$GPUS"
  for part in "${!gpus[@]}"; do
    start env JAX_PLATFORMS=cuda,cpu "CUDA_VISIBLE_DEVICES=${gpus[part]}" "$python" "${labelsep[@]}" \
      "--config.part=$part/${#gpus[@]}"
  done
  finish "" # The parts are independent, so the others go on if one fails.
  [[ -z $stopped ]] || exit "$stopped"
  [[ -z $DRY_RUN ]] || echo wait
fi
become "${on_gpus[@]}" "$python" "${labelsep[@]}"
