"""Scores as odds, which is how a score is held against its threshold."""

import numpy as np

LAST_DIGIT = 1e-6  # of a score as it is written


def odds(scores: np.ndarray | float) -> np.ndarray:
    scores = np.clip(scores, LAST_DIGIT, 1 - LAST_DIGIT)
    return scores / (1 - scores)


def scaled(scores: np.ndarray | float, factor: np.ndarray | float) -> np.ndarray:
    """The scores whose odds are so many times theirs."""
    chances = odds(scores) * factor
    return chances / (1 + chances)
