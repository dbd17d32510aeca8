"""Cold-start latency for one line against Tesseract's, and the network's time as a function of line width."""

import statistics
from functools import partial

import numpy as np

from bench.measure import MeasuredRun, ProfiledRun, measure_interleaved, print_table, write_normalized_lines
from support.images import save_image
from support.product import PROGRAM, ROOT


def measure_network_seconds(*lines):
    return ProfiledRun("run", "latin-line", *lines, "--threads", 1).get_item_seconds("network")


def report_cold_start(options):
    sample = ROOT / "samples/line.png"
    engines = {
        "Midad": partial(MeasuredRun, PROGRAM, "run", "latin-line", sample),
        "Tesseract": partial(MeasuredRun, "tesseract", sample, "-", "--psm", 7, environment={"OMP_THREAD_LIMIT": "1"}),
    }
    seconds = measure_interleaved(
        {name: lambda run=run: run().wall_seconds for name, run in engines.items()}, 7 * options.rounds
    )
    rows = [[name, f"{seconds[name] * 1e3:.0f}", f"{run().peak_megabytes:.0f}"] for name, run in engines.items()]
    print_table(["One line from a cold start", "ms", "Peak MB"], rows)


def report_widths(options, work_directory):
    long_line = np.hstack(write_normalized_lines(work_directory, options.data / "hand-copiste/val", 48)[0][:60])
    rows = []
    for width in [100, 800, 5000, 20_000]:
        line = save_image(work_directory / f"{width}.png", long_line[:, :width])
        single_seconds = statistics.median(measure_network_seconds(line) for _ in range(options.rounds))
        batched_seconds = measure_network_seconds(*[line] * (200_000 // width))
        figures = [single_seconds * 1e3, batched_seconds * 1e3, batched_seconds * 1e6 / width]
        rows.append([f"{width:,}", *(f"{figure:.2f}" for figure in figures)])
    print_table(["Width in pixels", "ms alone", "ms in a batch", "µs per pixel column"], rows)


def run_benchmark(options, work_directory):
    report_cold_start(options)
    report_widths(options, work_directory)
