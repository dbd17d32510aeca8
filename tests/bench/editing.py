"""`midad edit`: the time to open a page and a collection, and the value of its suggested lines."""

import os
import shutil
import statistics
import time

from lxml import etree
from PIL import Image

from bench.measure import CORE_COUNT, print_table
from support.browser import start_chromium
from support.editor import EditorServer, make_update, write_typed_page
from support.images import SENTENCES
from support.product import compute_scores, run_midad

LINE_COUNTS = [25, 50, 100]
EPOCH_COUNT = 8
# The pipeline, and the number of training images from which lines are chosen.
DATA_SETS = {"hand-copiste": ("latin", 80), "arabic-hand": ("arabic", 600), "arabic-print": ("arabic", 2000)}
# Resolves with the time since the navigation began, once the first line's image and the list's progress are painted.
WAIT_FOR_PAINT = """
const resolve = arguments[0];
const find = (selector) => document.querySelector(selector);
const isReady = () => find(".line canvas")?.width > 0 && find(".count")?.textContent;
const poll = () => requestAnimationFrame(isReady() ? () => resolve(performance.now()) : poll);
poll();
"""


def measure_opening(driver, directory, round_count):
    """Returns the median seconds from the start of the command, and from the navigation, to the painted page."""
    results = []
    for _ in range(round_count):
        start_time = time.perf_counter()
        with EditorServer(directory, thread_count=CORE_COUNT) as server:
            driver.get(server.url)
            page_seconds = driver.execute_async_script(WAIT_FOR_PAINT) / 1000
            results.append((time.perf_counter() - start_time, page_seconds))
            driver.get("about:blank")
    return [f"{statistics.median(seconds):.2f} s" for seconds in zip(*results, strict=True)]


def print_opening_times(work_directory, round_count):
    page, collection = work_directory / "page", work_directory / "collection"
    for directory, line_count in [(page, 100), (collection, 30)]:
        directory.mkdir()
        source = write_typed_page(work_directory / "scan00000.jpg", (SENTENCES * 100)[:line_count])
        run_midad("run", "latin-line", source, "--format=alto", "-o", directory / source.name)
        shutil.copy(source.with_suffix(".jpg"), directory)
    for index in range(1, 10_000):
        for suffix in [".jpg", ".xml"]:
            os.link(collection / f"scan00000{suffix}", collection / f"scan{index:05}{suffix}")
    with start_chromium(work_directory) as driver:
        measure_opening(driver, page, 1)
        cases = {"a page of 100 lines": page, "10,000 scans with layouts": collection}
        body = [[name, *measure_opening(driver, directory, round_count)] for name, directory in cases.items()]
    print_table(["Directory", "From the command", "From the navigation"], body)


def write_pool(source_directory, image_count, directory):
    """Links the first images with layouts that hold their ground truth. A line image becomes a page of one line."""
    directory.mkdir()
    images = sorted(path for path in source_directory.iterdir() if path.suffix not in [".xml", ".txt"])
    for image in images[:image_count]:
        (directory / image.name).symlink_to(image.resolve())
        layout = image.with_suffix(".xml")
        if layout.exists():
            shutil.copyfile(layout, directory / layout.name)
            continue
        with Image.open(image) as pixels:
            size = {"WIDTH": str(pixels.width), "HEIGHT": str(pixels.height)}
        root = etree.Element("alto")
        block = etree.SubElement(etree.SubElement(etree.SubElement(root, "Layout"), "Page", size), "TextBlock", ID="b")
        line = etree.SubElement(block, "TextLine", size, ID="l", HPOS="0", VPOS="0")
        etree.SubElement(line, "String", CONTENT=image.with_suffix(".gt.txt").read_text().strip())
        etree.ElementTree(root).write(directory / layout.name, encoding="utf-8")


def choose_lines(pool, pipeline, directory):
    """Reads the pool's lines in the editor, and returns the first ones in each order as (image name, line id)."""
    shutil.copytree(pool, directory, symlinks=True)
    with EditorServer(directory, f"--pipeline={pipeline}") as server:
        names = {scan_id: name for name, scan_id in server.list_scans().items()}
        page_order = []
        for scan_id, name in names.items():
            lines = [line for line in server.get_lines(scan_id) if line["text"]]
            page_order += [(name, line["id"]) for line in lines]
            server.apply_changes(scan_id, *(make_update(line, text="", status="unchecked") for line in lines))
            server.call_api(f"scans/{scan_id}/recognition", {"lines": [line["id"] for line in lines]})
        suggestions = server.call_api("suggestions", count=max(LINE_COUNTS))["lines"]
    return {"page order": page_order, "suggested": [(names[line["scan"]], line["id"]) for line in suggestions]}


def write_selection(pool, lines, directory):
    directory.mkdir()
    for name in {name for name, _ in lines}:
        (directory / name).symlink_to((pool / name).resolve())
        tree = etree.parse((pool / name).with_suffix(".xml"))
        for line in list(tree.iter("{*}TextLine")):
            if (name, line.get("ID")) not in lines:
                line.getparent().remove(line)
        tree.write((directory / name).with_suffix(".xml"), encoding="utf-8")


def print_learning_curve(data_directory, name, work_directory):
    pipeline, image_count = DATA_SETS[name]
    pool = work_directory / f"{name}-pool"
    write_pool(data_directory / name / "train", image_count, pool)

    def compute_cer(model):
        return compute_scores(model, data_directory / name / "test", "--fold", "--threads=1", status=None)["cer"]

    body, initial_cer = [], compute_cer(f"{pipeline}-line")
    for order, lines in choose_lines(pool, pipeline, work_directory / f"{name}-edited").items():
        rates = []
        for count in LINE_COUNTS:
            selection = work_directory / f"{name}-{order}-{count}"
            write_selection(pool, lines[:count], selection)
            model = selection.with_suffix(".midad")
            settings = [f"--set=epochs={EPOCH_COUNT}", "--threads=1"]
            run_midad("train", f"{pipeline}-line", selection, *settings, "-o", model, status=None)
            rates.append(compute_cer(model))
        body.append([name, order, initial_cer, *rates, f"{1 - rates[-1] / initial_cer:.1%}"])
    print_table(["Set", "Lines", "CER with 0", *LINE_COUNTS, "Errors removed"], body)


def run_benchmark(options, work_directory):
    print_opening_times(work_directory, options.rounds)
    for name in DATA_SETS:
        print_learning_curve(options.data, name, work_directory)
