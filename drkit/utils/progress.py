"""Progress bars."""

import sys
from collections.abc import Iterable
from typing import Literal

# Seconds before an automatic bar appears. A heuristic: short work should not flash a bar.
_AUTO_DELAY = 1.0


def track_progress[Item](
    steps: Iterable[Item], label: str, show: bool | Literal["auto"], total: int | None = None
) -> Iterable[Item]:
    """Wrap ``steps`` in a progress bar on stderr.

    With ``show="auto"``, the bar appears only for long work in a terminal or a notebook.
    """
    is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show or (show == "auto" and not is_interactive):
        return steps
    from tqdm import tqdm

    delay = _AUTO_DELAY if show == "auto" else 0.0
    bar: Iterable[Item] = tqdm(steps, label, total, leave=False, delay=delay)
    return bar
