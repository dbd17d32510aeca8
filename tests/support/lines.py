"""Right-to-left lines, and recognisers small enough for tests."""

import numpy as np
import onnx
from bidi.algorithm import get_display

from support.images import render_text, save_image
from support.product import make_stage, write_pipeline

# The built-in font has no Arabic, so each letter is drawn as a Latin capital.
SHAPES = str.maketrans("ابتسلمن", "AOTSLMX")
LAYERS = [
    {"type": "conv", "filters": 16, "size": 4, "stride": 2},
    "batch_norm",
    "relu",
    {"type": "conv", "filters": 32},
    "max_pool",
    "batch_norm",
    "relu",
    {"type": "bilstm", "units": 32},
    {"type": "dropout", "rate": 0.05},
    "linear",
]


def write_arabic_lines(directory, count, seed, letters="ابتسلم"):
    generator = np.random.default_rng(seed)

    def make_word():
        return "".join(generator.choice(list(letters), generator.integers(2, 4)))

    labels = []
    for i in range(count):
        middle = generator.choice([make_word(), str(generator.choice([12, 21, 122, 211])), f"({make_word()})", "ek"])
        labels.append(f"{make_word()} {middle} {make_word()}")
        visual_text = get_display(labels[-1], base_dir="R").translate(SHAPES).replace(" ", "  ")
        save_image(directory / f"{i:03}.png", render_text(visual_text, 24), labels[-1])
    return labels


def write_recognizer(path, layers=LAYERS, decoder="greedy", **settings):
    network = make_stage("ctc_network", height=16, layers=layers, learning_rate=0.01, shortcut=0.2, **settings)
    return write_pipeline(path, make_stage("normalize_line", height=16), "stretch", network, decoder)


def write_pp_ocr_model(path, **fields):
    """Has PP-OCR's interface: three channels in [-1, 1] to probabilities. White is class 1, and black is class 2."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        reader (float[N, 3, 48, W] x) => (float[N, W, 4] y)
        <float[1, 4] slopes = {0, 60, -60, 0}, float[4] offsets = {1, -40, -40, -9}, int64[1] axes = {2}> {
            levels = ReduceMean<axes = [1, 2], keepdims = 0>(x)
            column = Unsqueeze(levels, axes)
            scaled = MatMul(column, slopes)
            logits = Add(scaled, offsets)
            y = Softmax(logits)
        }""")
    onnx.helper.set_model_props(model, fields)
    onnx.save(model, path)
