"""Images, layouts, manifests and label files, as the readers deliver them."""

import io
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps, TiffImagePlugin

from support.images import render_text, save_image
from support.inputs import read_labels, read_pixels, run_training
from support.product import PROBES, read_metadata, read_rows, read_values, run_midad, write_pipeline

PHOTOMETRIC, SUBFILE_TYPE = 262, 254


@pytest.fixture
def load_pixels(tmp_path):
    return partial(read_pixels, tmp_path)


@pytest.fixture
def load_labels(tmp_path):
    return partial(read_labels, tmp_path)


def test_each_kind_of_image_gives_the_same_pixels(tmp_path, load_pixels):
    grey = render_text("Midad 1914")
    black, white, ink = Image.new("L", grey.size, 0), Image.new("L", grey.size, 255), ImageOps.invert(grey)
    rotation_exif = Image.Exif()
    rotation_exif[0x0112] = 6
    variants = {
        "grey.png": (grey, {}),
        "rgb.BMP": (grey.convert("RGB"), {}),
        "palette.png": (grey.convert("P"), {}),
        "lossless.webp": (grey, {"lossless": True}),
        "lzw.tif": (grey, {"compression": "tiff_lzw"}),
        "16-bit.png": (Image.fromarray(np.array(grey, np.uint16) * 257), {}),
        "16-bit.tiff": (Image.fromarray(np.array(grey, np.uint16) * 257), {}),
        "cmyk.jpg": (grey.convert("CMYK"), {"quality": 100}),
        "cmyk.tif": (grey.convert("CMYK"), {}),
        "transparent.png": (Image.merge("RGBA", [black, black, black, ink]), {}),
        "transparent.tif": (Image.merge("RGBA", [black, black, black, ink]), {}),
        "grey-alpha.png": (Image.merge("LA", [black, ink]), {}),
        "rotated.jpeg": (grey.rotate(90, expand=True), {"quality": 100, "exif": rotation_exif}),
        "rotated.tif": (grey.rotate(90, expand=True), {"exif": rotation_exif}),
    }
    for name, (image, options) in variants.items():
        image.save(tmp_path / name, **options)
        assert np.abs(load_pixels(tmp_path / name)[0] - np.array(grey)).max() <= 3, name
    bilevel = grey.convert("1", dither=Image.Dither.NONE)
    for compression in ["raw", "group4"]:
        bilevel.save(tmp_path / "fax.tif", compression=compression, tiffinfo={PHOTOMETRIC: 0})
        assert Image.open(tmp_path / "fax.tif").tag_v2[PHOTOMETRIC] == 0
        assert np.array_equal(load_pixels(tmp_path / "fax.tif")[0], bilevel.convert("L"))
    Image.merge("RGBA", [white, white, white, ink]).save(tmp_path / "white-ink.png")
    assert np.array_equal(load_pixels(tmp_path / "white-ink.png")[0], ink)


def test_tiff_thumbnails_are_skipped_and_a_missing_page_is_an_error(tmp_path):
    path, source = tmp_path / "a.tif", write_pipeline(tmp_path / "p.json", "probe.level")
    with TiffImagePlugin.AppendingTiffWriter(path, new=True) as file:
        for level, subfile_type in {10: 0, 11: 1, 20: 2, 30: 2, 31: 1}.items():
            Image.new("L", (40, 40), level).save(file, "tiff", tiffinfo={SUBFILE_TYPE: subfile_type})
            file.newFrame()
    assert [(row["page"], row["text"]) for row in read_rows(source, path, *PROBES)] == [(1, "10"), (2, "20"), (3, "30")]
    content = path.read_bytes()
    path.write_bytes(content[: content.index(bytes([20] * 1600)) + 1610])
    assert [row.get("text") for row in read_rows(source, path, *PROBES, status=1)] == ["10", "20", None]


