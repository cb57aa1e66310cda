"""Reading and writing tables.

One of the ``readers`` opens a file as a ``TableSource``, which yields ``RowBlock`` objects.
``concatenation`` joins the blocks, ``inference`` detects the layout and the role of each column,
and ``assemble`` builds the ``Table``.
"""
