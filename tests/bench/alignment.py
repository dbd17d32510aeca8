"""Fine-tuning on plain page transcriptions, against fine-tuning on line ground truth."""

import unicodedata
import xml.etree.ElementTree as ET

from bench.measure import print_table
from support.product import compute_scores, run_midad

PAGE_STRIDE = 4


def read_line_texts(alto):
    lines = ET.parse(alto).findall(".//{*}TextLine")
    texts = (" ".join(word.get("CONTENT") for word in line.findall("{*}String")) for line in lines)
    return [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts if text.strip()]


def fine_tune(model, epoch_count, *data):
    run_midad("train", "latin-line", *data, f"--set=epochs={epoch_count}", "-o", model, "--overwrite", status=None)
    return model


def benchmark_copiste(data, work_directory):
    """Uses every PAGE_STRIDE-th training page, with its line breaks removed."""
    layouts = sorted(data.glob("train/*.xml"))[::PAGE_STRIDE]
    pages, aligned = work_directory / "pages", work_directory / "aligned"
    pages.mkdir(exist_ok=True)
    for layout in layouts:
        (pages / f"{layout.stem}.jpg").write_bytes(layout.with_suffix(".jpg").read_bytes())
        (pages / f"{layout.stem}.gt.txt").write_text(" ".join(read_line_texts(layout)))
    print(run_midad("align", "latin", pages, "-o", aligned).stderr.splitlines()[-1])
    is_exact = [
        text in read_line_texts(layout)
        for layout in layouts
        for text in read_line_texts(next(aligned.glob(f"{layout.stem}.*xml")))
    ]
    print(f"{sum(is_exact)} of {len(is_exact)} aligned lines have exactly the text of a true line.", flush=True)
    models = [
        "latin-line",
        fine_tune(work_directory / "aligned.midad", 3, aligned),
        fine_tune(work_directory / "lines.midad", 3, *layouts),
    ]
    return ["hand-copiste", *(f"{compute_scores(model, data / 'test', '--fold')['cer']:.1f}" for model in models)]


def benchmark_english(data, work_directory):
    aligned = work_directory / "english"
    print(run_midad("align", "latin", data / "train", "-o", aligned, status=None).stderr.splitlines()[-1], flush=True)
    models = ["latin-line", fine_tune(work_directory / "english.midad", 2, aligned)]
    scores = [compute_scores("latin", data / "test", "--fold", f"--set=recognizer={model}") for model in models]
    return ["english-hand", *(f"{score['cer']:.1f}" for score in scores), ""]


def run_benchmark(options, work_directory):
    rows = [
        benchmark_copiste(options.data / "hand-copiste", work_directory),
        benchmark_english(options.data / "english-hand", work_directory),
    ]
    print_table(["Data", "CER before", "Trained on transcriptions", "Trained on lines"], rows)
