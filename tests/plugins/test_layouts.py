"""ALTO and PAGE: text, order, rotation, pairing with images, and round trips."""

import zlib

import numpy as np
import pytest
from lxml import etree, html
from PIL import Image, ImageDraw, ImageOps

from support.images import save_image
from support.inputs import read_labels, read_pixels, run_training
from support.product import PROBES, SHARED, make_stage, read_rows, run_midad, write_pipeline

WIDTH, HEIGHT = 200, 120
LINE_BOX = (10, 10, 130, 30)


def make_alto(blocks, head="", attributes="", image="page.png", size=(WIDTH, HEIGHT)):
    return f"""<alto><Description><sourceImageInformation><fileName>{image}</fileName></sourceImageInformation>
    </Description>{head}<Layout><Page WIDTH="{size[0]}" HEIGHT="{size[1]}" {attributes}>
    <PrintSpace>{blocks}</PrintSpace></Page></Layout></alto>"""


def make_alto_line(name, box=LINE_BOX, content=None, attributes=""):
    left, top, right, bottom = box
    return f"""<TextLine ID="{name}" HPOS="{left}" VPOS="{top}" WIDTH="{right - left}" HEIGHT="{bottom - top}"
    {attributes}>{content or f'<String ID="s{name}" CONTENT="{name}"/>'}</TextLine>"""


def make_alto_block(name, attributes="", **options):
    return f'<TextBlock ID="b{name}" {attributes}>{make_alto_line(name, **options)}</TextBlock>'


def make_page(regions, attributes="", image="page.png", size=(WIDTH, HEIGHT)):
    return f"""<PcGts><Page imageFilename="{image}" imageWidth="{size[0]}" imageHeight="{size[1]}" {attributes}>
    {regions}</Page></PcGts>"""


def make_page_line(name, attributes="", box=LINE_BOX, text=None):
    left, top, right, bottom = box
    return f"""<TextLine id="{name}" {attributes}><Coords points="{left},{top} {right},{top} {right},{bottom}
    {left},{bottom}"/><TextEquiv><Unicode>{text or name}</Unicode></TextEquiv></TextLine>"""


def make_page_region(name, attributes="", element="TextRegion", **options):
    return f'<{element} id="r{name}" {attributes}>{make_page_line(name, **options)}</{element}>'


@pytest.fixture
def page(tmp_path):
    """Noise in LINE_BOX, on white."""
    image = Image.new("L", (WIDTH, HEIGHT), 255)
    image.paste(Image.fromarray(np.random.default_rng(1).integers(0, 256, (20, 120), np.uint8)), LINE_BOX)
    save_image(tmp_path / "data/page.png", image)
    return image


def convert_layout(directory, source, output_format, text="x"):
    """Reads every line as `text`, and returns the path of the result, which is validated if the schemas are present."""
    pipeline = write_pipeline(directory / "say.json", make_stage("probe.say", text=text))
    target = directory / f"{source.stem}-{output_format}.xml"
    run_midad("run", pipeline, source, *PROBES, "--format", output_format, "-o", target)
    schema = SHARED / "formats/schemas" / {"alto": "alto-4-4.xsd", "page": "page-2019.xsd"}[output_format]
    if schema.exists():
        etree.XMLSchema(file=str(schema)).assertValid(etree.parse(target))
    return target


def read_line_ids(directory, source):
    return "".join(
        line["id"] for line in read_rows(write_pipeline(directory / "p.json", "probe.say"), source, *PROBES)[0]["lines"]
    )


def find_element(path, name):
    (element,) = etree.parse(path).xpath(f"//*[@id='{name}' or @ID='{name}']")
    return element


def test_a_hyphen_at_the_end_of_a_line_is_in_its_label(tmp_path, page):
    endings = ['"/><HYP CONTENT="\xad', '"/><HYP CONTENT="', '"/><HYP CONTENT="173', "\xad", '-"/><HYP CONTENT="\xad']
    blocks = [make_alto_block(i, content=f'<String CONTENT="a\xadb{ending}"/>') for i, ending in enumerate(endings)]
    (tmp_path / "data/page.xml").write_text(make_alto("".join(blocks)))
    assert read_labels(tmp_path, tmp_path / "data") == ["ab-"] * len(endings)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("windows-1252", "é€œ"), ("windows-1256", "تونس"), ("ISO-8859-1", "é"), ("ISO-8859-2", "łž"), ("UTF-16", "é")],
)
def test_the_declared_encoding_is_used(tmp_path, page, encoding, text):
    content = f'<?xml version="1.0" encoding="{encoding}"?>' + make_page(make_page_region("a", text=text))
    (tmp_path / "data/page.xml").write_text(content, encoding=encoding)
    assert read_labels(tmp_path, tmp_path / "data") == [text]


