"""Files that releases 0.1.0 and 0.2.0 wrote still work. Their own output, from make_fixtures.py, is the oracle."""

import json
import os
import shlex
import tarfile
from pathlib import Path

import pytest

from support.images import render_text, save_image
from support.outputs import read_files
from support.product import compute_scores, read_metadata, read_rows, read_texts, run_command, run_midad

DIRECTORY = Path(__file__).resolve().parent
RELEASES = ["0.1.0", "0.2.0"]
CLASSIFIERS = ["words", "rema", "rema-voters", "hmm", "mlp", "cnn"]
RECOGNIZERS = [(release, name) for release in RELEASES for name in ["crnn", "crnn-int8"]]
RECOGNIZERS += [("0.2.0", name) for name in ["crnn-fp16", "crnn-pruned", "blocks"]]
MODELS = [(release, name) for release in RELEASES for name in CLASSIFIERS] + RECOGNIZERS


@pytest.fixture
def release():
    return "0.2.0"


@pytest.fixture(autouse=True)
def extract_fixtures(release, tmp_path, monkeypatch):
    with tarfile.open(DIRECTORY / f"fixtures/{release}.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def load_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def select_fields(rows, *names):
    return [[row[name] for name in names] for row in rows]


@pytest.mark.parametrize(("release", "name"), MODELS)
def test_a_model_reads_as_it_did(release, name):
    expected, actual = load_rows(f"models/{name}.jsonl"), read_rows(f"models/{name}.midad", "inputs/test")
    assert len({row["text"] for row in expected}) >= 3
    assert select_fields(actual, "source", "text", "rejected") == select_fields(expected, "source", "text", "rejected")
    # 0.2.0 redefined the confidence of CTC readings.
    if release != "0.1.0" or name in CLASSIFIERS:
        tolerance = 0.02 if name == "crnn-int8" else 1e-3
        assert [row["confidence"] for row in actual] == pytest.approx(
            [r["confidence"] for r in expected], abs=tolerance
        )


def test_a_page_model_reads_as_it_did():
    assert read_texts("page.midad", "inputs/page.png") == [Path("page.txt").read_text().strip()]


@pytest.mark.parametrize("release", RELEASES)
def test_the_shipped_pipeline_files_are_valid(release):
    pipelines = list(Path("pipelines").glob("*.json"))
    assert len(pipelines) >= 7
    # pp-ocr needs a model file.
    for pipeline in (path for path in pipelines if path.stem != "pp-ocr"):
        assert "is valid" in run_midad("check", pipeline).stdout, pipeline


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", ["words", "rema"])
def test_a_pipeline_file_trains_the_model_that_it_did(release, name):
    run_midad("train", f"pipelines/{name}.json", "inputs/train", "--val=inputs/val", "-o", "new.midad")
    expected, actual = load_rows(f"models/{name}.jsonl"), read_rows("new.midad", "inputs/test")
    assert select_fields(actual, "text") == select_fields(expected, "text")
    assert [row["confidence"] for row in actual] == pytest.approx([row["confidence"] for row in expected], abs=5e-3)


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in RELEASES for name in ["crnn", "rema-voters"]]
)
def test_fine_tuning_learns_a_new_word_and_keeps_the_old_ones(release, name):
    for index, size in enumerate(range(14, 22)):
        save_image(Path(f"inputs/train/oxo/{index}.png"), render_text("oxo", size))
    model, settings = f"models/{name}.midad", ["--set=network.epochs=150"] if name == "crnn" else []
    assert compute_scores(model, "inputs/train/oxo")["right"] == 0
    run_midad("train", model, "inputs/train", "--val=inputs/train", *settings, "-o", "tuned.midad", "--threads=1")
    assert compute_scores("tuned.midad", "inputs/train")["right"] >= 90
    history = read_metadata("tuned.midad")["history"]
    assert len(history) == 2
    if name == "crnn":
        # Random weights would have a CER near 100%.
        assert history[1]["curves"][0]["validation_cer"] < 40


