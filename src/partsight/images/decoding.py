"""From an image file to its pixels, whole or not at all, whatever the host program has told Pillow."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from partsight.errors import ImageError
from partsight.images.flips import exif_flip

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 2_000_000_000
MAX_PREVIEWS = 32

# Image.open would try every format that Pillow knows, and warn of a bomb well below real cameras' sizes.
_READERS: dict[tuple[bytes, ...], type[ImageFile]] = {
    (b"\xff\xd8\xff",): JpegImageFile,
    (b"\x89PNG",): PngImageFile,
    (b"BM",): BmpImageFile,
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): TiffImageFile,
    (b"RIFF",): WebPImageFile,
}
_Tag = ExifTags.Base
_MP_ENTRIES = 0xB002  # the list of pictures in a multi-picture JPEG


class Decoded(NamedTuple):
    pixels: np.ndarray  # as `pixels_of` gives them
    size: tuple[int, int]  # upright width and height, of the whole image
    orientation: int  # EXIF's, which has been applied


class _WholeFile(io.BufferedReader):
    """Fails at a read past its end, which Pillow overlooks once anyone sets LOAD_TRUNCATED_IMAGES."""

    strict = False

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if self.strict and size and not data:
            raise OSError("the data ends early")
        return data


def decode(file: IO[bytes], name: str, least_side: int | None = None) -> Decoded:
    """With `least_side`, an 8-bit picture is reduced as far as that allows. All of it is still read."""
    whole = _WholeFile(file)  # type: ignore[arg-type]
    try:
        with _failing_as(name):
            image = _open(whole, name)
            if getattr(image, "is_animated", False) or "mp" in image.info:
                _refuse_several_pictures(image, name)
                image = _open(whole, name)  # at its first page again
            if _has_deep_colour(image):
                pixels = _deep_colour(image, whole)
                return Decoded(
                    pixels, (pixels.shape[1], pixels.shape[0]), _orientation(image, in_header=True)
                )
            width, height = image.size
            reduced = least_side and image.draft(None, (least_side, least_side))
            # Pillow turns a TIFF while it loads it, and then forgets that it did.
            applied = _orientation(image) if isinstance(image, TiffImageFile) else None
            _load(image, whole)
            orientation = applied or _orientation(image)
            if least_side and not reduced and image.mode in ("L", "RGB"):
                return _reduced(image, least_side, orientation)
            if not reduced:
                pixels = pixels_of(image, name)
                return Decoded(pixels, (pixels.shape[1], pixels.shape[0]), orientation)
            # The last row and column of a reduced JPEG may stand for less than the others.
            pixels = pixels_of(image.resize(image.size, Image.Resampling.BILINEAR, box=reduced[1]), name)
            return Decoded(pixels, (height, width) if orientation > 4 else (width, height), orientation)
    finally:
        whole.detach()  # the file is the caller's to close


def _reduced(image: Image.Image, least_side: int, orientation: int) -> Decoded:
    """By up to 8, as a JPEG is, before the copy to NumPy that takes longer than decoding a BMP."""
    factor = min(8, max(1, min(image.size) // least_side))
    small = image.reduce(factor)
    if image.width % factor or image.height % factor:
        whole = (0, 0, image.width / factor, image.height / factor)
        small = small.resize(small.size, Image.Resampling.BILINEAR, box=whole)
    remaining = exif_flip(_orientation(image))
    size = (image.height, image.width) if remaining.transpose else image.size
    return Decoded(remaining.image(np.asarray(small)), size, orientation)


def holds_deep_colour(file: IO[bytes], name: str) -> bool:
    """Whether the header promises colour of more than 8 bits, of which Pillow keeps only the high byte."""
    with _failing_as(name):
        return _has_deep_colour(_open(file, name))


def software_of(file: IO[bytes], name: str) -> str:
    """The program that the header's EXIF names, or nothing."""
    with _failing_as(name):
        return str(_header_exif(_open(file, name)).get(_Tag.Software, ""))


def pixels_of(image: Image.Image, name: str) -> np.ndarray:
    """Upright uint8 or uint16 pixels of shape (H, W) or (H, W, 3). Transparency is dropped."""
    check_size(image.width, image.height, name)
    if image.mode == "F":
        raise ImageError(f"{name}: floating-point pixels have no known range. Save it with 8 or 16 bits.")
    with _failing_as(name):
        image.load()
        if image.mode.startswith("I"):
            pixels = _as_uint16(np.asarray(image), name)
        elif image.mode in ("L", "RGB"):
            pixels = np.asarray(image)
        else:
            # Pillow warns when a palette with transparency goes straight to RGB.
            pixels = np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))
        return exif_flip(_orientation(image)).image(pixels)


def check_size(width: int, height: int, name: str) -> None:
    if not width or not height:
        raise ImageError(f"{name}: an image of {width}x{height} has no pixels. Check where it came from.")
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Scale it down or cut it into tiles."
        )


@contextmanager
def _failing_as(name: str) -> Iterator[None]:
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError as error:  # Pillow lets nobody past its limit for WebP
        raise ImageError(
            f"{name}: too many pixels for its format. Scale it down or save it as PNG."
        ) from error
    except Exception as error:  # decoders meet damage with nearly every built-in exception
        raise ImageError(
            f"{name}: the image is damaged, cut short or of an unusual kind ({error}). Copy or save it again."
        ) from error


