"""ALTO, PAGE, hOCR and PDF, as other programs read them."""

import re

import numpy as np
import pytest
from lxml import etree, html
from PIL import Image

from support.images import SENTENCES, render_page, save_image
from support.pdfs import extract_text
from support.product import PROBES, compute_error_rate, make_stage, read_rows, read_texts, run_midad, write_pipeline

MARKUP_TEXT = '<b> & "x" =1+1'


@pytest.fixture(scope="module")
def batch_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")
    page = render_page(SENTENCES)[0]
    save_image(directory / "in/sub/a <&'.png", page.crop((92, 120, page.width, page.height)).rotate(2, fillcolor=245))
    save_image(directory / "in/blank.png", Image.new("L", (300, 200), 255))
    page.save(directory / "in/two.tif", save_all=True, append_images=[page.rotate(90, expand=True)])
    run_midad("run", "latin", directory / "in", "--format=jsonl,alto,page,hocr,pdf", "-o", f"{directory}/out/")
    return directory


def list_files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("[!.]*") if path.is_file())


def check_layout(path, shared=None):
    """Asserts unique ids, coordinates inside the page and, with `shared`, validity. Returns each line's id and text."""
    tree = etree.parse(path)
    is_alto = tree.getroot().tag.endswith("alto")
    if shared:
        schema = shared / "formats/schemas" / ("alto-4-4.xsd" if is_alto else "page-2019.xsd")
        etree.XMLSchema(file=str(schema)).assertValid(tree)
    ids = tree.xpath("//@ID | //@id")
    assert len(ids) == len(set(ids))
    page = tree.find(".//{*}Page")
    size = np.array([int(page.get(key)) for key in (["WIDTH", "HEIGHT"] if is_alto else ["imageWidth", "imageHeight"])])
    for points in tree.xpath("//@POINTS | //@BASELINE | //@points"):
        coordinates = np.array(re.split("[ ,]", points), int).reshape(-1, 2)
        assert (coordinates >= 0).all() and (coordinates <= size).all()
    for box in tree.xpath("//*[@HPOS]"):
        left, top, width, height = (int(box.get(key)) for key in ["HPOS", "VPOS", "WIDTH", "HEIGHT"])
        assert min(left, top, width, height) >= 0 and left + width <= size[0] and top + height <= size[1]
    text_xpath = "*/@CONTENT" if is_alto else "*[local-name()='TextEquiv']/*/text()"
    return [
        (line.get("ID", line.get("id")), " ".join(line.xpath(text_xpath))) for line in tree.iterfind(".//{*}TextLine")
    ]


def test_one_pass_writes_every_format_with_the_same_text(batch_directory):
    per_input_names = [
        f"{stem}.{suffix}" for stem in ["blank", "sub/a <&'", "two"] for suffix in ["hocr", "jsonl", "pdf"]
    ]
    per_page_names = [
        f"{stem}.{output_format}.xml"
        for stem in ["blank", "sub/a <&'", "two_0001", "two_0002"]
        for output_format in ["alto", "page"]
    ]
    assert list_files(batch_directory / "out") == sorted(
        per_input_names + per_page_names + [f"{name}.png" for name in per_page_names if "two" in name]
    )
    for source, stem in [("sub/a <&'.png", "sub/a <&'"), ("two.tif", "two"), ("blank.png", "blank")]:
        expected = [line for text in read_texts("latin", batch_directory / "in" / source) for line in text.splitlines()]
        for output_format in ["alto", "page"]:
            paths = [
                batch_directory / "out" / name
                for name in per_page_names
                if name.startswith(stem) and output_format in name
            ]
            assert [text for path in paths for _, text in check_layout(path)] == expected
            assert (
                compute_error_rate(" ".join(["-", *expected]), " ".join(["-", *read_texts("latin-line", *paths)])) < 2
            )
        content = (batch_directory / f"out/{stem}.hocr").read_bytes()
        for tree in [etree.fromstring(content), html.fromstring(content)]:
            assert ["".join(line.itertext()) for line in tree.xpath("//*[@class='ocr_line']")] == expected
            assert len(tree.xpath("//@id")) == len(set(tree.xpath("//@id")))
        assert extract_text(batch_directory / f"out/{stem}.pdf") == " ".join(expected)


def test_alto_and_page_are_valid_and_hold_every_line(batch_directory, shared):
    assert sum(len(check_layout(path, shared)) for path in (batch_directory / "out").rglob("*.xml")) == 6 * len(
        SENTENCES
    )


@pytest.mark.parametrize("output_format", ["alto", "page"])
def test_public_layouts_keep_their_ids_regions_and_order(tmp_path, shared, output_format):
    sources = sorted((shared / "formats/xml").glob("*.xml"))
    assert len(sources) >= 7
    for source in sources:
        tree = etree.parse(source)
        page = tree.find(".//{*}Page")
        size = [
            int(float(page.get(a, page.get(b, 5000)))) for a, b in [("WIDTH", "imageWidth"), ("HEIGHT", "imageHeight")]
        ]
        Image.new("1", size, 1).save(tmp_path / f"{source.stem}.png")
        (tmp_path / source.name).write_bytes(source.read_bytes())
        pipeline = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text=MARKUP_TEXT))
        arguments = [pipeline, tmp_path / source.name, *PROBES]
        run_midad("run", *arguments, "--format", output_format, "-o", f"{tmp_path}/out/")
        written_lines = check_layout(tmp_path / "out" / source.name, shared)
        source_ids = [line["id"] for line in read_rows(*arguments)[0]["lines"]]
        assert {text for _, text in written_lines} == {MARKUP_TEXT}, source.name
        assert len(source_ids) == len(tree.findall(".//{*}TextLine"))
        expected = [f"line_{name}" if name[0].isdigit() else name for name in source_ids]
        assert sorted(name for name, _ in written_lines) == sorted(expected)
        # PAGE cannot express an order that alternates between regions.
        if output_format == "alto" or not tree.findall(".//{*}ElementRef"):
            result = read_rows(pipeline, tmp_path / "out" / source.name, *PROBES)
            assert [line["id"] for line in result[0]["lines"]] == expected
        regions = "//*[local-name()='TextBlock']/@ID | //*[local-name()='TextRegion']/@id"
        assert set(tree.xpath(regions)) <= set(etree.parse(tmp_path / "out" / source.name).xpath(regions))


def test_markup_and_control_characters_in_the_text_are_escaped(tmp_path):
    pipeline = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text=MARKUP_TEXT + "\x01"))
    image = save_image(tmp_path / "a.png", np.zeros((30, 300)))
    run_midad("run", pipeline, image, *PROBES, "--format=alto,page,hocr,pdf", "-o", f"{tmp_path}/out/")
    for output_format in ["alto", "page"]:
        assert check_layout(tmp_path / f"out/a.{output_format}.xml") == [("line_1", MARKUP_TEXT + "\ufffd")]
    assert html.parse(tmp_path / "out/a.hocr").xpath("//*[@class='ocrx_word']/text()") == [MARKUP_TEXT + "\ufffd"]
    assert extract_text(tmp_path / "out/a.pdf") == MARKUP_TEXT + "\ufffd"


def test_a_one_page_format_needs_a_directory_for_several_pages(tmp_path):
    images = [save_image(tmp_path / name, np.zeros((30, 300))) for name in ["a.png", "b.png"]]
    pipeline = write_pipeline(tmp_path / "p.json", "probe.say")
    assert "add -o " in run_midad("run", pipeline, *images, *PROBES, "--format=page", status=2).stderr
