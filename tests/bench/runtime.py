"""The runtime's thread scaling, overhead per stage, and memory over many inputs."""

import os
from functools import partial

from bench.measure import ProfiledRun, measure_interleaved, print_table
from support.images import render_text, save_image
from support.product import PROBES, write_pipeline

CHAIN_LENGTH, SMALL_INPUT_COUNT, LARGE_INPUT_COUNT = 200, 10_000, 100_000


def link_word_images(directory, count):
    originals = [save_image(directory.parent / f"original{i}.png", render_text(f"word {i}", 12)) for i in range(10)]
    directory.mkdir()
    for index in range(count):
        os.link(originals[index % 10], directory / f"scan_{index:07}.png")
    return directory


def measure_run_seconds(*arguments):
    return ProfiledRun(*arguments).seconds


def measure_speedup(arguments, round_count):
    """Returns the ratio of the times on one thread and on two."""
    functions = {count: partial(measure_run_seconds, *arguments, "--threads", count) for count in [1, 2]}
    seconds = measure_interleaved(functions, round_count)
    return seconds[1] / seconds[2]


def measure_stage_overhead(inputs, thread_count, round_count):
    """Returns the CPU time in microseconds that a no-op stage adds per item."""
    functions = {}
    for length in [0, CHAIN_LENGTH]:
        pipeline = write_pipeline(inputs.parent / f"chain{length}.json", *["probe.pass"] * length, "probe.say")
        functions[length] = partial(measure_run_seconds, "run", pipeline, inputs, *PROBES, "--threads", thread_count)
    seconds = measure_interleaved(functions, round_count)
    return 1e6 * thread_count * (seconds[CHAIN_LENGTH] - seconds[0]) / (CHAIN_LENGTH * SMALL_INPUT_COUNT)


def run_benchmark(options, work_directory):
    data = options.data / "hand-copiste"
    commands = {
        "Reading": ["run", "latin-line", data / "test"],
        "Training": ["train", "crnn", data / "val", "-o", work_directory / "model", "--set", "epochs=1"],
    }
    rows = [
        [f"{name}, two threads against one", f"{measure_speedup(arguments, options.rounds):.2f}×"]
        for name, arguments in commands.items()
    ]
    small_set = link_word_images(work_directory / "small", SMALL_INPUT_COUNT)
    large_set = link_word_images(work_directory / "large", LARGE_INPUT_COUNT)
    for thread_count in [1, 2]:
        overhead = measure_stage_overhead(small_set, thread_count, options.rounds)
        rows.append([f"Overhead per stage and item, {thread_count} thread(s)", f"{overhead:.2f} µs of CPU time"])
    small_peak, large_peak = (ProfiledRun("run", "latin-line", path).peak_megabytes for path in [small_set, large_set])
    memory = f"{small_peak:.1f} and {large_peak:.1f} MB ({large_peak / small_peak - 1:+.1%})"
    rows.append([f"Peak memory, {SMALL_INPUT_COUNT:,} and {LARGE_INPUT_COUNT:,} inputs", memory])
    print_table(["Measure", "Result"], rows)
