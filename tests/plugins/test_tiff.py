"""TIFF's layouts, pages and damage. tifffile and Pillow write the files."""

import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from support.images import render_text
from support.inputs import read_pixels
from support.product import PROBES, read_rows, write_pipeline

ORIENTATION = 274
GREY = np.array(render_text("Midad 1914", 20))
RGB = np.dstack([GREY, GREY // 2, GREY[:, ::-1]])
RGB_AS_GREY = np.array(Image.fromarray(RGB).convert("L"))


def assert_pixels(directory, expected_by_path, tolerance=1):
    decoded = read_pixels(directory, *expected_by_path)
    for (path, expected), pixels in zip(expected_by_path.items(), decoded, strict=True):
        assert pixels.shape == expected.shape and np.abs(pixels - expected).max() <= tolerance, path.name


def read_levels(directory, path, **options):
    return [
        row.get("text")
        for row in read_rows(write_pipeline(directory / "p.json", "probe.level"), path, *PROBES, **options)
    ]


def test_every_sample_layout_gives_the_same_pixels(tmp_path):
    zero, ink = np.zeros_like(GREY), 255 - GREY
    colour_models = {
        "black": (GREY[..., None], GREY, {"photometric": "minisblack"}),
        "white": (ink[..., None], GREY, {"photometric": "miniswhite"}),
        "rgb": (RGB, RGB_AS_GREY, {"photometric": "rgb"}),
        "cmyk": (np.dstack([255 - RGB, zero]), RGB_AS_GREY, {"photometric": "separated"}),
        "alpha": (np.dstack([zero, ink]), GREY, {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        "premultiplied": (np.dstack([ink] * 4), ink, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        "infrared": (np.dstack([RGB, ink]), RGB_AS_GREY, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
    }
    depths = {
        "u8": lambda samples: samples,
        "u16": lambda samples: samples.astype(np.uint16) * 257,
        "i16": lambda samples: (samples.astype(int) * 257 - 32768).astype(np.int16),
        "u32": lambda samples: samples.astype(np.uint32) * 0x01010101,
        "f32": lambda samples: samples.astype(np.float32) / 255,
    }
    containers = {
        "strips": {"rowsperstrip": 7, "byteorder": ">"},
        "tiles": {"tile": (16, 48), "compression": "zlib", "bigtiff": True},
    }
    expected_by_path = {}
    for model, depth, container, planar in itertools.product(colour_models, depths, containers, [False, True]):
        samples, expected, options = colour_models[model]
        if samples.shape[2] > 1:
            options = options | {"planarconfig": "separate" if planar else "contig"}
        path = tmp_path / f"{model}-{depth}-{container}-{planar}.tif"
        stored = np.moveaxis(samples, 2, 0) if planar else samples
        tifffile.imwrite(path, depths[depth](stored).squeeze(), **options, **containers[container])
        expected_by_path[path] = expected
    assert_pixels(tmp_path, expected_by_path)


def test_compressions_and_colour_spaces_equal_pillows_reading(tmp_path):
    cases = [("1", "group3"), ("1", "group4"), ("1", "packbits"), ("P", "tiff_lzw"), ("L", "jpeg"), ("RGB", "jpeg")]
    expected_by_path = {}
    for mode, compression in [*cases, ("YCbCr", "jpeg"), ("YCbCr", "tiff_lzw")]:
        path = tmp_path / f"{mode}-{compression}.tif"
        Image.fromarray(RGB).convert(mode).save(path, compression=compression)
        expected_by_path[path] = np.array(Image.open(path).convert("RGB").convert("L"))
    assert_pixels(tmp_path, expected_by_path, 2)


def test_orientation_applies_to_strips_and_tiles(tmp_path):
    expected_by_path = {}
    for orientation, tile, photometric in itertools.product(range(1, 9), [None, (16, 32)], ["minisblack", "ycbcr"]):
        path = tmp_path / f"{orientation}-{bool(tile)}-{photometric}.tif"
        stored = np.dstack([GREY, *[np.full_like(GREY, 128)] * 2]) if photometric == "ycbcr" else GREY
        tags = [(ORIENTATION, "H", 1, orientation)]
        tifffile.imwrite(path, stored, tile=tile, rowsperstrip=9, photometric=photometric, extratags=tags)
        image = Image.fromarray(GREY)
        image.getexif()[ORIENTATION] = orientation
        expected_by_path[path] = np.array(ImageOps.exif_transpose(image))
    assert_pixels(tmp_path, expected_by_path)


@pytest.mark.parametrize(
    ("directories", "expected"),
    [
        ([(8, 1, 0), (40, 0, 0), (9, 1, 0), (41, 0, 0)], ["40", "41"]),
        ([(8, 1, 1), (40, 0, 0), (9, 1, 2), (20, 1, 0), (41, 0, 0)], ["40", "41"]),
        ([(40, 0, 2), (20, 1, 0), (10, 1, 0), (41, 0, 0)], ["40", "41"]),
        ([(8, 0, 1), (40, 0, 0)], ["40"]),
        ([(40, 1, 0)], ["40"]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "bigtiff": True}])
def test_pages_exclude_thumbnails_and_include_sub_directories(tmp_path, directories, expected, options):
    with tifffile.TiffWriter(tmp_path / "a.tif", **options) as writer:
        for size, subfile_type, child_count in directories:
            writer.write(np.full((size, size), size, np.uint8), subfiletype=subfile_type, subifds=child_count or None)
    assert read_levels(tmp_path, tmp_path / "a.tif") == expected


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "group3", "group4", "jpeg"])
def test_a_damaged_strip_fails_only_its_page(tmp_path, compression):
    path = tmp_path / "a.tif"
    page = render_text("Midad 1914", 60).convert("1" if compression.startswith("group") else "L")
    page.save(path, compression=compression, save_all=True, append_images=[page, page])
    with tifffile.TiffFile(path) as file:
        middle = file.pages[1].dataoffsets[0] + file.pages[1].databytecounts[0] // 2
    content = bytearray(path.read_bytes())
    content[middle : middle + 24] = b"\xff\xd9\x01\x02" * 6
    path.write_bytes(content)
    assert read_levels(tmp_path, path, status=1) == ["255", None, "255"]


def test_pages_keep_their_order_up_to_the_limit(tmp_path):
    levels = np.arange(10_001) % 200 + 20
    for count in [300, 10_001]:
        stack = np.broadcast_to(levels[:count, None, None].astype(np.uint8), (count, 5, 5))
        tifffile.imwrite(tmp_path / f"{count}.tif", stack, photometric="minisblack")
    assert read_levels(tmp_path, tmp_path / "300.tif") == list(map(str, levels[:300]))
    (row,) = read_rows(tmp_path / "p.json", tmp_path / "10001.tif", *PROBES, status=1)
    assert "limit of 10000" in row["error"]
