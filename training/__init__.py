"""Rebuilds the weights and vocabularies in `sr_engine/assets`."""
