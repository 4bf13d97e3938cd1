"""Errors that the user can put right. Each message names the file, the value and the remedy."""


class PartsightError(Exception):
    """Bad input or usage. The command line prints the message and exits with status 2."""


class ImageError(PartsightError):
    """An image cannot be read whole."""


class DatasetError(PartsightError):
    """Labels or detections are missing, damaged or ambiguous."""


class ModelError(PartsightError):
    """A model folder, checkpoint or weights file cannot be opened or written."""


class RulesError(PartsightError):
    """A rules file cannot be read, or does not fit the model."""


class TrainingError(PartsightError):
    """Training cannot start, or cannot go on."""
