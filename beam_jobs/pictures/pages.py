"""Self-contained HTML pages."""

import base64
import io

import jinja2
import PIL.Image

from beam_jobs.storage import files
from sr_engine.arrays import Bytes

_LARGEST_SIDE = 4096


def write_page(template: str, location: files.Location, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("beam_jobs.pictures"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["inline"] = inline
    files.write(
        files.absolute(location), environment.get_template(template).render(values).encode()
    )


def inline(picture: Bytes | bytes) -> str:
    """A data URL for RGB or RGBA pixels, or a JPEG file. Up to 2 megapixels are kept exactly."""
    if isinstance(picture, bytes):
        return f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}"
    image, file = PIL.Image.fromarray(picture), io.BytesIO()
    image.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    image.save(file, "WEBP", lossless=image.width * image.height <= 2_000_000, quality=92, method=0)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
