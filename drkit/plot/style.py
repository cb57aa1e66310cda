"""The font sizes and text colors of all figures."""

SMALL_FONT, NORMAL_FONT, LARGE_FONT = 7.5, 9.0, 9.5  # In points; style choices.
TEXT_COLOR, MUTED_COLOR = "#222222", "#666666"
