import csv
import io
import os
import pty
import shutil
import subprocess

import pytest

from support.images import save_image
from support.outputs import read_files
from support.product import BUILD, PROBES, PROGRAM, ROOT, make_stage, read_rows, read_texts, run_midad, write_pipeline


@pytest.fixture
def level_pipeline(tmp_path):
    return write_pipeline(tmp_path / "level.json", make_stage("probe.level", has_jitter=True))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_item_is_output_once_and_in_order(tmp_path, level_pipeline, threads):
    levels = [i * 37 % 251 for i in range(600)]
    for i, value in enumerate(levels):
        save_image(tmp_path / "in" / f"{i // 100}" / f"{i:03}.png", [[value]])
    result = read_rows(level_pipeline, tmp_path / "in", *PROBES, "--threads", threads, status=1)
    special_texts = {13: "probe.level: the level is 13", 0: ""}
    assert [row.get("text", row.get("error")) for row in result] == [special_texts.get(v, str(v)) for v in levels]
    assert [row.get("rejected", False) for row in result] == [value == 0 for value in levels]


def test_bad_inputs_are_named_and_the_rest_is_read(tmp_path, level_pipeline):
    valid_image = save_image(tmp_path / "good.png", [[7]])
    (tmp_path / "broken.png").write_bytes(valid_image.read_bytes()[:30])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "notes.doc").touch()
    names = ["broken.png", "good.png", "missing.png", "empty.jpg", "notes.doc"]
    result = run_midad("run", level_pipeline, *names, *PROBES, status=1, cwd=tmp_path)
    assert result.stdout == "\n7\n\n\n\n"
    assert [name in result.stderr for name in names] == [True, False, True, True, True]


def test_stages_are_mapped_over_lists(tmp_path):
    image = save_image(tmp_path / "a.png", [[4], [0], [6]])

    def read_text(*stages):
        return read_texts(write_pipeline(tmp_path / "p.json", "probe.rows", *stages), image, *PROBES)[0]

    assert read_text("probe.level") == "4\n\n6"
    assert read_text("probe.level", "probe.join") == "4+6+"
    assert read_text("probe.rows", "probe.brighten", "probe.level", "probe.join", "probe.join") == "5++1++7++"
    assert read_text("probe.level", {"use": "probe.pair", "in": ["probe.level", "scan"]}) == "4/3\n\n6/3"


def test_a_failing_item_does_not_fail_its_batch(tmp_path):
    for value in range(95, 104):
        save_image(tmp_path / "in" / f"{value:03}.png", [[value]])
    result = read_rows(
        write_pipeline(tmp_path / "p.json", "probe.brighten", "probe.level"), tmp_path / "in", *PROBES, status=1
    )
    assert [row.get("text") for row in result] == [None if v == 99 else str(v + 1) for v in range(95, 104)]


def test_a_path_list_on_standard_input_is_read_in_order(tmp_path, level_pipeline):
    first, second = save_image(tmp_path / "a b.png", [[1]]), save_image(tmp_path / "كلمة.PNG", [[2]])
    assert read_texts(level_pipeline, "-", *PROBES, input=f"\ufeff{second}\r\n\r\n {first} \r{second}") == [
        "2",
        "1",
        "2",
    ]


def test_unrelated_files_and_links_in_a_directory_are_skipped(tmp_path, level_pipeline):
    save_image(tmp_path / "in/a.png", [[1]])
    for name in [".DS_Store", "._a.png", "Thumbs.db", "readme.txt"]:
        (tmp_path / "in" / name).write_text("x")
    (tmp_path / "in/mets.xml").write_text("<mets/>")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert read_texts(level_pipeline, tmp_path / "in", *PROBES) == ["1"]


def test_files_that_are_skipped_are_counted_once(tmp_path, level_pipeline):
    save_image(tmp_path / "in/a.png", [[1]], "label")
    command = ["run", level_pipeline, tmp_path / "in", *PROBES, "-o", f"{tmp_path}/out/"]
    assert run_midad(*command).stderr == ""
    for name in ["notes.doc", "video.mp4", ".hidden"]:
        (tmp_path / "in" / name).write_text("x")
    (message,) = run_midad(*command).stderr.splitlines()
    assert "skipped 2 files" in message and "notes.doc" in message


def test_a_missing_data_path_stops_training_and_scoring(tmp_path, level_pipeline):
    image, missing = save_image(tmp_path / "a.png", [[1]], "1"), tmp_path / "mistyped"
    train = ["train", write_pipeline(tmp_path / "collect.json", "probe.collect"), "-o", tmp_path / "model"]
    for arguments in [
        [*train, image, missing],
        [*train, image, "--val", missing],
        ["eval", level_pipeline, image, "-"],
    ]:
        result = run_midad(*arguments, *PROBES, status=2, input=f"{missing}\n")
        assert f"{missing}: no such file" in result.stderr and result.stdout == ""
    assert not (tmp_path / "model").exists()


