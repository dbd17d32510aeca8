"""A PDF input is written as the same document, with one correctly positioned text layer."""

import pikepdf
import pytest
from pikepdf import Dictionary, Name

from support.images import SENTENCES, render_page, save_image
from support.pdfs import (
    DRAW_SCAN,
    HELVETICA,
    add_page,
    extract_pdfium_pages,
    extract_poppler_pages,
    extract_text,
    extract_word_boxes,
    make_book,
    make_form,
    make_image,
    make_noise,
    render_pages,
    save_pdf,
    write_searchable,
)
from support.product import compute_error_rate, run_midad

STALE = "BT /F 9 Tf 20 50 Td (stale) Tj ET "
STAMP = "BT /F 6 Tf 5 5 Td (stamp) Tj ET "


def get_page_indices(pdf, destinations):
    return [pikepdf.Page(destination[0]).index for destination in destinations]


@pytest.mark.parametrize(
    ("content", "form", "expected"),
    [
        (f"3 Tr {STALE}", "", ""),
        ("BT 3 Tr /F 9 Tf 9 TL 20 60 Td [(sta) -9 (le)] TJ (stale) ' 1 0 (stale) \" ET", "", ""),
        ("/Layer Do", f"3 Tr {STALE}", ""),
        ("3 Tr /Layer Do", STALE, ""),
        ("/Outer Do", f"3 Tr {STALE}", ""),
        (f"/Clear gs {STALE}", "", ""),
        (f"{STALE} 0 0 200 100 re W n {DRAW_SCAN} {STAMP}", "", "stamp"),
        (f"/Layer Do {DRAW_SCAN}", STALE, ""),
        (f"{STAMP} 50 0 150 100 re W n {DRAW_SCAN}", "", "stamp"),
        (f"{STAMP} /Clear gs {DRAW_SCAN}", "", "stamp"),
        (f"{STAMP} 1 0 0 1 50 0 cm {DRAW_SCAN}", "", "stamp"),
        (f"3 Tr /Span <</ActualText (stale)>> BDC {STALE} EMC", "", ""),
        (f"q 3 Tr {STALE} Q {STAMP}", "", "stamp"),
        ("BT /F 6 Tf 3 Tr 20 50 Td (stale) Tj -15 -39 Td 6 TL (stale) ' 0 Tr 0 0 Td (stamp) Tj ET", "", "stamp"),
        ("/Layer Do", f"{STAMP} 3 Tr {STALE}", "stamp"),
        ("q 3 Tr 1 0 0 1 50 20 cm /Layer Do Q /Layer Do", STAMP, "stamp"),
        ("/F 6 Tf /Layer Do 3 Tr " + STALE, "BT 5 5 Td (stamp) Tj ET", "stamp"),
    ],
)
def test_invisible_text_is_replaced_and_visible_text_stays(tmp_path, content, form, expected):
    pdf = pikepdf.new()
    layer = make_form(pdf, form, Resources=Dictionary(Font=Dictionary(F=HELVETICA)))
    page = add_page(pdf, DRAW_SCAN + content, Layer=layer, Outer=make_form(pdf, "/Layer Do"))
    page.Resources.ExtGState = Dictionary(Clear=Dictionary(ca=0))
    source = save_pdf(pdf, tmp_path / "a.pdf")
    written = write_searchable(tmp_path / "b.pdf", source)
    assert sorted(extract_text(written).split()) == ["fresh", *expected.split()]
    assert sorted(extract_pdfium_pages(written)[0].split()) == ["fresh", *expected.split()]
    assert render_pages(written) == render_pages(source)
    with pikepdf.open(written) as result:
        assert not any(b"stale" in item.read_bytes() for item in result.objects if isinstance(item, pikepdf.Stream))


def test_invisible_text_that_positions_visible_text_stays(tmp_path):
    pdf = pikepdf.new()
    add_page(pdf, DRAW_SCAN + "BT /F 6 Tf 5 5 Td 3 Tr (indent) Tj 0 Tr (stamp) Tj ET")
    source = save_pdf(pdf, tmp_path / "a.pdf")
    assert render_pages(write_searchable(tmp_path / "b.pdf", source)) == render_pages(source)


def test_a_second_run_replaces_the_first_layer(tmp_path):
    path = save_image(tmp_path / "a.png", make_noise(300, 40))
    sizes = []
    for index, text in enumerate(["(أ) قديم 12", "second layer", "the last one", "second layer"]):
        path = write_searchable(tmp_path / f"{index}.pdf", path, text=text)
        assert extract_poppler_pages(path) == extract_pdfium_pages(path) == [text]
        sizes.append(path.stat().st_size)
    assert sizes[3] - sizes[1] < 100


