"""The demo table of simulated cells."""

from pathlib import Path

from drkit.core.inputs.table import Table

#: The CSV file of `demo`.
DEMO_PATH = Path(__file__).with_name("cells.csv")


def demo() -> Table:
    """Read the demo table of simulated cells.

    Returns
    -------
    Table
        1,200 cells with 20 markers in different units and no missing values. ``y`` holds the 7
        cell types, and ``ids`` the cell names.
    """
    from drkit.tables.read import read_table  # The manifolds do not need the readers.

    return read_table(DEMO_PATH, label="type", id="cell")
