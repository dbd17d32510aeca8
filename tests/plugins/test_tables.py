"""Tables and typed regions, found on pages that the tests draw."""

import csv

import numpy as np
import pytest
from lxml import etree, html
from PIL import Image, ImageDraw

from support.images import SENTENCES, load_font, render_page, save_image
from support.product import SHARED, read_rows, run_midad

STORES = [
    ["Item", "Count", "Price"],
    ["Rope", "72", "28.50"],
    ["Lamp oil", "", "16.75"],
    ["Nets", "4", "63.20"],
    ["Crates", "38", "46.00"],
]
ARABIC_STORES = [["الصنف", "العدد", "السعر"], ["كتاب", "72", "285"], ["مصباح", "46", "637"], ["صندوق", "38", "469"]]
LEFT, TOP = 60, 200


def render_table(rows, rules="", cell_size=(220, 56), is_rtl=False):
    """`rules` has "h" for horizontal and "v" for vertical rules. Prose stands above and below a left-to-right table."""
    width, height = cell_size
    right, bottom = LEFT + width * len(rows[0]), TOP + height * len(rows)
    page = Image.new("L", (max(right + LEFT, 900), bottom + TOP), 245)
    draw, font = ImageDraw.Draw(page), load_font(28)
    for y, text in [] if is_rtl else zip([90, 132, bottom + 90, bottom + 132], SENTENCES, strict=False):
        draw.text((LEFT, y), text, 20, font, "ls")
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts[::-1] if is_rtl else texts):
            draw.text((LEFT + width * (column + 0.5), TOP + height * (row + 0.5) + 10), text, 20, font, "ms")
    for y in range(TOP, bottom + 1, height) if "h" in rules else []:
        draw.line((LEFT, y, right, y), 20, 2)
    for x in range(LEFT, right + 1, width) if "v" in rules else []:
        draw.line((x, TOP, x, bottom), 20, 2)
    return page


def read_page(directory, page):
    return read_rows("auto", save_image(directory / "a.png", page))[0]


def read_tables(directory, page):
    run_midad("run", "auto", save_image(directory / "a.png", page), "--format=tables", "-o", f"{directory}/out/")
    return [list(csv.reader(path.read_text().splitlines())) for path in sorted((directory / "out").glob("*.csv"))]


@pytest.mark.parametrize(("rules", "angle"), [("hv", 0), ("hv", 92), ("v", 0), ("h", -1), ("", 0)])
def test_a_table_between_paragraphs_gives_its_cells(tmp_path, rules, angle):
    page = render_table(STORES, rules).rotate(angle, Image.BICUBIC, expand=True, fillcolor=245)
    assert read_tables(tmp_path, page) == [STORES]


def test_a_right_to_left_table_starts_with_its_right_column(tmp_path):
    (table,) = read_tables(tmp_path, render_table(ARABIC_STORES, "hv", is_rtl=True))
    assert table[0] == ARABIC_STORES[0]
    assert [row[1:] for row in table[1:]] == [row[1:] for row in ARABIC_STORES[1:]]


def test_dense_numbers_are_split_at_the_rules_and_keep_their_raised_points(tmp_path):
    numbers = np.random.default_rng(1).integers(200, 1000, (8, 7))
    rows = [list("ABCDEFG")] + [[f"{number // 10}·{number % 10}" for number in row] for row in numbers]
    (table,) = read_tables(tmp_path, render_table(rows, "v", (80, 36)))
    assert table[1:] == [[f"{number / 10}" for number in row] for row in numbers]


def test_double_and_worn_rules_divide_columns_and_a_title_stays_outside(tmp_path):
    numbers = np.random.default_rng(2).integers(2000, 10000, (8, 9)).astype(str).tolist()
    page = render_table(numbers, "v", (92, 38))
    draw, bottom = ImageDraw.Draw(page), TOP + 8 * 38
    draw.rectangle((LEFT + 92 - 5, TOP, LEFT + 92 + 5, bottom), 20)
    for y in range(TOP, bottom, 19):
        draw.rectangle((LEFT + 4 * 92 - 3, y, LEFT + 4 * 92 + 3, y + 8), 245)
    for x, text in [(LEFT, "Page 12"), (LEFT + 640, "March 1902")]:
        draw.text((x, TOP - 16), text, 20, load_font(28), "ls")
    assert read_tables(tmp_path, page) == [numbers]


