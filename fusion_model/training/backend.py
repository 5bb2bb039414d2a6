"""Keras and TensorFlow, imported without their pages of start-up notes."""

import os

from fusion_model.models.runtime import native_logs_hidden

__all__ = ["freeze", "keras", "tf"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow turns oneDNN on only for some processors, but it speeds convolutions up on others too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
with native_logs_hidden():
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import (
        convert_variables_to_constants_v2 as freeze,
    )

    tf.config.list_logical_devices()
tf.get_logger().setLevel("ERROR")
