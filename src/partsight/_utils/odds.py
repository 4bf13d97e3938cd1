"""Scores as odds, which is how a score is held against its threshold."""

import numpy as np

LAST_DIGIT = 1e-6  # of a score as it is written


def odds(scores: np.ndarray) -> np.ndarray:
    scores = scores.clip(LAST_DIGIT, 1 - LAST_DIGIT)
    return scores / (1 - scores)
