"""Edited and damaged copies of the bundled photos, each with its right answer."""

import io

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from beam_jobs import api
from sr_engine.imaging.decode import decode
from tests.photos import encoded, photo

LANCZOS = PIL.Image.Resampling.LANCZOS


def opened(name):
    return PIL.Image.fromarray(photo(name))


def lettered(image, text, place=(0.5, 0.85), colour="white"):
    image, font = image.copy(), ImageFont.load_default(image.width // 12)
    ImageDraw.Draw(image).text(np.multiply(place, image.size).tolist(), text, colour, font, "mm")
    return image


def vignetted(image):
    y, x = np.mgrid[-1 : 1 : image.height * 1j, -1 : 1 : image.width * 1j]
    return PIL.Image.fromarray(np.uint8(np.rint(image * (1 - 0.25 * (x * x + y * y))[..., None])))


def shaded(image):
    """Under a blue gradient, as banners are."""
    veil = 0.5 * np.linspace(0, 1, image.height)[:, None, None] ** 2
    return PIL.Image.fromarray(np.uint8(np.rint(image * (1 - veil) + veil * (20, 20, 160))))


def as_jpeg(image, quality):
    return PIL.Image.open(io.BytesIO(encoded(image, "JPEG", quality=quality))).convert("RGB")


def blown_up(zoom, quality):
    """The damage of a trip through a smaller JPEG."""

    def damage(small):
        smaller = small.resize([round(side / zoom) for side in small.size], LANCZOS)
        return as_jpeg(smaller, quality).resize(small.size, PIL.Image.Resampling.BILINEAR)

    return damage


EDITS = {
    "plain": lambda p: p,
    "tenth": lambda p: p.crop((203, 101, 395, 229)),
    "strip": lambda p: p.crop((0, 120, p.width, 220)),
    "mirrored": ImageOps.mirror,
    "turned": lambda p: p.transpose(PIL.Image.Transpose.ROTATE_270),
    "squashed": lambda p: p.resize((400, 400), LANCZOS),
    "padded": lambda p: ImageOps.expand(p, (0, 100), "white"),
    "graded": lambda p: ImageEnhance.Color(p).enhance(0.6).point(lambda v: 255 * (v / 255) ** 0.8),
    "sepia": lambda p: ImageOps.colorize(
        p.convert("L"), (40, 20, 0), (255, 240, 210), (150, 115, 75)
    ),
    "monochrome": lambda p: p.convert("L").convert("RGB"),
    "vignetted": vignetted,
}
DAMAGE = {
    "sharpened": lambda p: p.filter(ImageFilter.UnsharpMask(1, 180, 0)),
    "resaved": lambda p: as_jpeg(as_jpeg(p, 65), 45),
    "dithered": lambda p: p.quantize(palette=p.quantize(64)),
    "blown up": lambda p: p.resize((75, 50), LANCZOS).resize(p.size, PIL.Image.Resampling.BICUBIC),
    "noisy": lambda p: PIL.Image.fromarray(
        np.uint8(np.clip(p + np.random.default_rng(0).normal(0.5, 5, np.shape(p)), 0, 255))
    ),
}


def web_copy(truth, scale=4, damage=lambda p: p, kind="JPEG", quality=85):
    """The bytes of its file."""
    small = damage(truth.resize((truth.width // scale, truth.height // scale), LANCZOS))
    return encoded(small, "GIF" if small.mode == "P" else kind, quality=quality)


SOURCES = {"original": "original", "other crop": "view", "view": "view"}  # and the kind of match


def reference_of(source, photo, margin=24):
    """The photo, or all but its top and left. A view is also turned, so that its pixels differ."""
    if source == "view":
        photo = photo.rotate(1.5, PIL.Image.Resampling.BICUBIC)
    return photo if source == "original" else photo.crop((margin, margin, *photo.size))


def restored(data, original, folder, **settings):
    """A copy's enlargement from a photo that is named as its reference."""
    original.save(path := folder / "original.png", compress_level=1)
    return api.enlarge(
        decode(data), api.Settings(**settings), references=[api.NamedPhoto.read(path)]
    )


def decibels(result, truth, where=...):
    return 10 * np.log10(255**2 / (np.mean((np.float64(result) - truth)[where] ** 2) + 1e-6))
