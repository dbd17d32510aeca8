"""Stores short lines of dump_lines.cpp's shards in a model, which mixes them into each later fine-tuning.

The shards' labels must be in logical order. The class ReplayLines describes the stored form.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from alphabet import make_target
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from shards import Pixels, read_raw_shard

MIN_WIDTH, MAX_WIDTH = 100, 400
MIN_COLUMNS_PER_SYMBOL = 8  # CTC needs up to two frames of 4 columns for a symbol.


def select_lines(shard_path: Path, alphabet: set[str], count: int) -> list[tuple[Pixels, str]]:
    """Skips labels without letters, whose base direction would depend on the fine-tuning data."""
    shard = read_raw_shard(shard_path)
    lines = zip(shard.split_lines(), map(make_target, shard.labels), strict=True)
    return [
        (pixels, label)
        for pixels, label in lines
        if max(MIN_WIDTH, MIN_COLUMNS_PER_SYMBOL * len(label)) <= len(pixels) <= MAX_WIDTH
        and set(label) <= alphabet
        and any(map(str.isalpha, label))
    ][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="changed in place")
    parser.add_argument("shards", type=Path, nargs="+", metavar="SHARD")
    parser.add_argument("--count", type=int, default=80, help="lines from each shard")
    options = parser.parse_args()
    with safe_open(options.model, "numpy") as file:
        metadata = file.metadata()
    stages, tensors = json.loads(metadata["stages"]), load_file(options.model)
    state = stages["network"]["state"]
    lines = [line for path in options.shards for line in select_lines(path, set(state["alphabet"]), options.count)]
    levels = np.rint((255 - np.concatenate([pixels for pixels, _ in lines])) / 17).astype(np.uint8)
    arrays = {
        "pixels": levels[:, ::2] | levels[:, 1::2] << 4,
        "widths": np.array([len(pixels) for pixels, _ in lines], np.int32),
    }
    state["replay"] = {"labels": [label for _, label in lines]}
    for key, array in arrays.items():
        name = f"stages.network.state.replay.{key}"
        tensors[name], state["replay"][key] = array, {"$tensor": name}
    save_file(tensors, options.model, metadata | {"stages": json.dumps(stages, ensure_ascii=False)})
    print(f"Stored {len(lines)} lines.")


if __name__ == "__main__":
    main()
