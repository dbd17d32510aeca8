"""--resume compares inputs and pipelines, not names."""

import contextlib
import os
import random
import shutil
import struct
import subprocess
import time

import pytest
from PIL import Image

from support.images import save_image
from support.outputs import read_files
from support.product import PROBES, PROGRAM, make_stage, run_midad, write_pipeline


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pipeline(tmp_path / "p.json", "probe.level")
    for name, level in {"s/a.png": 1, "s/b.png": 2, "t/b.png": 3}.items():
        save_image(tmp_path / name, [[level]])


def run_with_resume(*arguments, target="out/", **options):
    return run_midad("run", "p.json", *arguments, *PROBES, "-o", target, "--resume", "--profile", **options).stderr


def count_reads(messages):
    """From the table of --profile."""
    return sum(int(line.split()[1]) for line in messages.splitlines() if line.startswith("probe.level "))


def save_pages(path, levels):
    first, *others = (Image.new("L", (1, 1), level) for level in levels)
    first.save(path, save_all=True, append_images=others)


@pytest.mark.parametrize("target", ["out/", "out/all.txt"])
def test_finished_results_are_not_read_again_even_in_a_copy_of_the_project(tmp_path, tmp_path_factory, target):
    assert count_reads(run_with_resume("s", target=target)) == 2
    assert count_reads(run_with_resume("s", target=target)) == 0
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "project", copy_function=shutil.copyfile)
    assert count_reads(run_with_resume("s", target=target, cwd=copy)) == 0


def test_a_second_batch_with_the_same_file_name_is_refused(tmp_path):
    run_with_resume("s")
    assert "out/b.txt holds the result of another input" in run_with_resume("t", status=2)
    assert count_reads(run_with_resume("s", "t")) == 1
    assert read_files(tmp_path / "out") == {"a.txt": b"1\n", "b.txt": b"2\n", "b.png.txt": b"3\n"}