def make_alto_order(*references):
    members = "".join(f'<ElementRef REF="{reference}"/>' for reference in references)
    return f"<ReadingOrder><UnorderedGroup><OrderedGroup>{members}</OrderedGroup></UnorderedGroup></ReadingOrder>"


ORDERED_LAYOUTS = {
    "blocks": make_alto("".join(map(make_alto_block, "cba")), make_alto_order("ba bb", "bc")),
    "strings": make_alto("".join(map(make_alto_block, "cba")), make_alto_order("sa", "sb")),
    "interleaved": make_alto(
        f"<TextBlock>{make_alto_line('c')}{make_alto_line('a')}</TextBlock>{make_alto_block('b')}",
        make_alto_order(*"abc"),
    ),
    "composed": make_alto(
        f'{make_alto_block("c")}<ComposedBlock ID="t">{make_alto_block("a")}{make_alto_block("b")}</ComposedBlock>',
        make_alto_order("t", "bc"),
    ),
    "next": make_alto(make_alto_block("c") + make_alto_block("b", 'IDNEXT="bc"') + make_alto_block("a", 'IDNEXT="bb"')),
    "index": make_page(
        "<TextRegion>" + "".join(map(make_page_line, "cab", ['index="10"', 'index="2"', ""])) + "</TextRegion>"
    ),
    "custom": make_page(
        make_page_region("c", 'custom="readingOrder {index:1;}"')
        + '<TextRegion custom="structure {index:7;} readingOrder {index: 0;}">'
        + "".join(map(make_page_line, "ba", [f'custom="readingOrder {{index:{index};}}"' for index in [1, 0]]))
        + "</TextRegion>"
    ),
    "cells": make_page(
        "<TableRegion>"
        + "".join(
            make_page_region(name, f'row="{row}" col="{column}"', "TableCell")
            for name, row, column in [("a", 0, 0), ("c", 1, 0), ("b", 0, 1)]
        )
        + "</TableRegion>"
    ),
}


@pytest.mark.parametrize("name", ORDERED_LAYOUTS)
def test_the_stated_order_is_read_and_survives_a_round_trip(tmp_path, page, name):
    source = tmp_path / "data/page.xml"
    source.write_text(ORDERED_LAYOUTS[name])
    assert read_line_ids(tmp_path, source) == "abc"
    # PAGE orders regions, and lines only within one.
    for output_format in ["alto"] if name == "interleaved" else ["alto", "page"]:
        assert read_line_ids(tmp_path, convert_layout(tmp_path, source, output_format)) == "abc"


def rotate_box(size, angle):
    mask = Image.new("L", size)
    mask.paste(255, LINE_BOX)
    return mask.rotate(angle, expand=True).getbbox()


@pytest.mark.parametrize("angle", [90, 180, -90])
@pytest.mark.parametrize("rotated_element", ["TextBlock", "Page", "PAGE", "TextRegion", "readingOrientation"])
def test_rotated_text_is_cropped_upright(tmp_path, page, angle, rotated_element):
    rotated, box = page.rotate(angle, expand=True), rotate_box(page.size, angle)
    save_image(tmp_path / "data/page.png", rotated)
    options = {"size": rotated.size}
    layouts = {
        "TextBlock": make_alto(make_alto_block("a", f'ROTATION="{angle % 360}"', box=box), **options),
        "Page": make_alto(make_alto_block("a", box=box), "", f'ROTATION="{angle}"', **options),
        "PAGE": make_page(make_page_region("a", box=box), f'orientation="{angle}"', **options),
        "TextRegion": make_page(make_page_region("a", f'orientation="{angle}"', box=box), 'orientation="5"', **options),
        "readingOrientation": make_page(make_page_region("a", f'readingOrientation="{angle}"', box=box), **options),
    }
    source = tmp_path / "data/page.xml"
    source.write_text(layouts[rotated_element])
    converted = [convert_layout(tmp_path, source, output_format) for output_format in ["alto", "page"]]
    expected = np.array(page.crop(LINE_BOX))
    for pixels in read_pixels(tmp_path, source, *converted):
        # Coordinates name a pixel's corner, so a rotation shifts the crop by one.
        shifted = [np.roll(pixels, (-y, -x), (0, 1)) for x in [0, 1] for y in [0, 1]]
        assert any(np.array_equal(candidate[:-1, :-1], expected[:-1, :-1]) for candidate in shifted)


