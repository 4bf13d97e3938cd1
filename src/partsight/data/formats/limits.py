"""Limits on label sets, all far above real use. Past them, reading stops at once."""

MIB = 1 << 20

MAX_DOCUMENT_BYTES = 1024 * MIB  # JSON and XML; COCO's own training file is under half of this
MAX_TEXT_BYTES = 64 * MIB
MAX_YAML_BYTES = 1 * MIB
MAX_OBJECTS = 100_000  # in one image
MAX_NAME_LENGTH = 200  # of a class
MAX_NUMBER = 1e12  # leaves room for the area of any image, and none for overflow
MAX_NAMESAKES = 100  # images of one name, among which nothing in a label's path chooses
