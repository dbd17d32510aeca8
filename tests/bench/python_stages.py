"""The cost of a Python stage that does nothing."""

import sys

from bench.measure import measure_interleaved, measure_seconds, print_table
from support.product import BUILD, PROBES

ITEM_COUNT = 20_000


def measure_python_stage(round_count):
    sys.path.insert(0, str(BUILD / "python"))
    import numpy as np

    import midad

    def pass_image(image: midad.Image) -> midad.Image:
        return image

    images = [np.full((32, 32), 5, np.uint8)] * ITEM_COUNT
    pipelines = {
        count: midad.Pipeline({"stages": [*[pass_image] * count, "probe.level"]}, threads=1, plugin_paths=PROBES[1])
        for count in [0, 10]
    }
    seconds = measure_interleaved(
        {count: lambda p=pipeline: measure_seconds(lambda: p.run(images)) for count, pipeline in pipelines.items()},
        round_count,
    )
    print_table(["Stage", "us an item"], [["Python, no-op", f"{1e5 * (seconds[10] - seconds[0]) / ITEM_COUNT:.1f}"]])


def run_benchmark(options, work_directory):
    measure_python_stage(options.rounds)
