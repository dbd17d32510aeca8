"""The cascade of two CTC networks."""

import json
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from bidi.algorithm import get_display
from safetensors import safe_open
from safetensors.numpy import save_file

from support.images import render_text, save_image
from support.lines import LAYERS, SHAPES, write_arabic_lines, write_recognizer
from support.product import (
    PROGRAM,
    ROOT,
    compute_scores,
    make_stage,
    read_metadata,
    read_rows,
    read_texts,
    read_values,
    run_command,
    run_midad,
    write_pipeline,
)

SMALL_LAYERS = [*LAYERS[:7], {"type": "bilstm", "units": 16}, "linear"]
EFFORTS = ["fast", "balanced", "best"]


def write_cascade(path, *decoder, **settings):
    settings = {"height": 16, "layers": LAYERS, "small_layers": SMALL_LAYERS, "learning_rate": 0.01} | settings
    network = {"id": "network", **make_stage("ctc_cascade", effort="$effort", shortcut=0.2, **settings)}
    return write_pipeline(
        path, make_stage("normalize_line", height=16), "stretch", network, *decoder, vars={"effort": "balanced"}
    )


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cascade")
    write_arabic_lines(directory / "train", 200, seed=1)
    write_arabic_lines(directory / "test", 30, seed=2)
    run_midad(
        "train", write_cascade(directory / "p.json", epochs=25), directory / "train", "-o", directory / "scores.midad"
    )
    write_pipeline(directory / "reader.json", "scores.midad", "greedy")
    return directory


def get_state(model):
    return next(entry["state"] for entry in read_metadata(model)["stages"].values() if entry["use"] == "ctc_cascade")


def read_scores(work_directory, *settings):
    lines = read_values(
        work_directory / "scores.midad", work_directory / "test", *(f"--set={setting}" for setting in settings)
    )
    return [np.array(line["log_probabilities"]) for line in lines]


def collapse(path):
    return [label for label, previous in zip(path, [0, *path], strict=False) if label not in (0, previous)]


def enumerate_error_rate(frames):
    """Tries every change of one frame of the best path."""
    best = frames.argmax(1).tolist()
    text = collapse(best)
    changes = [(t, c) for t, c in np.ndindex(frames.shape) if collapse([*best[:t], c, *best[t + 1 :]]) != text]
    return sum(np.exp(frames[change]) for change in changes) / max(len(text), 1)


def test_the_large_network_rescores_exactly_the_lines_above_the_threshold(work_directory):
    small, large = read_scores(work_directory, "effort=fast"), read_scores(work_directory, "effort=best")
    estimates = np.array([enumerate_error_rate(frames) for frames in small])
    ordered = np.sort(estimates)
    for threshold in [ordered[9:11].mean(), ordered[19:21].mean()]:
        actual = read_scores(work_directory, f"network.threshold={threshold}")
        for index, frames in enumerate(actual):
            assert not np.array_equal(small[index], large[index])
            assert np.array_equal(frames, (large if estimates[index] > threshold else small)[index])


def test_each_effort_reads_with_word_boxes_and_has_its_learning_curve(work_directory):
    for effort in EFFORTS:
        assert (
            compute_scores(work_directory / "reader.json", work_directory / "test", f"--set=effort={effort}")["cer"] < 5
        )
    words = read_rows(work_directory / "reader.json", work_directory / "test/000.png")[0]["lines"][0]["words"]
    assert words[0]["box"][0] > words[1]["box"][0] > words[2]["box"][0]
    metrics = {
        name for point in read_metadata(work_directory / "scores.midad")["history"][0]["curves"] for name in point
    }
    assert {"validation_cer", "small_validation_cer"} <= metrics


def test_the_fitted_threshold_rescores_the_lines_of_a_small_network_that_is_confidently_wrong(work_directory, tmp_path):
    state = get_state(work_directory / "scores.midad")
    small = state["small"]["weights"]
    swapped = [state["alphabet"].index(letter) + 1 for letter in "بت"]
    for name in ["8.weights", "8.bias"]:
        small[name][..., swapped] = small[name][..., swapped[::-1]]
        small[name] *= 8
    model = write_weights(work_directory / "scores.midad", tmp_path / "swapped.midad", small)
    assert (
        compute_scores(write_pipeline(tmp_path / "before.json", model.name, "greedy"), work_directory / "test")["cer"]
        > 10
    )
    settings = ["--set=network.epochs=1", "--set=network.learning_rate=0"]
    run_midad(
        "train",
        tmp_path / "before.json",
        work_directory / "test",
        "--val",
        work_directory / "train",
        "-o",
        tmp_path / "m",
        *settings,
    )
    assert compute_scores(tmp_path / "m", work_directory / "test")["cer"] < 5


def write_weights(source, output, small_weights):
    with safe_open(source, "numpy") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        tensors |= {f"stages.network.state.small.weights.{name}": tensor for name, tensor in small_weights.items()}
        save_file(tensors, output, file.metadata())
    return output


