"""Shared code of the benchmarks: timing, peak memory, network inputs and tables."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from support.images import save_image
from support.product import PROGRAM, make_stage, read_values, write_pipeline

CORE_COUNT = len(os.sched_getaffinity(0))
GREEDY_DECODER = "--set=decoder=greedy"


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_interleaved(functions, round_count):
    """Returns the median result for each key of `functions`. Interleaving spreads changes of machine load evenly."""
    results = [{name: function() for name, function in functions.items()} for _ in range(round_count)]
    return {name: statistics.median(result[name] for result in results) for name in functions}


class MeasuredRun:
    """Runs a command, and records its wall time, peak memory and standard error."""

    def __init__(self, *command, environment=None):
        start = time.perf_counter()
        process = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | (environment or {}),
        )
        self.wall_seconds = time.perf_counter() - start
        assert process.returncode == 0, process.stderr
        self.stderr = process.stderr
        self.peak_megabytes = int(self.stderr.split()[-1]) / 1024


class ProfiledRun(MeasuredRun):
    """Runs midad with --profile. `seconds` excludes process start-up and model loading."""

    def __init__(self, *arguments, **options):
        super().__init__(PROGRAM, *arguments, "--profile", **options)
        self.seconds = float(re.search(r"([\d.]+) s in (?:all|total)", self.stderr)[1])

    def get_item_seconds(self, stage_id):
        return float(re.search(rf"^(?:\S+/)?{re.escape(stage_id)} +\d+ +\S+ +(\S+)", self.stderr, re.M)[1]) / 1e6

    def get_fit_seconds(self, stage_id):
        return float(re.search(rf"^fitting {re.escape(stage_id)} +(\S+)", self.stderr, re.M)[1])


def write_normalized_lines(work_directory, data, height):
    """Returns the lines of `data` as network inputs: a list of arrays, and a directory with the same as images."""
    stage = make_stage("normalize_line", height=height, trim_frame=True)
    pipeline = write_pipeline(work_directory / "normalize.json", stage)
    lines = [np.array(value, np.uint8) for value in read_values(pipeline, data)]
    line_directory = work_directory / f"lines{height}"
    for index, line in enumerate(lines):
        save_image(line_directory / f"{index:05}.png", line)
    return lines, line_directory


def compute_frame_probabilities(model, data):
    """Returns each line's CTC probabilities, from a copy of `model` without its `decoding` include."""

    def remove_decoding(item):
        if isinstance(item.get("stages"), list):
            item["stages"] = [
                entry for entry in item["stages"] if (entry["use"] if isinstance(entry, dict) else entry) != "decoding"
            ]
        return item

    with safe_open(model, "numpy") as file, tempfile.NamedTemporaryFile() as copy:
        metadata = {
            key: json.dumps(json.loads(text, object_hook=remove_decoding)) for key, text in file.metadata().items()
        }
        save_file(load_file(model), copy.name, metadata)
        return [np.exp(value["log_probabilities"]) for value in read_values(copy.name, data)]


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
