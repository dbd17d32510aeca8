"""How the pages of a PDF are rendered for the pipeline."""

import io

import numpy as np
import pikepdf
import pytest
from lxml import etree
from pikepdf import Dictionary, Name
from PIL import Image

from support.images import save_image
from support.pdfs import DRAW_SCAN, add_page, encode_jpeg, make_form, make_image, make_noise, save_pdf, write_searchable
from support.product import PROBES, compute_error_rate, read_rows, read_texts, read_values, run_midad, write_pipeline

STAMP = "BT /F 8 Tf 5 5 Td (17) Tj ET"


@pytest.mark.parametrize(
    ("pixels", "points", "content", "expected"),
    [
        ((1650, 1140), (1650, 1140), "1650 0 0 1140 0 0 cm /Scan Do", (1650, 1140)),
        ((400, 100), (144, 72), "144 0 0 72 0 0 cm /Scan Do", (400, 200)),
        ((100, 200), (144, 72), "0 72 -144 0 144 0 cm /Scan Do", (200, 100)),
        ((100, 100), (144, 72), "36 0 0 36 0 0 cm /Scan Do", (400, 200)),
        ((100, 100), (144, 72), "0.5 0 0 0.5 0 0 cm /Wrapper Do", (400, 200)),
        ((1200, 600), (72, 36), "72 0 0 36 0 0 cm /Scan Do", (600, 300)),
        ((144, 72), (144, 72), f"q 144 0 0 72 0 0 cm /Scan Do Q {STAMP}", (600, 300)),
        ((3200, 3000), (3200, 3000), f"q 3200 0 0 3000 0 0 cm /Scan Do Q {STAMP}", (3200, 3000)),
        ((900, 900), (144, 72), STAMP, (600, 300)),
    ],
    ids=["72 dpi", "fax", "rotated", "partial", "form", "1200 dpi", "background", "stamped 72 dpi", "unused image"],
)
def test_a_page_is_rendered_at_the_resolution_of_its_scan(tmp_path, pixels, points, content, expected):
    pdf = pikepdf.new()
    scan = make_image(pdf, Image.new("L", pixels, 255))
    add_page(pdf, content, points, scan, Wrapper=make_form(pdf, "72 0 0 72 0 0 cm /Scan Do"))
    pipeline = write_pipeline(tmp_path / "p.json", "probe.say")
    run_midad("run", pipeline, save_pdf(pdf, tmp_path / "a.pdf"), *PROBES, "--format=alto", "-o", tmp_path / "a.xml")
    page = etree.parse(tmp_path / "a.xml").find(".//{*}Page")
    assert (int(page.get("WIDTH")), int(page.get("HEIGHT"))) == expected


def test_a_scan_is_not_resampled(tmp_path):
    pdf, scan = pikepdf.new(), make_noise(61, 47)
    add_page(pdf, "21.96 0 0 16.92 0 0 cm /Scan Do", (21.96, 16.92), make_image(pdf, scan))
    [pixels] = read_values(
        write_pipeline(tmp_path / "p.json", "probe.pass"), save_pdf(pdf, tmp_path / "a.pdf"), *PROBES
    )
    assert np.array_equal(pixels, scan)


def test_a_damaged_image_fails_only_the_pages_that_draw_it(tmp_path):
    pdf, small, large = pikepdf.new(), make_noise(200, 100), make_noise(300, 200)
    images = Dictionary(
        Scan=make_image(pdf, small, encode_jpeg(small)),
        NoEnd=make_image(pdf, small, encode_jpeg(small)[:-2]),
        Damaged=make_image(pdf, large, encode_jpeg(large)[:9000]),
        Oversized=pdf.make_stream(b"", Subtype=Name.Image, Width=50000, Height=50000),
    )
    resources = pdf.make_indirect(Dictionary(XObject=images))
    for name in ["Scan", "Damaged", "NoEnd", "Oversized"]:
        add_page(pdf, DRAW_SCAN.replace("Scan", name)).Resources = resources
    source = save_pdf(pdf, tmp_path / "a.pdf")
    results = read_rows(write_pipeline(tmp_path / "p.json", "probe.say"), source, *PROBES, status=1)
    assert ["error" in row for row in results] == [False, True, False, True]
    write_searchable(tmp_path / "b.pdf", source, status=1)
    with pikepdf.open(tmp_path / "b.pdf") as written:
        assert ["/Font" in page.Resources for page in written.pages] == [True] * 4
        assert [isinstance(page.Contents, pikepdf.Array) for page in written.pages] == [True, False, True, False]


def test_a_pdf_is_identified_by_its_content(tmp_path):
    pdf = pikepdf.new()
    add_page(pdf)
    image = save_image(tmp_path / "in/a.png", make_noise(20, 10)).rename(tmp_path / "in/image.pdf")
    document = save_pdf(pdf, tmp_path / "in/scan")
    results = read_rows(write_pipeline(tmp_path / "p.json", "probe.say"), tmp_path / "in", *PROBES)
    assert [row["source"] for row in results] == [str(image), str(document)]
    assert len(pikepdf.open(write_searchable(tmp_path / "b.pdf", tmp_path / "in")).pages) == 2


def test_an_unreadable_file_is_refused_with_the_cause(tmp_path):
    pdf, stored = pikepdf.new(), io.BytesIO()
    add_page(pdf)
    pdf.save(stored, encryption=pikepdf.Encryption(user="secret", owner="other"))
    for content, cause in [(stored.getvalue(), "the PDF is encrypted"), (b"%PDF-1.4 and no more", "damaged")]:
        (tmp_path / "a.pdf").write_bytes(content)
        (row,) = read_rows(write_pipeline(tmp_path / "p.json", "probe.say"), tmp_path / "a.pdf", *PROBES, status=1)
        assert cause in row["error"]


def test_public_pdfs_are_read_with_under_10_percent_errors(shared):
    truth = (shared / "formats/pdf/linn.txt").read_text()
    texts = read_texts("latin", *(shared / f"formats/pdf/{name}.pdf" for name in ["ccitt", "skew"]))
    assert all(compute_error_rate(truth[:1500], text[:1500]) < 10 for text in texts)
