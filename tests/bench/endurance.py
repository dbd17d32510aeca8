"""Memory and throughput over 20,000 pages of mixed sizes. Each batch holds the same pages in another order."""

import os
import random
import subprocess
import time
from pathlib import Path

from PIL import Image

from bench.measure import print_table
from support.images import save_image
from support.product import PROGRAM

BATCH_COUNT, BATCH_SIZE = 10, 2000


def write_mixed_pages(data, output_directory, generator):
    """Yields random crops of real pages. Every tenth page is uncropped, and every 200th is upscaled three times."""
    set_names = ["print-ehri", "hand-copiste", "hand-poilus"]
    scans = [Image.open(path) for name in set_names for path in sorted((data / name / "val").glob("*.jpg"))]
    for index in range(BATCH_SIZE):
        page = generator.choice(scans)
        if index % 200 == 0:
            page = page.resize((3 * page.width, 3 * page.height))
        elif index % 10 > 0:
            width, height = generator.randint(300, min(page.width, 1000)), generator.randint(60, 300)
            left, top = generator.randint(0, page.width - width), generator.randint(0, page.height - height)
            page = page.crop((left, top, left + width, top + height))
        yield save_image(output_directory / f"{index}.{generator.choice(['jpg'] * 8 + ['png', 'tif'])}", page)


def read_resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def run_benchmark(options, work_directory):
    generator = random.Random(1)
    input_directory, output_directory = work_directory / "in", work_directory / "out"
    pages = list(write_mixed_pages(options.data, work_directory / "pages", generator))
    for batch in range(BATCH_COUNT):
        (input_directory / str(batch)).mkdir(parents=True)
        for index, page in enumerate(generator.sample(pages, BATCH_SIZE)):
            os.link(page, input_directory / f"{batch}/{index:04}{page.suffix}")

    rows, command = [], [PROGRAM, "run", "latin", input_directory, "--format=alto,text", "-o", f"{output_directory}/"]
    with subprocess.Popen(command) as process:
        for batch in range(BATCH_COUNT):
            start, megabytes = time.perf_counter(), []
            while process.poll() is None and not (output_directory / f"{batch}/{BATCH_SIZE - 1}.txt").exists():
                megabytes.append(read_resident_megabytes(process))
                time.sleep(0.1)
            rate, median = BATCH_SIZE / (time.perf_counter() - start), sorted(megabytes)[len(megabytes) // 2]
            rows.append([(batch + 1) * BATCH_SIZE, f"{rate:.1f}", f"{median:.0f}", f"{max(megabytes):.0f}"])
    print_table(["Pages", "Pages/s", "Median MB", "Peak MB"], rows)
    assert process.returncode == 0
    assert len(list(output_directory.glob("*/[!.]*"))) == 2 * BATCH_COUNT * BATCH_SIZE
