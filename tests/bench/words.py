"""Times the classical stages against other libraries, on one core."""

import cv2
import mahotas
import numpy as np
import torch
from artlib.optimized.FuzzyARTMAPFactory import FuzzyARTMAPFactory
from skimage.morphology import skeletonize

from bench.measure import ProfiledRun, measure_interleaved, measure_seconds, print_table
from support.images import save_masks
from support.product import (
    PROBES,
    get_sample_order,
    make_stage,
    read_metadata,
    read_texts,
    read_values,
    run_midad,
    write_pipeline,
)

ONE_THREAD = ("--threads", 1)
# One pass takes a few milliseconds, so a single context switch would distort it.
REPEAT_COUNT = 10
NORMALIZATION_STAGES = ["clean-word", "crop", make_stage("normalize_size", width=64, height=64), "skeletonize"]


def make_item_timer(function, items):
    return lambda: measure_seconds(lambda: [function(item) for item in items]) / len(items)


def format_row(name, seconds):
    """Compares Midad's time with the fastest peer's."""
    midad_seconds = seconds.pop("midad")
    peer = min(seconds, key=seconds.get)
    return [
        name,
        f"{midad_seconds * 1e6:.1f}",
        peer,
        f"{seconds[peer] * 1e6:.1f}",
        f"{seconds[peer] / midad_seconds:.1f}×",
    ]


def compute_masks(work_directory, data, *stages):
    return [
        np.array(mask, np.uint8) for mask in read_values(write_pipeline(work_directory / "masks.json", *stages), data)
    ]


def benchmark_thinning(options, work_directory, data):
    masks = compute_masks(work_directory, data, "binarize")
    byte_masks, boolean_masks = [mask * 255 for mask in masks], [mask > 0 for mask in masks]
    for method, thinning_type in [
        ("zhang_suen", cv2.ximgproc.THINNING_ZHANGSUEN),
        ("guo_hall", cv2.ximgproc.THINNING_GUOHALL),
    ]:
        source = write_pipeline(
            work_directory / "thin.json", "binarize", make_stage("skeletonize", method=method), "hu_moments"
        )
        timers = {
            "midad": lambda source=source: ProfiledRun(
                "run", source, *[data] * REPEAT_COUNT, *ONE_THREAD
            ).get_item_seconds("skeletonize"),
            "ximgproc": make_item_timer(
                lambda mask, kind=thinning_type: cv2.ximgproc.thinning(mask, thinningType=kind), byte_masks
            ),
            "scikit-image": make_item_timer(skeletonize, boolean_masks),
        }
        yield format_row(f"Thinning, {method}", measure_interleaved(timers, options.rounds))


def benchmark_zernike(options, work_directory, data):
    masks = compute_masks(work_directory, data, *NORMALIZATION_STAGES)
    source = write_pipeline(
        work_directory / "zernike.json", *NORMALIZATION_STAGES, make_stage("zernike", order=12, radius=0)
    )
    discs = []
    for mask in masks:
        points = np.argwhere(mask)
        discs.append((mask, np.linalg.norm(points - points.mean(axis=0), axis=1).max() + 1e-6, 12, points.mean(axis=0)))
    assert np.allclose(
        read_values(source, data), [mahotas.features.zernike_moments(*disc) for disc in discs], atol=1e-3
    )
    timers = {
        "midad": lambda: ProfiledRun("run", source, *[data] * REPEAT_COUNT, *ONE_THREAD).get_item_seconds("zernike"),
        "mahotas": make_item_timer(lambda disc: mahotas.features.zernike_moments(*disc), discs),
    }
    yield format_row("Zernike, order 12", measure_interleaved(timers, options.rounds))


