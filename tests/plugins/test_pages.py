"""Finding, ordering and reading the lines of pages."""

import textwrap

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from support.images import ARABIC, SENTENCES, load_font, render_page, render_text, save_image
from support.product import ROOT, compute_error_rate, compute_scores, read_metadata, read_rows, read_texts, run_midad

TEXT = "\n".join(SENTENCES)


def add_rules_and_stain(page):
    pixels = np.array(page, float)
    pixels[150::48] *= 0.6
    y, x = np.indices(pixels.shape)
    return Image.fromarray((pixels * (1 - 0.45 * np.exp(-((x - 400) ** 2 + (y - 300) ** 2) / 3e4))).astype(np.uint8))


def apply_curvature(page):
    columns = [np.roll(column, int(22 * np.sin(x / 260))) for x, column in enumerate(np.array(page).T)]
    return Image.fromarray(np.array(columns).T)


DISTORTIONS = {
    "straight": lambda page: page,
    "skewed": lambda page: page.rotate(4, Image.BICUBIC, expand=True, fillcolor=245),
    "curved": apply_curvature,
    "ruled": add_rules_and_stain,
    "inverted": ImageOps.invert,
    "small": lambda page: page.resize((page.width * 3 // 5, page.height * 3 // 5), Image.LANCZOS),
    "large": lambda page: page.resize((page.width * 3, page.height * 3), Image.LANCZOS),
    **{f"turned {angle}": lambda page, angle=angle: page.rotate(angle, expand=True) for angle in (90, 180, 270)},
}


@pytest.mark.parametrize("segmenter", ["lines", "line_segmenter"])
@pytest.mark.parametrize("distortion", DISTORTIONS)
def test_distorted_page_has_cer_below_3_percent(tmp_path, distortion, segmenter):
    is_unsupported = distortion.startswith("turned") and segmenter == "line_segmenter"
    path = save_image(tmp_path / "a.png", DISTORTIONS[distortion](render_page(SENTENCES)[0]))
    (text,) = read_texts("latin", path, f"--set=segmenter={segmenter}")
    assert (compute_error_rate(TEXT, text) < 3) != is_unsupported
    assert is_unsupported or len(text.splitlines()) == len(SENTENCES)


@pytest.mark.parametrize(("name", "lines", "rtl"), [("latin", SENTENCES, False), ("arabic", ARABIC, True)])
@pytest.mark.parametrize("angle", [0, 180])
def test_column_order_and_word_boxes_match_the_rendered_page(tmp_path, name, lines, rtl, angle):
    page, boxes = render_page(lines, lines[::-1], rtl=rtl)
    (row,) = read_rows(name, save_image(tmp_path / "a.png", page.rotate(angle)))
    assert compute_error_rate("\n".join(lines + lines[::-1]), row["text"]) < 3
    assert len({line["region"] for line in row["lines"]}) == 2
    detected_items = np.array([word["box"] for line in row["lines"] for word in line["words"]])
    expected = np.array([page.width, page.height] * 2) - np.roll(boxes, 2, axis=1) if angle else np.array(boxes)
    box_errors = np.abs(expected[:, None] - detected_items[None]).max(axis=2).min(axis=1)
    assert np.quantile(box_errors, 0.9) < 20


@pytest.mark.parametrize(("name", "lines", "rtl"), [("latin", SENTENCES, False), ("arabic", ARABIC, True)])
def test_the_order_of_columns_follows_the_text(tmp_path, name, lines, rtl):
    path = save_image(tmp_path / "a.png", render_page(lines[:3], lines[::-1][:3], rtl=rtl)[0])
    (detected,) = read_rows("auto", path, f"--set=recognizer={name}-line")
    assert detected == read_rows(name, path)[0]
    assert compute_error_rate("\n".join(lines[:3] + lines[::-1][:3]), detected["text"]) < 5


def test_a_large_heading_and_a_narrow_gutter_are_read(tmp_path):
    font = load_font(26, "DejaVuSerif")
    lines = textwrap.wrap(" ".join(SENTENCES * 2), 36)[:20]
    widths = [font.getlength(line) for line in lines]
    page = Image.new("L", (1250, 560), 245)
    draw = ImageDraw.Draw(page)
    draw.text((300, 110), "The Harbour Light", 20, load_font(62, "DejaVuSerif"), "ls")
    for i, line in enumerate(lines):
        draw.text((60 + i // 10 * (max(widths[:10]) + 30), 190 + i % 10 * 33), line, 20, font, "ls")
    (text,) = read_texts("latin", save_image(tmp_path / "a.png", page))
    assert compute_error_rate("The Harbour Light", text.splitlines()[0]) < 10
    assert compute_error_rate(" ".join(lines), " ".join(text.splitlines()[1:])) < 3


@pytest.mark.parametrize(("name", "lines", "rtl"), [("latin", SENTENCES, False), ("arabic", ARABIC, True)])
def test_a_crop_of_one_line_reads_as_a_line_and_a_crop_of_more_does_not(tmp_path, name, lines, rtl):
    crops = [[lines[0]], [lines[1].split()[1]], lines[:2], [lines[0], lines[1].split()[1]], lines[:3]]
    for i, crop in enumerate(crops):
        page, boxes = render_page(crop, size=60, rtl=rtl)
        save_image(tmp_path / f"{i}.png", page.crop(np.r_[np.min(boxes, 0)[:2] - 6, np.max(boxes, 0)[2:] + 6].tolist()))
    texts = read_texts(name, tmp_path)
    assert texts[:2] == read_texts(f"{name}-line", tmp_path)[:2]
    assert [len(text.splitlines()) for text in texts] == [len(crop) for crop in crops]


def test_a_table_is_read_by_rows(tmp_path):
    table = [("Tunis", "1200"), ("Sfax", "845"), ("Gabes", "310"), ("Bizerte", "96")]
    page, _ = render_page(*zip(*table, strict=True))
    assert (
        compute_error_rate(" ".join(map(" ".join, table)), read_texts("latin", save_image(tmp_path / "a.png", page))[0])
        < 10
    )


@pytest.mark.parametrize("segmenter", ["lines", "line_segmenter"])
def test_a_blank_page_gives_no_text_and_a_crop_is_one_line(tmp_path, segmenter):
    paper = np.random.default_rng(1).normal(225, 4, (900, 700))
    save_image(tmp_path / "a.png", add_rules_and_stain(Image.fromarray(paper.astype(np.uint8))))
    save_image(tmp_path / "b.png", [[255]])
    save_image(tmp_path / "c.png", render_text("Paris"))
    sample = ROOT / "samples/line.png"
    expected = ["", "", "Paris", sample.with_suffix(".gt.txt").read_text().strip()]
    assert read_texts("latin", tmp_path, sample, f"--set=segmenter={segmenter}") == expected


def test_line_f1_follows_its_definition(tmp_path):
    path = save_image(tmp_path / "a.png", render_page(SENTENCES[:4])[0])
    detected_items = [line["baseline"] for line in read_rows("latin", path)[0]["lines"]]
    # Lines of height 30: exact, 13 lower, 18 higher, 70% as long, and one absent from the image.
    offsets_and_lengths = [(0, 1), (13, 1), (-18, 1), (0, 0.7)]
    truths = [
        (b[0][0], b[0][0] + length_fraction * (b[-1][0] - b[0][0]), b[0][1] + dy)
        for b, (dy, length_fraction) in zip(detected_items, offsets_and_lengths, strict=True)
    ]
    lines = "".join(
        f'<TextLine BASELINE="{left} {y} {right} {y}" HPOS="{left}" VPOS="{y - 22}" '
        f'WIDTH="{right - left}" HEIGHT="30"/>'
        for left, right, y in [*truths, (50, 500, 40)]
    )
    path.with_suffix(".xml").write_text(f"<alto><Layout><Page><TextBlock>{lines}</TextBlock></Page></Layout></alto>")
    result = compute_scores("lines", path)
    assert (result["line_precision"], result["line_recall"], result["line_f1"]) == (50, 40, 44.44)


def test_detector_trained_on_synthetic_pages_reaches_75_line_f1(tmp_path):
    (tmp_path / "corpus.txt").write_text(TEXT)
    for name, seed, count in [("train", 1, 20), ("test", 2, 6)]:
        synth_options = ["--font", load_font(10).path, "--set=rules=0", "--seed", seed, "--count", count]
        run_midad("synth", tmp_path / "corpus.txt", *synth_options, "-o", tmp_path / f"{name}.synth")
    settings = ["--set=epochs=6", "--set=detector.turn=false"]
    run_midad("train", "line-detector", tmp_path / "train.synth", *settings, "-o", tmp_path / "m")
    assert compute_scores(tmp_path / "m", tmp_path / "test.synth")["line_f1"] > 75


def test_fine_tuning_on_corrected_alto_halves_cer_and_preserves_the_detector(tmp_path):
    """The corrections replace every "o" with "ø", which the shipped model cannot predict."""
    for i, size in enumerate([26, 30, 34]):
        save_image(tmp_path / f"scans/{i}.png", render_page(SENTENCES[:6], size=size)[0])
    run_midad("run", "latin", tmp_path / "scans", "--format=alto", "-o", f"{tmp_path}/corrected/")
    for path in (tmp_path / "corrected").glob("*.xml"):
        head, *parts = path.read_text().split('CONTENT="')
        corrected_parts = [word.replace("o", "ø") + '"' + rest for word, rest in (part.split('"', 1) for part in parts)]
        path.write_text('CONTENT="'.join([head, *corrected_parts]))
    run_midad("train", "latin", tmp_path / "corrected", "--set=network.epochs=90", "-o", tmp_path / "tuned")
    tuned, shipped = (
        read_metadata(tmp_path / "tuned")["stages"],
        read_metadata(ROOT / "pipelines/lines.midad")["stages"],
    )
    for name, tensor in shipped["detector"]["state"]["weights"].items():
        assert np.array_equal(tuned["page/segmenter/detector"]["state"]["weights"][name], tensor)
    unseen = save_image(tmp_path / "new.png", render_page(SENTENCES[6:] * 2)[0])
    truth = "\n".join(SENTENCES[6:] * 2).replace("o", "ø")
    assert (
        compute_error_rate(truth, read_texts(tmp_path / "tuned", unseen)[0])
        < compute_error_rate(truth, read_texts("latin", unseen)[0]) / 2
    )


def test_any_line_pipeline_can_be_the_recogniser(tmp_path, towns):
    run_midad("train", "words", towns / "train", "-o", tmp_path / "towns.midad")
    page = Image.new("L", (400, 400), 255)
    for i, word in enumerate(["Bizerte", "Kairouan", "Tunis"]):
        page.paste(render_text(word), (60, 60 + 90 * i))
    path = save_image(tmp_path / "a.png", page)
    assert read_texts("latin", path, f"--set=recognizer={tmp_path}/towns.midad") == ["Bizerte\nKairouan\nTunis"]


def test_the_report_draws_the_lines_beside_their_text(tmp_path):
    path = save_image(tmp_path / "a.png", render_page(SENTENCES)[0])
    texts = run_midad("run", "latin", path, "--report", tmp_path / "r.html").stdout.splitlines()
    html = (tmp_path / "r.html").read_text()
    assert html.count("<polygon") == len(SENTENCES)
    assert f"<li><bdi>{texts[0]}</bdi>" in html


@pytest.mark.parametrize("segmenter", ["lines", "line_segmenter"])
def test_line_clipped_by_the_border_does_not_fail_the_page(tmp_path, segmenter):
    page = render_page(["gypsy jugs quip by happy pygmy", *SENTENCES[:3]], size=20)[0]
    for top in range(84, 102):
        save_image(tmp_path / f"{top}.png", page.crop((0, top, page.width, page.height)))
    assert all("keeper" in text for text in read_texts("latin", tmp_path, f"--set=segmenter={segmenter}"))


def test_ehri_validation_pages_have_cer_below_5_percent(shared):
    result = compute_scores("latin", shared / "data/print-ehri/val", "--fold")
    assert result["cer"] < 5
    assert result["line_f1"] > 90


def test_transcribed_cer_omits_lines_without_ground_truth(tmp_path):
    path = save_image(tmp_path / "a.png", render_page(SENTENCES[:3])[0])
    lines = "".join(
        f'<TextLine BASELINE="{line["baseline"][0][0]} {y} {line["baseline"][-1][0]} {y}" HPOS="80" VPOS="{y - 28}" '
        f'WIDTH="800" HEIGHT="38"><String CONTENT="{line["text"]}"/></TextLine>'
        for line, y in zip(read_rows("latin", path)[0]["lines"], [144, 192], strict=False)
    )
    path.with_suffix(".xml").write_text(f"<alto><Layout><Page><TextBlock>{lines}</TextBlock></Page></Layout></alto>")
    scores = compute_scores("latin", path)
    assert scores["cer"] > 40
    assert scores["transcribed_cer"] == 0
