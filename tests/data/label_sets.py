"""Small label sets, spelled out as each tool writes them. Images are 160x100 unless told."""

import io
import json
from collections import Counter

import pytest
from PIL import ExifTags, Image

from partsight.data.reading import read_dataset
from partsight.errors import DatasetError

NUT = ("nut", [10, 20, 50, 60])
BOLT = ("bolt", [80, 30, 140, 50])
NUT_ROW = "0 0.1875 0.4 0.25 0.4\n"
BOLT_ROW = "1 0.6875 0.4 0.375 0.2\n"
CLASSES = "nut\nbolt\n"


def encoded(image, format="JPEG", orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    image.save(file, format, exif=exif)
    return file.getvalue()


def photo(size=(160, 100), shade=90, **options):
    return encoded(Image.new("L", size, shade), **options)


PHOTO = photo()


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict | list) else content
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def voc_object(name, box, extra=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    bndbox = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object><name>{name}</name>{extra}<bndbox>{bndbox}</bndbox></object>\n"


def voc(*objects, size=(160, 100), filename="stale.jpg"):
    """Each object is its XML, or a name and a box in whole, continuous pixels."""
    items = (
        each if isinstance(each, str) else voc_object(each[0], [each[1][0] + 1, each[1][1] + 1, *each[1][2:]])
        for each in objects
    )
    sizes = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{filename}</filename>{sizes}\n{''.join(items)}</annotation>"


def coco(images, size=(160, 100)):
    ids = {"nut": 1, "bolt": 2}
    objects = [(key, each) for key, name in enumerate(images) for each in images[name]]
    return {
        "images": [
            {"id": key, "file_name": name, "width": size[0], "height": size[1]}
            for key, name in enumerate(images)
        ],
        "annotations": [
            {"image_id": key, "category_id": ids[name], "bbox": [left, top, right - left, bottom - top]}
            for key, (name, (left, top, right, bottom)) in objects
        ],
        "categories": [{"id": key, "name": name} for name, key in ids.items()],
    }


def labelme(*shapes, **fields):
    rectangles = [
        each
        if isinstance(each, dict)
        else {"label": each[0], "shape_type": "rectangle", "points": [each[1][:2], each[1][2:]]}
        for each in shapes
    ]
    return {"shapes": rectangles, "imagePath": "a.jpg", "imageWidth": 160, "imageHeight": 100, **fields}


def cvat(body):
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("nut", "bolt"))
    size = "<original_size><width>160</width><height>100</height></original_size>"
    return f"<annotations><meta><task><labels>{labels}</labels>{size}</task></meta>\n{body}</annotations>"


def objects(dataset):
    return {
        sample.name: [
            (dataset.classes[label], box)
            for label, box in zip(sample.labels, sample.boxes.round(2).tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def splits(dataset):
    return {sample.name: sample.split for sample in dataset.samples}


def notes(dataset):
    return Counter(note.kind for note in dataset.notes)


def read(root, files, source="", **options):
    return read_dataset(write(root, files) / source, **options)


def refusal(root, files, source="", **options):
    with pytest.raises(DatasetError) as caught:
        read(root, files, source, **options)
    return str(caught.value)
