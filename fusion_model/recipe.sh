#!/bin/sh
# Make the bundled model again: fusion_model/recipe.sh WORK
#
# WORK keeps NSL-KDD, the dataset and the training. Each step skips or resumes what is already there.
set -eu
work=${1:?name a folder to work in}
bundled=$(dirname "$0")/bundled

gridrange download --out "$work/nsl-kdd"
[ -f "$work/dataset/dataset.json" ] || gridrange dataset iot --out "$work/dataset"
[ -f "$work/model/card.json" ] ||
    gridrange train "$work/dataset" "$work/nsl-kdd/KDDTrain+.txt" \
        --out "$work/model" --units 16 --epochs 10

rm -rf "$bundled"
cp -R "$work/model" "$bundled"
