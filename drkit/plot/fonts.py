"""Render user-supplied text literally, without mathtext or TeX, in a font that has its glyphs."""

import re
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from drkit.errors import DrkitWarning

# Sans-serif CJK fonts of Linux, macOS and Windows. Any other font ranks after these.
_PREFERRED_FONTS = (
    "notosanscjksc", "notosanssc", "sourcehansanssc", "pingfang", "hiraginosans", "microsoftyahei",
    "msyh", "notosanscjk", "sourcehansans", "wenquanyi", "simhei", "malgun",
)  # fmt: skip
_PLACEHOLDER_FONT = "lastresort"  # It claims every character, and draws a box for it.


def render_literally(texts: Iterable[Text]) -> None:
    """Disable markup in the texts, and add fallback fonts for characters that their font lacks."""
    missing: dict[Text, set[str]] = {}
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            font_path = font_manager.findfont(text.get_fontproperties())
            if characters := set(text.get_text()) - _read_charset(font_path) - {"\n"}:
                missing[text] = characters
    if not missing:
        return
    families, unsupported = _find_fallback_families(set().union(*missing.values()))
    incomplete_text = ""
    for text, characters in missing.items():
        text.set_fontfamily([*text.get_fontfamily(), *families])
        if characters & unsupported:
            # A font file has no fallback, and matplotlib measures lines by the characters "lp".
            if path := _find_unlisted_font(set(text.get_text() + "lp") - {"\n"}):
                text.get_fontproperties().set_file(path)
            else:
                incomplete_text = text.get_text()
    if incomplete_text:
        message = (
            f"No installed font has all the characters of {incomplete_text!r}, so some show as "
            "boxes. For Chinese, Japanese or Korean, install Noto Sans CJK."
        )
        warnings.warn(message, DrkitWarning, stacklevel=2)


def _find_fallback_families(characters: set[str]) -> tuple[list[str], set[str]]:
    """Return families in matplotlib's font list that have the characters, and those none has."""
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    families: list[str] = []
    for font in sorted(upright, key=lambda font: (_rank_font(font.name), font.weight != 400)):
        is_placeholder = _PLACEHOLDER_FONT in _normalize_name(font.name)
        if not is_placeholder and characters & _read_charset(font.fname):
            families.append(font.name)
            if not (characters := characters - _read_charset(font.fname)):
                break
    return families, characters


def _find_unlisted_font(characters: set[str]) -> str | None:
    """Find a font file with all the characters, installed since matplotlib cached its font list."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    unlisted = set(font_manager.findSystemFonts()) - listed
    names = {path: _normalize_name(Path(path).stem) for path in unlisted}
    paths = [path for path, name in names.items() if _PLACEHOLDER_FONT not in name]
    paths.sort(key=lambda path: (_rank_font(names[path]), "regular" not in names[path], Path(path)))
    return next((path for path in paths if characters <= _read_charset(path)), None)


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _rank_font(name: str) -> int:
    matches = [_normalize_name(name).startswith(prefix) for prefix in _PREFERRED_FONTS]
    return matches.index(True) if any(matches) else len(matches)


@cache
def _read_charset(path: str) -> frozenset[str]:
    try:
        font = FT2Font(path)
    except OSError, RuntimeError:  # The file is corrupt, or was removed after it was listed.
        return frozenset()
    return frozenset(map(chr, font.get_charmap()) if font.scalable else ())
