"""The measures behind the papers' experiments."""