def test_an_interrupted_training_of_either_network_ends_as_an_uninterrupted_one(work_directory, tmp_path):
    command = ["train", work_directory / "p.json", work_directory / "train", "-o", tmp_path / "model"]
    for resume, marker in [([], " small_validation_cer"), (["--resume"], " validation_cer")]:
        with subprocess.Popen([PROGRAM, *command, *resume], stderr=subprocess.PIPE, text=True) as training:
            next(line for line in training.stderr if marker in line)
            training.send_signal(signal.SIGINT)
            training.stderr.read()
        assert training.returncode == 130
    run_midad(*command, "--resume")
    assert (tmp_path / "model").read_bytes() == (work_directory / "scores.midad").read_bytes()


def test_conversions_change_both_networks_and_onnx_export_follows_effort(work_directory, tmp_path):
    for conversion, element_type in {"fp16": np.float16, "int8": np.int8}.items():
        run_midad(
            "export",
            work_directory / "reader.json",
            work_directory / "test",
            "--precision",
            conversion,
            "-o",
            tmp_path / conversion,
        )
        state = get_state(tmp_path / conversion)
        assert state["weights"]["3.weights"].dtype == state["small"]["weights"]["3.weights"].dtype == element_type
        assert compute_scores(tmp_path / conversion, work_directory / "test")["cer"] < 5
    run_midad("export", work_directory / "reader.json", "--prune", 0.5, "-o", tmp_path / "pruned")
    state = get_state(tmp_path / "pruned")
    assert state["weights"]["3.weights"].shape[3] == state["small"]["weights"]["3.weights"].shape[3] == 16
    for effort, unit_count in {"fast": 16, "balanced": 32}.items():
        run_midad(
            "export", work_directory / "reader.json", "--format=onnx", f"--set=effort={effort}", "-o", tmp_path / effort
        )
        lstm = next(node for node in onnx.load(tmp_path / effort).graph.node if node.op_type == "LSTM")
        assert onnx.helper.get_node_attr_value(lstm, "hidden_size") == unit_count


def test_a_cascade_teaches_its_scores_to_a_single_network(work_directory, tmp_path):
    weights = []
    for distill in [0, 1]:
        source = write_recognizer(tmp_path / "p.json", epochs=1, distill=distill)
        run_midad(
            "train", source, work_directory / "test", "--teacher", work_directory / "reader.json", "-o", tmp_path / "m"
        )
        weights.append(read_metadata(tmp_path / "m")["stages"]["ctc_network"]["state"]["weights"]["0.weights"])
    assert not np.array_equal(*weights)


def test_a_bilingual_network_learns_each_label_in_its_own_direction(tmp_path):
    labels = {"ek ke ek بت": "L", "ابت سلم ek": "R"}
    for index, (label, direction) in enumerate(labels.items()):
        image = render_text(get_display(label, base_dir=direction).translate(SHAPES).replace(" ", "  "), 24)
        save_image(tmp_path / f"data/{index}.png", image, label)
    source = write_cascade(tmp_path / "p.json", epochs=400, direction="ltr")
    run_midad("train", source, tmp_path / "data", "-o", tmp_path / "m")
    for line, (label, direction) in zip(read_values(tmp_path / "m", tmp_path / "data"), labels.items(), strict=True):
        path = collapse(np.argmax(line["log_probabilities"], 1).tolist())
        assert "".join(line["alphabet"][label - 1] for label in path) == get_display(label, base_dir=direction)


def test_make_model_keeps_the_networks_in_fp16(work_directory, tmp_path):
    settings = ["--set=height=48", "--set=epochs=1", "--set=decoder=greedy"]
    layers = {"large": LAYERS, "small": SMALL_LAYERS}
    settings += [f"--set=network.layers={json.dumps(LAYERS)}", f"--set=network.small_layers={json.dumps(SMALL_LAYERS)}"]
    run_midad("train", "crnn-cascade", work_directory / "test", "-o", tmp_path / "source", *settings)
    state = get_state(tmp_path / "source")
    save_file(state["weights"], tmp_path / "large.safetensors")
    save_file(state["small"]["weights"], tmp_path / "small.safetensors")
    (tmp_path / "networks.json").write_text(json.dumps({"alphabet": "".join(state["alphabet"]), **layers}))
    script = [sys.executable, ROOT / "pretraining/make_model.py", tmp_path, "--midad", PROGRAM, "-o", tmp_path / "m"]
    run_command(*script, "--", work_directory / "train", "--val", work_directory / "test")
    stored = get_state(tmp_path / "m")
    for actual, expected in [(stored, state), (stored["small"], state["small"])]:
        assert np.array_equal(actual["weights"]["3.weights"], expected["weights"]["3.weights"].astype(np.float16))
    assert len(read_texts(tmp_path / "m", work_directory / "test", "--set=effort=fast")) == 30
