#!/bin/sh
# Make the bundled model again: fusion_model/recipe.sh WORK
#
# WORK keeps NSL-KDD, the datasets and the training. Each step skips or resumes what is already there.
set -eu
work=${1:?name a folder to work in}
bundled=$(dirname "$0")/bundled

gridrange download --out "$work/nsl-kdd"
for campaign in iot rare; do
    [ -f "$work/$campaign/dataset.json" ] || gridrange dataset $campaign --out "$work/$campaign"
done
[ -f "$work/model/card.json" ] ||
    gridrange train "$work/iot" "$work/rare" "$work/nsl-kdd/KDDTrain+.txt" \
        --out "$work/model" --units 16 --epochs 10

rm -rf "$bundled"
cp -R "$work/model" "$bundled"
