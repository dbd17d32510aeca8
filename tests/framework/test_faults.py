"""Kills, shards, closed pipes and limits."""

import os
import random
import resource
import shutil
import struct
import subprocess
import time
import zlib

import pytest
from PIL import Image

from support.images import save_image
from support.lines import write_arabic_lines, write_recognizer
from support.outputs import read_files
from support.product import PROBES, PROGRAM, make_stage, read_rows, run_midad, write_pipeline

KILL_COUNT = int(os.environ.get("MIDAD_KILLS", 50))


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("faults")
    for i in range(300):
        save_image(directory / f"in/{i // 50}/{i % 50 // 2:02}.{'png' if i % 2 else 'bmp'}", [[1 + i * 37 % 251]])
    return [
        "run",
        write_pipeline(directory / "p.json", make_stage("probe.level", has_jitter=True)),
        directory / "in",
        *PROBES,
    ]


def read_directory(directory):
    """With partial files and journals, but without the log, which holds times."""
    return {
        name: data for name, data in read_files(directory, hidden=True).items() if not name.endswith(".midad-outputs")
    }


def kill_and_resume(command, directory, status):
    """Kills and resumes a command, and compares what it writes with an uninterrupted run. Returns its messages."""
    start = time.monotonic()
    run_midad(*command, status=status)
    run_seconds, expected = time.monotonic() - start, read_directory(directory)
    shutil.rmtree(directory)
    generator, kill_count, messages = random.Random(1), 0, ""
    while kill_count < KILL_COUNT:
        with subprocess.Popen([PROGRAM, *command, "--resume"], stderr=subprocess.PIPE, text=True) as process:
            time.sleep(run_seconds * generator.random() ** 2)
            process.kill()
            messages += process.stderr.read()
        if process.returncode == -9:
            kill_count += 1
            assert all(
                content == expected[name] for name, content in read_directory(directory).items() if name in expected
            )
        else:
            assert (process.returncode, read_directory(directory)) == (status, expected)
            shutil.rmtree(directory)
    run_midad(*command, "--resume", status=status)
    assert read_directory(directory) == expected
    return messages


@pytest.mark.parametrize(("formats", "target"), [("csv", "all.csv"), ("hocr", "all.hocr"), ("jsonl,alto", "")])
def test_a_run_that_is_killed_repeatedly_equals_an_uninterrupted_one(tmp_path, command, formats, target):
    messages = kill_and_resume([*command, "--format", formats, "-o", f"{tmp_path}/out/{target}"], tmp_path / "out", 1)
    assert "Resuming after" in messages or not target


def test_a_training_that_is_killed_repeatedly_equals_an_uninterrupted_one(tmp_path):
    write_arabic_lines(tmp_path / "data", 60, seed=1)
    source = write_recognizer(tmp_path / "p.json", decoder="decoding", epochs=30, save_every=0.01)
    command = ["train", source, tmp_path / "data", "-o", tmp_path / "out/model"]
    assert "Resuming after" in kill_and_resume(command, tmp_path / "out", 0)


def test_a_full_disk_loses_nothing_and_only_the_same_run_resumes(tmp_path, command):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    write_command = [*command, "--format=jsonl", "-o", tmp_path / "out.jsonl"]
    assert "cannot write" in run_midad(*write_command, status=2, preexec_fn=limit_file_size).stderr
    assert not (tmp_path / "out.jsonl").exists()
    assert (
        "another pipeline"
        in run_midad(*write_command, "--resume", "--set=probe.level.has_jitter=false", status=2).stderr
    )
    assert (
        "inputs are not those"
        in run_midad(*command[:2], command[2] / "1", *write_command[3:], "--resume", status=2).stderr
    )
    assert "Resuming after" in run_midad(*write_command, "--resume", status=1).stderr
    assert (tmp_path / "out.jsonl").read_text() == run_midad(*command, "--format=jsonl", status=1).stdout


def test_a_closed_pipe_is_an_error(command):
    with subprocess.Popen([PROGRAM, *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.close()
        assert "Broken pipe" in run.stderr.read()
    assert run.returncode == 2


def test_shards_share_the_work_and_agree_on_the_names(tmp_path, command):
    all_rows = read_rows(*command[1:], status=1)
    for shard in range(3):
        assert read_rows(*command[1:], f"--shard={shard + 1}/3", status=None) == all_rows[shard::3]
        run_midad(*command, f"--shard={shard + 1}/3", "-o", f"{tmp_path}/shards/", status=None)
    run_midad(*command, "-o", f"{tmp_path}/whole/", status=1)
    assert read_directory(tmp_path / "shards") == read_directory(tmp_path / "whole")
    for invalid_shard in ["0/3", "4/3", "1", "1/2x"]:
        assert "expected I/N" in run_midad(*command, "--shard", invalid_shard, status=2).stderr


def test_an_image_past_the_limit_is_refused_before_allocation(tmp_path):
    def make_chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    header = make_chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + make_chunk(b"IDAT", b"") + make_chunk(b"IEND", b"")
    )
    jpeg = bytearray(save_image(tmp_path / "b.jpg", [[1]]).read_bytes())
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60_000, 60_000)
    bmp = bytearray(save_image(tmp_path / "c.bmp", [[1]]).read_bytes())
    struct.pack_into("<ii", bmp, 18, 40_000, 40_000)
    (tmp_path / "b.jpg").write_bytes(jpeg)
    (tmp_path / "c.bmp").write_bytes(bmp)
    result = read_rows(write_pipeline(tmp_path / "p.json", "probe.level"), tmp_path, *PROBES, status=1)
    assert ["larger than the limit" in row["error"] for row in result] == [True] * 3


def test_files_past_the_other_limits_are_refused_with_the_limit(tmp_path):
    pixel = Image.new("1", (1, 1))
    pixel.save(tmp_path / "a.tif")
    first = (tmp_path / "a.tif").read_bytes()
    (start,) = struct.unpack_from("<I", first, 4)
    entries = first[start : start + 2 + 12 * first[start]]
    chain = b"".join(entries + struct.pack("<I", len(first) + i * (len(entries) + 4)) for i in range(1, 10_002))
    (tmp_path / "a.tif").write_bytes(first[:4] + struct.pack("<I", len(first)) + first[8:] + chain)
    (tmp_path / "b.xml").write_text(f"<alto>{'<TextLine/>' * 20_001}</alto>")
    pages, lines = read_rows("latin-line", tmp_path / "a.tif", tmp_path / "b.xml", status=1)
    assert "more pages than the limit of 10000" in pages["error"]
    assert "more lines than the limit of 20000" in lines["error"]

    header = struct.pack("<Q", 200_000_000) + b"{"
    for start, size, limit in [(b"{", 5 << 20, "4 MB"), (header, 3 << 30, "2048 MB"), (header, 100, "100 MB")]:
        (tmp_path / "large").write_bytes(start)
        os.truncate(tmp_path / "large", size)
        assert f"limit of {limit}" in run_midad("check", tmp_path / "large", status=2).stderr
