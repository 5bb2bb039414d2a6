"""What the page's figures share. They are plain Plotly data, whose text is read as HTML."""

from typing import Any

Figure = dict[str, Any]
ATTACK, ALERT, DEVICE, QUIET, INK = "#c0392b", "#b9770e", "#3e6b99", "#9aa5b1", "#1f2933"
