"""Sphinx configuration."""

import sktree

project = "sktree"
author = "the sktree developers"
copyright = f"2027, {author}"
release = sktree.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "literal"
myst_heading_anchors = 2

autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,TransformerMixin,tuple",
    "exclude-members": "get_metadata_routing,set_output",  # they link into scikit-learn's own docs
}
autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(^|[/\\])(?!plot_)\w+\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
}
