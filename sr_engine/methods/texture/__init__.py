"""Texture transfer from matching scenes: Sun and Hays 2012, section 4."""
