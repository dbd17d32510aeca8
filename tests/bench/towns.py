"""The classical pipelines and a CRNN with a lexicon on 937 synthetic town names, split by font."""

import json

from bench.measure import ProfiledRun, print_table
from support.product import ROOT, compute_scores, run_midad

PIPELINES = ["words", "hmm", "rema", "rema-voters"]
IMAGE_COUNTS = {"train": 15_000, "val": 1000, "test": 1000}
ONE_THREAD = ("--threads", 1)
# `synth` samples words, so a name's words are joined by a zero-width non-joiner.
WORD_SEPARATOR = "\u200c"


def render_splits(names, work_directory):
    """Each split has its own font families of the style `arabic-hand`."""
    style_lines = (ROOT / "pipelines/styles/arabic-hand.synth").read_text().splitlines()
    style = json.loads("".join(line for line in style_lines if not line.startswith("//")))
    fonts = [entry.partition("*")[0] for entry in style["fonts"]]
    fonts_by_split = {"val": fonts[2::6], "test": fonts[5::6]}
    fonts_by_split["train"] = [font for index, font in enumerate(fonts) if index % 3 != 2]
    corpus = work_directory / "corpus.txt"
    corpus.write_text("\n".join(name.replace(" ", WORD_SEPARATOR) for name in names))
    style |= {"most_words": 1} | dict.fromkeys(["scramble", "numbers", "punctuation", "neighbours", "rules"], 0)
    for seed, (split, count) in enumerate(IMAGE_COUNTS.items()):
        if (work_directory / split).is_dir():
            continue
        recipe = work_directory / f"{split}.synth"
        recipe.write_text(json.dumps(style | {"fonts": fonts_by_split[split]}))
        run_midad("synth", corpus, "--style", recipe, "--count", count, "--seed", seed, "-o", work_directory / split)
        for label in (work_directory / split).glob("*.gt.txt"):
            label.write_text(label.read_text().replace(WORD_SEPARATOR, " "))


def evaluate_model(model, data, *settings):
    scores = compute_scores(model, data, "--fold", *settings)
    milliseconds = 1000 * ProfiledRun("run", model, data, *settings, *ONE_THREAD).seconds / scores["items"]
    return [*(f"{scores[key]:.1f}" for key in ["right", "rejected", "wrong", "top1", "top10"]), f"{milliseconds:.2f}"]


def run_benchmark(options, work_directory):
    lexicon = options.data / "text/tunisian-towns.txt"
    render_splits(lexicon.read_text().splitlines(), work_directory)
    data, rows = [work_directory / "train", "--val", work_directory / "val"], []
    for name in PIPELINES:
        model = work_directory / f"{name}.midad"
        seconds = ProfiledRun("train", name, *data, "-o", model, *ONE_THREAD).seconds
        rows.append([f"`{name}`", *evaluate_model(model, work_directory / "test"), f"{seconds:.0f}"])
    model = work_directory / "crnn.midad"
    seconds = ProfiledRun(
        "train", "crnn", *data, "--time-limit", f"{options.minutes}m", "-o", model, *ONE_THREAD
    ).seconds
    scores = evaluate_model(model, work_directory / "test", f"--set=lexicon={lexicon}")
    rows.append(["`crnn` with the lexicon", *scores, f"{seconds:.0f}"])
    rows.append(
        [
            "`arabic-line` with the lexicon",
            *evaluate_model("arabic-line", work_directory / "test", f"--set=lexicon={lexicon}"),
            "",
        ]
    )
    print_table(["Pipeline", "Right", "Rejected", "Wrong", "Top 1", "Top 10", "ms a word", "Training, s"], rows)
