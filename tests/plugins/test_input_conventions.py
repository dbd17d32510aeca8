"""Inputs as other programs and operating systems write them."""

import pikepdf
import pytest
from PIL import ExifTags, Image

from support.images import save_image
from support.inputs import read_labels, read_pixels
from support.pdfs import write_searchable


def test_the_metadata_directory_of_a_macos_archive_is_ignored(tmp_path):
    save_image(tmp_path / "in/scans/a.png", [[1]])
    save_image(tmp_path / "in/__MACOSX/scans/a.png", [[2]])
    assert [image.tolist() for image in read_pixels(tmp_path, tmp_path / "in")] == [[[1]]]


def test_a_manifest_may_have_windows_paths(tmp_path):
    save_image(tmp_path / "scans/box 1/a.png", [[1]])
    (tmp_path / "list.csv").write_text("scans\\box 1\\a.png,Tunis\n")
    assert read_labels(tmp_path, tmp_path / "list.csv") == ["Tunis"]


@pytest.mark.parametrize("suffix", [".bin.png", ".nrm.png"])
def test_an_ocropus_image_takes_the_label_of_its_base_name(tmp_path, suffix):
    save_image(tmp_path / f"in/0001{suffix}", [[1]])
    (tmp_path / "in/0001.gt.txt").write_text("Tunis")
    assert read_labels(tmp_path, tmp_path / "in") == ["Tunis"]


@pytest.mark.parametrize(("jfif_dpi", "expected_dpi"), [(72, 400), (96, 400), (200, 200)])
def test_the_exif_resolution_replaces_only_a_placeholder(tmp_path, jfif_dpi, expected_dpi):
    exif = Image.Exif()
    exif.update({ExifTags.Base.XResolution: 400, ExifTags.Base.YResolution: 400, ExifTags.Base.ResolutionUnit: 2})
    Image.new("L", (400, 200), 255).save(tmp_path / "a.jpg", dpi=(jfif_dpi, jfif_dpi), exif=exif)
    with pikepdf.open(write_searchable(tmp_path / "a.pdf", tmp_path / "a.jpg")) as pdf:
        assert float(pdf.pages[0].MediaBox[2]) == pytest.approx(72 * 400 / expected_dpi)
