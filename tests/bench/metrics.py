"""Accuracy metrics that `midad eval` does not report."""

import difflib
import re
import unicodedata
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from rapidfuzz.distance import Levenshtein

FOLDED_CHARACTERS = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹‘’“”„", "0123456789" * 2 + "''" + '"' * 3)


def fold_text(text):
    """Applies the normalisation of `eval --fold`."""
    return " ".join(
        re.sub(
            "[\u0640\u064b-\u0652\u0670\u200c]", "", unicodedata.normalize("NFKC", text).translate(FOLDED_CHARACTERS)
        ).split()
    )


def read_label(image):
    label_file = Path(image).with_suffix(".gt.txt")
    return label_file.read_text("utf-8-sig") if label_file.exists() else label_file.parent.name


def read_layout_labels(layout):
    """Maps each line id of an ALTO or PAGE file to its text."""
    return {
        line.get("ID") or line.get("id"): line.findtext("{*}TextEquiv/{*}Unicode")
        or " ".join(word.get("CONTENT") for word in line.iterfind("{*}String"))
        for line in ElementTree.parse(layout).iterfind(".//{*}TextLine")
    }


def get_labelled_lines(rows):
    """Yields (label, line) for each transcribed line of the rows of `midad run --format jsonl`."""
    for row in rows:
        layout = Path(row["source"]).with_suffix(".xml")
        labels = read_layout_labels(layout) if layout.exists() else {None: read_label(row["source"])}
        for line in row.get("lines", [row]):
            if label := fold_text(labels[line.get("id")]):
                yield label, line


def compute_cer(labelled_lines):
    labels, texts = zip(*((label, fold_text(line.get("text", ""))) for label, line in labelled_lines), strict=True)
    return sum(map(Levenshtein.distance, labels, texts)) / sum(map(len, labels))


def compute_word_accuracy(labels, texts):
    """Ignores case and punctuation."""
    normalized = ([re.sub(r"[\W_]", "", text).lower() for text in strings] for strings in (labels, texts))
    return np.mean([label == text for label, text in zip(*normalized, strict=True)])


def compute_word_f1(labels, texts):
    """Ignores case and order."""
    word_counts = [
        [Counter(fold_text(text).upper().split()) for text in pair] for pair in zip(labels, texts, strict=True)
    ]
    return 2 * sum((a & b).total() for a, b in word_counts) / sum((a + b).total() for a, b in word_counts)


def compute_inkbench_accuracy(labels, texts):
    """Returns the mean over the pages of 1 - CER, on lower-case ASCII letters and digits."""
    pairs = [[re.sub("[^0-9a-z]", "", text.lower()) for text in pair] for pair in zip(labels, texts, strict=True)]
    return 1 - np.mean([Levenshtein.distance(label, text) / len(label) for label, text in pairs if label])


def compute_calibration(labelled_lines):
    """Returns the accuracy of words with confidence >= 0.9, their fraction, and the calibration error over ten bins."""
    confidences, outcomes = [], []
    for label, line in labelled_lines:
        words = line.get("words", [])
        matcher = difflib.SequenceMatcher(None, label.split(), [fold_text(word["text"]) for word in words], False)
        correct_indices = {block.b + offset for block in matcher.get_matching_blocks() for offset in range(block.size)}
        confidences += [word["confidence"] for word in words]
        outcomes += [index in correct_indices for index in range(len(words))]
    confidences, outcomes = np.array(confidences), np.array(outcomes)
    bins = np.minimum(10 * confidences, 9).astype(int)
    error = np.abs(np.bincount(bins, confidences - outcomes)).sum() / len(bins)
    return outcomes[bins == 9].mean(), np.mean(bins == 9), error
