"""Text of mixed polarity, scale and direction, and marks that are not text."""

import textwrap

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from support.images import ARABIC, SENTENCES, load_font, render_page, save_image
from support.product import compute_error_rate, read_rows, read_texts

BODY = SENTENCES[:3]
FONT = load_font(26, "DejaVuSerif")


def make_page(lines=BODY, size=(1000, 420), left=60, top=70):
    page = Image.new("L", size, 245)
    draw = ImageDraw.Draw(page)
    for index, line in enumerate(lines):
        draw.text((left, top + 46 * index), line, 20, FONT, "ls")
    return page, draw


def read_lines(tmp_path, page, pipeline="latin"):
    return read_texts(pipeline, save_image(tmp_path / "page.png", page))[0].splitlines()


def assert_lines_match(expected, actual):
    assert len(actual) == len(expected), actual
    assert not expected or compute_error_rate("\n".join(expected), "\n".join(actual)) < 3, actual


def draw_dust_and_holes(page, random):
    draw = ImageDraw.Draw(page)
    for x, y, radius in random.uniform((0, 200, 1), (1000, 420, 3), (150, 3)):
        draw.circle((x, y), radius, 60)
    for y in (250, 370):
        draw.circle((30, y), 14, 10)


def draw_barcode(page, random):
    bars = np.repeat(random.choice([20, 245], (1, 130)), 3, axis=1).repeat(70, axis=0)
    page.paste(Image.fromarray(bars.astype(np.uint8)), (200, 260))


def draw_picture(page, random):
    draw = ImageDraw.Draw(page)
    draw.rectangle((100, 220, 700, 400), 170)
    for x, y in random.uniform((120, 240), (680, 380), (90, 2)):
        draw.line((x, y, x + random.normal(0, 14), y + random.normal(0, 14)), 30, 2)


def draw_dotted_rules(page, random):
    draw = ImageDraw.Draw(page)
    for y in range(76, 420, 46):
        for x in range(40, 960, 9):
            draw.circle((x, y), 1, 70)


def draw_show_through(page, random):
    verso = ImageOps.mirror(make_page(SENTENCES[3:7], top=240)[0]).filter(ImageFilter.GaussianBlur(1))
    page.paste(Image.fromarray((np.array(page) - 0.14 * (245 - np.array(verso, float))).astype(np.uint8)))


@pytest.mark.parametrize("lines", [[], BODY], ids=["blank", "text"])
@pytest.mark.parametrize(
    "draw_marks", [draw_dust_and_holes, draw_barcode, draw_picture, draw_dotted_rules, draw_show_through]
)
def test_non_text_marks_add_no_lines(tmp_path, draw_marks, lines):
    page, _ = make_page(lines)
    draw_marks(page, np.random.default_rng(1))
    assert_lines_match(lines, read_lines(tmp_path, page))


def test_light_text_on_a_dark_band_is_read(tmp_path):
    page, draw = make_page()
    draw.rectangle((40, 86, 960, 128), 30)
    draw.text((60, 116), BODY[1], 240, FONT, "ls")
    assert_lines_match(BODY, read_lines(tmp_path, page))


def test_faded_stretch_of_a_line_is_read(tmp_path):
    pixels = np.array(make_page()[0], float)
    pixels[:, 250:420] = 245 - 0.22 * (245 - pixels[:, 250:420])
    assert_lines_match(BODY, read_lines(tmp_path, pixels))


@pytest.mark.parametrize("angle", [90, 270])
def test_rotated_margin_note_follows_the_body(tmp_path, angle):
    page, _ = make_page()
    page.paste(make_page(["Filed with the clerk"], (330, 50), 20, 35)[0].rotate(angle, expand=True), (930, 40))
    assert_lines_match([*BODY, "Filed with the clerk"], read_lines(tmp_path, page))


def test_heading_body_and_small_print_are_read_at_their_own_scales(tmp_path):
    page, draw = make_page([], (1500, 760))
    draw.text((60, 190), "Tide Tables", 20, load_font(170, "DejaVuSerif"), "ls")
    for index, line in enumerate(BODY):
        draw.text((60, 340 + 76 * index), line, 20, load_font(44, "DejaVuSerif"), "ls")
    draw.text((60, 640), SENTENCES[3], 20, load_font(19, "DejaVuSerif"), "ls")
    assert_lines_match(["Tide Tables", *BODY, SENTENCES[3]], read_lines(tmp_path, page))


def test_lone_page_number_is_read(tmp_path):
    page, draw = make_page()
    draw.text((480, 380), "7", 20, FONT, "ls")
    assert read_lines(tmp_path, page)[3:] == ["7"]


def test_drop_capital_joins_its_word(tmp_path):
    page, draw = make_page(["orning ferries leave from the north pier", *BODY[:2]], left=215)
    draw.text((52, 162), "M", 20, load_font(152, "DejaVuSerif"), "ls")
    actual = read_lines(tmp_path, page)
    assert (actual[0], len(actual)) == ("Morning ferries leave from the north pier", 3)


@pytest.mark.parametrize("dot_count", [7, 50])
def test_dotted_leaders_are_omitted_from_text_and_words(tmp_path, dot_count):
    entries = [("Harbour dues", "15"), ("Winter moorings", "28"), ("Night ferries", "104")]
    page, _ = make_page([f"{title} {'.' * dot_count} {number}" for title, number in entries])
    (row,) = read_rows("latin", save_image(tmp_path / "page.png", page))
    expected = " ".join(map(" ".join, entries)).split()
    assert row["text"].split() == expected
    assert [word["text"] for line in row["lines"] for word in line["words"]] == expected


def test_ellipsis_is_kept(tmp_path):
    assert "..." in read_lines(tmp_path, make_page(["We waited... and then the ferry came", *BODY])[0])[0]


def test_arabic_vowel_signs_form_no_lines(tmp_path):
    vowelled = [
        "".join(letter + "\u064e\u0650\u064f"[index % 3] * (letter != " ") for index, letter in enumerate(line))
        for line in ARABIC[:3]
    ]
    assert len(read_lines(tmp_path, render_page(vowelled, rtl=True)[0], "arabic")) == 3


def test_justified_columns_with_narrow_gutters_are_read_in_sequence(tmp_path):
    font, width, gutter, row_count = load_font(20, "DejaVuSerif"), 330, 16, 10
    lines = textwrap.wrap(" ".join(SENTENCES * 3), 30)[: 3 * row_count]
    page, draw = make_page([], (1100, 330))
    for index, line in enumerate(lines):
        words, x = line.split(), 30 + index // row_count * (width + gutter)
        space = (width - sum(map(font.getlength, words))) / (len(words) - 1)
        for word in words:
            draw.text((x, 50 + 26 * (index % row_count)), word, 20, font, "ls")
            x += font.getlength(word) + space
    assert compute_error_rate(" ".join(lines), " ".join(read_lines(tmp_path, page))) < 3


@pytest.mark.parametrize("angle", [-30, 17, 115])
def test_steeply_skewed_page_is_read(tmp_path, angle):
    page = make_page(SENTENCES[:5])[0].rotate(angle, Image.BICUBIC, expand=True, fillcolor=245)
    assert_lines_match(SENTENCES[:5], read_lines(tmp_path, page))
