"""Which scenes and segments are alike."""
