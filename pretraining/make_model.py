"""Makes a Midad model of pipelines/crnn-cascade.json from train.py's two networks.

The arguments after `--` go to `midad train`, which fits the language models and the calibration, and leaves the
networks as they are:

    make_model.py WEIGHTS -o auto-line.midad -- TEXT... --val LINES
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "pipelines/crnn-cascade.json"


def write_model(output: Path, document: dict[str, Any], state: dict[str, Any], source_name: str) -> None:
    """Writes a model in which only the stage `network` has a state. The arrays in `state` are stored as FP16."""
    tensors: dict[str, NDArray[np.float16]] = {}

    def store_tensor(array: NDArray[np.floating]) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = np.ascontiguousarray(array, np.float16)
        if not np.isfinite(tensors[name]).all():
            sys.exit(f"a tensor of shape {array.shape} is not finite in FP16")
        return {"$tensor": name}

    stages = {"network": {"use": find_network_stage(document)["use"], "with": {}, "state": state}}
    model = {"midad_format": 1, "pipeline": document, "stages": stages, "history": [{"pipeline": source_name}]}
    save_file(tensors, output, {key: json.dumps(value, default=store_tensor) for key, value in model.items()})


def find_network_stage(document: dict[str, Any]) -> dict[str, Any]:
    return next(stage for stage in document["stages"] if isinstance(stage, dict) and stage.get("id") == "network")


def write_networks(weights_directory: Path, threshold: float, output: Path) -> None:
    networks = json.loads((weights_directory / "networks.json").read_text(encoding="utf-8"))
    document = json.loads(SOURCE.read_text(encoding="utf-8"))
    find_network_stage(document)["with"] |= {"layers": networks["large"], "small_layers": networks["small"]}
    # With "ltr", each line has the base direction of most of its letters.
    small, large = (
        {"direction": "ltr", "weights": load_file(weights_directory / f"{size}.safetensors")}
        for size in ("small", "large")
    )
    state = large | {"alphabet": list(networks["alphabet"]), "small": small, "threshold": threshold}
    write_model(output, document, state, SOURCE.stem)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", type=Path, help="directory with networks.json, small.safetensors, large.safetensors")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model to write")
    parser.add_argument("--threshold", type=float, default=0.01, help="the cascade's stored threshold")
    parser.add_argument("--midad", type=Path, default=ROOT / "build/bin/midad", help="the program")
    separator = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, training_arguments = parser.parse_args(sys.argv[1:separator]), sys.argv[separator + 1 :]
    with tempfile.TemporaryDirectory() as directory:
        networks = Path(directory, "networks.midad")
        write_networks(options.weights, options.threshold, networks)
        return subprocess.run([options.midad, "train", networks, "-o", options.output, *training_arguments]).returncode


if __name__ == "__main__":
    sys.exit(main())
