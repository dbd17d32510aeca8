"""Usage: PYTHONPATH=tests python -m compatibility.make_fixtures RELEASE SOURCE_DIRECTORY

Writes fixtures/RELEASE.tar.xz with an earlier release's own program: its pipelines and SDK, small models with their
output, and interrupted jobs. SOURCE_DIRECTORY is a disposable export of that release, built in its build/:

    git archive 6ad3682 | tar -x -C SOURCE_DIRECTORY      # 0.2.0; bae8b42 is 0.1.0
    CXX=g++-12 cmake -S SOURCE_DIRECTORY -B SOURCE_DIRECTORY/build && cmake --build SOURCE_DIRECTORY/build
"""

import contextlib
import json
import resource
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from support.images import render_distorted_text, render_text, save_image
from support.product import make_stage, read_metadata, run_command, write_pipeline

DIRECTORY = Path(__file__).resolve().parent
WORDS = ["sol", "mina", "kelim"]
CONVOLUTIONS = [{"type": "conv", "filters": 8, "size": 4, "stride": 2}, "batch_norm", "relu"]
CONVOLUTIONS += [{"type": "conv", "filters": 8}, {"type": "max_pool", "size": [2, 1]}, "batch_norm", "relu"]
LSTM_LAYERS = [*CONVOLUTIONS, {"type": "bilstm", "units": 8}, {"type": "dropout", "rate": 0.05}, "linear"]
BLOCK_LAYERS = [
    *CONVOLUTIONS,
    {"type": "residual", "layers": [{"type": "conv", "filters": 4}]},
    {"type": "spatial_attention", "filters": 2},
    {"type": "dense_block", "depth": 1, "growth": 2},
    {"type": "bigru", "units": 8},
    {"type": "transformer", "units": 8, "depth": 1, "heads": 2, "hidden": 8},
    "linear",
]
# Inputs must be older than the outputs that --resume keeps.
INPUT_TIME, OUTPUT_TIME = 1_600_000_000, 1_600_000_060