def test_an_axis_aligned_box_around_slanted_text_is_cropped_along_the_text(tmp_path):
    image = Image.new("L", (WIDTH, HEIGHT), 255)
    ImageDraw.Draw(image).rectangle((30, 50, 169, 69), 0)
    image = image.rotate(20, fillcolor=255)
    save_image(tmp_path / "page.png", image)
    block = make_alto_block("a", 'ROTATION="20"', box=ImageOps.invert(image).getbbox())
    (tmp_path / "page.xml").write_text(make_alto(block))
    (pixels,) = read_pixels(tmp_path, tmp_path / "page.xml")
    assert pixels.shape == pytest.approx((20, 140), abs=2) and pixels[2:-2, 2:-2].max() == 0


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("frame", ["stored", "upright"])
def test_a_layout_may_be_in_the_stored_or_the_upright_pixels(tmp_path, page, orientation, frame):
    tagged = page.copy()
    tagged.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    exif = Image.Exif()
    exif[0x0112] = orientation
    (page if frame == "stored" else ImageOps.exif_transpose(tagged)).save(tmp_path / "a.jpg", quality=100, exif=exif)
    source = tmp_path / "a.xml"
    source.write_text(make_page(make_page_region("a")))
    for pixels in read_pixels(tmp_path, source, convert_layout(tmp_path, source, "page")):
        assert np.abs(pixels - np.array(page.crop(LINE_BOX))).max() <= 3


def test_vertical_lines_in_stored_pixels_follow_the_orientation_tag(tmp_path, page):
    exif = Image.Exif()
    exif[0x0112] = 6
    page.rotate(90, expand=True).save(tmp_path / "a.png", exif=exif)
    region = make_page_region("a", box=rotate_box(page.size, 90))
    (tmp_path / "a.xml").write_text(make_page(region, size=(HEIGHT, WIDTH)))
    assert np.array_equal(read_pixels(tmp_path, tmp_path / "a.xml")[0][:, 1:], np.array(page.crop(LINE_BOX))[:, :-1])


def make_status_tag(text):
    return f"midad {{status:unchecked; crc:{zlib.crc32(text.encode()):08x};}}"


def test_page_markup_survives_a_round_trip(tmp_path, page):
    custom = "readingOrder {index:0;} person {offset:4; length:3;} date {length:4; offset:8;}"
    line = make_page_line("a", f'custom="{custom}" index="0" primaryLanguage="French"', text="Dr. Ali 1914")
    cell = make_page_region("b", r'row="1" col="2" colSpan="3" custom="structure {type:first\u0020name;}"', "TableCell")
    source = tmp_path / "data/page.xml"
    source.write_text(
        make_page(
            f'<TextRegion id="h" type="heading" primaryLanguage="English" comments="c">{line}</TextRegion>'
            f'<TableRegion id="t" rows="2">{cell}</TableRegion>' + make_page_region("c", 'type="motto"'),
            'type="title" primaryLanguage="Arabic"',
        )
    )
    first_output = convert_layout(tmp_path, source, "page", "Dr. Ali 1914")
    assert find_element(first_output, "a").get("custom") == f"{custom} {make_status_tag('Dr. Ali 1914')}"
    second_output = convert_layout(tmp_path, first_output, "page", "Dr Ali 19")
    assert dict(find_element(second_output, "a").attrib) == {
        "id": "a",
        "index": "0",
        "primaryLanguage": "French",
        "custom": "readingOrder {index:0;} person {offset:3; length:3;} date {length:4; offset:5;} "
        + make_status_tag("Dr Ali 19"),
    }
    heading, cell = find_element(second_output, "h"), find_element(second_output, "rb")
    assert dict(heading.attrib) == {"id": "h", "type": "heading", "primaryLanguage": "English", "comments": "c"}
    assert [heading.getparent().get(name) for name in ["type", "primaryLanguage"]] == ["title", "Arabic"]
    assert dict(cell.getparent().attrib) == {"id": "t", "rows": "2"}
    assert dict(cell.find(".//{*}TableCellRole").attrib) == {"rowIndex": "1", "columnIndex": "2", "colSpan": "3"}
    assert find_element(second_output, "rc").get("custom") == "structure {type:motto;}"

    alto = convert_layout(tmp_path, source, "alto")
    assert [find_element(alto, name).get("LANG") for name in "ha"] == ["en", "fr"]
    assert find_element(alto, "rb").getparent().get("TYPE") == "table"
    assert find_element(alto, find_element(alto, "rb").get("TAGREFS")).get("LABEL") == "first name"


