"""CER on hand-copiste after --minutes of training from scratch, against kraken."""

import contextlib
import os
import re
import signal
import subprocess

from bench.measure import CORE_COUNT, print_table
from support.product import BUILD, ROOT, compute_scores, read_metadata, read_texts, run_command, run_midad

KETOS = [BUILD / "kraken/bin/ketos", "--device", "cpu", "--threads", str(CORE_COUNT)]
KRAKEN_NETWORKS = {
    "small network": ["--spec", "[1,48,0,1 Cr3,3,32 Do0.1,2 Mp2,2 Cr3,3,64 Do0.1,2 Mp2,2 S1(1x12)1,3 Lbx100 Do]"],
    "default network": [],
}
PRINT_KRAKEN_LINES = """
import sys
from kraken.lib.xml import XMLPage

print(*(line.text for line in XMLPage(sys.argv[1]).to_container().lines))
"""


def run_ketos(*arguments):
    return run_command(*KETOS, *arguments)


def train_kraken(work_directory, network_name, timeout):
    """Returns a table row. kraken has no time limit, so it is killed at `timeout`. Scores its best checkpoint."""
    output_directory = work_directory / network_name
    command = [*KETOS, "--workers", "0", "train", "--freq", "0.25", "--quit", "fixed", "-N", "1000", "-u", "NFC"]
    command += ["-o", output_directory, *KRAKEN_NETWORKS[network_name], "-f", "binary"]
    command += ["-e", work_directory / "val.txt", work_directory / "train.arrow"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        with contextlib.suppress(subprocess.TimeoutExpired):
            raise RuntimeError(f"kraken exited with status {process.wait(timeout)} before the timeout")
        os.killpg(process.pid, signal.SIGKILL)
    checkpoints = {
        path: re.fullmatch(r"checkpoint_(?P<epoch>\d+)-(?P<score>-?[\d.]+?)(-v\d+)?\.ckpt", path.name)
        for path in output_directory.glob("checkpoint_[0-9]*.ckpt")
    }
    if not checkpoints:
        return [f"kraken, {network_name}", "less than 0.25", "no model"]
    model = output_directory / "best.safetensors"
    run_ketos("convert", "-o", model, max(checkpoints, key=lambda path: float(checkpoints[path]["score"])))
    report = run_ketos("test", "-m", model, "-u", "NFC", "-f", "binary", work_directory / "test.arrow")
    error_rate = 100 - float(re.search(r"(-?[\d.]+)%\s+Character Accuracy", report)[1])
    max_epochs = max(int(match["epoch"]) for match in checkpoints.values()) + 1.25
    return [f"kraken, {network_name}", f"less than {max_epochs}", f"{error_rate:.1f}%"]


def check_kraken_reads_layouts(work_directory):
    page = ROOT / "samples/page.png"
    run_midad("run", "auto", page, "--format=alto,page", "-o", f"{work_directory}/layouts/")
    expected = "".join(read_texts("auto", page)[0].split())
    for name in ["page.alto.xml", "page.page.xml"]:
        text = run_command(BUILD / "kraken/bin/python", "-c", PRINT_KRAKEN_LINES, work_directory / "layouts" / name)
        assert expected in "".join(text.split()), name
    print("kraken reads the same lines from Midad's ALTO and PAGE.\n")


def run_benchmark(options, work_directory):
    check_kraken_reads_layouts(work_directory)
    data, time_limit = options.data / "hand-copiste", 60 * options.minutes
    # Line extraction does not count towards kraken's time.
    for split in ["train", "val", "test"]:
        layouts, archive = sorted((data / split).glob("*.xml")), work_directory / f"{split}.arrow"
        run_ketos("--workers", str(CORE_COUNT), "compile", "-f", "alto", "-o", archive, *layouts)
    (work_directory / "val.txt").write_text(f"{work_directory / 'val.arrow'}\n")
    kraken_rows = [train_kraken(work_directory, name, time_limit) for name in KRAKEN_NETWORKS]
    model = work_directory / "model"
    run_midad("train", "crnn", data / "train", "--val", data / "val", "--time-limit", time_limit, "-o", model)
    epochs = read_metadata(model)["history"][0]["curves"][-1]["epoch"]
    midad_row = ["Midad, `crnn`", f"{epochs:.1f}", f"{compute_scores(model, data / 'test')['cer']:.1f}%"]
    print_table([f"After {options.minutes:g} minutes", "Epochs", "Test CER"], [midad_row, *kraken_rows])