def write_inputs():
    generator = np.random.default_rng(1)
    for split, count in {"train": 8, "val": 2, "test": 2}.items():
        for word in WORDS:
            for index in range(count):
                image = render_distorted_text(word, generator).reduce(2).point(lambda level: level // 64 * 85)
                save_image(Path(f"inputs/{split}/{word}/{index}.png"), image)
    page = Image.new("L", (200, 220), 255)
    for index, word in enumerate(WORDS):
        page.paste(render_text(word), (30, 30 + 55 * index))
    save_image(Path("inputs/page.png"), page)
    Path("inputs/lexicon.txt").write_text("\n".join(WORDS))


def write_network_pipeline(name, stage_name, layers, *later_stages, **settings):
    network = make_stage(stage_name, height=16, layers=layers, epochs=150, learning_rate=0.02, **settings)
    stages = [make_stage("normalize_line", height=16), "stretch", {"id": "network", **network}, *later_stages]
    return write_pipeline(Path(f"{name}.json"), *stages)


def write_models(program, release):
    """Writes models/NAME.midad, and its output for the test inputs as models/NAME.jsonl."""
    mlp = make_stage("mlp", layers=[{"type": "linear", "units": 8}, "relu", "linear"], epochs=200, learning_rate=0.03)
    small_crnn = ["crnn", "--set=height=16", f"--set=network.layers={json.dumps(LSTM_LAYERS)}"]
    trainings = {
        "words": ["words"],
        "rema": ["rema"],
        "rema-voters": ["rema-voters", "--set=order=6"],
        "hmm": ["hmm", "--set=frame_hmm.components=1"],
        "mlp": [write_pipeline(Path("mlp.json"), "binarize", "crop", "zoning", "scale", mlp)],
        "cnn": [write_network_pipeline("cnn", "image_network", [*CONVOLUTIONS, "linear"])],
        "crnn": [*small_crnn, "--set=epochs=250", "--set=network.learning_rate=0.02", "--set=augment=none"],
    }
    exports = {"crnn-int8": "--precision=int8"}
    if release == "0.2.0":
        decoding = make_stage("decoding", decoder="beam_search", lexicon="inputs/lexicon.txt")
        trainings["blocks"] = [write_network_pipeline("blocks", "ctc_network", BLOCK_LAYERS, decoding)]
        exports |= {"crnn-fp16": "--precision=fp16", "crnn-pruned": "--prune=0.1"}
    Path("models").mkdir()
    for name, arguments in trainings.items():
        run_command(program, "train", *arguments, "inputs/train", "--val=inputs/val", "-o", f"models/{name}.midad")
    for name, option in exports.items():
        run_command(program, "export", "models/crnn.midad", "inputs/train", option, "-o", f"models/{name}.midad")
    for model in Path("models").glob("*.midad"):
        run_command(program, "run", model, "inputs/test", "--format=jsonl", "-o", model.with_suffix(".jsonl"))


def write_page_model(program):
    settings = ["--set=segmenter=line_segmenter", "--set=recognizer=models/crnn.midad"]
    run_command(program, "train", "latin", *settings, "--val=inputs/val", "-o", "page.midad")
    run_command(program, "run", "page.midad", "inputs/page.png", "-o", "page.txt")


def write_checkpoint(program, name, *arguments):
    """Writes checkpoints/NAME.checkpoint, and NAME.json with the command and its uninterrupted learning curves."""
    model = f"checkpoints/{name}"
    command = ["train", *arguments, "inputs/train", "--val=inputs/val", "--set=network.epochs=30", "-o", model]
    run_command(program, *command)
    curves = read_metadata(model)["history"][-1]["curves"]
    Path(f"{model}.json").write_text(json.dumps({"command": command, "curves": curves}))
    Path(model).unlink()
    with subprocess.Popen([program, *command], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if " epoch 15 " in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130


def write_checkpoints(program, source_directory):
    Path("checkpoints").mkdir()
    write_checkpoint(program, "file", write_network_pipeline("lstm", "ctc_network", LSTM_LAYERS, "greedy").name)
    write_checkpoint(program, "shipped-pipeline", "crnn", "--set=height=16", f"--set=layers={json.dumps(LSTM_LAYERS)}")
    # A checkpoint of the real latin-line has 35 MB, so a small model is installed under that name.
    shutil.copy("models/crnn.midad", source_directory / "pipelines/latin-line.midad")
    write_checkpoint(program, "shipped-model", "latin-line")


def write_interrupted_runs(program):
    """Leaves a partial file with its journal, and a directory with half of the results."""
    max_size = Path("models/crnn.jsonl").stat().st_size * 3 // 5
    subprocess.run(
        [program, "run", "models/crnn.midad", "inputs/test", "--format=jsonl", "-o", "rows.jsonl"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_size, max_size)),
        capture_output=True,
    )
    assert Path(".rows.jsonl.part.journal").exists()
    run_command(program, "run", "models/crnn.midad", "inputs/test", "--format=alto", "--shard=1/2", "-o", "layouts/")


def write_plugin_output(program):
    """Records what the release does with legacy_plugin.cpp."""
    compiler = ["g++-12", "-std=c++20", "-shared", "-fPIC", "-Isdk/include"]
    run_command(*compiler, DIRECTORY / "legacy_plugin.cpp", "-o", "legacy.so")
    Path("inputs/a.levels").write_text("10 20 101")
    write_pipeline(Path("legacy.json"), make_stage("legacy.recognizer", offset=1))
    arguments = ["legacy.json", "inputs/a.levels", "--plugin-path=legacy.so"]
    run_command(program, "run", *arguments, "--format=legacy.list,legacy.page", "-o", "plugin-output/")
    Path("plugin-scores.json").write_text(run_command(program, "eval", *arguments, "--json"))
    Path("legacy.so").unlink()


def normalize_member(member):
    modified_time = INPUT_TIME if member.name.startswith("./inputs") else OUTPUT_TIME
    return member.replace(mtime=modified_time, uid=0, gid=0, uname="", gname="", deep=False)


def main():
    release, source_directory = sys.argv[1], Path(sys.argv[2]).resolve()
    program = source_directory / "build/bin/midad"
    with TemporaryDirectory() as work_directory, contextlib.chdir(work_directory):
        shutil.copytree(source_directory / "pipelines", "pipelines", ignore=shutil.ignore_patterns("*.midad", "*.md"))
        for name in ["sdk/include", "sdk/examples"]:
            shutil.copytree(source_directory / name, name)
        write_inputs()
        write_models(program, release)
        if release == "0.2.0":
            write_page_model(program)
            write_checkpoints(program, source_directory)
            write_interrupted_runs(program)
            write_plugin_output(program)
        with tarfile.open(DIRECTORY / f"fixtures/{release}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=normalize_member)


if __name__ == "__main__":
    main()