def test_born_digital_text_gets_no_duplicate_beside_a_scan_that_is_read(tmp_path):
    pdf, scan = pikepdf.new(), render_page(SENTENCES[:3])[0]
    width, height = scan.width / 2, scan.height / 2
    typed = "".join(f"BT /F 14 Tf 45 {height + 70 - 24 * i} Td ({SENTENCES[3 + i]}) Tj ET " for i in range(3))
    content = f"0.96 g 0 0 999 999 re f 0 g {typed} {width} 0 0 {height} 0 0 cm /Scan Do"
    add_page(pdf, content, (width, height + 110), make_image(pdf, scan))
    add_page(pdf, typed, (width, height + 110))
    run_midad("run", "latin", save_pdf(pdf, tmp_path / "a.pdf"), "--format=pdf", "-o", tmp_path / "b.pdf")
    mixed, digital = extract_pdfium_pages(tmp_path / "b.pdf")
    assert digital.splitlines() == mixed.splitlines()[3:] == SENTENCES[3:6]
    assert compute_error_rate(" ".join(SENTENCES[:3]), " ".join(mixed.splitlines()[:3])) < 10


def test_a_large_watermark_does_not_suppress_the_text_under_it(tmp_path):
    pdf = pikepdf.new()
    add_page(pdf, "q 200 0 0 20 0 0 cm /Scan Do Q BT /F 90 Tf 20 2 Td (COPY) Tj ET", (200, 20))
    assert "fresh" in extract_pdfium_pages(write_searchable(tmp_path / "b.pdf", save_pdf(pdf, tmp_path / "a.pdf")))[0]


def test_skip_passes_pages_with_text_through(tmp_path):
    pdf = pikepdf.new()
    for content in [f"3 Tr {STALE}", "", STAMP, "BT /F 9 Tf () Tj ET"]:
        add_page(pdf, DRAW_SCAN + content)
    source = save_pdf(pdf, tmp_path / "a.pdf")
    written = write_searchable(tmp_path / "b.pdf", source, "--existing-text=skip")
    assert extract_poppler_pages(written) == ["stale", "fresh", "stamp", "fresh"]


def test_pages_that_share_resources_keep_their_own_layers(tmp_path):
    first_output = write_searchable(
        tmp_path / "once.pdf", save_image(tmp_path / "a.png", make_noise(200, 100)), text="earlier"
    )
    with pikepdf.open(first_output) as pdf:
        resources = pdf.pages[0].Resources = pdf.make_indirect(pdf.pages[0].Resources)
        add_page(pdf).Resources = resources
        source = save_pdf(pdf, tmp_path / "a.pdf")
    written = write_searchable(tmp_path / "b.pdf", source, "--existing-text=skip")
    assert extract_poppler_pages(written) == ["earlier", "fresh"]


@pytest.mark.parametrize(
    ("prefix", "suffix", "entries", "size"),
    [
        ("2 0 0 2 0 0 cm q 0.5 0 0 0.5 0 0 cm", "", {}, (200, 100)),
        ("", "Q Q 3 0 0 3 9 9 cm 0 0 1 1 re W n", {}, (200, 100)),
        ("", "BT 50 Tz 9 Tc 30 Ts", {}, (200, 100)),
        ("", "", {"Rotate": 90, "CropBox": [10, 20, 190, 90], "TrimBox": [30, 30, 60, 60]}, (70, 180)),
        ("", "", {"Rotate": -90, "CropBox": [10, 20, 999, 999]}, (80, 190)),
        ("", "", {"Rotate": 540, "MediaBox": [200, 100, -20, -10]}, (220, 110)),
        ("", "", {"UserUnit": 2}, (200, 100)),
    ],
)
def test_the_text_position_is_independent_of_graphics_state_and_page_geometry(tmp_path, prefix, suffix, entries, size):
    pdf = pikepdf.new()
    page = add_page(pdf, f"{prefix} {DRAW_SCAN} {suffix}")
    for key, value in entries.items():
        page[f"/{key}"] = value
    source = save_pdf(pdf, tmp_path / "a.pdf")
    written = write_searchable(tmp_path / "b.pdf", source)
    # The probe's word spans the page, on a baseline at three quarters of its height.
    [(text, (left, top, right, bottom))] = extract_word_boxes(written)
    assert (text, left, right) == ("fresh", pytest.approx(0, abs=2), pytest.approx(size[0], abs=2))
    assert 0 < top < size[1] / 2 < 0.75 * size[1] < bottom < 1.1 * size[1]
    assert render_pages(written) == render_pages(source)


