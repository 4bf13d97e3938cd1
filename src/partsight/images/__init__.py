"""Finding, reading and saving images. Everything downstream sees upright 8-bit RGB."""

import base64
import io
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from partsight._utils.files import atomic_write
from partsight._utils.folders import walk
from partsight.errors import ImageError
from partsight.images.bit_depth import depth_of, to_8_bits
from partsight.images.decoding import (
    check_size,
    decode,
    holds_deep_colour,
    pixels_of,
    software_of,
)

ImageSource = str | os.PathLike | Image.Image | np.ndarray

_FORMATS = {
    ".bmp": "BMP",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},  # full colour resolution keeps thin lines sharp
    "PNG": {"compress_level": 3},
    "WEBP": {"quality": 95},
}
IMAGE_SUFFIXES = frozenset(_FORMATS)
_VIDEOS = (
    ".264 .265 .3g2 .3gp .asf .avi .cine .dav .divx .dv .f4v .flv .h264 .h265 .hevc .m2t .m2ts .m2v .m4v "
    ".mjpeg .mjpg .mkv .mov .mp4 .mpe .mpeg .mpg .mts .mxf .ogv .qt .ts .vob .webm .wmv .y4m"
)
VIDEO_SUFFIXES = frozenset(_VIDEOS.split())
# Photographs that cannot be read are listed too, so that they are reported and not overlooked.
_UNREAD = (
    ".apng .arw .avif .cr2 .cr3 .dib .dng .exr .gif .hdr .heic .heif .hif .j2k .jp2 .jps .jxl .mpo .nef .orf "
    ".pam .pbm .pcx .pef .pfm .pgm .pnm .ppm .psd .raf .raw .rw2 .srw .tga"
)
PICTURE_SUFFIXES = IMAGE_SUFFIXES.union(_UNREAD.split())
PIXELS_DECODED_AT_ONCE = 100_000_000


@dataclass(frozen=True)
class ImageFacts:
    width: int  # upright
    height: int
    bit_depth: int  # 8 for an 8-bit file, or else the least of 10, 12, 14 and 16 that holds its values
    orientation: int = 1  # EXIF's, from 1 (stored upright) to 8


def read_rgb(source: ImageSource, bit_depth: int = 8) -> np.ndarray:
    """The upright picture as a contiguous (H, W, 3) uint8 array.

    `bit_depth` is how many bits of a 16-bit image are in use; an 8-bit image is taken as it is.
    An array that is already in this form is returned, not copied.
    """
    if isinstance(source, np.ndarray):
        name = "the array"
        pixels = _from_array(source, name)
    elif isinstance(source, Image.Image):
        name = os.fsdecode(getattr(source, "filename", "")) or "the PIL image"
        pixels = _from_pillow(source, name)
    elif isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        with _opened(name) as file:
            pixels = decode(file, name).pixels
    else:
        raise ImageError(f"Expected a path, a PIL image or a NumPy array, not {type(source).__name__}.")
    return _as_rgb(to_8_bits(pixels, bit_depth, name))


def read_content(content: bytes, name: str, bit_depth: int = 8) -> np.ndarray:
    """Like `read_rgb`, for the bytes of a file. `name` is only for messages."""
    return _as_rgb(to_8_bits(decode(io.BytesIO(content), name).pixels, bit_depth, name))


def read_reduced(path: Path, least_side: int, bit_depth: int = 8) -> np.ndarray:
    """Like `read_rgb`, but smaller where that is quicker, down to `least_side` pixels on each side."""
    with _opened(path) as file:
        pixels = decode(file, str(path), least_side).pixels
    return _as_rgb(to_8_bits(pixels, bit_depth, str(path)))


def probe(path: str | Path) -> ImageFacts:
    """Check that a file decodes to its end, and measure it."""
    with _opened(path) as file:
        pixels, (width, height), orientation = decode(file, str(path), least_side=1)
    return ImageFacts(width, height, depth_of(pixels), orientation)


def decoding_threads(pixels: int) -> int:
    """How many images of this size to decode at once. Decoders release the interpreter's lock."""
    return max(1, min(4, PIXELS_DECODED_AT_ONCE // pixels))


def find_images(folder: Path) -> list[Path]:
    """Every image under a folder, sorted. Links are followed; hidden and system files are passed over."""
    return [path for path in walk(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def save_image(path: Path, rgb: np.ndarray, *, software: str | None = None) -> None:
    """Write an image whole or not at all, in the format that its suffix names. `software` goes in EXIF."""
    format = _FORMATS.get(path.suffix.lower())
    if format is None:
        raise ImageError(
            f"{path}: cannot save an image as {path.suffix!r}. Use one of {', '.join(_FORMATS)}."
        )
    options = dict(_SAVE_OPTIONS.get(format, {}))
    if software:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Software] = software
    with atomic_write(path) as draft:
        try:
            Image.fromarray(rgb).save(draft, format, **options)
        except ValueError as error:
            raise ImageError(f"{path}: cannot be saved as {format} ({error}). Use .png.") from error


def jpeg_bytes(rgb: np.ndarray) -> bytes:
    """For a picture inside a page."""
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()


def data_address(rgb: np.ndarray) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_bytes(rgb)).decode()


def written_by_partsight(path: Path) -> bool:
    """Whether the file's header names Partsight as its maker. False for a file that cannot be read."""
    try:
        with _opened(path) as file:
            return software_of(file, str(path)).startswith("Partsight")
    except ImageError:
        return False


def _opened(name: str | Path) -> IO[bytes]:
    path = Path(name)
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # opening a pipe would wait for ever
            raise ImageError(f"{name}: not a file. Give the path of an image.")
        return path.open("rb", buffering=0)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise ImageError(
            f"{name}: cannot be opened ({reason}). Check the path and its permissions."
        ) from error


def _from_array(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind != "u" or array.dtype.itemsize > 2:
        raise ImageError(
            f"{name}: {array.dtype} pixels have no known range. Convert them to uint8 (0 to 255) or uint16."
        )
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
        raise ImageError(
            f"{name}: shape {array.shape} is not one image with its channels last. "
            "Give (height, width) for grey, (height, width, 3) for RGB or (height, width, 4) for RGBA."
        )
    check_size(array.shape[1], array.shape[0], name)
    if array.ndim == 3 and array.shape[2] != 3:
        return array[..., 0] if array.shape[2] == 1 else array[..., :3]
    return array


def _from_pillow(image: Image.Image, name: str) -> np.ndarray:
    """Go back to the image's file where Pillow would lose, or has lost, some of it."""
    if not isinstance(image, ImageFile) or image.format not in _FORMATS.values() or image.tell():
        return pixels_of(image, name)
    drafted = bool(image.decoderconfig) and image.format == "JPEG"
    if image.tile and image.fp and not image.fp.closed and not drafted:  # opened, but not yet decoded
        return decode(image.fp, name).pixels
    pixels = pixels_of(image, name)
    if image.format in ("PNG", "TIFF") and image.filename and Path(name).is_file():
        with _opened(name) as file:
            if holds_deep_colour(file, name):
                deep = decode(file, name).pixels
                if np.array_equal(deep >> 8, pixels):  # or else it has been drawn on since
                    return deep
    return pixels


def _as_rgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return np.require(pixels, requirements=["C_CONTIGUOUS", "WRITEABLE"])