def benchmark_artmap(options, work_directory, data):
    train, features, model = data.parent / "train", work_directory / "features.midad", work_directory / "artmap.midad"
    run_midad(
        "train",
        write_pipeline(work_directory / "features.json", *NORMALIZATION_STAGES, "zernike", "scale"),
        train,
        "-o",
        features,
    )
    source = write_pipeline(
        work_directory / "artmap.json", "features.midad", make_stage("fuzzy_artmap", vigilance=0.8, voters=1)
    )
    x, x_test = (np.array(read_values(features, directory), np.float32).astype(float) for directory in [train, data])
    names, y = np.unique([path.parent.name for path in sorted(train.glob("*/*.png"))], return_inverse=True)
    order = get_sample_order(len(y))
    x, y, x_test = np.c_[x, 1 - x][order], y[order], np.c_[x_test, 1 - x_test]
    peers = {}

    def fit(backend):
        peers[backend] = FuzzyARTMAPFactory(
            0.8,
            0.001,
            1.0,
            backend=backend,
            **({"input_dim": x.shape[1] // 2, "device": "cpu"} if backend == "torch" else {}),
        )
        return measure_seconds(lambda: peers[backend].fit(x, y)) / len(y)

    timers = {f"artlib {backend}": lambda backend=backend: fit(backend) for backend in ["c++", "torch"]}
    timers["midad"] = lambda: (
        ProfiledRun("train", source, train, "-o", model, *ONE_THREAD).get_fit_seconds("fuzzy_artmap") / len(y)
    )
    yield format_row("ARTMAP, fit", measure_interleaved(timers, options.rounds))
    timers = {
        f"artlib {name}": lambda peer=peer: measure_seconds(lambda: peer.predict(x_test)) / len(x_test)
        for name, peer in peers.items()
    }
    timers["midad"] = lambda: ProfiledRun("run", model, data, *ONE_THREAD).get_item_seconds("fuzzy_artmap")
    yield format_row("ARTMAP, predict", measure_interleaved(timers, options.rounds))
    assert read_texts(model, data) == list(names[peers["c++"].predict(x_test)])


def benchmark_end_to_end(options, work_directory, data):
    run_midad("train", "words", data.parent / "train", "-o", work_directory / "words.midad")
    files = [str(path) for path in sorted(data.parent.glob("train/*/*.png"))]

    def make_run_timer(source):
        return lambda: ProfiledRun("run", source, data.parent / "train", *PROBES, *ONE_THREAD).seconds / len(files)

    timers = {
        "midad": make_run_timer(work_directory / "words.midad"),
        "decoding alone, in Midad": make_run_timer(write_pipeline(work_directory / "decode.json", "probe.say")),
        "decoding alone, cv2.imread": make_item_timer(lambda file: cv2.imread(file, cv2.IMREAD_GRAYSCALE), files),
    }
    yield format_row("`words`, file to text", measure_interleaved(timers, options.rounds))


def benchmark_many_categories(work_directory):
    random = np.random.default_rng(1)
    for label in range(1000):
        save_masks(work_directory / f"many/{label}", random.random((25, 14, 14)) < 0.4)
    stages = [
        make_stage("binarize", ink="dark"),
        make_stage("zoning", columns=7, rows=7),
        make_stage("fuzzy_artmap", vigilance=1, voters=1),
    ]
    run_midad(
        "train",
        write_pipeline(work_directory / "many.json", *stages),
        work_directory / "many",
        "-o",
        work_directory / "many.midad",
    )
    count = len(read_metadata(work_directory / "many.midad")["stages"]["fuzzy_artmap"]["state"]["voters"][0]["labels"])
    seconds = ProfiledRun(
        "run", work_directory / "many.midad", *[work_directory / f"many/{i}" for i in range(40)], *ONE_THREAD
    ).get_item_seconds("fuzzy_artmap")
    return [f"ARTMAP, predict: 1,000 classes, {count:,} categories", f"{seconds * 1e6:.0f}", "", "", ""]


def run_benchmark(options, work_directory):
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    data = options.data / "arabic-words/val"
    rows = [
        line
        for benchmark in [benchmark_thinning, benchmark_zernike, benchmark_artmap, benchmark_end_to_end]
        for line in benchmark(options, work_directory, data)
    ]
    print_table(
        ["Task", "Midad, µs a word", "Fastest peer", "Its µs", "Ratio"],
        [*rows, benchmark_many_categories(work_directory)],
    )
