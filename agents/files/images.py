"""Any common image as an upright PNG or JPEG that every provider takes, without its metadata."""

import math
import re
from io import BytesIO

from PIL import Image, ImageOps, ImageStat

from agents.files.results import Content, Unreadable

FORMATS = ["JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP"]
MAX_MEGAPIXELS = 65  # above a phone's 48 or 64. A larger JPEG is decoded at a fraction of its size, and passes
MAX_SIDE = 2000
MAX_BYTES = 1_000_000  # a request can carry twenty images
_HEIC_HEADER = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)

Image.MAX_IMAGE_PIXELS = None  # checked below, once it is known what has to be decoded


def opened(data: bytes) -> Image.Image | None:
    """Reads the header only."""
    image = _opened_as(FORMATS, data)
    if image or not _HEIC_HEADER.match(data):
        return image
    try:
        from pillow_heif import register_heif_opener
    except ModuleNotFoundError:
        raise Unreadable("needs_heic_extra") from None
    register_heif_opener()
    return _opened_as(["HEIF"], data)


def _opened_as(formats: list[str], data: bytes) -> Image.Image | None:
    try:
        return Image.open(BytesIO(data), formats=formats)
    except OSError:  # also for text that happens to begin like an image, such as "BMI,age"
        return None


def read_image(image: Image.Image) -> Content:
    is_photo = image.format in {"JPEG", "MPO", "HEIF", "AVIF"}
    has_frames = not is_photo and getattr(image, "is_animated", False)  # a photo's others are previews
    if has_frames and image.format == "TIFF":
        raise Unreadable("several_images")
    original_size = image.size
    # In its own proportions, or a JPEG of 4000 by 3000 would be decoded whole only to be halved.
    scale = MAX_SIDE / max(image.size)
    image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    if image.width * image.height > MAX_MEGAPIXELS * 10**6:
        raise Unreadable("too_many_pixels", str(MAX_MEGAPIXELS))
    stored_size = image.size
    ImageOps.exif_transpose(image, in_place=True)
    if image.size != stored_size:  # it lay on its side
        original_size = original_size[::-1]
    image = _as_rgb(image)
    image.thumbnail((MAX_SIDE, MAX_SIDE), Image.Resampling.LANCZOS)
    image.info = {}
    media_type, data = _within_limit(image, is_photo)
    return Content(media_type, image=data, size=image.size, original_size=original_size, is_first_frame=has_frames)


def _within_limit(image: Image.Image, is_photo: bool) -> tuple[str, bytes]:
    """The media type and the data. Shrinks `image` if it must."""
    if not is_photo and len(png := _encoded(image, "PNG")) <= MAX_BYTES:
        return "image/png", png
    while len(jpeg := _encoded(image, "JPEG", quality=85)) > MAX_BYTES:
        image.thumbnail((max(image.size) * 0.85,) * 2, Image.Resampling.LANCZOS)
    return "image/jpeg", jpeg


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode in {"I", "F"}:  # measurements, with no fixed black and white
        raise Unreadable("unsupported")
    if image.mode.startswith("I;16"):  # converting would clip nearly every shade to white
        image = image.convert("I").point(lambda value: value / 257)
    if image.has_transparency_data:
        return _on_backdrop(image if image.mode == "RGBA" else image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _on_backdrop(image: Image.Image) -> Image.Image:
    """Providers differ in what they put behind a transparent image, and a drawing of that colour vanishes."""
    alpha = image.getchannel("A")
    visible = ImageStat.Stat(image.convert("L"), alpha)
    backdrop = Image.new("RGB", image.size, "dimgray" if visible.extrema[0][0] > 200 else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop


def _encoded(image: Image.Image, format: str, **options: int) -> bytes:
    image.save(buffer := BytesIO(), format, **options)
    return buffer.getvalue()
