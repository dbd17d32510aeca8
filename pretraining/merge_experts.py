"""Joins a Latin and an Arabic `crnn-lstm` model into one network, in which a gate chooses between them at each frame.

Writes OUTPUT_DIRECTORY/{latin,arabic,auto}.midad, which hold only a network in FP16; `midad train` adds the language
models. The gate is fitted to SHARDs of dump_lines.cpp, which are Arabic if their name starts with `arabic`.
"""

import argparse
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from alphabet import HONORIFIC, HONORIFIC_PLACEHOLDER
from make_model import ROOT, SOURCE, find_network_stage, write_model
from numpy.typing import NDArray
from safetensors import safe_open
from shards import Pixels, read_raw_shard
from sklearn.neural_network import MLPClassifier

Floats = NDArray[np.floating]
PREFIX = "stages.network.state.weights."
FRAME_WIDTH, GATE_UNIT_COUNT = 4, 64
GATE_WINDOW = np.hanning(27)[1:-1]  # Smooths the log-odds over frames.
GATE_SCALE = 5  # An expert's logits fall by this many times the gate's log-odds against it.


@dataclass
class Network:
    layers: list[Any]
    alphabet: list[str]
    weights: dict[str, Floats]

    @classmethod
    def read(cls, path: Path) -> "Network":
        with safe_open(path, "numpy") as file:
            stage = json.loads(file.metadata()["stages"])["network"]
            names = [name for name in file.keys() if name.startswith(PREFIX)]  # noqa: SIM118
            weights = {name.removeprefix(PREFIX): file.get_tensor(name) for name in names}
        alphabet = [symbol.replace(HONORIFIC_PLACEHOLDER, HONORIFIC) for symbol in stage["state"]["alphabet"]]
        return cls(stage["with"]["layers"], alphabet, weights)

    def get_output_rows(self) -> dict[str, Floats]:
        """For each symbol, the last layer's weights and bias relative to those of the blank."""
        index = len(self.layers) - 1
        matrix = np.vstack([self.weights[f"{index}.weights"], self.weights[f"{index}.bias"]]).T
        return dict(zip(self.alphabet, matrix[1:] - matrix[0], strict=True))

    def write(self, path: Path, script: str) -> None:
        document = json.loads(SOURCE.read_text(encoding="utf-8"))
        document["summary"] = (
            f"Reads a line or word in {'Arabic or Latin' if script == 'auto' else script.title()} script."
        )
        del document["vars"]["effort"]
        document["vars"]["script"] = script
        settings: dict[str, Any] = {
            "height": "$height",
            "direction": "$direction",
            "epochs": "$epochs",
            "layers": self.layers,
        }
        settings["learning_rate"] = 0.002
        if script == "auto":
            # Fine-tuning on one script must change neither the gate nor the other script's statistics and outputs.
            settings |= {"learning_rate": 0.0005, "freeze_batch_norm": True, "frozen_layers": [1, 2]}
            settings["frozen_classes"] = len(self.alphabet) + 1
        find_network_stage(document).update({"use": "ctc_network", "with": settings})
        state = {"alphabet": self.alphabet, "direction": "rtl" if script == "arabic" else "ltr"}
        write_model(path, document, state | {"weights": self.weights}, "crnn-lstm")


def open_encoder(midad: Path, model: Path) -> onnxruntime.InferenceSession:
    """The model's ONNX export, with the input of its last layer as the output."""
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run([midad, "export", model, "--format=onnx", "-o", f"{directory}/model.onnx"], check=True)
        exported = onnx.load(f"{directory}/model.onnx")
    last_product = [node for node in exported.graph.node if node.op_type == "MatMul"][-1]
    exported.graph.output.append(onnx.ValueInfoProto(name=last_product.input[0]))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported.SerializeToString(), options)


