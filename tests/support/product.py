"""Runs the built program, and reads what it writes."""

import json
import os
import subprocess
from pathlib import Path

from safetensors import safe_open

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MIDAD_BUILD", ROOT / "build"))
SHARED = ROOT.parent / "shared"
PROGRAM = BUILD / "bin/midad"
PROBES = ("--plugin-path", BUILD / "tests/probes.so")
PORTABLE = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX2"}


def run_midad(*arguments, status=0, environment=None, **options):
    """Asserts the exit status: an int, a tuple of ints, or None for either 0 or 1."""
    expected_statuses = (0, 1) if status is None else status if isinstance(status, tuple) else (status,)
    command = [PROGRAM, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}), **options)
    assert process.returncode in expected_statuses, process.stderr
    return process


def run_command(*command, **options):
    """Asserts that `command` succeeds, and returns its standard output."""
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def read_rows(*arguments, **options):
    return [json.loads(row) for row in run_midad("run", *arguments, "--format", "jsonl", **options).stdout.splitlines()]


def read_texts(*arguments, **options):
    return [row["text"] for row in read_rows(*arguments, **options)]


def read_values(*arguments, **options):
    """Returns each line's value, for a pipeline whose output is not a reading."""
    return [line["value"] for row in read_rows(*arguments, **options) for line in row["lines"]]


def compute_scores(*arguments, **options):
    return json.loads(run_midad("eval", *arguments, "--json", **options).stdout)


def write_pipeline(path, *stages, **keys):
    path.write_text(json.dumps({"version": 1, **keys, "stages": stages}))
    return path


def make_stage(use, **settings):
    return {"use": use, "with": settings}


def read_metadata(model):
    """Reads a model's metadata with the safetensors library, and resolves its tensor references."""
    with safe_open(model, "numpy") as file:

        def resolve_tensor(item):
            return file.get_tensor(item["$tensor"]) if "$tensor" in item else item

        return {key: json.loads(text, object_hook=resolve_tensor) for key, text in file.metadata().items()}


def get_sample_order(count, seed=1):
    """Returns the shuffled order of the training samples, as in sdk/include/midad/random.hpp."""
    order, mask = list(range(count)), 2**64 - 1
    for i in range(count, 1, -1):
        z = seed = (seed + 0x9E3779B97F4A7C15) & mask
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & mask
        z = (z ^ z >> 27) * 0x94D049BB133111EB & mask
        j = (z ^ z >> 31) % i
        order[i - 1], order[j] = order[j], order[i - 1]
    return order


def compute_error_rate(expected, actual):
    """Returns the Levenshtein distance as a percentage of the length of `expected`, with white space collapsed."""
    expected, actual = " ".join(expected.split()), " ".join(actual.split())
    row = list(range(len(actual) + 1))
    for expected_character in expected:
        previous_row, row = row, [row[0] + 1]
        for i, actual_character in enumerate(actual):
            substitution_cost = expected_character != actual_character
            row.append(min(row[i] + 1, previous_row[i + 1] + 1, previous_row[i] + substitution_cost))
    return 100 * row[-1] / len(expected)
