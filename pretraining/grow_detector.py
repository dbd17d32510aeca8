"""Converts a trained detector to the layers of pipelines/line-detector.json, as the starting point of a training.

Usage: grow_detector.py TRAINED.midad OUTPUT.midad

The trained layers must be a prefix of the new ones, which may add residual blocks of convolutions and batch norms.
Each block starts near the identity.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

SOURCE = Path(__file__).resolve().parents[1] / "pipelines/line-detector.json"
Weights = dict[str, NDArray[np.floating]]


def read_detector(path: str) -> tuple[int, Weights]:
    """Returns the number of declared layers, and the weights."""
    with safe_open(path, "numpy") as file:
        stage = json.loads(file.metadata()["stages"])["detector"]
        weights = {name: file.get_tensor(item["$tensor"]) for name, item in stage["state"]["weights"].items()}
    return len(stage["with"]["layers"]), weights


def initialize_residual_block(prefix: str, layers: list[Any], channel_count: int) -> Weights:
    random = np.random.default_rng(list(prefix.encode()))
    weights: Weights = {}
    for index, layer in enumerate(layers):
        zeros, ones = np.zeros(channel_count), np.ones(channel_count)
        if layer == "batch_norm":
            gain = ones * (0.1 if index == len(layers) - 1 else 1)
            tensors = {"gain": gain, "bias": zeros, "mean": zeros, "variance": ones}
        elif layer == "relu":
            tensors = {}
        else:
            shape = (3, 3, channel_count, channel_count)
            tensors = {"weights": random.normal(0, (2 / 9 / channel_count) ** 0.5, shape), "bias": zeros}
        weights |= {f"{prefix}.1.{index}.{name}": tensor for name, tensor in tensors.items()}
    return weights


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    old_layer_count, weights = read_detector(sys.argv[1])
    document = json.loads(SOURCE.read_text(encoding="utf-8"))
    layers = document["stages"][0]["with"]["layers"]
    for name in ("weights", "bias"):
        weights[f"{len(layers)}.{name}"] = weights.pop(f"{old_layer_count}.{name}")
    channel_count = weights[f"{len(layers)}.weights"].shape[2]
    for index in range(old_layer_count, len(layers)):
        if layers[index] != "relu":
            weights |= initialize_residual_block(str(index), layers[index]["layers"], channel_count)
    state = {"weights": {name: {"$tensor": name} for name in weights}}
    stages = {"detector": {"use": "line_detector", "with": {}, "state": state}}
    model = {"midad_format": 1, "pipeline": document, "stages": stages, "history": [{"pipeline": SOURCE.stem}]}
    tensors = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in weights.items()}
    save_file(tensors, sys.argv[2], {key: json.dumps(value) for key, value in model.items()})


if __name__ == "__main__":
    main()
