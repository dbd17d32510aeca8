"""The PP-OCR recogniser of the rapidocr package, through Midad's `onnx` stage and through RapidOCR."""

import multiprocessing
import time
from importlib.util import find_spec
from pathlib import Path

from bench.measure import CORE_COUNT, ProfiledRun, measure_interleaved, print_table
from bench.metrics import compute_word_accuracy, read_label
from support.product import read_texts


def run_rapidocr(files, thread_count):
    """Runs only the recogniser, on all words in one call so that it can sort and batch them."""
    import cv2
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_rec import TextRecInput

    engine = RapidOCR(
        params={"EngineConfig.onnxruntime.intra_op_num_threads": thread_count, "Global.log_level": "error"}
    )
    engine(str(files[0]), use_det=False, use_cls=False)
    start = time.perf_counter()
    texts = engine.text_rec(TextRecInput([cv2.imread(str(file)) for file in files])).txts
    return time.perf_counter() - start, texts


def run_benchmark(options, _):
    files = sorted(path for path in (options.data / "scene-words/test").iterdir() if path.suffix != ".txt")
    model = f"--set=model={next(Path(find_spec('rapidocr').origin).parent.glob('models/*_rec_*.onnx'))}"
    peer_texts = [""] * len(files)

    def measure_peer():
        with multiprocessing.get_context("spawn").Pool(CORE_COUNT) as pool:
            results = pool.starmap(run_rapidocr, [(files[core::CORE_COUNT], 1) for core in range(CORE_COUNT)])
        for core, (_, texts) in enumerate(results):
            peer_texts[core::CORE_COUNT] = texts
        return max(seconds for seconds, _ in results)

    seconds = measure_interleaved(
        {"Midad": lambda: ProfiledRun("run", "pp-ocr", *files, model).seconds, "RapidOCR": measure_peer}, options.rounds
    )
    texts = {"Midad": read_texts("pp-ocr", *files, model), "RapidOCR": peer_texts}
    rows = [
        [name, f"{compute_word_accuracy(map(read_label, files), texts[name]):.1%}", f"{len(files) / seconds[name]:.0f}"]
        for name in texts
    ]
    print_table(["Engine", "Word accuracy", "Words/s"], rows)