def _open(file: IO[bytes], name: str) -> ImageFile:
    """Read the header, and refuse there what is past the limits."""
    size = file.seek(0, io.SEEK_END)
    if size > MAX_FILE_BYTES:
        raise ImageError(
            f"{name}: {size:,} bytes is over the limit of {MAX_FILE_BYTES // 10**9} GB for an image. "
            "Scale it down or cut it into tiles."
        )
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    for signatures, reader in _READERS.items():
        if start.startswith(signatures):
            image = reader(file)
            check_size(image.width, image.height, name)
            return image
    found = f"it starts with {start!r}" if start else "it is empty"
    raise ImageError(f"{name}: not a JPEG, PNG, BMP, TIFF or WebP image ({found}). Save it as one of these.")


def _refuse_several_pictures(image: ImageFile, name: str) -> None:
    """Reading the first alone would pass the others unseen."""
    if isinstance(image, JpegImageFile):
        several = _has_several_views(image, name)
    else:
        several = not (isinstance(image, TiffImageFile) and _has_only_previews(image))
    if several:
        raise ImageError(f"{name}: it holds several pages or frames. Save each as a file of its own.")


def _has_only_previews(image: TiffImageFile) -> bool:
    """Whether each later page is smaller, and either marked as a preview or at most half the size."""
    width, height = image.size
    for page in range(1, MAX_PREVIEWS + 2):
        try:
            image.seek(page)
        except EOFError:
            return True
        marked = image.tag_v2.get(_Tag.NewSubfileType, 0) & 1 and image.width * image.height < width * height
        if not marked and (2 * image.width > width + 1 or 2 * image.height > height + 1):
            break
    return False


def _has_several_views(image: JpegImageFile, name: str) -> bool:
    """A phone's JPEG holds previews and depth maps in the same way, and they are no views of their own."""
    try:
        entries = (image._getmp() or {})[_MP_ENTRIES]
    except (SyntaxError, KeyError, TypeError, IndexError, ValueError, struct.error):
        return False  # an editor has left a stale index behind
    kinds = [entry["Attribute"]["MPType"] for entry in entries[1:]]
    is_mpo = name.lower().endswith(".mpo")
    return any(kind.startswith("Multi-Frame") or (is_mpo and "Thumbnail" not in kind) for kind in kinds)


def _load(image: ImageFile, file: _WholeFile) -> None:
    if isinstance(image, TiffImageFile):
        tags = image.tag_v2
        if tags.get(_Tag.PhotometricInterpretation) == 0 and image.mode.startswith("I"):
            raise OSError("a deep TIFF in which zero is white")
        # With its memory in place a TIFF skips Pillow's own bomb warning.
        image.im = Image.new(image.mode, (tags[_Tag.ImageWidth], tags[_Tag.ImageLength]), None).im
    file.strict = True
    image.load()
    file.strict = False
    if isinstance(image, JpegImageFile) and _closed_early(image, file):
        raise OSError("its last rows are missing")


def _closed_early(image: JpegImageFile, file: _WholeFile) -> bool:
    """Whether the end marker comes before the last row, as when a camera's link drops part of a frame.

    The decoder fills what is missing with mid-grey and says nothing. Extra bytes put before the marker
    are then drawn, whereas after a whole picture they are passed over.
    """
    if image.getpixel((image.width - 1, image.height - 1)) not in (128, (128, 128, 128)):
        return False
    file.seek(0)
    data, marker, _ = file.read().rpartition(b"\xff\xd9")
    if not marker:
        return False
    plain, padded = (JpegImageFile(io.BytesIO(data + extra + marker)) for extra in (b"", b"\xaa" * 1024))
    return plain.tobytes() != padded.tobytes()


def _has_deep_colour(image: ImageFile) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImageFile):
        return max(image.tag_v2[_Tag.BitsPerSample]) > 8
    return isinstance(image, PngImageFile) and ";16" in str(image.tile[0][3])


def _deep_colour(image: ImageFile, file: _WholeFile) -> np.ndarray:
    if isinstance(image, TiffImageFile) and image.tag_v2.get(_Tag.PlanarConfiguration) == 2:
        raise OSError("a 16-bit TIFF with its colours in separate planes")  # OpenCV would scramble them
    file.seek(0)
    # OpenCV turns the picture upright itself.
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise OSError("its pixels cannot be decoded")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _as_uint16(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.dtype.kind == "i" and (pixels.min() < 0 or pixels.max() > 65535):
        raise ImageError(
            f"{name}: its values run from {pixels.min()} to {pixels.max()}, outside 0 to 65535. "
            "Save it with 8 or 16 bits, unsigned."
        )
    return pixels.astype(np.uint16, copy=False)


def _header_exif(image: Image.Image) -> Image.Exif:
    # A PNG's own getexif would decode all of it, in search of EXIF behind the pixels.
    return Image.Image.getexif(image)


def _orientation(image: Image.Image, *, in_header: bool = False) -> int:
    # Viewers and labelling tools show a picture with broken EXIF as it is stored.
    with suppress(SyntaxError, ValueError, struct.error):
        orientation = (_header_exif(image) if in_header else image.getexif()).get(_Tag.Orientation, 1)
        if orientation in range(1, 9):
            return int(orientation)
    return 1
