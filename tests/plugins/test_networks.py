"""Layer types, model compression, and ONNX export."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest

from support.images import render_text
from support.lines import LAYERS, write_arabic_lines, write_recognizer
from support.product import (
    ROOT,
    compute_scores,
    make_stage,
    read_metadata,
    read_rows,
    read_texts,
    read_values,
    run_midad,
    write_pipeline,
)

STEM, HEAD = LAYERS[:7], LAYERS[7:]
CONV_32 = {"type": "conv", "filters": 32}
VARIANTS = {
    "odd shapes": [
        {"type": "conv", "filters": 9, "size": [3, 2], "stride": [2, 1]},
        "relu",
        {"type": "max_pool", "size": [3, 2]},
        *LAYERS[3:-1],
        *["batch_norm", {"type": "linear", "units": 31}, "relu", {"type": "conv"}, "linear"],
    ],
    "residual": [*STEM, {"type": "residual", "layers": [{"type": "conv", "filters": 24}, "batch_norm"]}, "relu", *HEAD],
    "dense": [*STEM, {"type": "dense_block", "depth": 2, "growth": 8}, *HEAD],
    "attention": [*STEM, "spatial_attention", *HEAD],
    "branches": [*STEM, {"type": "branches", "branches": [[], [{**CONV_32, "size": [1, 5]}, "batch_norm"]]}, *HEAD],
    "gru": [*STEM, {"type": "bigru", "units": 32}, {"type": "branches", "branches": [[], [CONV_32]]}, "linear"],
    "transformer": [*STEM, {"type": "transformer", "units": 32, "depth": 1, "hidden": 64}, "linear"],
}


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("networks")
    write_arabic_lines(directory / "train", 200, seed=1)
    write_arabic_lines(directory / "test", 30, seed=2)
    run_midad(
        "train", write_recognizer(directory / "p.json", epochs=30), directory / "train", "-o", directory / "model"
    )
    run_midad("export", directory / "model", "--format", "onnx", "-o", directory / "model.onnx")
    return directory


def read_weights(model):
    return read_metadata(model)["stages"]["ctc_network"]["state"]["weights"]


def assert_onnx_runtime_agrees(model, work_directory, tmp_path):
    run_midad("export", model, "--format", "onnx", "-o", tmp_path / "m.onnx", "--overwrite")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    inputs = sorted((work_directory / "test").glob("00?.png"))
    lines = read_values(write_pipeline(tmp_path / "n.json", make_stage("normalize_line", height=16)), *inputs)
    for line, expected in zip(lines, read_values(model, *inputs), strict=True):
        (actual,) = session.run(None, {"lines": 1 - np.array([[line]] * 2, np.float32) / 255})
        assert np.abs(np.exp(actual[1]) - np.exp(expected["log_probabilities"])).max() < 1e-4
    assert session.get_modelmeta().custom_metadata_map["alphabet"] == "".join(expected["alphabet"])


@pytest.mark.parametrize("name", VARIANTS)
def test_each_kind_of_layer_learns_and_onnx_runtime_agrees_also_after_pruning(work_directory, tmp_path, name):
    source = write_recognizer(tmp_path / "p.json", VARIANTS[name], epochs=20)
    document = json.loads(source.read_text())
    run_midad("train", write_pipeline(source, *document["stages"][:-1]), work_directory / "train", "-o", tmp_path / "m")
    assert read_metadata(tmp_path / "m")["history"][0]["curves"][-1]["validation_cer"] < (
        60 if name == "odd shapes" else 8
    )
    assert_onnx_runtime_agrees(tmp_path / "m", work_directory, tmp_path)
    run_midad("export", tmp_path / "m", "--prune", 0.4, "-o", tmp_path / "pruned")
    assert (tmp_path / "pruned").stat().st_size < (tmp_path / "m").stat().st_size
    assert_onnx_runtime_agrees(tmp_path / "pruned", work_directory, tmp_path)


@pytest.mark.parametrize("source", sorted((ROOT / "pipelines").glob("crnn-*.json")), ids=lambda path: path.stem)
def test_each_shipped_variant_trains(work_directory, tmp_path, source):
    run_midad("train", source.stem, work_directory / "train/000.png", "-o", tmp_path / "m", "--set=epochs=1")
    assert len(read_rows(tmp_path / "m", work_directory / "test/000.png")) == 1


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        ({"type": "residual", "layers": ["max_pool"]}, "same height and width"),
        ({"type": "residual", "layers": ["rellu"]}, "layers[7]: layers[0]"),
        ({"type": "branches", "branches": ["relu"]}, "a list of layers"),
        ({"type": "transformer", "heads": 5}, "a multiple of"),
    ],
)
def test_an_invalid_block_is_named_in_the_error(tmp_path, layer, cause):
    assert cause in run_midad("check", write_recognizer(tmp_path / "p.json", [*STEM, layer, *HEAD]), status=2).stderr


def test_blocks_may_be_nested_as_deep_as_json_allows(tmp_path):
    block = "relu"
    for _ in range(28):
        block = {"type": "residual", "layers": [block]}
    assert "is valid" in run_midad("check", write_recognizer(tmp_path / "p.json", [block, "linear"]), timeout=60).stdout


def test_checkpointing_gives_the_same_weights_and_mixed_precision_learns(work_directory, tmp_path):
    train = ["train", work_directory / "p.json", work_directory / "train", "-o", tmp_path / "m"]
    run_midad(*train, "--set=ctc_network.checkpointing=true")
    expected = read_weights(work_directory / "model")
    assert all(np.array_equal(tensor, expected[name]) for name, tensor in read_weights(tmp_path / "m").items())
    run_midad(*train, "--set=ctc_network.mixed_precision=true")
    assert compute_scores(tmp_path / "m", work_directory / "test")["cer"] < 3


def test_frozen_batch_norms_keep_their_statistics_while_other_parameters_change(work_directory, tmp_path):
    settings = ["--set=ctc_network.epochs=3", "--set=ctc_network.freeze_batch_norm=true"]
    run_midad("train", work_directory / "model", work_directory / "test/000.png", "-o", tmp_path / "m", *settings)
    before, after = read_weights(work_directory / "model"), read_weights(tmp_path / "m")
    unchanged = {name for name, tensor in before.items() if np.array_equal(tensor, after[name])}
    assert unchanged == {"1.mean", "1.variance", "5.mean", "5.variance"}


def test_an_fp16_file_equals_numpy_float16_and_gives_the_same_text(work_directory, tmp_path):
    run_midad("export", work_directory / "model", "--precision", "fp16", "-o", tmp_path / "m")
    fp16_weights, fp32_weights = (
        read_weights(tmp_path / "m")["3.weights"],
        read_weights(work_directory / "model")["3.weights"],
    )
    assert fp16_weights.dtype == np.float16
    assert np.array_equal(fp16_weights, fp32_weights.astype(np.float16))
    assert read_texts(tmp_path / "m", work_directory / "test") == read_texts(
        work_directory / "model", work_directory / "test"
    )


def test_an_export_replaces_no_input_and_no_other_content_without_overwrite(work_directory, tmp_path):
    model, output = tmp_path / "model", tmp_path / "output"
    shutil.copy(work_directory / "model", model)
    for conversion, other_content in [("--format=onnx", b"another network"), ("--precision=fp16", model.read_bytes())]:
        output.write_bytes(other_content)
        assert "--overwrite" in run_midad("export", model, conversion, "-o", output, status=2).stderr
        assert output.read_bytes() == other_content
        run_midad("export", model, conversion, "-o", output, "--overwrite")
        run_midad("export", model, conversion, "-o", output)
        run_midad(
            "export", write_pipeline(tmp_path / "p.json", "model"), conversion, "-o", model, "--overwrite", status=2
        )
    assert model.read_bytes() == (work_directory / "model").read_bytes()


def test_a_pruned_or_new_network_learns_from_its_teacher_without_any_label(work_directory, tmp_path):
    shutil.copytree(work_directory / "train", tmp_path / "unlabelled", ignore=shutil.ignore_patterns("*.txt"))
    run_midad("export", work_directory / "model", "--prune", 0.5, "-o", tmp_path / "pruned")
    assert read_weights(tmp_path / "pruned")["7.recurrent"].shape == (2, 16, 64)
    for student, epochs in {tmp_path / "pruned": 20, work_directory / "p.json": 30}.items():
        command = [
            "train",
            student,
            tmp_path / "unlabelled",
            f"--set=ctc_network.epochs={epochs}",
            "-o",
            tmp_path / "m",
        ]
        assert (
            "The teacher labelled 200."
            in run_midad(*command, "--teacher", work_directory / "model", "--overwrite").stderr
        )
        assert compute_scores(tmp_path / "m", work_directory / "test")["cer"] < 3


def test_a_teacher_of_another_line_height_requires_distill_0(work_directory, tmp_path):
    command = [
        "train",
        "crnn",
        work_directory / "train/000.png",
        "--teacher",
        work_directory / "model",
        "--set=epochs=1",
        "-o",
        tmp_path / "m",
    ]
    assert 'Set "distill" to 0' in run_midad(*command, status=2).stderr
    run_midad(*command, "--set=network.distill=0")
    assert read_metadata(tmp_path / "m")["history"][0]["curves"][-1]["loss"] > 0


def test_an_export_gives_the_same_text_in_the_onnx_stage(work_directory, tmp_path):
    network = make_stage("onnx", model=str(work_directory / "model.onnx"))
    source = write_pipeline(tmp_path / "p.json", make_stage("normalize_line", height=16), network, "greedy")
    assert read_texts(source, work_directory / "test") == read_texts(work_directory / "model", work_directory / "test")


def test_the_line_detector_exports_with_a_dynamic_height(tmp_path):
    run_midad("export", "lines", "--format=onnx", "-o", tmp_path / "m.onnx")
    ink = np.zeros([1, 1, 96, 320], np.float32)
    ink[..., 30:54, :] = 1 - np.array(render_text("The quick brown fox jumps over it", 24).resize((320, 24))) / 255
    (logits,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"lines": ink})
    assert logits.shape == (1, 8, 96 // 4, 320 // 8)
    assert 42 <= 4 * logits[0, 0].mean(1).argmax() <= 54


def test_an_exported_image_network_gives_the_confidence_of_the_model(work_directory, tmp_path):
    network = make_stage("image_network", height=16, layers=[*STEM, "linear"], epochs=1)
    source = write_pipeline(tmp_path / "p.json", make_stage("normalize_line", height=16), network)
    run_midad("train", source, work_directory / "test", "-o", tmp_path / "m")
    run_midad("export", tmp_path / "m", "--format=onnx", "-o", tmp_path / "m.onnx")
    image = work_directory / "test/000.png"
    (line,) = read_values(write_pipeline(source, make_stage("normalize_line", height=16)), image)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    odds = np.exp(session.run(None, {"lines": 1 - np.array([[line]], np.float32) / 255})[0].mean((0, 2, 3)))
    (reading,) = read_rows(tmp_path / "m", image)
    assert session.get_modelmeta().custom_metadata_map["classes"].splitlines()[odds.argmax()] == reading["text"]
    assert odds.max() / odds.sum() == pytest.approx(reading["confidence"], abs=1e-3)