def test_a_missing_plugin_is_not_reported_as_a_misspelling(tmp_path, level_pipeline):
    message = run_midad("check", level_pipeline, status=2).stderr
    assert "plugin that provides it is missing" in message and "did you mean" not in message
    for part in ["bin", "lib", "share"]:
        ignore = shutil.ignore_patterns("pdf.so", "neural.so")
        shutil.copytree(
            BUILD / part, tmp_path / part, ignore=ignore, copy_function=shutil.copy if part == "bin" else os.symlink
        )
    for arguments in [["latin-line", "a.png"], [level_pipeline, "a.png", *PROBES, "--format=pdf"]]:
        result = subprocess.run([tmp_path / "bin/midad", "run", *arguments], capture_output=True, text=True)
        assert "plugin that provides it is missing" in result.stderr and "did you mean" not in result.stderr


def test_a_line_model_on_a_page_names_a_page_pipeline():
    page, line = ROOT / "samples/page.png", ROOT / "samples/line.png"
    assert run_midad("run", "latin-line", page, page).stderr.count("--set recognizer=latin-line") == 1
    assert run_midad("run", "latin-line", line).stderr == ""


def test_a_rejected_item_prints_a_replacement_character(tmp_path, level_pipeline):
    assert run_midad("run", level_pipeline, save_image(tmp_path / "a.png", [[0]]), *PROBES).stdout == "\ufffd\n"


@pytest.mark.parametrize(("text", "cell"), [("=1+1", "'=1+1"), ('a,"b"\nc', 'a,"b"\nc'), ("نص", "نص")])
def test_csv_keeps_text_as_text(tmp_path, text, cell):
    source = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text=text))
    image = save_image(tmp_path / "a, b.png", [[1]])
    table = list(csv.DictReader(io.StringIO(run_midad("run", source, image, *PROBES, "--format", "csv").stdout)))
    expected = {"source": str(image), "page": "1", "text": cell, "confidence": "0.5", "rejected": "false", "error": ""}
    assert table == [expected]


def test_a_directory_of_outputs_mirrors_the_inputs_and_shares_no_file(tmp_path, level_pipeline):
    for name, value in {"x/a.png": 1, "x/a.bmp": 2, "x/sub/b.png": 3, "y/a.png": 4}.items():
        save_image(tmp_path / name, [[value]])
    run_midad("run", level_pipeline, tmp_path / "x", tmp_path / "y", *PROBES, "-o", f"{tmp_path}/out/")
    expected = {"a.txt": b"2\n", "a.png.txt": b"1\n", "sub/b.txt": b"3\n", "a.png.2.txt": b"4\n"}
    assert read_files(tmp_path / "out") == expected


def test_data_is_never_overwritten(tmp_path, level_pipeline):
    image = save_image(tmp_path / "a.png", [[1]], "label")
    manifest = tmp_path / "list.csv"
    manifest.write_text("a.png,label\n")
    collect = write_pipeline(tmp_path / "collect.json", "probe.collect")
    run_midad("train", collect, manifest, *PROBES, "-o", tmp_path / "model")
    for target in [image, tmp_path / "a.gt.txt", manifest, level_pipeline]:
        before = target.read_bytes()
        assert "not overwritten" in run_midad("run", level_pipeline, manifest, *PROBES, "-o", target, status=2).stderr
        error = run_midad("train", collect, manifest, *PROBES, "-o", target, "--overwrite", status=2).stderr
        assert f"{target} is not a model, and is not overwritten" in error
        assert target.read_bytes() == before


def test_a_full_disk_is_an_error(tmp_path, level_pipeline):
    image = save_image(tmp_path / "a.png", [[1]])
    assert "No space left" in run_midad("run", level_pipeline, image, *PROBES, "-o", "/dev/full", status=2).stderr


def test_the_profile_counts_each_stage(tmp_path, level_pipeline):
    image = save_image(tmp_path / "a.png", [[1]])
    table = run_midad("run", level_pipeline, image, image, *PROBES, "--profile").stderr
    assert [line.split()[1] for line in table.splitlines() if line.startswith("probe.level")] == ["2"]


def test_a_terminal_gets_a_bar_and_a_log_does_not(tmp_path, towns):
    command = ["train", "words", towns / "train", "-o", tmp_path / "m", "--set=classifier=mlp", "--time-limit=2s"]
    assert "\x1b" not in run_midad(*command).stderr
    terminal, device = pty.openpty()
    with subprocess.Popen([PROGRAM, *command], stderr=device):
        os.close(device)
        output = b""
        with pytest.raises(OSError):
            while True:
                output += os.read(terminal, 4096)
    assert b"\r[====" in output
