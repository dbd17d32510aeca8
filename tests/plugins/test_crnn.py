import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.images import render_text, save_image
from support.lines import write_arabic_lines, write_recognizer
from support.product import PORTABLE, PROGRAM, ROOT, compute_scores, read_metadata, read_rows, read_texts, run_midad


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("crnn")
    write_arabic_lines(directory / "train", 200, seed=1)
    run_midad(
        "train", write_recognizer(directory / "p.json", epochs=40), directory / "train", "-o", directory / "model"
    )
    return directory


def test_right_to_left_text_is_learnt_and_read_in_logical_order(work_directory, tmp_path):
    labels = write_arabic_lines(tmp_path, 40, seed=2)
    assert read_metadata(work_directory / "model")["stages"]["ctc_network"]["state"]["direction"] == "rtl"
    assert (
        np.mean(
            [
                actual == label
                for actual, label in zip(read_texts(work_directory / "model", tmp_path), labels, strict=True)
            ]
        )
        >= 0.9
    )


def test_a_line_depends_on_neither_its_batch_nor_the_threads(work_directory):
    batched = read_rows(work_directory / "model", work_directory / "train", "--threads", 3)
    assert read_rows(work_directory / "model", work_directory / "train", "--threads", 1) == batched
    for row in batched[:3]:
        assert read_rows(work_directory / "model", row["source"]) == [row]
    assert read_texts(work_directory / "model", work_directory / "train", environment=PORTABLE) == [
        row["text"] for row in batched
    ]


def test_fine_tuning_extends_the_alphabet_and_preserves_accuracy(work_directory, tmp_path):
    write_arabic_lines(tmp_path / "new", 120, seed=3, letters="ابتن")
    write_arabic_lines(tmp_path / "test", 30, seed=4, letters="ابتن")
    command = ["train", work_directory / "model", tmp_path / "new", "-o", tmp_path / "tuned"]
    run_midad(
        *command, "--set=ctc_network.epochs=1", "--set=ctc_network.learning_rate=0", "--val", work_directory / "train"
    )
    before, after = (
        read_metadata(m)["stages"]["ctc_network"]["state"] for m in [work_directory / "model", tmp_path / "tuned"]
    )
    assert after["alphabet"] == [*before["alphabet"], "ن"]
    assert (
        compute_scores(tmp_path / "tuned", work_directory / "train")["cer"]
        <= compute_scores(work_directory / "model", work_directory / "train")["cer"]
    )
    diverged = run_midad(
        *command, "--set=ctc_network.epochs=1", "--set=ctc_network.learning_rate=10", "--val", work_directory / "train"
    )
    assert "the initial weights are kept" in diverged.stderr
    run_midad(*command, "--set=ctc_network.epochs=20")
    assert compute_scores(tmp_path / "tuned", tmp_path / "test")["cer"] < 3


def test_an_interrupted_training_ends_as_an_uninterrupted_one(work_directory, tmp_path):
    command = ["train", work_directory / "p.json", work_directory / "train", "-o", tmp_path / "model"]
    for resume, stop_signal in [([], signal.SIGINT), (["--resume"], signal.SIGKILL), (["--resume"], signal.SIGTERM)]:
        with subprocess.Popen([PROGRAM, *command, *resume], stderr=subprocess.PIPE, text=True) as training:
            next(line for line in training.stderr if "validation_cer" in line)
            time.sleep(0.02)
            training.send_signal(stop_signal)
            training.stderr.read()
        assert training.returncode == (-stop_signal if stop_signal == signal.SIGKILL else 130)
    assert "--resume" in run_midad(*command, status=2).stderr
    assert "another pipeline" in run_midad(*command, "--resume", "--seed", 2, status=2).stderr
    run_midad(*command, "--resume", "--threads", 1)
    assert (tmp_path / "model").read_bytes() == (work_directory / "model").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_time_limit_ends_the_training_and_drives_the_schedule(work_directory, tmp_path):
    source = write_recognizer(tmp_path / "p.json", epochs=100_000)
    run_midad("train", source, work_directory / "train", "-o", tmp_path / "m", "--time-limit", "1s", timeout=60)
    last_point = read_metadata(tmp_path / "m")["history"][0]["curves"][-1]
    # By its step count alone, the schedule would still be in the warm-up of 3,000 epochs.
    assert last_point["epoch"] < 3000
    assert last_point["learning_rate"] == pytest.approx(0.0001)


def test_unusable_samples_are_skipped_counted_and_named(tmp_path):
    write_arabic_lines(tmp_path / "data", 8, seed=5)
    save_image(tmp_path / "data/empty.png", render_text("A"), " \n")
    save_image(tmp_path / "data/long.png", render_text("A"), "ا" * 20)
    (tmp_path / "data/broken.png").write_bytes(b"\x89PNG")
    (tmp_path / "data/broken.gt.txt").write_text("ا")
    source = write_recognizer(tmp_path / "p.json", epochs=3)
    log = run_midad("train", source, tmp_path / "data", "-o", tmp_path / "m", status=1).stderr
    assert "empty.png: skipped: its label is empty" in log
    assert "Skipped 1 with an empty label" in log
    assert "long.png: skipped: its label needs 39 frames" in log
    assert "Skipped 1 with a label too long" in log
    assert "broken.png: the PNG file is" in log
    weights = read_metadata(tmp_path / "m")["stages"]["ctc_network"]["state"]["weights"]
    assert all(np.isfinite(tensor).all() for tensor in weights.values())


