"""Poppler and PDFium extract the text layer in logical order."""

import random

import numpy as np
import pypdfium2
import pytest

from support.images import ARABIC, SENTENCES, save_image
from support.pdfs import extract_pdfium_pages, extract_poppler_pages
from support.product import PROBES, make_stage, run_midad, write_pipeline

MIXED = [
    "وصلت السفينة سنة 1924 إلى الميناء",
    "وصلت السفينة (الكبيرة) إلى الميناء",
    "دفع الحارس ١٢٥ دينارا (نقدا) يوم 12/3/2021.",
    "قال الحارس: «البحر هادئ»، ثم نام.",
    "(3) ارتفع السعر 12.5% في [الشتاء] الماضي",
    "كتب على الباب North Pier بخط واضح",
    "رقم الرحلة (AB 204) مكتوب على التذكرة",
    "هٰذَا مُعَلِّمٌ في الصف ۴ و ۵",
    "The word ميناء means harbour (in Arabic).",
    "He wrote صباح الخير 7 times, a day",
    "Plain text (with brackets) and a",
]


def write_lines(directory, lines):
    """A PDF page with these lines, from a layout whose line images have their index as their level."""
    pitch, width = 40, 900
    save_image(directory / "a.png", np.arange(len(lines)).repeat(pitch)[:, None].repeat(width, 1))
    elements = "".join(
        f'<TextLine id="l{i}"><Coords points="9,{y} {width - 9},{y} {width - 9},{y + 30} 9,{y + 30}"/></TextLine>'
        for i, y in enumerate(range(5, pitch * len(lines), pitch))
    )
    (directory / "a.xml").write_text(
        '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
        f'<Page imageFilename="a.png" imageWidth="{width}" imageHeight="{pitch * len(lines)}">'
        f'<TextRegion id="r">{elements}</TextRegion></Page></PcGts>'
    )
    lookup = write_pipeline(directory / "p.json", make_stage("probe.lookup", texts=lines))
    run_midad("run", lookup, directory / "a.xml", *PROBES, "--format=pdf", "-o", directory / "a.pdf")
    return directory / "a.pdf"


def check_extraction(directory, lines):
    path = write_lines(directory, lines)
    assert [line for line in extract_poppler_pages(path)[0].splitlines() if line] == lines
    assert extract_pdfium_pages(path)[0].splitlines() == lines


@pytest.mark.parametrize("majority", [ARABIC, SENTENCES], ids=["arabic page", "latin page"])
def test_lines_with_digits_and_brackets_are_extracted_as_they_were_read(tmp_path, majority):
    check_extraction(tmp_path, MIXED + majority)


@pytest.mark.parametrize("majority", [ARABIC, SENTENCES], ids=["arabic page", "latin page"])
def test_random_lines_are_extracted_as_they_were_read(tmp_path, majority):
    generator = random.Random(1)
    words = " ".join(ARABIC[:3]).split() + ["pier", "B52", "7", "1,500", "٢٠٢٤", "3-4", "$9", "٥٪", "و5"]
    templates = ["{}"] * 6 + ["({})", "[{}]", "«{}»", "{}،", "{}.", "{}؟", "{}:", "({}),"]
    lines = [
        " ".join(generator.choice(templates).format(word) for word in generator.choices(words, k=7)) for _ in range(60)
    ]
    check_extraction(tmp_path, lines + majority * 8)


def test_arabic_words_run_from_right_to_left(tmp_path):
    path = write_lines(tmp_path, [MIXED[0]])
    text_page = pypdfium2.PdfDocument(path)[0].get_textpage()
    lefts = [text_page.get_charbox(MIXED[0].index(word))[0] for word in MIXED[0].split()]
    assert lefts == sorted(lefts, reverse=True)


def test_text_with_over_256_distinct_characters_is_extracted(tmp_path):
    letters = [chr(point) for point in range(0x4E00, 0x4E00 + 600)]
    check_extraction(tmp_path, ["".join(letters[start : start + 40]) for start in range(0, 600, 40)])
