"""The check for the optional libraries that training and the classical baselines need."""

from functools import partial

from capture.extras import require_extra

require_train_extra = partial(require_extra, "train")
