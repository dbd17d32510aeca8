"""The percentage of the cells of the `tables` set that `auto` reads correctly and in their position."""

import json
import sys

from bench.measure import print_table
from support.product import SHARED, run_command, run_midad


def run_benchmark(options, work_directory):
    data, output_directory = options.data / "tables/test", work_directory / "tables"
    run_midad("run", "auto", data, "--format=tables", "-o", f"{output_directory}/")
    scores = json.loads(run_command(sys.executable, SHARED / "tools/score_tables.py", data, output_directory))
    print_table(["Cells", "Correct (%)"], [[scores["cells"], scores["right"]]])