@pytest.mark.parametrize("extension", ["jpeg", "png", "bmp", "webp", "tiff"])
def test_a_truncated_image_is_an_error(tmp_path, extension):
    content = io.BytesIO()
    render_text("Midad 1914").save(content, extension)
    path = tmp_path / f"cut.{extension}"
    path.write_bytes(content.getvalue()[: content.tell() * 2 // 3])
    assert "error" in read_rows("latin-line", path, status=1)[0]


def make_alto(lines, image="page.png", size='WIDTH="200" HEIGHT="120"', unit="pixel"):
    return f"""<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Description><MeasurementUnit>{unit}</MeasurementUnit>
    <sourceImageInformation><fileName>{image}</fileName></sourceImageInformation></Description>
    <Layout><Page {size}><PrintSpace><TextBlock>{lines}</TextBlock></PrintSpace></Page></Layout></alto>"""


BOX_LINE = '<TextLine ID="a" HPOS="10" VPOS="20" WIDTH="150" HEIGHT="30"><String CONTENT="a&amp;b"/><SP/><String CONTENT="c"/><HYP CONTENT="-"/></TextLine>'  # noqa: E501


@pytest.fixture
def page(tmp_path):
    image = Image.fromarray(np.random.default_rng(1).integers(0, 256, (120, 200), np.uint8))
    save_image(tmp_path / "data/page.png", image)
    return np.array(image)


def test_an_image_and_its_layout_are_one_item(tmp_path, page, load_pixels, load_labels):
    for relative_path in ["page.xml", "other name.xml", "alto/page.xml"]:
        xml = tmp_path / "data" / relative_path
        xml.parent.mkdir(exist_ok=True)
        xml.write_text(make_alto(BOX_LINE, image="C:\\scans\\page.png"))
        for source in [xml, tmp_path / "data", tmp_path / "data/page.png", xml.parent]:
            (line,) = load_pixels(source)
            assert np.array_equal(line, page[20:50, 10:160])
        assert load_labels(tmp_path / "data") == ["a&b c-"]
        xml.unlink()


def test_a_page_pipeline_gets_the_whole_image_and_its_text(tmp_path, page):
    (tmp_path / "data/page.xml").write_text(make_alto(BOX_LINE + BOX_LINE))
    assert np.array_equal(
        read_values(write_pipeline(tmp_path / "p.json", "probe.pass", input="page"), tmp_path / "data", *PROBES), [page]
    )
    run_midad(
        "train",
        write_pipeline(tmp_path / "p.json", "probe.collect", input="page"),
        tmp_path / "data",
        "-o",
        tmp_path / "m",
        *PROBES,
    )
    assert read_metadata(tmp_path / "m")["stages"]["probe.collect"]["state"]["labels"] == ["a&b c- a&b c-"]


def test_other_units_are_scaled_to_the_image(tmp_path, page, load_pixels):
    line = '<TextLine HPOS="20" VPOS="40" WIDTH="300" HEIGHT="60"/>'
    (tmp_path / "data/page.xml").write_text(make_alto(line, size='WIDTH="400" HEIGHT="240"', unit="mm10"))
    assert np.array_equal(load_pixels(tmp_path / "data")[0], page[20:50, 10:160])


def test_page_xml_follows_its_reading_order(tmp_path, page, load_pixels, load_labels):
    def make_region(name, top):
        return f"""<p:TextRegion id="{name}"><p:TextLine id="l{name}"><p:Coords points="0,{top} 100,{top} 100,{top + 20} 0,{top + 20}"/>
        <p:Baseline points="100,{top + 15} 0,{top + 15}"/><p:Word><p:TextEquiv><p:Unicode>word</p:Unicode></p:TextEquiv></p:Word>
        <p:TextEquiv index="2"><p:Unicode>guess</p:Unicode></p:TextEquiv><p:TextEquiv index="1"><p:Unicode>{name}</p:Unicode></p:TextEquiv>
        </p:TextLine></p:TextRegion>"""  # noqa: E501

    (
        tmp_path / "data/page.xml"
    ).write_text(f"""<p:PcGts xmlns:p="urn:page"><p:Page imageFilename="page.png"><p:ReadingOrder>
    <p:OrderedGroup><p:RegionRefIndexed index="1" regionRef="x"/><p:RegionRefIndexed index="0" regionRef="y"/>
    </p:OrderedGroup></p:ReadingOrder>{make_region("x", 10)}{make_region("y", 60)}</p:Page></p:PcGts>""")
    first, second = load_pixels(tmp_path / "data")
    assert np.array_equal(first, page[60:80, :100])
    assert np.array_equal(second, page[10:30, :100])
    assert load_labels(tmp_path / "data") == ["x", "y"]


def test_a_curved_line_is_straightened(tmp_path, load_pixels):
    baseline = [(10, 40), (100, 70), (190, 60)]
    image = Image.new("L", (200, 120), 255)
    ImageDraw.Draw(image).line(baseline, 0, 3)
    save_image(tmp_path / "data/page.png", image)
    outline = [(x, y - 20) for x, y in baseline] + [(x, y + 10) for x, y in reversed(baseline)]
    baseline_points, polygon_points = (" ".join(f"{x},{y}" for x, y in points) for points in [baseline, outline])
    line = f'<TextLine BASELINE="{baseline_points}"><Shape><Polygon POINTS="{polygon_points}"/></Shape></TextLine>'
    (tmp_path / "data/page.xml").write_text(make_alto(line))
    assert np.abs(load_pixels(tmp_path / "data")[0][:, 6:-6].argmin(axis=0) - 20).max() <= 2


def test_a_line_that_cannot_be_cropped_is_reported_and_the_rest_is_read(tmp_path, page):
    invalid_lines = '<TextLine ID="far" HPOS="900" VPOS="900" WIDTH="50" HEIGHT="9"/><TextLine ID="void"/>'
    (tmp_path / "data/page.xml").write_text(make_alto(invalid_lines + BOX_LINE))
    process = run_midad("run", write_pipeline(tmp_path / "p.json", "probe.level"), tmp_path / "data", *PROBES, status=1)
    assert process.stdout == f"\n\n{page[20, 10]}\n"
    assert "line far: it lies outside the image" in process.stderr
    assert "line void: it has neither" in process.stderr


def test_a_damaged_layout_is_an_error(tmp_path, page):
    (tmp_path / "data/page.xml").write_text(make_alto(BOX_LINE)[:-30])
    assert "page.xml, line 3" in run_midad("run", "latin-line", tmp_path / "data", status=1).stderr
    (tmp_path / "data/page.xml").write_text(make_alto("<TextLine>" * 100_000 + "</TextLine>" * 100_000))
    assert "nested more than 100" in run_midad("run", "latin-line", tmp_path / "data", status=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        'a.png,"x, ""y"""\nb.png,é\n',
        '\ufeffimage;text\r\n\r\na.png;x, "y"\r\n;\r\nb.png;e\u0301\r\n',
        'a.png\tx, "y"\t\nb.png\té',
        'a.png;"x,\r\n""y"""\r\nb.png;é',
        'My labels,,\n,,\nwriter,Label,File\n1,"x, ""y""",a.png\n2, é ,b.png\n',
        'sep=;\n"x, ""y""";"a.png"\ré;b.png\r',
        '\u200ffile;\u200ftext\u00a0;n\n\u200f\n\u202aa.png\u202c;\u200f"x,\u00a0""y""";1\nb.png\u00a0;é\u200e;2\n',
    ],
)
def test_manifest_variants_give_the_same_labels(tmp_path, load_labels, content):
    for name in "ab":
        save_image(tmp_path / f"{name}.png", [[1]])
    (tmp_path / "list.CSV").write_text(content, newline="")
    assert load_labels(tmp_path / "list.CSV") == ['x, "y"', "é"]


def test_a_manifest_finds_names_with_accents_and_direction_marks(tmp_path, load_labels):
    stored_names = {"é.png": "e\u0301.png", "a\u0300.png": "à.png", "\u200fنسخة.png": "\u200fنسخة.png"}
    for stored_name in stored_names.values():
        save_image(tmp_path / stored_name, [[1]])
    (tmp_path / "list.csv").write_text("".join(f"{listed_name},{i}\n" for i, listed_name in enumerate(stored_names)))
    assert load_labels(tmp_path / "list.csv") == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.png,x,y\n", "line 1 has more than two columns"),
        (b"a.png,x\na.png,x,y\n", "line 2 has too many columns"),
        (b"a.png,x\na.png,caf\xe9\n", "line 2: the text is not UTF-8"),
        ("a.png,x\n".encode("utf-16-le"), "line 1: the text is not UTF-8"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(tmp_path, content, message):
    save_image(tmp_path / "a.png", [[1]])
    (tmp_path / "list.csv").write_bytes(content)
    status = 2 if "line 1" in message else 1
    assert message in run_midad("eval", "latin-line", tmp_path / "list.csv", status=status).stderr


def test_a_directory_name_is_a_label_only_where_there_is_no_other(tmp_path, load_labels):
    save_image(tmp_path / "data/تونس/a.png", [[1]])
    save_image(tmp_path / "data/book/a.png", [[1]], "\ufefftwo\r\nlines\r\n")
    save_image(tmp_path / "data/book/unlabelled.png", [[1]])
    assert load_labels(tmp_path / "data") == ["two lines", "تونس"]


def test_plain_txt_files_stop_the_directory_name_from_becoming_the_label(tmp_path, load_labels):
    for name in "ab":
        save_image(tmp_path / f"data/{name}.png", [[1]])
    (tmp_path / "data/README.txt").write_text("notes")
    (tmp_path / "data/a.txt").write_text("one", encoding="utf-16")
    assert run_training(tmp_path, tmp_path / "data", status=2).stderr.count("NAME.gt.txt") >= 2
    (tmp_path / "data/a.txt").rename(tmp_path / "data/a.gt.txt")
    assert load_labels(tmp_path / "data") == ["one"]


def test_one_label_file_does_not_cover_several_pages(tmp_path):
    page = Image.new("L", (4, 4))
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page])
    (tmp_path / "a.gt.txt").write_text("x")
    assert "covers its 2 pages" in run_training(tmp_path, tmp_path / "a.tif", status=2).stderr


