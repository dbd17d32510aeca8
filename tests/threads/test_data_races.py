"""Four threads give the results of one. Under `./dev sanitize-threads`, a data race also fails the command."""

import os

import numpy as np
import pytest

from support.images import save_image
from support.outputs import read_files
from support.product import BUILD, PROBES, make_stage, read_metadata, run_midad, write_pipeline

THREAD_SANITIZER_STATUS = 66
THREAD_OPTIONS = ["--threads=1", "--threads=4"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Several messages' worth of labelled images. Some levels fail in probe.brighten or probe.level."""
    directory = tmp_path_factory.mktemp("inputs")
    generator = np.random.default_rng(1)
    for index in range(300):
        save_image(directory / f"{index % 3}/{index:03}.png", generator.integers(1, 200, (4, 2)), f"{index % 5}")
    return directory


@pytest.fixture
def pipeline(tmp_path):
    """Has a fan-out, a batch stage, a mapped stage that finishes out of order, and a gather."""
    stages = ["probe.rows", "probe.brighten", make_stage("probe.level", has_jitter=True), "probe.join"]
    return write_pipeline(tmp_path / "pipeline.json", *stages)


def test_reading_into_one_file(pipeline, inputs, tmp_path):
    for index, option in enumerate(THREAD_OPTIONS):
        output = tmp_path / f"{index}.jsonl"
        run_midad("run", pipeline, inputs, *PROBES, option, "--profile", "--format=jsonl", "-o", output, status=1)
    assert (tmp_path / "0.jsonl").read_text().count("\n") == 300
    assert (tmp_path / "0.jsonl").read_text() == (tmp_path / "1.jsonl").read_text()


def test_reading_into_a_directory_and_resuming(pipeline, inputs, tmp_path):
    command = ["run", pipeline, inputs, *PROBES, "--format=alto,text", "--resume", "-o"]
    run_midad(*command, f"{tmp_path}/0/", "--threads=1", status=1)
    run_midad(*command, f"{tmp_path}/1/", "--threads=4", "--shard=1/2", status=1)
    run_midad(*command, f"{tmp_path}/1/", "--threads=4", status=1)
    assert len(read_files(tmp_path / "0")) > 500
    assert read_files(tmp_path / "0") == read_files(tmp_path / "1")


def test_evaluation(pipeline, inputs):
    expected, actual = (
        run_midad("eval", pipeline, inputs, *PROBES, "--json", option, status=1).stdout for option in THREAD_OPTIONS
    )
    assert '"items":300' in expected
    assert actual == expected


@pytest.mark.parametrize("cache_size", ["0", "1GB"])
def test_training(inputs, tmp_path, cache_size):
    pipeline = write_pipeline(tmp_path / "pipeline.json", "probe.pass", "probe.collect")
    for index, option in enumerate(THREAD_OPTIONS):
        run_midad("train", pipeline, inputs, *PROBES, option, f"--cache={cache_size}", "-o", tmp_path / str(index))
    assert len(read_metadata(tmp_path / "0")["stages"]["probe.collect"]["state"]["labels"]) == 270
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()


@pytest.mark.skipif(os.environ.get("MIDAD_SANITIZE") != "thread", reason="needs ./dev sanitize-threads")
def test_thread_sanitizer_reports_a_race_in_a_stage(inputs, tmp_path):
    pipeline = write_pipeline(tmp_path / "pipeline.json", "probe.racy_counter")
    plugin_option = f"--plugin-path={BUILD}/tests/racy_plugin.so"
    report = run_midad("run", pipeline, inputs, plugin_option, "--threads=4", status=THREAD_SANITIZER_STATUS).stderr
    assert "ThreadSanitizer: data race" in report
    assert "racy_plugin.cpp" in report
