"""Runs libFuzzer on each parser, one process per core. The corpus stays in the build directory for the next run."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.seeds import PARSERS
from support.product import BUILD


def fuzz_parser(parser, seconds):
    """Returns whether libFuzzer found no failure."""
    output_directory = BUILD / "fuzzing" / parser
    (output_directory / "corpus").mkdir(parents=True, exist_ok=True)
    log_path = output_directory / "log"
    with TemporaryDirectory() as work_directory, open(log_path, "w") as log:
        file, arguments, seeds = PARSERS[parser](Path(work_directory))
        for index, seed in enumerate(seeds):
            (output_directory / f"corpus/{index}").write_bytes(seed)
        environment = os.environ | {f"FUZZ_{name}": path for name, path in {"FILE": file, **arguments}.items()}
        command = [BUILD / "bin/fuzz", "corpus", f"-max_total_time={seconds}", "-timeout=20", "-close_fd_mask=2"]
        process = subprocess.run(command, cwd=output_directory, stderr=log, env=environment)
    summary = f"FAILED; see {log_path}" if process.returncode else log_path.read_text().splitlines()[-1]
    print(f"{parser}: {summary}", flush=True)
    return process.returncode == 0


with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    results = pool.map(
        lambda parser: fuzz_parser(parser, sys.argv[1] if sys.argv[1:] else 600), sys.argv[2:] or PARSERS
    )
    sys.exit(not all(list(results)))