def test_cells_span_where_rules_are_missing_in_every_format(tmp_path):
    rows = [["Item", "", ""], *STORES[1:4], ["", "38", "46.00"]]
    page = render_table(rows, "hv")
    draw = ImageDraw.Draw(page)
    draw.rectangle((LEFT + 430, TOP + 2, LEFT + 450, TOP + 54), 245)
    draw.text((LEFT + 440, TOP + 38), "Stores in March", 20, load_font(28), "ms")
    draw.rectangle((LEFT + 2, TOP + 220, LEFT + 218, TOP + 228), 245)
    scan, output = save_image(tmp_path / "a.png", page), tmp_path / "out"
    run_midad("run", "auto", scan, "--format=alto,page,hocr", "-o", f"{output}/", "--report", tmp_path / "report.html")

    row = read_rows("auto", scan)[0]
    assert [region["type"] for region in row["regions"]] == ["paragraph", "table", "paragraph"]
    cells, texts = row["regions"][1]["table"]["cells"], {line["id"]: line["text"] for line in row["lines"]}
    assert all(cell["text"] == " ".join(texts[line_id] for line_id in cell.get("lines", [])) for cell in cells)
    spans = {cell["text"]: (cell["row"], cell["column"], cell["row_span"], cell["column_span"]) for cell in cells}
    assert len(cells) == 13 and (spans["Stores in March"], spans["Nets"]) == ((0, 1, 1, 2), (3, 0, 2, 1))

    page_xml, alto = etree.parse(output / "a.page.xml"), etree.parse(output / "a.alto.xml")
    for tree, name in [(page_xml, "page-2019.xsd"), (alto, "alto-4-4.xsd")]:
        if (schema := SHARED / "formats/schemas" / name).exists():
            etree.XMLSchema(file=str(schema)).assertValid(tree)
    roles = [dict(role.attrib) for role in page_xml.iterfind(".//{*}TableRegion//{*}TableCellRole")]
    assert len(roles) == 13 and roles[1] == {"rowIndex": "0", "columnIndex": "1", "colSpan": "2"}
    assert len(alto.findall(".//{*}ComposedBlock[@TYPE='table']/{*}TextBlock")) == 13
    hocr = html.parse(output / "a.hocr")
    assert [cell.text_content().strip() for cell in hocr.xpath("//td[@colspan=2 or @rowspan=2]")] == [
        "Stores in March",
        "Nets",
    ]
    assert "<td><bdi>Stores in March</bdi>" in (tmp_path / "report.html").read_text()


def test_long_labels_stay_with_their_amounts(tmp_path):
    amounts = ["44.50", "58.25", "247.00", "6.75"]
    page = Image.new("L", (1300, 330), 245)
    draw, font = ImageDraw.Draw(page), load_font(28)
    for index, amount in enumerate(amounts):
        draw.text((60, 90 + 48 * index), SENTENCES[index], 20, font, "ls")
        draw.text((1240, 90 + 48 * index), amount, 20, font, "rs")
    assert read_tables(tmp_path, page) == [[list(row) for row in zip(SENTENCES, amounts, strict=False)]]


def test_columns_of_prose_are_no_table_and_give_no_file(tmp_path):
    page = render_page(SENTENCES[:4], SENTENCES[4:])[0]
    ImageDraw.Draw(page).line((page.width // 2, 90, page.width // 2, page.height - 150), 20, 2)
    assert read_tables(tmp_path, page) == []


def test_regions_get_their_types(tmp_path):
    page = Image.new("L", (1200, 1300), 245)
    draw, font = ImageDraw.Draw(page), load_font(26)
    draw.text((260, 60), "Harbour news for the winter", 20, font, "ls")
    draw.text((260, 230), "The keeper returns", 20, load_font(48), "ls")
    for index, text in enumerate(SENTENCES):
        draw.text((260, 310 + 40 * index), text, 20, font, "ls")
    for index, text in enumerate(["see the", "letter"]):
        draw.text((40, 412 + 40 * index), text, 20, font, "ls")
    page.paste(Image.linear_gradient("L").resize((500, 300)).point(lambda level: level // 2), (260, 700))
    draw.text((260, 1250), "Printed at the north pier", 20, font, "ls")
    row = read_page(tmp_path, page)
    types = {region["id"]: region["type"] for region in row["regions"]}
    types_by_text = {line["text"]: types[line["region"]] for line in row["lines"]}
    texts = ["Harbour news for the winter", "The keeper returns", SENTENCES[3], "letter", "Printed at the north pier"]
    assert [types_by_text[text] for text in texts] == ["header", "heading", "paragraph", "margin_note", "footer"]
    (picture,) = (region for region in row["regions"] if region["type"] == "picture")
    assert np.ravel(picture["polygon"][::2]) == pytest.approx([260, 700, 760, 1000], abs=16)
