"""--format lines."""

import numpy as np
from PIL import Image

from support.images import SENTENCES, render_page, save_image
from support.inputs import read_labels
from support.product import PROBES, compute_error_rate, make_stage, read_texts, run_midad, write_pipeline


def test_each_line_of_a_page_gets_an_image_and_its_label(tmp_path):
    scan = save_image(tmp_path / "a, b.png", render_page(SENTENCES[:3])[0])
    run_midad("run", "latin", scan, "--format=lines", "-o", f"{tmp_path}/out/")
    images = [tmp_path / f"out/a, b.line-0001-000{number}.png" for number in [1, 2, 3]]
    labels = [image.with_suffix(".gt.txt").read_text().removesuffix("\n") for image in images]
    for expected, label, text in zip(SENTENCES, labels, read_texts("latin-line", *images), strict=False):
        assert compute_error_rate(expected, label) < 5 and compute_error_rate(expected, text) < 5
    assert read_labels(tmp_path, tmp_path / "out/a, b.lines.csv") == sorted(labels)


def test_a_line_of_a_layout_is_written_with_its_pixels(tmp_path):
    pixels = np.random.default_rng(1).integers(0, 256, (60, 100))
    save_image(tmp_path / "a.png", pixels)
    line = '<TextLine ID="l" HPOS="10" VPOS="20" WIDTH="70" HEIGHT="30"/>'
    (tmp_path / "a.xml").write_text(f"<alto><Layout><Page><TextBlock>{line}</TextBlock></Page></Layout></alto>")
    pipeline = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text="=1"))
    arguments = ["run", pipeline, tmp_path / "a.xml", *PROBES, "--format=lines"]
    run_midad(*arguments, "-o", tmp_path / "list.csv")
    assert (tmp_path / "list.csv").read_text() == "file,text\nlist.line-0001-0001.png,'=1\n"
    assert np.array_equal(Image.open(tmp_path / "list.line-0001-0001.png"), pixels[20:50, 10:80])
    assert "add -o DIRECTORY/" in run_midad(*arguments, status=2).stderr