def test_ifn_enit_is_labelled_by_postcode(tmp_path, load_labels):
    for name, code in {"ae07_001": "3032", "ae07_002": "0812"}.items():
        save_image(tmp_path / f"set_a/tif/{name}.tif", [[1]])
        save_image(tmp_path / f"set_a/bmp/{name}.bmp", [[1]])
        (tmp_path / "set_a/tru").mkdir(exist_ok=True)
        truth = f"COM: IFN/ENIT\r\nLBL: ZIP:{code};AW1:مركز درويش;AW2:maB|raE;QUA:YB1\r\n"
        (tmp_path / f"set_a/tru/{name}.tru").write_bytes(truth.encode("cp1256"))
    assert load_labels(tmp_path / "set_a") == ["0812", "3032"]


def test_public_images_equal_pillows_reading(shared, load_pixels):
    patterns = ["exif/*.jpg", "tiff/g4_ori*", "tiff/*4bpp*"]
    paths = [path for pattern in patterns for path in (shared / "formats").glob(pattern)]
    assert len(paths) >= 13
    for path in paths:
        expected = np.array(ImageOps.exif_transpose(Image.open(path)).convert("L"))
        (actual,) = load_pixels(path)
        # Pillow converts a JPEG to grey through RGB, which clips saturated colours.
        tolerance = 2 if path.suffix == ".jpg" else 0
        assert actual.shape == expected.shape, path.name
        assert np.percentile(np.abs(actual - expected), 99 if tolerance else 100) <= tolerance, path.name


def test_every_public_file_opens_or_is_refused_with_its_cause(tmp_path, shared):
    files = [path for name in ["bmp", "exif", "png", "tiff", "xml"] for path in (shared / "formats" / name).iterdir()]
    result = read_rows(write_pipeline(tmp_path / "p.json", "probe.say"), *files, *PROBES, status=1)
    assert {row["source"] for row in result} == set(map(str, files))
    errors = {Path(row["source"]): row["error"] for row in result if "error" in row}
    layouts_without_image = {path for path in files if path.suffix == ".xml" and not path.with_suffix(".jpg").exists()}
    other_files = {path for path in files if path.suffix not in {".bmp", ".jpg", ".png", ".tif", ".tiff", ".xml"}}
    assert errors.keys() == layouts_without_image | other_files
    assert all("is missing" in errors[path] for path in layouts_without_image)
