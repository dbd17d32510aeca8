"""Accuracy of the shipped models on the test sets, as in their card, docs/decoding.md and docs/pages.md."""

import numpy as np

from bench import metrics
from bench.measure import MeasuredRun, print_table
from support.product import PROGRAM, compute_scores, read_rows, run_midad

LINE_SETS = {
    "latin": ["hand-copiste", "hand-poilus", "hand-peraire", "hand-gnhk", "print-ehri", "fraktur", "scene-words"],
    "arabic": ["arabic-hand", "arabic-words", "arabic-manuscripts", "arabic-print", "arabic-journals", "persian-print"],
}
PAGE_SETS = ["print-ehri", "hand-peraire", "hand-copiste", "hand-poilus", "arabic-manuscripts"]


def read_lines(model, directory, *settings):
    return list(metrics.get_labelled_lines(read_rows(model, directory, *settings, status=None)))


def report_lines(options):
    rows = []
    for script, name in [(script, name) for script, names in LINE_SETS.items() for name in names]:
        test_directory = options.data / name / "test"
        lines = read_lines("auto-line", test_directory)
        runs = [lines, read_lines(f"{script}-line", test_directory)]
        figures = [*map(metrics.compute_cer, runs), *metrics.compute_calibration(lines)]
        rows.append([name, *(f"{100 * figure:.2f}" for figure in figures)])
        if name == "scene-words":
            labels, texts = zip(*((label, line["text"]) for label, line in lines), strict=True)
            accuracy = metrics.compute_word_accuracy(labels, texts)
            print(f"scene-words, ignoring case and punctuation: {accuracy:.1%} correct.\n")
    print_table(["Test set", "CER", "Script named", "Correct at >= 0.9", "Words at >= 0.9", "Calibration error"], rows)


def report_pages(options):
    scores = {name: compute_scores("auto", options.data / name / "test", "--fold", status=None) for name in PAGE_SETS}
    rows = [[name, *(scores[name].get(key, "") for key in ["cer", "transcribed_cer", "line_f1"])] for name in scores]
    print_table(["Test set", "CER", "Transcribed CER", "Line F1"], rows)
    receipts = read_rows("auto", options.data / "receipts/test")
    labels, texts = [metrics.read_label(row["source"]) for row in receipts], [row["text"] for row in receipts]
    print(f"receipts: word F1 {metrics.compute_word_f1(labels, texts):.1%}.\n")


def report_lexicons(options, work_directory):
    words, town_lexicon = options.data / "arabic-words", options.data / "text/tunisian-towns.txt"
    full_lexicon, model = work_directory / "lexicon.txt", work_directory / "model"
    full_lexicon.write_text("".join(f"{path.name}\n" for path in (words / "val").iterdir()) + town_lexicon.read_text())
    full_setting = f"--set=lexicon={full_lexicon}"
    run_midad("train", "auto-line", "--val", words / "val", full_setting, "--set=error_percent=0.5", "-o", model)
    cases = {
        "947 entries": ["auto-line", full_setting],
        "947 entries, threshold from val": [model],
        "only the towns, the same threshold": [model, f"--set=lexicon={town_lexicon}"],
    }
    rows = []
    for name, (pipeline, *settings) in cases.items():
        scores = compute_scores(pipeline, words / "test", "--fold", *settings)
        rows.append([name, scores["right"], scores["rejected"], scores["wrong"]])
    print_table(["arabic-words", "Right", "Rejected", "Wrong"], rows)


def report_large_lexicon(options, work_directory):
    generator, letters = np.random.default_rng(1), list("ابتثجحخدذرزسشصضطظعغفقكلمنهوي")
    lexicon = work_directory / "large.txt"
    lexicon.write_text("\n".join("".join(generator.choice(letters, generator.integers(5, 11))) for _ in range(200_000)))
    image = min((options.data / "arabic-words/val").glob("*/*.png"))
    seconds = MeasuredRun(PROGRAM, "run", "auto-line", image, f"--set=lexicon={lexicon}").wall_seconds
    print(f"One word against 200,000 entries, from a cold start: {seconds:.2f} s.\n")


def run_benchmark(options, work_directory):
    report_lines(options)
    report_pages(options)
    report_lexicons(options, work_directory)
    report_large_lexicon(options, work_directory)
