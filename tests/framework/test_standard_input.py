"""`midad run -`."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from support.images import save_image
from support.product import PROBES, PROGRAM, read_texts, run_midad, write_pipeline


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pipeline(tmp_path / "p.json", "probe.level")


@pytest.mark.parametrize("thread_count", [1, 3])
def test_each_path_is_answered_before_the_next_arrives(tmp_path, thread_count):
    command = ["timeout", "60", PROGRAM, "run", "p.json", "-", *PROBES, "--format=jsonl", f"--threads={thread_count}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for level, ending in [(None, "\n"), (5, "\r\n"), (6, "\n\n"), (7, "\n")]:
            path = save_image(tmp_path / "a.png", [[level]]) if level else "missing.png"
            print(path, end=ending, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline()).get("text") == (level and str(level))
    assert process.returncode == 1


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "pgm", "pdf"])
def test_a_file_on_standard_input_is_read(tmp_path, suffix):
    Image.fromarray(np.full((300, 300), 128, np.uint8)).save(path := tmp_path / f"a.{suffix}")
    with path.open("rb") as file:
        assert read_texts("p.json", "-", *PROBES, stdin=file) == ["128"]


@pytest.mark.parametrize(("target", "output"), [("all.txt", "all.txt"), ("out/", "out/stdin.txt")])
def test_another_image_on_standard_input_is_another_job(tmp_path, target, output):
    for level, options, status in [(5, [], 0), (5, [], 0), (6, ["--resume"], 2), (6, [], 2)]:
        with save_image(tmp_path / "a.png", [[level]]).open("rb") as file:
            run_midad("run", "p.json", "-", *PROBES, "-o", target, *options, stdin=file, status=status)
    assert (tmp_path / output).read_text() == "5\n"


def test_a_list_in_utf_16_is_refused_with_the_cause(tmp_path):
    (tmp_path / "list").write_text("a.png\nb.png\n", encoding="utf-16")
    with (tmp_path / "list").open("rb") as file:
        (message,) = run_midad("run", "p.json", "-", *PROBES, stdin=file, status=1).stderr.splitlines()
    assert "list of paths in UTF-8" in message
