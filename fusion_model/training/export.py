"""Export a trained network for LiteRT."""

from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from fusion_model.models.card import ENCODER, HEAD, WEIGHTS
from fusion_model.models.model import Model
from fusion_model.models.runtime import native_logs_hidden
from fusion_model.training.backend import freeze, keras, tf
from fusion_model.training.networks import Network, build_network, joined

_HEAD_BATCH: Final = 64
_ENCODER_BATCH: Final = 16


def export(network: Network, folder: Path, *, int8: bool) -> None:
    """Write the head, which then gives probabilities, the encoder, and the weights for Keras."""
    np.savez(folder / WEIGHTS, *joined(network).get_weights())
    head, encoder = network
    probabilities = keras.Model(head.input, keras.layers.Softmax()(head.output))
    (folder / HEAD).write_bytes(_convert(probabilities, _HEAD_BATCH, int8))
    if encoder is not None:
        items = keras.Input(encoder.input.shape[1:], name="items")
        named = keras.Model({"items": items}, encoder(items))
        (folder / ENCODER).write_bytes(_convert(named, _ENCODER_BATCH, int8))


def stored_weights(model: Model) -> list[NDArray[Any]]:
    """A stored model's weights, in Keras's order."""
    with np.load(model.folder / WEIGHTS) as weights:
        return list(weights.values())


def restore_network(model: Model) -> Network:
    """A stored model as Keras layers again."""
    card = model.card
    network = build_network(len(card.preprocessing.names), len(card.classes), card.settings)
    joined(network).set_weights(stored_weights(model))
    return network


def export_again(model: Model, folder: Path, *, int8: bool) -> Model:
    """The same weights in another precision, in the empty `folder`."""
    export(restore_network(model), folder, int8=int8)
    return Model(folder, model.card, model.normal)


def _convert(model: keras.Model, batch: int, int8: bool) -> bytes:
    specs = {
        name: tf.TensorSpec((batch, *tensor.shape[1:]), name=name)
        for name, tensor in model.input.items()
    }
    function = tf.function(lambda inputs: model(inputs, training=False), autograph=False)
    with native_logs_hidden():
        # Frozen with its loops intact, a recurrent layer converts ten times faster than unrolled.
        frozen = freeze(function.get_concrete_function(specs), lower_control_flow=False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        if int8:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return bytes(converter.convert())
