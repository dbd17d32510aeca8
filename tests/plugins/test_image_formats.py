"""Image formats other than TIFF, recognised by content."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.images import SENTENCES, render_page, render_text, save_image
from support.inputs import read_labels, read_pixels
from support.product import PROBES, compute_error_rate, read_rows, run_command, write_pipeline

ORIENTATION = 0x0112
GREY = render_text("Midad 1914", 20)
COLOUR = Image.merge("RGB", [GREY, GREY.point(lambda value: value // 2), ImageOps.mirror(GREY)])
INK_IN_ALPHA = Image.merge("LA", [Image.new("L", GREY.size), ImageOps.invert(GREY)])
BILEVEL = GREY.convert("1", dither=Image.Dither.NONE)


def encode_image(image, file_format, **options):
    stream = io.BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()


def make_exif(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif


def read_errors(directory, *inputs):
    return [
        row.get("error")
        for row in read_rows(write_pipeline(directory / "p.json", "probe.say"), *inputs, *PROBES, status=1)
    ]


def test_every_format_is_recognised_by_content(tmp_path):
    grey_16_bit = Image.fromarray(np.array(GREY, np.uint16) * 257)
    transparent_gif = Image.fromarray(np.array(BILEVEL, np.uint8), "P")
    transparent_gif.putpalette([0] * 6)
    files = [
        (encode_image(GREY, "png"), GREY, 0),
        (encode_image(GREY, "jpeg", quality=100), GREY, 2),
        (encode_image(GREY, "tiff"), GREY, 0),
        (encode_image(GREY, "bmp"), GREY, 0),
        (encode_image(COLOUR, "webp", lossless=True), COLOUR, 1),
        (encode_image(INK_IN_ALPHA.convert("RGBA"), "webp", lossless=True), GREY, 0),
        (encode_image(GREY, "gif", interlace=True), GREY, 0),
        (encode_image(transparent_gif, "gif", transparency=1, interlace=False, optimize=False), BILEVEL, 0),
        (encode_image(GREY, "jpeg2000"), GREY, 0),
        (encode_image(COLOUR, "jpeg2000", no_jp2=True, tile_size=(32, 32)), COLOUR, 1),
        (encode_image(COLOUR.convert("YCbCr"), "jpeg2000"), COLOUR, 3),
        (encode_image(COLOUR.convert("CMYK"), "jpeg2000"), COLOUR, 1),
        (encode_image(grey_16_bit, "jpeg2000"), GREY, 0),
        (encode_image(INK_IN_ALPHA, "jpeg2000"), GREY, 0),
        (encode_image(COLOUR, "avif", quality=100, subsampling="4:4:4", speed=10), COLOUR, 3),
        (encode_image(INK_IN_ALPHA.convert("RGBA"), "avif", quality=100, speed=10), GREY, 3),
        (encode_image(BILEVEL, "ppm"), BILEVEL, 0),
        (encode_image(GREY, "ppm"), GREY, 0),
        (encode_image(grey_16_bit, "ppm"), GREY, 0),
        (encode_image(COLOUR, "ppm"), COLOUR, 1),
    ]
    (tmp_path / "in").mkdir()
    for index, (content, _, _) in enumerate(files):
        for extension in ["", ".dat", ".png"]:
            (tmp_path / f"in/{index:02}{extension}").write_bytes(content)
    for name, content in {
        "notes": b"BM is a name",
        "p.txt": b"P1 2 3",
        "clip.mp4": b"\0\0\0\x10ftypisom\0\0\0\0",
    }.items():
        (tmp_path / "in" / name).write_bytes(content)
    decoded = read_pixels(tmp_path, tmp_path / "in")
    assert len(decoded) == 3 * len(files)
    for index, pixels in enumerate(decoded):
        _, expected, tolerance = files[index // 3]
        assert np.abs(pixels - np.array(expected.convert("L"))).max() <= tolerance, index // 3


@pytest.mark.parametrize(
    "content",
    [
        b"P2 # comment\n3 1\n15\n0 5 15\n",
        b"P5\n3 1\n15\n\0\5\17",
        b"P2 3 1 1023 0 341 1023\n",
        b"P5 3 1 1023\n" + struct.pack(">3H", 0, 341, 1023),
    ],
)
def test_pgm_samples_are_scaled_by_their_maximum(tmp_path, content):
    (tmp_path / "a.pgm").write_bytes(content)
    assert read_pixels(tmp_path, tmp_path / "a.pgm")[0].tolist() == [[0, 85, 255]]


def test_each_top_level_heic_image_is_a_page(tmp_path):
    pages = [GREY.resize((128, 64)), ImageOps.mirror(GREY).resize((128, 64))]
    sources = [save_image(tmp_path / f"{index}.png", page.convert("RGB")) for index, page in enumerate(pages)]
    run_command("heif-enc", "-q", "95", "-t", "64", "-p", "preset=ultrafast", *sources, "-o", tmp_path / "a.heic")
    for pixels, expected in zip(read_pixels(tmp_path, tmp_path / "a.heic"), pages, strict=True):
        assert np.abs(pixels - np.array(expected)).mean() < 2


def move_exif_after_pixels(png):
    start = png.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(png[start : start + 4])
    assert zlib.crc32(png[start + 4 : end - 4]) == int.from_bytes(png[end - 4 : end])
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once_in_every_format(tmp_path, orientation):
    png = encode_image(GREY, "png", exif=make_exif(orientation))
    files = {
        "early.png": png,
        "late.png": move_exif_after_pixels(png),
        "a.webp": encode_image(GREY, "webp", lossless=True, exif=make_exif(orientation)),
        "a.jpg": encode_image(GREY, "jpeg", quality=100, exif=make_exif(orientation)),
        "a.avif": encode_image(GREY.convert("RGB"), "avif", quality=100, speed=10, exif=make_exif(orientation)),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(png))))
    for name, pixels in zip(files, read_pixels(tmp_path, *(tmp_path / name for name in files)), strict=True):
        assert np.abs(pixels - expected).max() <= 3, name


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_data(tmp_path, options):
    content = encode_image(COLOUR, "jpeg", **options)
    (tmp_path / "complete.jpg").write_bytes(content)
    (tmp_path / "no-end-marker.jpg").write_bytes(content[:-2])
    assert np.array_equal(*read_pixels(tmp_path, tmp_path / "complete.jpg", tmp_path / "no-end-marker.jpg"))
    (tmp_path / "truncated").mkdir()
    sizes = {*range(content.index(b"\xff\xda"), len(content) - 8, 37), content.rindex(b"\xff\xc4")}
    for size in sizes:
        (tmp_path / f"truncated/{size}.jpg").write_bytes(content[:size])
    errors = read_errors(tmp_path, tmp_path / "truncated")
    assert len(errors) == len(sizes) and all(errors)


@pytest.mark.parametrize("file_format", ["jpeg2000", "gif", "ppm", "avif"])
def test_a_truncated_file_is_an_error(tmp_path, file_format):
    content = encode_image(COLOUR, file_format)
    (tmp_path / "truncated").write_bytes(content[: len(content) * 2 // 3])
    assert read_errors(tmp_path, tmp_path / "truncated")[0]


@pytest.mark.parametrize("file_format", ["gif", "webp"])
def test_an_animation_is_refused(tmp_path, file_format):
    (tmp_path / "a").write_bytes(encode_image(GREY, file_format, save_all=True, append_images=[ImageOps.mirror(GREY)]))
    assert "animation" in read_errors(tmp_path, tmp_path / "a")[0]


def test_labels_are_found_for_images_with_any_extension(tmp_path):
    (tmp_path / "data").mkdir()
    for name, label_stem in {"a": "a", "b.dat": "b", "c.001": "c.001", "c.002": "c.002"}.items():
        (tmp_path / "data" / name).write_bytes(encode_image(GREY, "png"))
        (tmp_path / f"data/{label_stem}.gt.txt").write_text(name)
    assert read_labels(tmp_path, tmp_path / "data") == ["a", "b.dat", "c.001", "c.002"]


def test_non_square_pixels_are_resampled_in_every_format(tmp_path):
    exif = Image.Exif()
    exif.update({282: 200, 283: 100, 296: 2})
    image = Image.new("L", (30, 10))
    for name in ["a.png", "a.jpg", "a.tif", "a.bmp"]:
        image.save(tmp_path / name, dpi=(200, 100))
    image.save(tmp_path / "a.exif.jpg", exif=exif)
    image.save(tmp_path / "a.webp", exif=exif)
    jp2 = encode_image(image, "jpeg2000")
    start = jp2.index(b"jp2h") - 4
    size = int.from_bytes(jp2[start : start + 4])
    box = struct.pack(">I4sI4s4H2b", 26, b"res ", 18, b"resc", 100, 254, 200, 254, 4, 4)
    (tmp_path / "a.jp2").write_bytes(
        jp2[:start] + (size + len(box)).to_bytes(4) + jp2[start + 4 : start + size] + box + jp2[start + size :]
    )
    image.save(tmp_path / "rotated.jpg", dpi=(200, 100), exif=make_exif(6))
    decoded = read_pixels(tmp_path, *tmp_path.glob("a.*"), tmp_path / "rotated.jpg")
    assert [pixels.shape for pixels in decoded] == [(20, 30)] * 7 + [(30, 20)]


def test_a_fax_is_read_with_coordinates_in_its_own_pixels(tmp_path):
    page, boxes = render_page(SENTENCES[:3], size=34)
    fax = page.resize((page.width, page.height // 2)).point(lambda value: 255 * (value > 150)).convert("1")
    fax.save(tmp_path / "fax.tif", compression="group3", dpi=(196, 98))
    (row,) = read_rows("latin", tmp_path / "fax.tif")
    assert compute_error_rate(" ".join(SENTENCES[:3]), row["text"]) < 5
    left, top, right, bottom = row["lines"][0]["words"][1]["box"]
    assert [(left + right) / 2, top + bottom] == pytest.approx(np.reshape(boxes[1], (2, 2)).mean(axis=0), abs=12)
    baselines = [np.mean(line["baseline"], axis=0)[1] for line in row["lines"]]
    assert np.ptp(np.array(row["lines"][1]["polygon"])[:, 1]) < 1.2 * (baselines[1] - baselines[0])
