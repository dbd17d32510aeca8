"""Builds CTC score frames for the decoder tests."""

import itertools
import math
from collections import defaultdict

import numpy as np


def make_frame_levels(text, alphabet, competitors=(), peak=200):
    """Returns probe.scores input that decodes to `text`. A competitor is (index, letter, logit margin over `text`)."""
    levels = np.zeros((2 * len(text) + 1, len(alphabet) + 1), int)
    levels[::2, 0] = peak
    for index, letter in enumerate(text):
        levels[2 * index + 1, 1 + alphabet.index(letter)] = peak
    for index, letter, logit_margin in competitors:
        levels[2 * index + 1, 1 + alphabet.index(letter)] = peak + 16 * logit_margin
    return levels


def compute_text_probabilities(levels, alphabet):
    """Returns the probability of each text, in visual order."""
    frames = np.exp(np.array(levels) / 16)
    frames /= frames.sum(axis=1, keepdims=True)
    totals = defaultdict(float)
    for path in itertools.product(range(len(alphabet) + 1), repeat=len(frames)):
        text = "".join(alphabet[label - 1] for label, _ in itertools.groupby(path) if label)
        totals[text] += math.prod(frame[label] for frame, label in zip(frames, path, strict=True))
    return totals
