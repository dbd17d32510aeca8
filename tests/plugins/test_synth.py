import json

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage import measure

from support.images import ARABIC, SENTENCES, load_font
from support.product import PROBES, compute_scores, make_stage, read_metadata, run_midad, write_pipeline

FONT = ["--font", load_font(10).path]
PLAIN = [
    f"--set={key}=0"
    for key in [
        "shuffle",
        "scramble",
        "numbers",
        "punctuation",
        "capitals",
        "titles",
        "spacing",
        "paper",
        "rules",
        "neighbours",
    ]
]


def run_synth(tmp_path, lines, *options, target="out", **checks):
    (tmp_path / "corpus.txt").write_text("\ufeff" + "\r\n".join(lines))
    process = run_midad("synth", tmp_path / "corpus.txt", *options, "-o", tmp_path / target, **checks)
    labels = sorted((tmp_path / target).glob("*.gt.txt"))
    return process, [(path.read_text(), Image.open(str(path).replace(".gt.txt", ".png"))) for path in labels]


def compute_silhouette(image):
    ink = ImageOps.autocontrast(ImageOps.invert(image))
    return np.array(ink.crop(ink.point(lambda level: level > 100).getbbox()).resize((48, 12), Image.BOX), float).ravel()


def test_arabic_is_shaped_as_pillow_shapes_it(tmp_path):
    _, samples = run_synth(tmp_path, ARABIC, *FONT, *PLAIN, "--set=most_words=1", "--count", 40)
    expected = {}
    for word in {label for label, _ in samples}:
        image = Image.new("L", (400, 120), 255)
        ImageDraw.Draw(image).text((20, 20), word, 0, load_font(50))
        expected[word] = compute_silhouette(image)
    best_matches = [
        max(expected, key=lambda w: np.corrcoef(expected[w], compute_silhouette(image))[0, 1]) for _, image in samples
    ]
    assert np.mean([word == label for word, (label, _) in zip(best_matches, samples, strict=True)]) >= 0.95


@pytest.mark.parametrize("options", [["--style=hand"], ["--set=scene=1"], ["--set=pages=true"]])
def test_output_depends_on_the_seed_and_not_on_the_thread_count(tmp_path, options):
    runs = [
        run_synth(
            tmp_path, SENTENCES, *FONT, *options, "--count=3", f"--seed={seed}", f"--threads={threads}", target=f"{i}"
        )[1]
        for i, (seed, threads) in enumerate([(1, 1), (1, 3), (2, 1)])
    ]
    first, repeated, other = ([(label, image.tobytes()) for label, image in run] for run in runs)
    assert first == repeated != other
    assert len(first) == 3


def test_the_stroke_font_joins_letters_and_separates_pieces(tmp_path):
    """The words have no dots or detached strokes, so each run of joined letters is one connected component."""
    expected_counts = {"لعمل": 1, "سلم": 1, "ملح": 1, "دلو": 2, "ورد": 3}
    options = ["--font=Midad Pen", *PLAIN, "--set=most_words=1", "--set=binarized=1", "--count=100"]
    _, samples = run_synth(tmp_path, expected_counts, *options)
    actual_counts = [measure.label(np.array(image) < 128).max() for _, image in samples]
    assert np.mean(np.equal(actual_counts, [expected_counts[label] for label, _ in samples])) > 0.75


def test_labels_omit_excluded_and_unrenderable_words(tmp_path):
    process, samples = run_synth(
        tmp_path, [*SENTENCES, "漢字 kanji"], *FONT, *PLAIN, '--set=exclude=["the"]', "--count=200"
    )
    assert "no font has 字漢, so 1 words" in process.stderr
    cycle = " ".join([*SENTENCES, "kanji"] * 2)
    assert all(label in cycle and "the" not in label.split() for label, _ in samples)


def test_invalid_options_and_existing_outputs_are_errors(tmp_path):
    assert "No Such Family" in run_synth(tmp_path, SENTENCES, "--font", "No Such Family", status=2)[0].stderr
    assert "--font" in run_synth(tmp_path, SENTENCES, status=2)[0].stderr
    assert "can render no word" in run_synth(tmp_path, ["漢字"], *FONT, status=2)[0].stderr
    assert "wobble" in run_synth(tmp_path, SENTENCES, *FONT, "--set=wobbel=1", status=2)[0].stderr
    run_synth(tmp_path, SENTENCES, "--font", "DejaVu Sans", "--count=2")
    assert "is not overwritten" in run_synth(tmp_path, SENTENCES, *FONT, status=2)[0].stderr


def test_recipe_renders_different_images_in_each_epoch(tmp_path):
    _, samples = run_synth(tmp_path, ARABIC, *FONT, "--count=20", "--set=numbers=0.5")
    run_synth(tmp_path, ARABIC, *FONT, "--count=20", "--set=numbers=0.5", target="sub/lines.synth")
    assert json.loads((tmp_path / "sub/lines.synth").read_text())["corpus"] == ["../corpus.txt"]
    command = ["train", write_pipeline(tmp_path / "p.json", "probe.collect"), tmp_path / "sub/lines.synth", *PROBES]
    run_midad(*command, "-o", tmp_path / "m")
    state = read_metadata(tmp_path / "m")["stages"]["probe.collect"]["state"]
    assert sorted(state["labels"] + state["validation_labels"]) == sorted(label for label, _ in samples)
    plain, first, first_repeated, second = (epoch.tobytes() for epoch in state["epochs"])
    assert plain in [image.tobytes() for _, image in samples]
    assert plain != first == first_repeated != second
    run_midad(*command, "--fold", "-o", tmp_path / "m")
    assert not set("٠١٢٣٤٥٦٧٨٩") & set(
        "".join(read_metadata(tmp_path / "m")["stages"]["probe.collect"]["state"]["labels"])
    )


def test_network_trained_on_a_recipe_has_cer_below_5_percent(tmp_path):
    numbers = [str(number) for number in np.random.default_rng(1).integers(100, 9999, 500)]
    run_synth(tmp_path, numbers, *FONT, *PLAIN, "--set=most_words=1", "--count=1600", target="lines.synth")
    layers = [{"type": "conv", "filters": 32, "size": [16, 8], "stride": [16, 2], "padding": [0, 3]}, "relu"]
    network = make_stage("ctc_network", height=16, layers=[*layers, "bilstm", "linear"], epochs=3, learning_rate=0.01)
    source = write_pipeline(tmp_path / "p.json", make_stage("normalize_line", height=16), network, "decoding")
    run_midad("train", source, tmp_path / "lines.synth", "-o", tmp_path / "m")
    run_synth(tmp_path, numbers, *FONT, *PLAIN, "--set=most_words=1", "--count=50", "--seed=2")
    assert compute_scores(tmp_path / "m", tmp_path / "out")["cer"] < 5


def test_complex_pages_have_lines_that_the_shipped_detector_finds(tmp_path):
    run_synth(tmp_path, SENTENCES, *FONT, "--set=complexity=1", "--count=6", target="pages.synth")
    assert compute_scores("lines", tmp_path / "pages.synth")["line_recall"] > 65
