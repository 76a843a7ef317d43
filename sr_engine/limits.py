"""The largest images that are accepted. docs/files.md lists these limits for users."""

MAX_PHOTO_PIXELS = 160_000_000
"""For library photos and references."""
MAX_INPUT_PIXELS = 16_000_000
MAX_OUTPUT_PIXELS = 64_000_000
MAX_TEXTURE_PIXELS = 32_000_000
"""For results of the texture method, which holds many planes of that size."""

MAX_FRAMES = 500
"""For an input's frames or pages. Each also keeps to the limits above."""
MAX_INPUT_PIXELS_IN_ALL_FRAMES = 64_000_000
MAX_OUTPUT_PIXELS_IN_ALL_FRAMES = 256_000_000
