"""Decoding, encoding, colour and resampling."""
