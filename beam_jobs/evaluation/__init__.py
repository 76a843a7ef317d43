"""Scoring the methods on full-size photos."""
