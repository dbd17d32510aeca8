"""--pdfa: conversions, validated by veraPDF, and refusals."""

import io
import shutil
import subprocess

import pikepdf
import pytest
from lxml import etree
from pikepdf import Dictionary, Name
from PIL import ImageFont

from support.images import save_image
from support.pdfs import (
    DRAW_SCAN,
    add_page,
    extract_text,
    make_book,
    make_form,
    make_noise,
    render_pages,
    save_pdf,
    write_searchable,
)
from support.product import PROBES, make_stage, run_midad, write_pipeline

FONT_FILE = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf"
MONO_WIDTH = round(ImageFont.truetype(FONT_FILE, 1000).getlength("a"))


def make_scan(content="", **page_entries):
    pdf = pikepdf.new()
    page = add_page(pdf, DRAW_SCAN + content)
    for key, value in page_entries.items():
        page[f"/{key}"] = value
    return pdf


def make_typed(string_operand="(typed)", width=MONO_WIDTH, is_composite=False):
    pdf = make_scan(f"BT /F 6 Tf 5 5 Td {string_operand} Tj ET")
    with open(FONT_FILE, "rb") as file:
        descriptor = Dictionary(
            Type=Name.FontDescriptor, FontName=Name.Mono, Flags=33, FontFile2=pdf.make_stream(file.read())
        )
    common = {"Type": Name.Font, "BaseFont": Name.Mono}
    if is_composite:
        descendant = Dictionary(**common, Subtype=Name.CIDFontType2, FontDescriptor=descriptor, W=[1, 200, width])
        descendant.CIDSystemInfo = Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0)
        font = Dictionary(**common, Subtype=Name.Type0, Encoding=Name("/Identity-H"), DescendantFonts=[descendant])
    else:
        font = Dictionary(**common, Subtype=Name.TrueType, FontDescriptor=descriptor, Encoding=Name.WinAnsiEncoding)
        font.FirstChar, font.LastChar, font.Widths = 32, 126, [width] * 95
    pdf.pages[0].Resources.Font.F = pdf.make_indirect(font)
    return pdf


def make_repairable_book():
    pdf = make_book('Tides <&> "logs"')
    del pdf.attachments["notes.txt"]
    page = pdf.pages[1]
    page.Resources.XObject.Scan.Interpolate = True
    page.Resources.XObject.Inheriting = make_form(pdf, "/Plain gs")
    page.Resources.ExtGState = Dictionary(Plain=Dictionary(TR=Name.Identity))
    page.Contents.write(f"{DRAW_SCAN} /Inheriting Do BT /F 9 Tf 3 Tr (stale) Tj ET".encode())
    pdf.Root.OCProperties.D.Order = []
    with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
        metadata["dc:rights"] = "Harbour archive"
        metadata["{http://example.org/undeclared/}shelf"] = "7"
    pdf.docinfo.CreationDate = "D:19240501120000+01'00'"
    return pdf


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A directory with the sources in in/, and their conversions in out/."""
    directory = tmp_path_factory.mktemp("pdfa")
    for name, mode in {"colour.jpg": "RGB", "grey.png": "L", "bilevel.tif": "1"}.items():
        save_image(directory / "in" / name, make_noise(90, 8, [3]).convert(mode))
    save_pdf(make_repairable_book(), directory / "in/book.pdf", force_version="2.0")
    save_pdf(make_typed(), directory / "in/simple.pdf")
    save_pdf(make_typed("<00440045>", is_composite=True), directory / "in/composite.pdf")
    pipeline = write_pipeline(directory / "p.json", make_stage("probe.say", text="سنة (1924)"))
    run_midad("run", pipeline, directory / "in", *PROBES, "--format=pdf", "--pdfa", "-o", f"{directory}/out/")
    write_searchable(directory / "out/merged.pdf", directory / "in", "--pdfa")
    write_searchable(directory / "out/again.pdf", directory / "out/book.pdf", "--pdfa")
    return directory


@pytest.mark.skipif(not shutil.which("verapdf"), reason="needs veraPDF")
def test_verapdf_accepts_the_output(converted):
    paths = sorted((converted / "out").glob("*.pdf"))
    report = subprocess.run(["verapdf", "--flavour", "2b", *paths], capture_output=True).stdout
    assert etree.parse(io.BytesIO(report)).xpath("//@isCompliant") == ["true"] * 8, report.decode()


@pytest.mark.parametrize("name", ["book.pdf", "again.pdf"])
def test_the_output_is_identified_and_keeps_its_description(converted, name):
    with pikepdf.open(converted / "out" / name) as pdf:
        metadata = pdf.open_metadata()
        assert (pdf.pdf_version, metadata.pdfa_status) == ("1.7", "2B")
        assert (metadata["dc:title"], metadata["dc:rights"]) == ('Tides <&> "logs"', "Harbour archive")
        assert metadata["xmp:CreateDate"] == "1924-05-01T12:00:00+01:00"
        assert [intent.DestOutputProfile.read_bytes()[12:20] for intent in pdf.Root.OutputIntents] == [b"mntrRGB "]
    assert render_pages(converted / "out" / name)[0] == render_pages(converted / "in/book.pdf")[0]
    assert "stale" not in extract_text(converted / "out" / name)


def test_a_merged_file_does_not_inherit_the_claim(converted, tmp_path):
    written = write_searchable(tmp_path / "a.pdf", converted / "out/book.pdf", converted / "in/simple.pdf")
    assert pikepdf.open(written).open_metadata().pdfa_status == ""


def make_annotated(subtype, **entries):
    return make_scan(Annots=[Dictionary(Subtype=subtype, Rect=[0, 0, 9, 9], **entries)])


def test_a_source_that_cannot_conform_is_refused_and_the_others_are_written(tmp_path):
    causes = {
        "attached file": make_book(),
        "/Helvetica is not embedded": make_scan("BT /F 9 Tf (typed) Tj ET"),
        "glyph widths": make_typed(width=MONO_WIDTH + 9),
        "lacks a glyph": make_typed("<0000>", is_composite=True),
        "DeviceCMYK": make_scan("0 0 0 1 k 0 0 9 9 re f"),
        "nested deeper": make_scan("q " * 29),
        "/CropBox": make_scan(CropBox=[0, 0, 2, 2]),
        "/JavaScript action": make_annotated(Name.Link, A=Dictionary(S=Name.JavaScript, JS="1")),
        "no appearance": make_annotated(Name.Square),
        "hidden": make_annotated(Name.Link, F=2),
        "encrypted": make_scan(),
    }
    save_image(tmp_path / "in/good.png", make_noise(90, 30))
    for index, (cause, pdf) in enumerate(causes.items()):
        pdf.save(
            tmp_path / f"in/{index:02}.pdf", encryption=pikepdf.Encryption(owner="x") if cause == "encrypted" else None
        )
    pipeline = write_pipeline(tmp_path / "p.json", "probe.say")
    process = run_midad(
        "run", pipeline, tmp_path / "in", *PROBES, "--format=pdf", "--pdfa", "-o", f"{tmp_path}/out/", status=1
    )
    messages = [line for line in process.stderr.splitlines() if "cannot be converted to PDF/A-2b" in line]
    for cause, message in zip(causes, messages, strict=True):
        assert cause in message
    assert [path.name for path in (tmp_path / "out").glob("*.pdf")] == ["good.pdf"]
