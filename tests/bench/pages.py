"""Page throughput against Tesseract and RapidOCR, and through the Python interface."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import CORE_COUNT, MeasuredRun, measure_interleaved, measure_seconds, print_table
from bench.metrics import compute_inkbench_accuracy, read_label
from support.product import BUILD, PROGRAM, read_texts

RAPIDOCR_SCRIPT = """
import sys
from rapidocr import RapidOCR

engine = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})
for page in sys.argv[1:]:
    with open(page + ".rapidocr", "w") as file:
        file.write("\\n".join(engine(page, use_cls=False).txts or []))
"""


def copy_images(source_directory, target_directory):
    """Copies the scans without their layouts and labels, and returns the new paths."""
    target_directory.mkdir()
    return [shutil.copy(path, target_directory) for path in sorted(source_directory.glob("*.jpg"))]


def run_tesseract(pages):
    list_file = Path(f"{pages[0]}.list")
    list_file.write_text("\n".join(pages))
    return MeasuredRun("tesseract", list_file, "-", "-l", "deu", "--psm", 6, environment={"OMP_THREAD_LIMIT": "1"})


def run_rapidocr(pages):
    return MeasuredRun(sys.executable, "-c", RAPIDOCR_SCRIPT, *pages)


def compare_throughput(set_name, pages, peer_name, run_peer, round_count):
    """Returns a table row. The peer runs as one single-threaded process per core."""
    megabytes = {}

    def run_midad_pages():
        megabytes["Midad"] = MeasuredRun(PROGRAM, "run", "auto", *pages).peak_megabytes

    def run_peer_shards():
        with ThreadPoolExecutor(CORE_COUNT) as pool:
            runs = pool.map(run_peer, [pages[core::CORE_COUNT] for core in range(CORE_COUNT)])
            megabytes["peer"] = max(run.peak_megabytes for run in runs)

    rates = measure_interleaved(
        {
            "Midad": lambda: len(pages) / measure_seconds(run_midad_pages),
            "peer": lambda: len(pages) / measure_seconds(run_peer_shards),
        },
        round_count,
    )
    speeds = [f"{rates['Midad']:.1f}", peer_name, f"{rates['peer']:.2f}", f"{rates['Midad'] / rates['peer']:.1f}×"]
    return [f"{set_name}, {len(pages)} pages", *speeds, f"{megabytes['Midad']:.0f}", f"{megabytes['peer']:.0f}"]


def report_accuracy(options, pages):
    """Needs the files that run_rapidocr wrote beside `pages`."""
    labels = [read_label(options.data / "english-hand/test" / Path(page).name) for page in pages]
    texts = {"Midad": read_texts("auto", *pages), "RapidOCR": [Path(f"{page}.rapidocr").read_text() for page in pages]}
    rows = [[name, f"{compute_inkbench_accuracy(labels, texts[name]):.1%}"] for name in texts]
    print_table(["Engine", "InkBench accuracy on english-hand"], rows)


def report_interfaces(options, pages):
    environment = {"PYTHONPATH": os.fspath(BUILD / "python")}
    code = "import sys, midad; midad.Pipeline('auto').run(sys.argv[1:])"
    seconds = measure_interleaved(
        {
            "Command line": lambda: MeasuredRun(PROGRAM, "run", "auto", *pages, "--format=jsonl").wall_seconds,
            "Python": lambda: MeasuredRun(sys.executable, "-c", code, *pages, environment=environment).wall_seconds,
        },
        options.rounds,
    )
    print_table(["Interface", "Pages/s"], [[name, f"{len(pages) / seconds[name]:.1f}"] for name in seconds])


def run_benchmark(options, work_directory):
    typed_pages, french_pages, english_pages = (
        copy_images(options.data / name / "test", work_directory / name)
        for name in ["print-ehri", "hand-copiste", "english-hand"]
    )
    rows = [
        compare_throughput("print-ehri", typed_pages, "Tesseract", run_tesseract, options.rounds),
        compare_throughput("hand-copiste", french_pages[:20], "RapidOCR", run_rapidocr, 1),
        compare_throughput("english-hand", english_pages, "RapidOCR", run_rapidocr, 1),
    ]
    print_table(["Pages", "Midad, pages/s", "Peer", "Its pages/s", "Ratio", "Midad, MB", "One peer process, MB"], rows)
    report_accuracy(options, english_pages)
    report_interfaces(options, typed_pages * 4)