@pytest.mark.parametrize("name", ["file", "shipped-pipeline", "shipped-model"])
def test_repeating_the_command_resumes_a_checkpoint(name):
    model = f"checkpoints/{name}"
    training = json.loads(Path(f"{model}.json").read_text())
    log = run_midad(*training["command"], "--resume", "--threads=1").stderr
    assert "Resuming after" in log
    assert " epoch 15 " not in log
    assert not Path(f"{model}.checkpoint").exists()
    # The later losses depend on the weights, the optimiser's state, the schedule and the order of the samples.
    expected, actual = (
        [point["loss"] for point in curves if "loss" in point]
        for curves in (training["curves"], read_metadata(model)["history"][-1]["curves"])
    )
    assert len(expected) == 30
    assert actual == pytest.approx(expected, abs=1e-3)


def test_a_journal_is_resumed_after_its_last_complete_page():
    partial_output = Path(".rows.jsonl.part").read_text()
    complete_lines = partial_output.splitlines()[: partial_output.count("\n")]
    process = run_midad("run", "models/crnn.midad", "inputs/test", "--format=jsonl", "-o", "rows.jsonl", "--resume")
    assert f"Resuming after {len(complete_lines)} pages" in process.stderr
    assert Path("rows.jsonl").read_text().splitlines()[: len(complete_lines)] == complete_lines
    expected = load_rows("models/crnn.jsonl")
    assert 0 < len(complete_lines) < len(expected)
    assert select_fields(load_rows("rows.jsonl"), "source", "text") == select_fields(expected, "source", "text")
    assert list(Path().glob(".rows.*")) == []


def test_a_journal_is_discarded_if_a_page_that_it_covers_has_changed():
    first, *_, last = load_rows("models/crnn.jsonl")
    Path(first["source"]).write_bytes(Path(last["source"]).read_bytes())
    run_midad("run", "models/crnn.midad", "inputs/test", "--format=jsonl", "-o", "rows.jsonl", "--resume")
    assert load_rows("rows.jsonl")[0]["text"] == last["text"] != first["text"]


def test_resuming_into_a_directory_keeps_the_results_and_adds_the_rest():
    earlier_files = read_files(Path("layouts"))
    run_midad("run", "models/crnn.midad", "inputs/test", "--format=alto", "-o", "layouts/", "--resume")
    files = read_files(Path("layouts"))
    assert (len(earlier_files), len(files)) == (3, 6)
    for name, content in earlier_files.items():
        assert files[name] == content
        assert (Path("layouts") / name).stat().st_mtime == Path("page.txt").stat().st_mtime


def compile_plugin(source):
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    run_command(*compiler, "-std=c++20", "-shared", "-fPIC", "-Isdk/include", source, "-o", "plugin.so")
    return "--plugin-path=plugin.so"


def test_a_reader_and_writers_from_the_earlier_sdk_work_through_request():
    arguments = ["legacy.json", "inputs/a.levels", compile_plugin(DIRECTORY / "legacy_plugin.cpp")]
    run_midad("run", *arguments, "--format=legacy.list,legacy.page", "-o", "output/")
    assert Path("output/a.list").read_text() == "header\n1=11\n2=21\n3=102\nfooter\n"
    assert read_files(Path("output")) == read_files(Path("plugin-output"))
    assert compute_scores(*arguments).items() >= json.loads(Path("plugin-scores.json").read_text()).items()

    Path("inputs/a.levels").write_text("300 7")
    process = run_midad("run", *arguments, "--format=legacy.list", status=1)
    assert process.stdout == "header\n1=level 300 exceeds 255\n2=8\nfooter\n"


@pytest.mark.parametrize("release", RELEASES)
def test_a_trainable_stage_from_the_earlier_sdk_is_fitted_saved_and_loaded(release):
    plugin_option = compile_plugin("sdk/examples/nearest_mean.cpp")
    run_midad("train", "words", "inputs/train", "--set=classifier=acme.nearest_mean", plugin_option, "-o", "new.midad")
    assert compute_scores("new.midad", "inputs/test", plugin_option)["right"] == 100
