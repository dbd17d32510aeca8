"""Training speed and memory against PyTorch. Midad augments and PyTorch does not."""

import multiprocessing
import re
import time

import numpy as np

from bench import engines
from bench.measure import CORE_COUNT, ProfiledRun, measure_interleaved, print_table, write_normalized_lines
from support.product import read_metadata


def measure_pytorch_epoch(model, lines, batch_size, is_channels_last):
    import torch

    from bench.torch_network import Network

    torch.set_num_threads(CORE_COUNT)
    torch.set_flush_denormal(True)
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    network = Network(model).to(memory_format=layout)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    batches = [
        torch.from_numpy(batch).contiguous(memory_format=layout) for batch in engines.make_batches(lines, batch_size)
    ]

    def run_step(batch):
        scores = network(batch).transpose(0, 1)
        frame_count, count, class_count = scores.shape
        labels = torch.randint(1, class_count, (count, max(1, frame_count // 4)))
        loss = torch.nn.functional.ctc_loss(scores, labels, [frame_count] * count, [labels.shape[1]] * count)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimizer.step()

    run_step(batches[0])
    start = time.perf_counter()
    for batch in batches:
        run_step(batch)
    return len(lines) / (time.perf_counter() - start), engines.get_peak_megabytes()


def measure_in_new_process(*arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure_pytorch_epoch, arguments)


def compare_training(options, work_directory, name):
    data, model, memory = options.data / "hand-copiste/val", work_directory / f"{name}.midad", {}
    one_line = min((options.data / "arabic-words/val").glob("*/*.png"))

    def measure_midad():
        run = ProfiledRun("train", name, data, "--val", one_line, "-o", model, "--set", "epochs=1")
        memory["Midad"] = run.peak_megabytes
        return int(re.search(r"Training on (\d+)", run.stderr)[1]) // 8 * 8 / run.get_fit_seconds("network")

    measure_midad()
    lines, _ = write_normalized_lines(work_directory, data, read_metadata(model)["stages"]["network"]["with"]["height"])
    median_lines = sorted(lines, key=lambda line: line.shape[1])[len(lines) // 2 :][:32]
    settings = [(batch_size, is_channels_last) for batch_size in [8, 16] for is_channels_last in [False, True]]
    best_setting = max(settings, key=lambda setting: measure_in_new_process(model, median_lines, *setting)[0])

    def measure_pytorch():
        rate, memory["PyTorch"] = measure_in_new_process(model, lines, *best_setting)
        return rate

    rates = measure_interleaved({"Midad": measure_midad, "PyTorch": measure_pytorch}, options.rounds)
    ratio = np.divide(*rates.values())
    setting = f"batch {best_setting[0]}" + (", channels last" if best_setting[1] else "")
    return [
        f"`{name}`",
        *(f"{rate:.1f}" for rate in rates.values()),
        f"{ratio:.2f}×",
        *(f"{memory[engine_name]:.0f}" for engine_name in rates),
        setting,
    ]


def run_benchmark(options, work_directory):
    header = [
        "Network",
        "Midad, lines/s",
        "PyTorch, lines/s",
        "Ratio",
        "Midad, MB",
        "PyTorch, MB",
        "PyTorch's best setting",
    ]
    print_table(header, [compare_training(options, work_directory, name) for name in ["crnn", "crnn-classic"]])