def test_crnn_classic_has_the_published_shape(work_directory, tmp_path):
    run_midad("train", "crnn-classic", work_directory / "train/000.png", "-o", tmp_path / "m", "--set", "epochs=1")
    weights = read_metadata(tmp_path / "m")["stages"]["network"]["state"]["weights"]
    shapes = [tensor.shape for name, tensor in weights.items() if name.endswith(".weights")]
    channels = [1, 64, 128, 256, 256, 512, 512]
    convolutions = [(3, 3, a, b) for a, b in zip(channels, channels[1:], strict=False)] + [(2, 2, 512, 512)]
    assert shapes[:-1] == [*convolutions, (512, 1024), (256, 1024)]


def test_int8_has_8_bit_matrices_and_the_same_cer_and_can_be_fine_tuned(tmp_path):
    sentences = ["Je donne et lègue", "tous mes biens", "à ma femme", "Paris, le 2 août 1914"]
    for i, sentence in enumerate(sentences):
        save_image(tmp_path / f"data/{i}.png", render_text(sentence), sentence)
    int8_model = tmp_path / "small.midad"
    assert "needs DATA" in run_midad("export", "latin-line", "--precision", "int8", "-o", int8_model, status=2).stderr
    run_midad("export", "latin-line", tmp_path / "data", "--precision", "int8", "-o", int8_model)
    weights = read_metadata(int8_model)["stages"]["network"]["state"]["weights"]
    assert {tensor.dtype for tensor in weights.values() if np.ndim(tensor) > 1} == {np.dtype(np.int8)}
    expected = compute_scores("latin-line", tmp_path / "data")["cer"]
    assert compute_scores(int8_model, tmp_path / "data")["cer"] == pytest.approx(expected, abs=2)
    assert compute_scores(int8_model, tmp_path / "data", environment=PORTABLE)["cer"] == pytest.approx(expected, abs=2)
    run_midad("train", int8_model, tmp_path / "data", "-o", tmp_path / "tuned", "--set", "epochs=3")
    assert compute_scores(tmp_path / "tuned", tmp_path / "data")["cer"] <= expected


def test_latin_line_reads_the_sample_in_any_polarity_and_margin(tmp_path):
    sample = Image.open(ROOT / "samples/line.png")
    save_image(tmp_path / "inverted.png", ImageOps.invert(sample))
    save_image(tmp_path / "framed.png", ImageOps.expand(sample, 60, sample.getpixel((0, 0))))
    expected = (ROOT / "samples/line.gt.txt").read_text().strip()
    assert read_texts("latin-line", ROOT / "samples/line.png", tmp_path) == [expected] * 3


def test_blank_images_give_empty_text_and_narrow_images_no_error(tmp_path):
    save_image(tmp_path / "blank.png", np.random.default_rng(1).integers(236, 244, (50, 400)))
    save_image(tmp_path / "dot.png", [[0]])
    save_image(tmp_path / "narrow.png", np.array(render_text("Midad"))[:, 20:25])
    assert read_texts("latin-line", tmp_path)[:2] == ["", ""]


def test_auto_reads_the_sample_in_both_scripts():
    expected = (ROOT / "samples/bilingual.gt.txt").read_text().strip()
    assert read_texts("auto", ROOT / "samples/bilingual.png") == [expected]


@pytest.mark.parametrize(("name", "max_cer"), [("hand-poilus", 15), ("hand-copiste", 12)])
def test_latin_line_reads_real_handwriting(shared, name, max_cer):
    assert compute_scores("latin-line", shared / "data" / name / "val", "--fold")["cer"] < max_cer


def read_dequantized_weights(model):
    weights = read_metadata(model)["stages"]["network"]["state"]["weights"]
    return {name: tensor * weights.get(f"{name}_scale", 1) for name, tensor in weights.items()}


def test_fine_tuning_keeps_frozen_layers_and_classes_and_learns_a_new_class(tmp_path):
    save_image(tmp_path / "lines/0.png", render_text("ab"), "ab\u03a9")
    settings = ["--set=epochs=2", "--set=decoder=greedy"]
    run_midad("train", "auto-line", tmp_path / "lines", *settings, "-o", tmp_path / "m")
    before, after = (read_dequantized_weights(model) for model in (ROOT / "pipelines/auto-line.midad", tmp_path / "m"))
    assert np.array_equal(before["1.1.0.weights"], after["1.1.0.weights"])
    assert np.array_equal(before["3.weights"], after["3.weights"][:, :-1])
    assert not np.allclose(after["3.weights"][:, -1], before["3.weights"].astype(float).mean(1), atol=1e-6)
    assert not np.array_equal(before["0.0.0.weights"], after["0.0.0.weights"])
