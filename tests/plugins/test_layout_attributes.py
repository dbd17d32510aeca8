"""Attributes of ALTO, PAGE and hOCR output that a round trip through Midad's own readers does not check."""

import pytest
from lxml import etree, html
from PIL import Image

from support.frames import make_frame_levels
from support.images import save_image
from support.product import PROBES, make_stage, read_rows, run_midad, write_pipeline


def write_outputs(directory, source, *stages):
    pipeline = write_pipeline(directory / "p.json", *stages)
    run_midad("run", pipeline, source, *PROBES, "--format=alto,page,hocr", "-o", f"{directory}/out/")
    return directory / "out"


@pytest.mark.parametrize(("text", "is_rtl"), [("ميناء قديم", True), ("old harbour", False)])
def test_only_right_to_left_lines_state_their_direction(tmp_path, text, is_rtl):
    image = save_image(tmp_path / "a.png", Image.new("L", (200, 30)))
    output = write_outputs(tmp_path, image, make_stage("probe.say", text=text))
    directions = [
        etree.parse(output / "a.alto.xml").find(".//{*}TextLine").get("BASEDIRECTION"),
        etree.parse(output / "a.page.xml").find(".//{*}TextLine").get("readingDirection"),
        html.parse(output / "a.hocr").find(".//*[@class='ocr_line']").get("dir"),
    ]
    assert directions == (["rtl", "right-to-left", "rtl"] if is_rtl else [None] * 3)


def test_each_word_has_its_own_confidence(tmp_path):
    image = save_image(tmp_path / "a.png", make_frame_levels("ab ba", " ab", [(4, "b", -0.5)]))
    output = write_outputs(tmp_path, image, make_stage("probe.scores", alphabet=list(" ab")), "greedy")
    expected = [word["confidence"] for word in read_rows(tmp_path / "p.json", image, *PROBES)[0]["lines"][0]["words"]]
    assert expected[0] - expected[1] > 0.3
    alto = etree.parse(output / "a.alto.xml").xpath("//@WC")
    page = [node.get("conf") for node in etree.parse(output / "a.page.xml").iterfind(".//{*}Word/{*}TextEquiv")]
    hocr = html.parse(output / "a.hocr").xpath("//*[@class='ocrx_word']/@title")
    assert list(map(float, alto)) == pytest.approx(expected, abs=1e-3)
    assert list(map(float, page)) == pytest.approx(expected, abs=1e-3)
    assert [int(title.split("x_wconf ")[1]) for title in hocr] == [round(100 * value) for value in expected]


def test_the_hocr_baseline_is_relative_to_the_bottom_left_corner(tmp_path):
    save_image(tmp_path / "a.png", Image.new("L", (200, 100)))
    (tmp_path / "a.xml").write_text("""<alto><Layout><Page WIDTH="200" HEIGHT="100"><TextBlock ID="b">
        <TextLine ID="l" HPOS="20" VPOS="30" WIDTH="100" HEIGHT="40" BASELINE="20 58 120 63"/>
        </TextBlock></Page></Layout></alto>""")
    output = write_outputs(tmp_path, tmp_path / "a.xml", make_stage("probe.say", text="word"))
    titles = html.parse(output / "a.hocr").xpath("//*[@class='ocr_line']/@title")
    assert titles == ["bbox 20 30 120 70; baseline 0.0500 -12"]


def test_each_page_of_a_tiff_has_its_number(tmp_path):
    page = Image.new("L", (200, 30))
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page, page])
    output = write_outputs(tmp_path, tmp_path / "a.tif", make_stage("probe.say", text="word"))
    layouts = sorted(output.glob("*.alto.xml"))
    assert [etree.parse(path).find(".//{*}Page").get("PHYSICAL_IMG_NR") for path in layouts] == ["1", "2", "3"]
    titles = html.parse(output / "a.hocr").xpath("//*[@class='ocr_page']/@title")
    assert [title.split("ppageno ")[1] for title in titles] == ["0", "1", "2"]
