"""The super-resolution engine: arrays in, arrays out."""
