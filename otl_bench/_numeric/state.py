"""The arrays in which learners keep their state."""

from typing import Any

import numpy as np


class WritableArraysMixin:
    """The base of objects whose arrays compiled loops write to."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may load the arrays as read-only memory maps."""
        vars(self).update(
            {name: np.require(x, None, ["W", "E"]) if isinstance(x, np.ndarray) else x for name, x in state.items()}
        )
