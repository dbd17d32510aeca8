import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import midad
from support import product
from support.product import PROBES, ROOT, compute_scores, make_stage, read_rows, write_pipeline

PAGE = ROOT / "samples/page.png"


@pytest.fixture(scope="module")
def latin():
    return midad.Pipeline("latin")


def test_paths_give_the_rows_of_the_command_line(latin):
    inputs = [PAGE, str(ROOT / "samples/line.png"), "missing.png"]
    assert latin.run(inputs) == read_rows("latin", *inputs, status=1)
    assert latin.run(PAGE) == read_rows("latin", PAGE)
    assert latin.run([]) == []


def test_arrays_read_as_their_files_do(latin):
    grey = np.array(Image.open(PAGE))
    colours = np.stack([grey] * 3, axis=2)
    arrays = [grey, colours, np.asfortranarray(grey), np.dstack([0 * colours, 255 - grey]), grey / 255, grey > 128]
    assert [row["text"] for row in latin.run(arrays)] == [latin.run(PAGE)[0]["text"]] * len(arrays)
    assert latin.run(grey)[0]["lines"] == latin.run(PAGE)[0]["lines"]
    assert ["shape" in row["error"] for row in latin.run([grey[0], grey[:0], np.zeros((2, 2, 9))])] == [True] * 3


def test_training_and_scoring_equal_the_commands(tmp_path, towns):
    words = midad.Pipeline("words", {"classifier": "fuzzy_artmap", "lda.dimensions": 4})
    with pytest.raises(midad.Error, match="not trained"):
        words.run(towns / "test")
    trained = words.train(towns / "train", tmp_path / "a")
    settings = ["--set=classifier=fuzzy_artmap", "--set=lda.dimensions=4"]
    product.run_midad("train", "words", towns / "train", *settings, "-o", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert trained.eval(towns / "test") == compute_scores(tmp_path / "a", towns / "test")
    with pytest.raises(midad.Error, match='did you mean "latin"'):
        midad.Pipeline("latim")


def test_training_refuses_a_missing_path_and_another_jobs_model(tmp_path, towns):
    words, model = midad.Pipeline("words"), tmp_path / "model"
    with pytest.raises(midad.Error, match="mistyped: no such file"):
        words.train([towns / "train", tmp_path / "mistyped"], model)
    words.train(towns / "train", model)
    first = model.read_bytes()
    with pytest.raises(midad.Error, match="overwrite"):
        words.train(towns / "test", model)
    words.train(towns / "test", model, overwrite=True)
    assert model.read_bytes() != first


def test_adapting_equals_the_command(tmp_path):
    line = ROOT / "samples/line.png"
    midad.Pipeline("latin-line", {"network.epochs": 1}).adapt(line, tmp_path / "a")
    product.run_midad("adapt", "latin-line", line, "--set=network.epochs=1", "-o", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_run_releases_the_gil_and_threads_may_share_a_pipeline(tmp_path, latin):
    """A run that held the GIL would deadlock with the thread that writes its input."""
    os.mkfifo(fifo := tmp_path / "list")
    code = f"""
import os, threading, midad
os.dup2(os.open({str(fifo)!r}, os.O_RDONLY | os.O_NONBLOCK), 0), os.set_blocking(0, True)
feed = open({str(fifo)!r}, "w")
threading.Timer(0.5, lambda: (feed.write({str(PAGE)!r}), feed.close())).start()
print(len(midad.Pipeline("latin").run("-")))"""
    assert subprocess.check_output([sys.executable, "-c", code], timeout=60) == b"1\n"
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(latin.run, [PAGE] * 3)) == [latin.run(PAGE)] * 3


def test_ctrl_c_stops_a_run_and_a_training(tmp_path, towns):
    slow_pipeline = midad.Pipeline(
        write_pipeline(tmp_path / "p.json", make_stage("probe.level", has_jitter=True)), plugin_paths=PROBES[1]
    )
    long_training = midad.Pipeline("words", {"classifier": "mlp", "classifier.epochs": 1_000_000})
    for operation in [
        lambda: slow_pipeline.run([np.uint8([[6]])] * 100_000),
        lambda: long_training.train(towns / "train", tmp_path / "m"),
    ]:
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            operation()
            time.sleep(2)
    assert slow_pipeline.run(np.uint8([[5]]))[0]["text"] == "5"


def load_probe(tmp_path, name, thread_count=0, **settings):
    source = write_pipeline(tmp_path / "probe.json", make_stage(name, **settings))
    return midad.Pipeline(source, threads=thread_count, plugin_paths=PROBES[1])


def test_concurrent_runs_have_their_own_log_progress_and_thread_budget(tmp_path, capfd):
    pipelines = {thread_count: load_probe(tmp_path, "probe.context", thread_count) for thread_count in [1, 2]}

    def run_probe(level):
        messages, statuses = [], []
        context = midad.Context(messages.append, lambda fraction, status: statuses.append((fraction, status)))
        pipelines[level].run([np.uint8([[level]])] * 10, context=context)
        assert sorted(messages)[:100] == [f"caller {level}"] * 10 + [f"loop {level}"] * 80 + [f"thread {level}"] * 10
        assert statuses[0] == (0.5, f"status {level}")
        assert max(int(text.removeprefix("thread count ")) for text in sorted(messages)[100:]) <= level

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_probe, pipelines))
    assert capfd.readouterr().err == ""


def test_cancelling_one_run_reaches_a_plugins_own_thread_and_not_another_run(tmp_path):
    pipeline = load_probe(tmp_path, "probe.context", waits_for_cancellation=True)
    events = [threading.Event(), threading.Event()]
    contexts = [midad.Context(lambda text, event=event: text.startswith("thread") and event.set()) for event in events]
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(pipeline.run, np.uint8([[1]]), context=context) for context in contexts]
        assert all(event.wait(60) for event in events)
        contexts[0].cancel()
        assert runs[0].exception(60).code == "cancelled"
        is_second_running = not runs[1].done()
        contexts[1].cancel()
    assert is_second_running


def test_an_exception_in_a_callback_stops_the_run_and_is_raised(tmp_path):
    with pytest.raises(ZeroDivisionError):
        load_probe(tmp_path, "probe.context").run(np.uint8([[1]]), context=midad.Context(lambda _: 1 / 0))


@pytest.mark.parametrize(("code", "name"), [(0, "bad_input"), (1, "limit_exceeded"), (3, "internal")])
def test_an_error_has_the_code_of_the_stage(tmp_path, code, name):
    with pytest.raises(midad.Error, match="cannot be created") as caught:
        load_probe(tmp_path, "probe.error", creation_code=code)
    assert caught.value.code == name


def test_importing_the_module_does_not_retune_malloc():
    """By default glibc maps a block of 30 MB, and sets bit 1 of the size field before it."""
    code = """
import ctypes, midad
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
print(ctypes.c_size_t.from_address(libc.malloc(30 << 20) - 8).value & 2)"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"2\n"


def test_the_package_has_the_command():
    assert (
        subprocess.check_output([sys.executable, "-m", "midad", "--version"], text=True)
        == f"midad {midad.__version__}\n"
    )
