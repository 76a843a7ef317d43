"""The ways to enlarge a photo."""