def test_words_lie_on_the_scan_of_a_sideways_page(tmp_path):
    pdf, (scan, boxes) = pikepdf.new(), render_page(SENTENCES)
    width, height = scan.height / 2, scan.width / 2
    add_page(
        pdf, f"{width} 0 0 {height} 0 0 cm /Scan Do", (width, height), make_image(pdf, scan.rotate(90, expand=True))
    )
    run_midad("run", "latin", save_pdf(pdf, tmp_path / "a.pdf"), "--format=pdf", "-o", tmp_path / "b.pdf")
    assert compute_error_rate(" ".join(SENTENCES), extract_text(tmp_path / "b.pdf")) < 10
    left, top, right, bottom = extract_word_boxes(tmp_path / "b.pdf")[1][1]
    expected = [(boxes[1][0] + boxes[1][2]) / 2, (boxes[1][1] + boxes[1][3]) / 2]
    assert [left + right, top + bottom] == pytest.approx(expected, abs=15)


def test_the_structure_of_a_document_survives(tmp_path):
    source = save_pdf(make_book(), tmp_path / "a.pdf", object_stream_mode=pikepdf.ObjectStreamMode.generate)
    written = write_searchable(tmp_path / "b.pdf", source)
    assert render_pages(written) == render_pages(source)
    assert extract_poppler_pages(written) == ["fresh", "fresh"]
    assert write_searchable(tmp_path / "c.pdf", source).read_bytes() == written.read_bytes()
    with pikepdf.open(written) as pdf:
        assert pdf.docinfo.Title == pdf.Root.AcroForm.Fields[0].V == "Harbour log"
        assert [page.label for page in pdf.pages] == ["i", "ii"]
        assert pdf.attachments["notes.txt"].get_file().read_bytes() == b"Harbour log"
        link = pikepdf.NameTree(pdf.Root.Names.Dests)[str(pdf.pages[0].Annots[0].Dest)].D
        assert get_page_indices(pdf, [pdf.Root.Outlines.First.Dest, pdf.Root.Outlines.First.First.Dest, link]) == [
            0,
            1,
            1,
        ]


@pytest.mark.parametrize("image_first", [False, True])
def test_the_structure_of_several_inputs_survives_in_one_file(tmp_path, image_first):
    first = save_pdf(make_book("First"), tmp_path / "a.pdf")
    second = save_pdf(make_book("Second", BaseState=Name.OFF), tmp_path / "b.pdf")
    images = [save_image(tmp_path / "a.png", make_noise(200, 100))] if image_first else []
    written, offset = write_searchable(tmp_path / "c.pdf", *images, first, second), len(images)
    assert render_pages(written)[offset:] == render_pages(first) * 2
    assert extract_poppler_pages(written) == ["fresh"] * (offset + 4)
    with pikepdf.open(written) as pdf, pdf.open_outline() as outline:
        assert [page.label for page in pdf.pages] == ["1"] * offset + ["i", "ii"] * 2
        assert [item.title for item in outline.root] == ["First", "Second"]
        destinations = [item.children[0].destination for item in outline.root] + [pdf.pages[-2].Annots[0].Dest]
        assert get_page_indices(pdf, destinations) == [offset + 1, offset + 3, offset + 3]
        assert sorted(file.get_file().read_bytes() for file in pdf.attachments.values()) == [b"First", b"Second"]
        fields = {str(field.T): str(field.V) for field in pdf.Root.AcroForm.Fields}
        assert sorted(fields.values()) == ["First", "Second"]


def test_malformed_labels_destinations_and_fields_do_not_fail_a_merge(tmp_path):
    pdf = make_book()
    pdf.Root.PageLabels.Nums[0] = Name.Wrong
    pdf.Root.Names.Dests.Names[0] = 7
    pdf.Root.AcroForm.Fields[0].T = Dictionary()
    source = save_pdf(pdf, tmp_path / "a.pdf")
    assert extract_poppler_pages(write_searchable(tmp_path / "b.pdf", source, source)) == ["fresh"] * 4


@pytest.mark.parametrize("revision", [2, 3, 4, 6])
@pytest.mark.parametrize("is_merged", [False, True])
def test_permissions_and_the_owner_password_survive(tmp_path, revision, is_merged):
    pdf, allow = pikepdf.new(), pikepdf.Permissions(extract=False, modify_other=False)
    add_page(pdf)
    encryption = pikepdf.Encryption(owner="keeper", R=revision, allow=allow, aes=revision > 3, metadata=revision > 3)
    source = save_pdf(pdf, tmp_path / "a.pdf", encryption=encryption)
    images = [save_image(tmp_path / "a.png", make_noise(200, 100))] if is_merged else []
    written = write_searchable(tmp_path / "b.pdf", *images, source)
    assert pikepdf.open(written).allow == pikepdf.open(source).allow
    assert pikepdf.open(written, password="keeper").owner_password_matched
    assert render_pages(written)[-1:] == render_pages(source)
    assert extract_pdfium_pages(written)[-1] == "fresh"
