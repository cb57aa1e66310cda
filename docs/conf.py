"""Sphinx configuration: `sphinx-build docs build/site`."""

import drkit

project = "drkit"
html_title = "drkit"
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "py:obj"

napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False
suppress_warnings = ["ref.python"]  # Sphinx reads the names in an array shape as types.
autodoc_typehints = "none"  # The docstrings give the types, with their shapes.
autodoc_member_order = "bysource"
# pydantic and scikit-learn generate these.
_UNDOCUMENTED = [
    "model_config",
    *(f"set_{name}_request" for name in ("fit", "score", "partial_fit")),
]
autodoc_default_options = {"members": True, "exclude-members": ",".join(_UNDOCUMENTED)}

# autodoc lists only the names that a lazy package has already loaded.
for package in drkit, drkit.numerics, drkit.plot:
    vars(package).update({name: getattr(package, name) for name in package.__all__})
