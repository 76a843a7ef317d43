"""Telling that a picture is a copy of a photo, and how it was framed, toned, damaged and edited."""
