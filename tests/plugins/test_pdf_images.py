"""Image files in PDF output: their pixels, size and metadata."""

import io

import numpy as np
import pikepdf
import pytest
from PIL import Image, ImageOps

from support.images import save_image
from support.pdfs import add_page, encode_jpeg, make_image, make_noise, save_pdf, write_searchable
from support.product import PROBES, read_values, write_pipeline


def extract_images(path):
    with pikepdf.open(path) as pdf:
        return [pikepdf.PdfImage(page.Resources.XObject.Scan).as_pil_image().copy() for page in pdf.pages]


def extract_stored_bytes(path, page_index=0):
    with pikepdf.open(path) as pdf:
        return pdf.pages[page_index].Resources.XObject.Scan.read_raw_bytes()


def test_the_pdf_holds_the_scans_unchanged(tmp_path):
    colours = make_noise(70, 40, [3])
    scans = {"a.png": colours, "b.png": colours.convert("1"), "c.tif": colours.convert("L")}
    for name, image in scans.items():
        save_image(tmp_path / "in" / name, image)
    colours.save(tmp_path / "in/d.jpg")
    second_output = write_searchable(tmp_path / "twice.pdf", write_searchable(tmp_path / "once.pdf", tmp_path / "in"))
    for stored, expected in zip(extract_images(second_output)[:3], scans.values(), strict=True):
        assert np.array_equal(stored.convert(expected.mode), expected)
    assert extract_stored_bytes(second_output, 3) == (tmp_path / "in/d.jpg").read_bytes()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_upright_in_the_pdf(tmp_path, orientation):
    exif, source = Image.Exif(), tmp_path / "a.jpg"
    exif[0x0112] = orientation
    Image.fromarray(np.uint8([[0, 50, 100], [150, 200, 250]]).repeat(100, 0).repeat(100, 1)).save(source, exif=exif)
    expected = np.array(ImageOps.exif_transpose(Image.open(source)))[50::100, 50::100]
    output_path = write_searchable(tmp_path / "a.pdf", source)
    for pixels in read_values(write_pipeline(tmp_path / "p.json", "probe.pass"), source, output_path, *PROBES):
        assert np.abs(np.array(pixels)[50::100, 50::100] - expected).max() < 4


def make_resolution_exif(dpi_x, dpi_y, orientation=1):
    exif = Image.Exif()
    exif.update({0x011A: dpi_x, 0x011B: dpi_y, 0x0128: 2, 0x0112: orientation})
    return exif


@pytest.mark.parametrize(
    ("name", "options", "inches"),
    [
        ("fax.tif", {"dpi": (204, 98)}, (2, 2)),
        ("fax.png", {"dpi": (204, 98)}, (2, 2)),
        ("exif.jpg", {"exif": make_resolution_exif(200, 200)}, (2.04, 0.98)),
        ("rotated.jpg", {"exif": make_resolution_exif(204, 196, orientation=6)}, (1, 2)),
        ("camera.jpg", {"dpi": (72, 72)}, (408 / 300, 196 / 300)),
    ],
)
def test_the_page_has_the_physical_size_of_the_image(tmp_path, name, options, inches):
    Image.new("L", (408, 196), 255).save(tmp_path / name, **options)
    with pikepdf.open(write_searchable(tmp_path / "a.pdf", tmp_path / name)) as pdf:
        assert [float(side) / 72 for side in pdf.pages[0].MediaBox] == pytest.approx([0, 0, *inches], abs=0.01)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("is_inside_pdf", [False, True])
def test_a_jpeg_loses_its_metadata_and_nothing_else(tmp_path, options, is_inside_pdf):
    image, exif = make_noise(64, 48, [3]), Image.Exif()
    exif[0x013B] = "PRIVATE owner"
    exif.get_ifd(0x8825)[0x12] = "PRIVATE datum"
    untagged = encode_jpeg(image, **options)
    tagged = encode_jpeg(image, exif=exif, comment="PRIVATE", xmp=b"PRIVATE", icc_profile=b"PRIVATE", **options)
    # An IPTC segment precedes the last scan, and a second image follows the end marker.
    last_scan = tagged.rindex(b"\xff\xda")
    tagged = tagged[:last_scan] + b"\xff\xed\x00\x0bPRIVATE\xff\xd9" + tagged[last_scan:] + tagged
    source = tmp_path / "a.jpg"
    source.write_bytes(tagged)
    if is_inside_pdf:
        pdf = pikepdf.new()
        add_page(pdf, scan=make_image(pdf, image, tagged))
        source = save_pdf(pdf, tmp_path / "a.pdf")
    output_path = write_searchable(tmp_path / "b.pdf", source)
    assert extract_stored_bytes(output_path) == untagged
    assert b"PRIVATE" not in output_path.read_bytes()


def test_a_jpeg_keeps_its_colour_transform_and_gains_an_end_marker(tmp_path):
    image, pdf = make_noise(32, 32, [3]), pikepdf.new()
    untagged = encode_jpeg(image, keep_rgb=True)
    assert b"Adobe" in untagged
    add_page(pdf, scan=make_image(pdf, image, encode_jpeg(image, keep_rgb=True, comment="PRIVATE")[:-2]))
    stored = extract_stored_bytes(write_searchable(tmp_path / "b.pdf", save_pdf(pdf, tmp_path / "a.pdf")))
    assert stored == untagged
    assert Image.open(io.BytesIO(stored)).size == image.size