def read_lines(shard_paths: list[Path]) -> list[tuple[Pixels, bool]]:
    """(pixels, is_arabic) of the lines that have letters of only one script, cut to whole frames."""
    lines = []
    for path in shard_paths:
        shard, is_arabic = read_raw_shard(path), path.name.startswith("arabic")
        for pixels, label in zip(shard.split_lines(), shard.labels, strict=True):
            if len(pixels) and not (is_arabic and re.search("[A-Za-z]", label)):
                lines.append((pixels[: len(pixels) // FRAME_WIDTH * FRAME_WIDTH], is_arabic))
    return lines


def fit_gate(encoders: list[onnxruntime.InferenceSession], lines: list[tuple[Pixels, bool]]) -> MLPClassifier:
    """Learns the script of a frame, above all where an expert emits a symbol. A third of the samples join lines."""
    random, features, targets = np.random.default_rng(1), [], []
    for _ in range(len(lines) * 2 // 3):
        parts = [lines[index] for index in random.integers(len(lines), size=random.choice([1, 1, 1, 1, 2, 3]))]
        image = np.concatenate([pixels for pixels, _ in parts]).T[None, None] / np.float32(255)
        is_arabic = np.concatenate([np.full(len(pixels) // FRAME_WIDTH, flag) for pixels, flag in parts])
        outputs = [encoder.run(None, {"lines": image}) for encoder in encoders]
        emits = np.min([scores[0, :, 0] for scores, _ in outputs], axis=0) < np.log(0.9)
        is_sampled = random.random(len(emits)) < np.where(emits, 0.4, 0.15)
        features.append(np.hstack([hidden.reshape(len(emits), -1) for _, hidden in outputs])[is_sampled])
        targets.append(is_arabic[is_sampled])
    gate = MLPClassifier([GATE_UNIT_COUNT], alpha=0.01, max_iter=8, early_stopping=True, random_state=1)
    gate.fit(np.concatenate(features), np.concatenate(targets))
    print(f"The gate is right on {gate.best_validation_score_:.2%} of its held-out frames.")
    return gate


def merge_networks(latin: Network, arabic: Network, gate: MLPClassifier) -> Network:
    """A symbol's logit is the larger of the experts' gated logits, computed as max(a, b) = a + relu(b - a)."""
    weights = {
        f"0.{branch}.{name}": tensor
        for branch, expert in enumerate([latin, arabic])
        for name, tensor in expert.weights.items()
        if not name.startswith(f"{len(expert.layers) - 1}.")
    }

    def add_linear(prefix: str, rows: Floats) -> dict[str, Any]:
        weights[f"{prefix}.weights"], weights[f"{prefix}.bias"] = rows[:, :-1].T, rows[:, -1]
        return {"type": "linear", "units": len(rows)}

    hidden, log_odds = (np.vstack(pair).T for pair in zip(gate.coefs_, gate.intercepts_, strict=True))
    penalties = np.outer(GATE_WINDOW / GATE_WINDOW.sum(), [GATE_SCALE, -GATE_SCALE])
    weights |= {"1.1.3.weights": penalties[:, None, None], "1.1.3.bias": np.zeros(2)}
    smoothing = {"type": "conv", "filters": 2, "size": [1, len(GATE_WINDOW)]}
    gate_layers = [add_linear("1.1.0", hidden), "relu", add_linear("1.1.2", log_odds), smoothing, "relu"]

    # The next layer's input is both experts' features, then the penalties of the Latin and the Arabic expert.
    candidates: dict[str, list[Floats]] = {}
    for branch, expert in enumerate([latin, arabic]):
        for symbol, row in expert.get_output_rows().items():
            features = np.kron(np.eye(2)[branch], row[:-1])
            candidates.setdefault(symbol, []).append(np.concatenate([features, -np.eye(2)[branch], row[-1:]]))
    alphabet = sorted(candidates)
    is_shared = np.array([len(candidates[symbol]) == 2 for symbol in alphabet])
    first, last = (np.array([candidates[symbol][index] for symbol in alphabet]) for index in (0, -1))
    logit_branches = [[add_linear("2.0.0", first)], [add_linear("2.1.0", (last - first)[is_shared]), "relu"]]
    identity = np.eye(len(alphabet))
    add_linear("3", np.pad(np.hstack([identity, identity[:, is_shared]]), ((1, 0), (0, 1))))

    branches = [[latin.layers[:-1], arabic.layers[:-1]], [[], gate_layers], logit_branches]
    return Network([*({"type": "branches", "branches": lists} for lists in branches), "linear"], alphabet, weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("latin_model", "arabic_model", "output_directory"):
        parser.add_argument(name, type=Path)
    parser.add_argument("shards", type=Path, nargs="+", metavar="SHARD")
    parser.add_argument("--midad", type=Path, default=ROOT / "build/bin/midad", help="the program")
    options = parser.parse_args()
    models = [options.latin_model, options.arabic_model]
    latin, arabic = map(Network.read, models)
    gate = fit_gate([open_encoder(options.midad, model) for model in models], read_lines(options.shards))
    for script, network in {"latin": latin, "arabic": arabic, "auto": merge_networks(latin, arabic, gate)}.items():
        network.write(options.output_directory / f"{script}.midad", script)


if __name__ == "__main__":
    main()