def test_alto_markup_survives_a_round_trip(tmp_path, page):
    tags = '<Tags><LayoutTag ID="x" LABEL="main;}"/><RoleTag ID="y" LABEL="author" TYPE="role"/></Tags>'
    block = make_alto_block("a", 'LANG="de-AT" TAGREFS="x y"')
    table = f'<ComposedBlock ID="t" TYPE="table">{block}</ComposedBlock>'
    blocks = f'<ComposedBlock ID="o" TYPE="article">{table}</ComposedBlock>'
    source = tmp_path / "data/page.xml"
    source.write_text(make_alto(blocks, tags, 'PHYSICAL_IMG_NR="17"'))
    alto = convert_layout(tmp_path, source, "alto")
    block = find_element(alto, "ba")
    assert block.get("LANG") == "de-AT"
    assert [parent.get("TYPE", parent.get("PHYSICAL_IMG_NR")) for parent in block.iterancestors()][:4] == [
        "table",
        "article",
        None,
        "17",
    ]
    tags = [find_element(alto, name) for name in block.get("TAGREFS").split()]
    assert [(etree.QName(tag).localname, tag.get("LABEL"), tag.get("TYPE")) for tag in tags] == [
        ("LayoutTag", "main;}", None),
        ("RoleTag", "author", "role"),
    ]
    region = find_element(convert_layout(tmp_path, source, "page"), "ba")
    assert region.get("primaryLanguage") == "German"
    assert region.get("custom") == r"structure {type:main\u003b\u007d;}"
    assert etree.QName(region.getparent()).localname == "TableRegion"


def test_hocr_names_its_image_relative_to_itself(tmp_path, page):
    pipeline = write_pipeline(tmp_path / "say.json", "probe.say")
    run_midad("run", pipeline, "data", *PROBES, "--format=hocr", "-o", "out/deep/", cwd=tmp_path)
    (title,) = html.parse(tmp_path / "out/deep/page.hocr").xpath("//*[@class='ocr_page']/@title")
    assert title.startswith('image "../../data/page.png";')


def write_layouts(directory, labels_by_name, image="page.png"):
    directory.mkdir(exist_ok=True)
    for name, label in labels_by_name.items():
        (directory / name).write_text(make_alto(make_alto_block(label), image=image))


@pytest.mark.parametrize(("directory", "image"), [("data", "page.png"), ("corrected", "../data/page.png")])
def test_an_image_with_two_layouts_gives_one_training_sample(tmp_path, page, directory, image):
    data = tmp_path / directory
    write_layouts(data, {"page.alto.xml": "raw", "page.png.xml": "raw"}, image)
    assert read_labels(tmp_path, data) == ["raw"]
    write_layouts(data, {"page.png.xml": "edited"}, image)
    assert "has two layouts" in run_training(tmp_path, data, status=2).stderr
    write_layouts(data, {"page.xml": "corrected"}, image)
    assert read_labels(tmp_path, data) == ["corrected"]
    assert "page.png.xml is not read" in run_training(tmp_path, data).stderr
    assert read_labels(tmp_path, data / "page.png.xml") == ["edited"]
    assert read_labels(tmp_path, data / "page.xml", data / "page.png.xml", status=1) == ["corrected"]


def test_layouts_of_one_image_in_two_directories_are_a_conflict(tmp_path, page):
    (tmp_path / "all").mkdir()
    for name in "ab":
        write_layouts(tmp_path / "all" / name, {"page.xml": name}, "../../data/page.png")
    assert read_labels(tmp_path, tmp_path / "all", status=1) == ["a"]


def test_a_layout_belongs_to_one_of_the_images_with_its_stem(tmp_path, page):
    Image.new("L", page.size, 7).save(tmp_path / "data/page.tif")
    write_layouts(tmp_path / "data", {"page.xml": "a"}, "page.tif")
    assert read_labels(tmp_path, tmp_path / "data") == ["a"]
    assert read_pixels(tmp_path, tmp_path / "data/page.xml")[0].max() == 7
    write_layouts(tmp_path / "data", {"page.png.xml": "b"})
    assert read_labels(tmp_path, tmp_path / "data") == ["a", "b"]


def test_a_layout_of_a_multi_page_tiff_must_select_its_page(tmp_path):
    first, second = (Image.new("L", (WIDTH, HEIGHT), level) for level in [10, 20])
    first.save(tmp_path / "book.tif", save_all=True, append_images=[second])
    (tmp_path / "a.xml").write_text(make_alto(make_alto_block("a"), "", 'PHYSICAL_IMG_NR="2"', "book.tif"))
    assert read_pixels(tmp_path, tmp_path / "a.xml")[0].max() == 20
    (tmp_path / "a.xml").write_text(make_page(make_page_region("a"), image="book.tif"))
    assert "has 2 pages" in read_rows(tmp_path / "pass.json", tmp_path / "a.xml", *PROBES, status=1)[0]["error"]
