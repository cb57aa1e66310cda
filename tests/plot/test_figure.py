"""Saving, global state, and user-supplied text."""

import dataclasses
import pickle
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from PIL import Image

import drkit
from drkit import plot
from tests.plot.figure_contents import get_svg_texts, get_visible_texts

MARKUP_NAMES = ["_hidden", r"$\frac$ 5$", "$a$ <b>&</b>"]
SIGNATURES = {"png": b"\x89PNG", "PDF": b"%PDF", "svg": b"<?xml", "tif": b"II*", "jpg": b"\xff\xd8"}


@pytest.mark.parametrize("suffix", SIGNATURES)
def test_save_selects_format_by_suffix(pca, suffix, tmp_path):
    path = tmp_path / f"figure.{suffix}"
    plot.save(plot.embedding(pca[0]), str(path))
    assert path.read_bytes().startswith(SIGNATURES[suffix])
    if suffix not in ("PDF", "svg"):
        with Image.open(path) as image:
            assert float(image.info["dpi"][0]) == pytest.approx(300, abs=0.1)


@pytest.mark.parametrize("name", ["figure.csv", "figure"])
def test_unknown_format_is_rejected_before_writing(pca, name, tmp_path):
    with pytest.raises(drkit.InputError, match=r"\.png, \.pdf") as check_error:
        plot.check_format(tmp_path / name)
    with pytest.raises(drkit.InputError) as save_error:
        plot.save(plot.embedding(pca[0]), tmp_path / name)
    assert str(check_error.value) == str(save_error.value)
    assert not list(tmp_path.iterdir())


def test_failed_save_keeps_existing_file(pca, tmp_path):
    path = tmp_path / "figure.png"
    path.write_bytes(b"old")
    figure = plot.embedding(pca[0])
    figure.text(0, 0, r"$\frac$")
    with pytest.raises(ValueError, match="frac"):
        plot.save(figure, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_plotting_needs_no_display_or_pyplot_and_keeps_rcparams(tmp_path):
    script = """
import os, sys
for name in ("MPLBACKEND", "DISPLAY", "WAYLAND_DISPLAY"):
    os.environ.pop(name, None)
import matplotlib
initial_params = dict(dict.items(matplotlib.rcParams))
from drkit import plot
figure = plot.embedding([[0, 1, 2], [2, 0, 1]], ["a", "b"], ids=[1, 2])
plot.save(figure, "figure.png")
assert figure._repr_png_().startswith(b"\\x89PNG")
assert dict(dict.items(matplotlib.rcParams)) == initial_params
assert "matplotlib.pyplot" not in sys.modules
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()


def test_figure_with_annotations_is_picklable(pca):
    figure = pickle.loads(pickle.dumps(plot.embedding(pca[0][:3], ids=["x", "y", "z"])))
    assert {"x", "y", "z"} <= set(get_svg_texts(figure))


@pytest.mark.parametrize(
    "draw",
    [
        lambda s, i: plot.embedding(s, MARKUP_NAMES),
        lambda s, i: plot.embedding(s[:, :1], MARKUP_NAMES),
        lambda s, i: plot.embedding(s, ids=MARKUP_NAMES),
        lambda s, i: plot.embedding(
            s, s[:, 0], color_name=MARKUP_NAMES[1], title=f"{MARKUP_NAMES[0]}\n{MARKUP_NAMES[2]}"
        ),
        lambda s, i: plot.grid(dict.fromkeys(MARKUP_NAMES, s)),
        lambda s, i: plot.loadings(i),
        lambda s, i: plot.biplot(s, i),
    ],
)
def test_user_text_is_rendered_literally(pca, draw):
    info = dataclasses.replace(pca[1], feature_names=(*MARKUP_NAMES, "bell\a", "two\nlines"))
    assert set(MARKUP_NAMES) <= set(get_svg_texts(draw(pca[0][:3], info)))


@pytest.fixture
def only_bundled_fonts(monkeypatch):
    manager, bundled = font_manager.fontManager, matplotlib.get_data_path()
    listed = [font for font in manager.ttflist if Path(font.fname).is_relative_to(bundled)]
    monkeypatch.setattr(manager, "ttflist", listed)
    monkeypatch.setattr(font_manager, "findSystemFonts", list)


@pytest.fixture
def cat_font(tmp_path):
    """A font with the Chinese character for "cat", drawn as a triangle."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "cat": pen.glyph()}
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, "猫lp"), "cat"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Cat Sans", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path := str(tmp_path / "cat.ttf"))
    return path


@pytest.mark.usefixtures("only_bundled_fonts")
@pytest.mark.filterwarnings("error")  # matplotlib warns of each glyph that it lacks.
@pytest.mark.parametrize("listed", [True, False], ids=["listed", "installed since"])
def test_installed_font_supplies_cjk_characters(cat_font, listed, monkeypatch):
    if listed:
        font_manager.fontManager.addfont(cat_font)
    else:
        monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [cat_font])
    figure = plot.embedding(np.eye(2), ["猫", "dog"], ids=["猫", "b"], title="猫")
    assert [text.get_text() for text in get_visible_texts(figure)].count("猫") == 3


@pytest.mark.usefixtures("only_bundled_fonts")
def test_missing_glyph_warning_suggests_font():
    with pytest.warns(drkit.DrkitWarning, match="Noto Sans CJK"):
        plot.embedding(np.eye(2), ["猫", "dog"])