def test_a_rescanned_image_is_read_again_even_with_its_old_size_and_time(tmp_path):
    image = save_image(tmp_path / "s/c.bmp", [[4]])
    run_with_resume("s")
    status = image.stat()
    os.utime(save_image(image, [[5]]), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert count_reads(run_with_resume("s")) == 1
    assert (tmp_path / "out/c.txt").read_text() == "5\n"


def test_a_changed_pipeline_reads_again_and_another_one_is_refused(tmp_path):
    run_with_resume("s")
    assert "another pipeline" in run_with_resume("s", "--set=probe.level.has_jitter=true", status=2)
    (tmp_path / "out/a.txt").write_text("corrected")
    write_pipeline(tmp_path / "p.json", "probe.brighten", "probe.level")
    run_with_resume("s")
    assert read_files(tmp_path / "out") == {"a.txt": b"corrected", "b.txt": b"3\n"}


def test_a_changed_file_parameter_reads_again(tmp_path):
    write_pipeline(tmp_path / "p.json", make_stage("probe.say", file="words.txt"))
    for words, expected in [("one", True), ("one", False), ("two", True)]:
        (tmp_path / "words.txt").write_text(words)
        assert ("probe.say" in run_with_resume("s")) == expected


def test_an_image_that_is_added_under_the_same_stem_gets_its_own_text(tmp_path):
    run_with_resume("s")
    save_image(tmp_path / "s/a.bmp", [[9]])
    run_with_resume("s")
    assert read_files(tmp_path / "out") == {"a.txt": b"9\n", "a.png.txt": b"1\n", "b.txt": b"2\n"}


@pytest.mark.parametrize(("target", "file"), [("out/", "out/c.txt"), ("c.txt", "c.txt")])
def test_failed_pages_are_read_again(tmp_path, target, file):
    save_pages(tmp_path / "c.tif", [4, 13, 6])
    for _ in range(2):
        assert "page 2" in run_with_resume("c.tif", target=target, status=1)
    save_pages(tmp_path / "c.tif", [4, 5, 6])
    run_with_resume("c.tif", target=target)
    assert (tmp_path / file).read_text() == "4\n5\n6\n"


def test_the_earlier_result_of_an_input_that_now_fails_is_kept_and_reported(tmp_path):
    run_with_resume("s")
    (tmp_path / "s/a.png").write_text("damaged")
    assert "out/a.txt still holds an earlier result" in run_with_resume("s", status=1)
    assert (tmp_path / "out/a.txt").read_text() == "1\n"


def start_run(*arguments):
    return subprocess.Popen([PROGRAM, "run", "p.json", *arguments, *PROBES], stderr=subprocess.PIPE, text=True)


def test_concurrent_shards_share_a_directory(tmp_path):
    for i in range(90):
        save_image(tmp_path / f"many/{i:02}.png", [[20 + i]])
    for process in [start_run("many", f"--shard={i}/3", "-o", "out/", "--resume") for i in (1, 2, 3)]:
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert read_files(tmp_path / "out") == {f"{i:02}.txt": b"%d\n" % (20 + i) for i in range(90)}
    assert count_reads(run_with_resume("many")) == 0


def test_concurrent_batches_with_the_same_names_do_not_replace_each_others_results(tmp_path):
    for batch, level in [("x", 4), ("y", 5)]:
        for i in range(40):
            save_image(tmp_path / f"{batch}/{i:02}.png", [[level]])
    processes = {level: start_run(batch, "-o", "out/") for batch, level in [("x", 4), ("y", 5)]}
    for process in processes.values():
        process.communicate()
    assert sorted(process.returncode for process in processes.values()) == [0, 2]
    successful_level = min(processes, key=lambda level: processes[level].returncode)
    assert list(read_files(tmp_path / "out").values()) == [b"%d\n" % successful_level] * 40


def test_a_partial_record_in_the_log_is_ignored(tmp_path):
    run_with_resume("s/a.png")
    with (tmp_path / "out/.midad-outputs").open("a") as log:
        log.write("0123456789abcdef 01")
    assert count_reads(run_with_resume("s")) == 1
    assert count_reads(run_with_resume("s")) == 0


def test_a_directory_of_release_0_2_0_is_resumed(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/b.txt").write_text("earlier\n")
    (tmp_path / "out/b.xml").write_text("<alto><softwareName>Midad </softwareName></alto>")
    os.utime(tmp_path / "s/b.png", (1000, 1000))
    assert count_reads(run_with_resume("s", "--format=text,alto")) == 1
    assert count_reads(run_with_resume("s", "--format=text,alto")) == 0
    assert [(tmp_path / f"out/{stem}.txt").read_text() for stem in "ab"] == ["1\n", "earlier\n"]
    assert "another input" in run_with_resume("t", status=2)


def test_a_file_without_a_record_is_not_trusted_if_older_than_its_input_or_newer_than_the_log(tmp_path):
    run_with_resume("s/a.png")
    for seconds in [1000, time.time() + 10]:
        (tmp_path / "out/b.txt").write_text("mine")
        os.utime(tmp_path / "out/b.txt", (seconds, seconds))
        assert "--overwrite" in run_with_resume("s", status=2)


def test_a_journal_of_release_0_2_0_is_resumed(tmp_path):
    """The journal is that release's after s/a.png: hashes of the command and the names; then counts, and the size."""
    (tmp_path / ".all.txt.part").write_text("earlier\npartial")
    names = 0
    for byte in b"s/a.png\n1":  # SplitMix64
        z = (names + byte + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        names = z ^ z >> 31
    (tmp_path / ".all.txt.part.journal").write_bytes(struct.pack("=6Q", 12345, names, 1, 1, 0, 8))
    assert "inputs are not those" in run_with_resume("t", target="all.txt", status=2)
    assert "Resuming after 1 pages" in run_with_resume("s", target="all.txt")
    assert (tmp_path / "all.txt").read_text() == "earlier\n2\n"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("formats", "target"), [("text,jsonl", ""), ("csv", "all.csv")])
def test_random_sequences_keep_the_users_files_and_equal_a_fresh_run(tmp_path, formats, target, seed):
    generator, delays, output = random.Random(seed), random.Random(seed), tmp_path / "out"
    arguments = ["s", "--threads=1", f"--format={formats}", "-o", f"out/{target}"]

    def change_input():
        name = f"s/{generator.randrange(24):02}.{generator.choice(['png', 'png', 'jpg', 'tif'])}"
        levels = [generator.randrange(110, 250) for _ in range(3)]
        save_pages(tmp_path / name, levels) if name.endswith("tif") else save_image(tmp_path / name, [levels])
        # Small files are read in batches, whose results would all appear at once.
        os.truncate(tmp_path / name, 150_000)

    def change_pipeline():
        write_pipeline(
            tmp_path / "p.json",
            *["probe.pass"] * generator.randrange(2),
            *["probe.brighten"] * generator.randrange(2),
            make_stage("probe.level", has_jitter=True),
        )

    def compute_fresh_results():
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        run_midad("run", "p.json", *arguments[:-1], f"fresh/{target}", *PROBES, status=None)
        return read_files(tmp_path / "fresh")

    def kill_after_first_result(process):
        def read_state():
            return [
                path.stat().st_size for path in [output / ".midad-outputs", output / ".all.csv.part"] if path.exists()
            ]

        with contextlib.suppress(FileNotFoundError):
            before = sum(read_state())
            while process.poll() is None and sum(read_state()) <= before:
                time.sleep(0.001)
        time.sleep(delays.uniform(0, 0.002))
        process.kill()

    for _ in range(30):
        change_input()
    change_pipeline()
    output.mkdir()
    user_files = {"notes.txt": b"notes"}
    (output / "notes.txt").write_bytes(user_files["notes.txt"])

    actions = {"run": 2, "resume": 4, "kill": 6, "edit": 4, "delete": 2, "input": 4, "pipeline": 1}
    for step, action in enumerate(generator.choices(list(actions), list(actions.values()), k=18)):
        results = sorted(set(read_files(output)) - set(user_files))
        edited = sorted(set(user_files) - {"notes.txt"})
        if action == "input":
            change_input()
        elif action == "pipeline":
            change_pipeline()
        elif action == "edit" and results:
            name = generator.choice(results)
            user_files[name] = b"edited in step %d" % step
            (output / name).write_bytes(user_files[name])
        elif action == "delete" and results + edited:
            name = generator.choice(edited or results)
            user_files.pop(name, None)
            (output / name).unlink()
        elif action in ("run", "resume", "kill"):
            inputs, before = read_files(tmp_path / "s"), read_files(output)
            if action == "kill" and not edited:
                change_pipeline()  # Leaves the run enough work to be interrupted.
            flags = ["--resume"] if action == "resume" or (action == "kill" and generator.random() < 0.7) else []
            with start_run(*arguments, *flags) as process:
                if action == "kill":
                    kill_after_first_result(process)
                messages = process.stderr.read()
            after = read_files(output)
            assert read_files(tmp_path / "s") == inputs
            assert {name: after[name] for name in user_files} == user_files
            if process.returncode == 2:
                assert edited and "--overwrite" in messages and after == before, messages
            elif process.returncode != -9:
                assert after == compute_fresh_results() | user_files

    for name in user_files:
        (output / name).unlink()
    run_midad("run", "p.json", *arguments, "--resume", *PROBES, status=None)
    assert read_files(output) == compute_fresh_results()
