"""The networks, in backend-neutral Keras. A new one is a function here and a line in settings.py.

Each is a head, which judges a row, and optionally an encoder, which turns one item of context (a
flow, or a device's last seconds) into a vector. Rows share items, so each is encoded only once.
"""

from collections.abc import Callable
from typing import Any, Final, NamedTuple

from fusion_model.inputs.series import SERIES_CHANNELS, SERIES_STEPS
from fusion_model.inputs.windows import FLOW_STEPS
from fusion_model.models.settings import Settings
from fusion_model.training.backend import keras

layers, ops = keras.layers, keras.ops


class Network(NamedTuple):
    """`head` maps a `record`, a `context` of encoded items, or both, to one logit a class."""

    head: keras.Model
    encoder: keras.Model | None = None


def mcdfn(width: int, classes: int, settings: Settings) -> Network:
    """A structured record and a time series, read in parallel and fused into one decision."""
    inputs = {"record": keras.Input((width,), name="record")}
    fused = _dense(inputs["record"], (256, 128), settings)
    encoder = _series_encoder(settings) if settings.context == "series" else None
    if encoder is not None:
        inputs["context"] = keras.Input((1, encoder.output.shape[-1]), name="context")
        fused = layers.Concatenate()([fused, layers.Flatten()(inputs["context"])])
    logits = layers.Dense(classes)(layers.Dense(64, activation="relu")(fused))
    return Network(keras.Model(inputs, logits), encoder)


def edge(width: int, classes: int, settings: Settings) -> Network:
    """Two small dense layers on the record alone, cheap enough to screen every row."""
    record = keras.Input((width,), name="record")
    hidden = _dense(record, (2 * settings.units, settings.units), settings)
    return Network(keras.Model({"record": record}, layers.Dense(classes)(hidden)))


def cnn_lstm(width: int, classes: int, settings: Settings) -> Network:
    """Convolutions within each flow, then an LSTM across ten flows."""
    flow = keras.Input((width,))
    encoder = keras.Model(flow, _convolve(flow, settings))
    return Network(_recurrent_head(encoder.output.shape[-1], classes, settings), encoder)


def cnn(width: int, classes: int, settings: Settings) -> Network:
    """The CNN-LSTM's convolutions alone."""
    record = keras.Input((width,), name="record")
    hidden = layers.Dense(64, activation="relu")(_convolve(record, settings))
    return Network(keras.Model({"record": record}, layers.Dense(classes)(hidden)))


def lstm(width: int, classes: int, settings: Settings) -> Network:
    """The CNN-LSTM's LSTM alone, on the flows' features."""
    flow = keras.Input((width,))
    encoder = keras.Model(flow, layers.Identity()(flow))
    return Network(_recurrent_head(width, classes, settings), encoder)


BUILDERS: Final[dict[str, Callable[[int, int, Settings], Network]]] = {
    builder.__name__.replace("_", "-"): builder for builder in (mcdfn, edge, cnn_lstm, cnn, lstm)
}


def build_network(width: int, classes: int, settings: Settings) -> Network:
    """The network that `settings` names, with weights drawn from its seed."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(settings.seed)
    return BUILDERS[settings.arch](width, classes, settings)


def joined(network: Network) -> keras.Model:
    """One trainable model, of the `record`, the distinct `items`, and each row's `index` of them.

    Index -1 is a masked step, and reads as zeros.
    """
    head, encoder = network
    if encoder is None:
        return head
    items = keras.Input(encoder.input.shape[1:], name="items")
    index = keras.Input(head.input["context"].shape[1:2], dtype="int32", name="index")
    record = {name: tensor for name, tensor in head.input.items() if name == "record"}
    context = layers.Lambda(_gather, output_shape=head.input["context"].shape[1:])
    logits = head(record | {"context": context([index, encoder(items)])})
    return keras.Model(record | {"items": items, "index": index}, logits)


def freeze_normalisation(network: Network) -> None:
    """Keep the statistics of batch normalisation, which a small update would skew."""
    for part in filter(None, network):
        for layer in part.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.trainable = False


def _gather(inputs: list[Any]) -> Any:
    index, encoded = inputs
    return ops.take(ops.pad(encoded, ((1, 0), (0, 0))), index + 1, axis=0)


def _dense(tensor: Any, widths: tuple[int, ...], settings: Settings) -> Any:
    for width in widths:
        tensor = layers.Dense(width, use_bias=not settings.batch_norm)(tensor)
        if settings.batch_norm:
            tensor = layers.BatchNormalization(momentum=0.9)(tensor)
        tensor = layers.ReLU()(tensor)
    return tensor


def _series_encoder(settings: Settings) -> keras.Model:
    units, dropout = settings.units, settings.dropout
    series = keras.Input((SERIES_STEPS, SERIES_CHANNELS))
    stacked = layers.Dropout(dropout)(layers.LSTM(units, return_sequences=True)(series))
    local = layers.Conv1D(units, 3, padding="causal", activation="relu")(series)
    local = layers.Conv1D(units, 3, padding="causal", activation="relu")(local)
    modules = [
        layers.Bidirectional(layers.GRU(units))(series),
        layers.Dropout(dropout)(layers.LSTM(units)(stacked)),
        layers.Dropout(dropout)(layers.Bidirectional(layers.LSTM(units // 2))(series)),
        layers.Dense(2 * units, activation="relu")(layers.Flatten()(layers.MaxPooling1D(3)(local))),
    ]
    return keras.Model(series, layers.Concatenate()(modules))


def _convolve(flow: Any, settings: Settings) -> Any:
    tensor = layers.Reshape((-1, 1))(flow)
    for filters in (64, 128)[: settings.conv_blocks]:
        tensor = layers.Conv1D(filters, 3, padding="same", activation="relu")(tensor)
        if settings.batch_norm:
            tensor = layers.BatchNormalization(momentum=0.9)(tensor)
        tensor = layers.MaxPooling1D(2)(tensor)
        # Whole channels are dropped: dropping single values would bias the maximum taken below.
        tensor = layers.SpatialDropout1D(settings.dropout)(tensor)
    return layers.GlobalMaxPooling1D()(tensor)


def _recurrent_head(width: int, classes: int, settings: Settings) -> keras.Model:
    context = keras.Input((FLOW_STEPS, width), name="context")
    hidden = layers.Dense(64, activation="relu")(layers.LSTM(settings.units, unroll=True)(context))
    return keras.Model({"context": context}, layers.Dense(classes)(hidden))
