"""The CRNN's variants, pruning and mixed precision after --minutes of training each, as in docs/networks.md."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench import engines
from bench.inference import find_best_setting, measure_network_seconds
from bench.measure import (
    CORE_COUNT,
    GREEDY_DECODER,
    MeasuredRun,
    compute_frame_probabilities,
    measure_interleaved,
    print_table,
    write_normalized_lines,
)
from support.product import PROGRAM, compute_scores, read_metadata, run_midad

VARIANTS = ["lstm", "residual", "dense", "attention", "multi-scale", "transformer"]


def train_model(options, model, pipeline, *settings):
    """Trains on one core, unless an earlier run did. Stores the peak memory in MODEL.megabytes."""
    data, memory_file = options.data / "hand-copiste", model.with_suffix(".megabytes")
    if not memory_file.exists():
        command = ["train", pipeline, data / "train", "--val", data / "val", "-o", model, "--threads=1", GREEDY_DECODER]
        memory_file.write_text(str(MeasuredRun(PROGRAM, *command, *settings).peak_megabytes))
    return model


def train_in_parallel(options, work_directory, jobs):
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        return list(pool.map(lambda name: train_model(options, work_directory / f"{name}.midad", *jobs[name]), jobs))


def read_epoch_count(model):
    return read_metadata(model)["history"][-1]["curves"][-1]["epoch"]


def compute_error_rates(options, model):
    return [compute_scores(model, options.data / "hand-copiste" / split, "--fold")["cer"] for split in ["val", "test"]]


def compare_with_onnx_runtime(options, model, lines):
    """Returns Midad's lines per second, its ratio to ONNX Runtime's, and the largest difference of probabilities."""
    data, onnx_file = options.data / "hand-copiste/val", model.with_suffix(".onnx")
    run_midad("export", model, "--format=onnx", "-o", onnx_file)
    median_lines = sorted(lines, key=lambda line: line.shape[1])[len(lines) // 2 :][:16]
    peer, batch_size, _ = find_best_setting(engines.load_onnx_runtime, [onnx_file], median_lines)
    run_inference = engines.load_onnx_runtime(onnx_file, 1)
    max_difference = max(
        np.abs(np.exp(run_inference(engines.convert_to_input(line)[None])[0]) - expected).max()
        for line, expected in zip(lines, compute_frame_probabilities(model, min(data.glob("*.xml"))), strict=False)
    )
    batches = list(engines.make_batches(lines, batch_size))
    rates = measure_interleaved(
        {
            "Midad": lambda: CORE_COUNT / measure_network_seconds(model, data),
            "peer": lambda: len(lines) / peer.run(batches)[0],
        },
        options.rounds,
    )
    peer.close()
    return [f"{rates['Midad']:.0f}", f"{rates['Midad'] / rates['peer']:.2f}×", f"{max_difference:.0e}"]


def run_benchmark(options, work_directory):
    lines, _ = write_normalized_lines(work_directory, options.data / "hand-copiste/val", 48)
    time_limit, base_model = f"--time-limit={options.minutes}m", work_directory / "crnn.midad"
    names = ["crnn", *(f"crnn-{variant}" for variant in VARIANTS)]
    models = train_in_parallel(options, work_directory, {name: (name, time_limit) for name in names})
    epoch_count = max(1, round(read_epoch_count(base_model)))
    jobs = {"mixed": ("crnn", f"--set=epochs={epoch_count}", "--set=network.mixed_precision=true")}
    for percent in [40, 50]:
        pruned_model = work_directory / f"cut-{percent}.midad"
        run_midad("export", base_model, "--prune", percent / 100, "-o", pruned_model)
        jobs[f"pruned-{percent}"] = (pruned_model, time_limit, "--teacher", base_model)
    models += train_in_parallel(options, work_directory, jobs)
    rows = []
    for model in models:
        accuracy = [f"{read_epoch_count(model):.1f}", *compute_error_rates(options, model)]
        sizes = [f"{model.stat().st_size / 1e6:.1f}", f"{float(model.with_suffix('.megabytes').read_text()):.0f}"]
        rows.append([model.stem, *accuracy, *compare_with_onnx_runtime(options, model, lines), *sizes])
    header = "Model|Epochs|CER, val|CER, test|Lines/s|Against ONNX Runtime|Max difference|File, MB|Training, MB"
    print_table(header.split("|"), rows)
