"""Enlarging from the input's own smaller scale: Ružić, Luong, Pižurica and Philips 2011."""
