"""`midad adapt`: self-training on lines without labels."""

import shutil
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from support.images import save_image
from support.lines import LAYERS, write_arabic_lines
from support.product import PROGRAM, compute_scores, make_stage, read_metadata, run_midad, write_pipeline


def write_shifted_lines(directory, count, seed):
    """Another collection: the same letters, slanted to various degrees."""
    write_arabic_lines(directory, count, seed)
    random = np.random.default_rng(seed)
    for path in sorted(directory.glob("*.png")):
        image, slant = Image.open(path), random.uniform(0.1, 0.55)
        shear = (1, slant, -slant * image.height / 2, 0, 1, 0)
        save_image(path, image.transform(image.size, Image.AFFINE, shear, Image.BILINEAR, fillcolor=255))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("adapt")
    write_arabic_lines(directory / "train", 200, seed=1)
    write_shifted_lines(directory / "collection", 150, seed=2)
    write_shifted_lines(directory / "test", 60, seed=3)
    network = {"id": "network", **make_stage("ctc_network", height=16, layers=LAYERS, learning_rate=0.01, shortcut=0.2)}
    augmenters = ["stretch", make_stage("shear", probability=0)]
    source = write_pipeline(
        directory / "p.json", make_stage("normalize_line", height=16), *augmenters, network, "decoding"
    )
    run_midad("train", source, directory / "train", "-o", directory / "base.midad", "--set=network.epochs=30")
    run_midad(*get_command(directory, directory / "collection", directory / "adapted.midad"))
    return directory


def get_command(workspace, inputs, output):
    return ["adapt", workspace / "base.midad", inputs, "-o", output, "--set=shear.probability=0.8"]


def get_weights(model):
    return read_metadata(model)["stages"]["network"]["state"]["weights"]


def test_adaptation_reduces_the_errors_on_the_collection_and_keeps_the_source_domain(workspace):
    before, after = (
        compute_scores(workspace / name, workspace / "test")["cer"] for name in ["base.midad", "adapted.midad"]
    )
    assert before > 3
    assert after < 0.6 * before
    assert compute_scores(workspace / "adapted.midad", workspace / "train")["cer"] < 2


def test_only_the_network_learns_and_there_is_no_validation_set(workspace):
    before, after = read_metadata(workspace / "base.midad"), read_metadata(workspace / "adapted.midad")
    for name, entry in before["stages"].items():
        if name != "network":
            np.testing.assert_equal(after["stages"][name].get("state"), entry.get("state"))
    assert after["stages"]["network"]["state"]["alphabet"] == before["stages"]["network"]["state"]["alphabet"]
    assert (after["history"][-1]["validation_samples"], after["history"][-1]["adaptation_rounds"]) == (0, 4)


def test_labels_and_threads_do_not_change_the_model(workspace, tmp_path):
    shutil.copytree(workspace / "collection", tmp_path / "unlabelled", ignore=shutil.ignore_patterns("*.txt"))
    run_midad(*get_command(workspace, tmp_path / "unlabelled", tmp_path / "m"), "--threads=1")
    np.testing.assert_equal(get_weights(tmp_path / "m"), get_weights(workspace / "adapted.midad"))


def test_an_interrupted_adaptation_equals_an_uninterrupted_one(workspace, tmp_path):
    command = get_command(workspace, workspace / "collection", tmp_path / "m")
    with subprocess.Popen([PROGRAM, *command], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "Round 2" in line)
        process.send_signal(signal.SIGINT)
        process.stderr.read()
    assert process.returncode == 130
    assert "Round 1" not in run_midad(*command, "--resume").stderr
    np.testing.assert_equal(get_weights(tmp_path / "m"), get_weights(workspace / "adapted.midad"))


def test_the_anchor_interpolates_between_the_adapted_and_the_starting_weights(workspace, tmp_path):
    results = []
    for anchor in [0, 0.25]:
        run_midad(
            *get_command(workspace, workspace / "test", tmp_path / "m"), "--rounds=1", f"--set=network.anchor={anchor}"
        )
        results.append(get_weights(tmp_path / "m")["3.weights"])
    start = get_weights(workspace / "base.midad")["3.weights"]
    assert np.abs(results[0] - start).max() > 1e-3
    np.testing.assert_allclose(results[1], 0.75 * results[0] + 0.25 * start, atol=1e-6)


def test_a_page_pipeline_adapts_to_the_lines_that_it_finds(workspace, tmp_path):
    page = Image.new("L", (400, 260), 255)
    for index in range(4):
        page.paste(Image.open(workspace / f"train/{index:03}.png"), (40, 30 + 50 * index))
    source = write_pipeline(
        tmp_path / "p.json", make_stage("read-page", recognizer=str(workspace / "base.midad")), input="page"
    )
    log = run_midad("adapt", source, save_image(tmp_path / "page.png", page), "--rounds=1", "-o", tmp_path / "m").stderr
    assert "Adapting to 4 lines." in log
    stages = read_metadata(tmp_path / "m")["stages"]
    adapted = next(entry for entry in stages.values() if entry["use"] == "ctc_network")["state"]["weights"]
    assert not np.array_equal(adapted["3.weights"], get_weights(workspace / "base.midad")["3.weights"])


def test_an_unsuitable_pipeline_or_input_is_refused(workspace, tmp_path):
    blank = save_image(tmp_path / "blank.png", np.full((30, 90), 255))
    for source, inputs, message in [
        (workspace / "p.json", workspace / "test", "is not trained"),
        ("lines", workspace / "test", "exactly one line recogniser"),
        (workspace / "base.midad", blank, "agree on no line"),
    ]:
        assert message in run_midad("adapt", source, inputs, "-o", tmp_path / "m", status=2).stderr
    assert not (tmp_path / "m").exists()
