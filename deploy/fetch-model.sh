#!/bin/sh
# Makes the model that $1 names ready to serve from this folder, with no network and no PyTorch.
set -eu

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
livebeam models --model "$1" 2>"$scratch/messages" && exit
if ! grep -q "only as pytorch_model.bin" "$scratch/messages"; then
    cat "$scratch/messages" >&2
    exit 1
fi

# PyTorch reads such weights safely, and is needed only for that. A folder that has the model's name
# takes the hub's place.
pip install --quiet --no-cache-dir --target "$scratch/torch" 'torch>=2.6'
PYTHONPATH=$scratch/torch HF_HUB_CACHE=$scratch/hub livebeam export "$1" "./$1"
livebeam models --model "$1"
