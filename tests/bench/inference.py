"""Lines per second of the network, against each peer at its best settings."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench import engines, peer_models
from bench.measure import (
    CORE_COUNT,
    GREEDY_DECODER,
    ProfiledRun,
    compute_frame_probabilities,
    measure_interleaved,
    print_table,
    write_normalized_lines,
)
from support.product import compute_scores, read_metadata, run_midad


def find_best_setting(engine, files, lines):
    """Tries every file, thread layout and batch size on `lines`. Returns the fastest as a running EnginePool."""
    best = None
    for file in files:
        for process_count, thread_count in {(CORE_COUNT, 1), (1, CORE_COUNT)}:
            trial = engines.EnginePool(engine, file, process_count, thread_count)
            trial.run(list(engines.make_batches(lines[:8], 1)))
            batch_sizes = [1] if engine is engines.load_ncnn else [1, 4, 8]
            seconds, batch_size = min(
                (trial.run(list(engines.make_batches(lines, batch_size)))[0], batch_size) for batch_size in batch_sizes
            )
            trial.close()
            if best is None or seconds < best[0]:
                best = seconds, file, process_count, thread_count, batch_size
    _, file, process_count, thread_count, batch_size = best
    return (
        engines.EnginePool(engine, file, process_count, thread_count),
        batch_size,
        f"{Path(file).name}, {process_count}×{thread_count} threads, batch {batch_size}",
    )


def measure_network_seconds(model, data):
    """Seconds per line from normalised pixels to log-probabilities, with every core busy."""
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        return np.mean(
            list(
                pool.map(
                    lambda _: ProfiledRun("run", model, data, "--threads", 1).get_item_seconds("network"),
                    range(CORE_COUNT),
                )
            )
        )


def compare_engines(options, work_directory, model):
    network = next(stage for stage in read_metadata(model)["stages"].values() if stage["use"] == "ctc_network")
    test_directory = options.data / "hand-copiste/test"
    lines, _ = write_normalized_lines(work_directory, test_directory, network["with"]["height"])
    int8_model = work_directory / "int8.midad"
    run_midad("export", model, options.data / "hand-copiste/val", "--precision", "int8", "-o", int8_model)
    midad_models = {"FP32": model, "INT8": int8_model}
    measurements = {
        ("Midad, from page files", name): lambda file=file: ProfiledRun("run", file, test_directory).seconds
        for name, file in midad_models.items()
    }
    notes = {
        ("Midad, from page files", name): [
            "defaults",
            f"{ProfiledRun('run', file, test_directory).peak_megabytes:.0f}",
            "",
        ]
        for name, file in midad_models.items()
    }

    for name, file in midad_models.items():
        measurements["Midad, network alone", name] = lambda file=file: (
            measure_network_seconds(file, test_directory) * len(lines) / CORE_COUNT
        )
        notes["Midad, network alone", name] = [f"{CORE_COUNT}×1 threads", "", ""]

    first_page = min(test_directory.glob("*.xml"))
    expected = compute_frame_probabilities(model, first_page)
    peers = []
    for key, (engine, files) in peer_models.prepare_peers(model, work_directory, lines).items():
        # Lines of similar width: the full set is sorted too, and so has little padding.
        median_lines = sorted(lines, key=lambda line: line.shape[1])[len(lines) // 2 :][:32]
        peer, batch_size, setting = find_best_setting(engine, files, median_lines)
        checked_lines = list(zip(lines, expected, strict=False))
        outputs = peer.run(
            [engines.convert_to_input(line)[None] for line, _ in checked_lines for _ in peer.connections]
        )[1]
        max_difference = max(
            np.abs(np.exp(actual[0]) - reference).max()
            for actual, (_, reference) in zip(outputs, checked_lines, strict=True)
        )
        assert key[1] == "INT8" or max_difference < 1e-3, f"{key} differs by {max_difference}"
        batches = list(engines.make_batches(lines, batch_size))
        measurements[key] = lambda peer=peer, batches=batches: peer.run(batches)[0]
        peers.append((key, peer, setting, max_difference))

    seconds = measure_interleaved(measurements, options.rounds)
    for key, peer, setting, max_difference in peers:
        notes[key] = [setting, f"{peer.peak_megabytes:.0f}", f"{max_difference:.0e}"]
        peer.close()
    rows = [
        [*key, f"{len(lines) / time:.0f}", f"{time / seconds['Midad, network alone', key[1]]:.2f}×", *notes[key]]
        for key, time in seconds.items()
    ]
    width = np.mean([line.shape[1] for line in lines])
    print(f"{Path(model).name}: {len(lines)} lines, {width:.0f} pixels wide on average\n")
    print_table(
        [
            "Engine",
            "Precision",
            "Lines/s",
            "Time against Midad's network",
            "Best setting",
            "Peak MB",
            "Max probability difference",
        ],
        sorted(rows, key=lambda row: row[1]),
    )
    error_rates = " and ".join(
        f"{compute_scores(file, test_directory, '--fold')['cer']}%" for file in midad_models.values()
    )
    size_ratio = int8_model.stat().st_size / Path(model).stat().st_size
    print(f"INT8 is {size_ratio:.1%} of the size. CER in FP32 and INT8: {error_rates}.\n")


def run_benchmark(options, work_directory):
    models = options.model
    if not models:
        models = [work_directory / f"{name}.midad" for name in ["crnn", "crnn-lstm", "crnn-classic"]]
        for model in models:
            run_midad(
                "train", model.stem, options.data / "hand-copiste/val", "-o", model, "--set=epochs=1", GREEDY_DECODER
            )
    for i, model in enumerate(models):
        (work_directory / str(i)).mkdir()
        compare_engines(options, work_directory / str(i), model)
