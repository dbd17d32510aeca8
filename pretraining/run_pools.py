"""Runs one line generator for each recipe in BUNDLE, with a share of the CPU in proportion to its pool's weight.

usage: run_pools.py BUNDLE SHARD_DIRECTORY SEED
"""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

WEIGHT_PER_THREAD = 0.04


def start_generator(recipe_path: Path, weight: float, shard_directory: Path, seed: int) -> subprocess.Popen[bytes]:
    bundle, name = recipe_path.parent, recipe_path.stem
    recipe = json.loads(recipe_path.read_text())
    recipe |= {"seed": recipe["seed"] + 100 * seed, "count": int(weight * 4_000_000) + 20_000}
    (bundle / f"{name}.run.synth").write_text(json.dumps(recipe))
    thread_count = math.ceil(weight / WEIGHT_PER_THREAD)
    niceness = 5 + round(math.log(WEIGHT_PER_THREAD * thread_count / weight, 1.25))  # Linux's ratio between levels.
    direction = "rtl" if name.startswith("arabic") else "ltr"
    settings = {"prefix": shard_directory / name, "direction": direction, "epochs": 50, "max_pending": 6}
    command = ["nice", "-n", str(niceness), "midad/bin/midad", "train", "dump.json", f"{name}.run.synth"]
    command += ["--plugin-path", "./dump.so", "--threads", str(thread_count), "-o", f"{name}.midad"]
    command += [f"--set=dump.{key}={value}" for key, value in settings.items()]
    environment = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib"), "FONTCONFIG_FILE": str(bundle / "fonts.conf")}
    return subprocess.Popen(command, cwd=bundle, env=environment)


def main() -> None:
    bundle, shard_directory, seed = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3])
    (bundle / "fonts.conf").write_text(
        f"<fontconfig><dir>{bundle}/fonts/families</dir><cachedir>{bundle}/cache</cachedir></fontconfig>"
    )
    pools = json.loads((bundle / "configuration.json").read_text())["pools"]
    generators = [
        start_generator(bundle / f"{name}.synth", pool["weight"], shard_directory, seed)
        for name, pool in pools.items()
        if (bundle / f"{name}.synth").exists()
    ]
    for generator in generators:
        generator.wait()


if __name__ == "__main__":
    main()
