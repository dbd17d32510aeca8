"""Reading a directory's scans, suggestions, training and export."""

import io
import json
import random
import shutil
import zipfile

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from support.editor import EditorServer, make_insertion, make_update, wait_until, write_typed_page
from support.images import SENTENCES, render_page
from support.lines import write_recognizer
from support.product import compute_error_rate, compute_scores, read_metadata, run_midad


def render_sentences(count):
    return render_page(SENTENCES[:count], size=24)[0]


def get_texts(lines):
    return [line["text"] for line in lines]


def test_scans_without_a_layout_are_read_once_and_nothing_is_replaced(tmp_path):
    (tmp_path / "box").mkdir()
    render_sentences(1).save(tmp_path / "box/a.png")
    render_sentences(2).save(tmp_path / "box/a.jpg", quality=95)
    render_sentences(1).save(tmp_path / "book.tif", save_all=True, append_images=[render_sentences(2)])
    render_sentences(2).save(tmp_path / "letter.pdf", resolution=150)
    render_sentences(1).save(tmp_path / "labelled.png")
    (tmp_path / "labelled.gt.txt").write_text(SENTENCES[0])
    (tmp_path / "letter.xml").write_text("<catalogue/>")
    (tmp_path / "damaged.png").write_text("no image")
    line_counts = {"book.tif, page 1": 1, "book.tif, page 2": 2, "box/a.jpg": 2, "box/a.png": 1, "letter.pdf": 2}
    listings = []
    for _ in range(2):
        with EditorServer(tmp_path, "--pipeline=latin", "--format=page") as server:
            assert server.wait_until_idle()["totals"] == {"line_count": 8, "checked_count": 0}
            scans = server.list_scans()
            assert scans.keys() == line_counts.keys() | {"labelled.png", "damaged.png"}
            for name, count in line_counts.items():
                lines = server.get_lines(scans[name])
                assert get_texts(lines) == SENTENCES[:count]
                assert {line["status"] for line in lines} == {"unchecked"}
            damaged, labelled = server.call_api("progress", scans=f"{scans['damaged.png']},{scans['labelled.png']}")[
                "scans"
            ]
            assert "error" in damaged and not labelled["has_layout"]
        listings.append((scans, {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}))
    assert listings[0] == listings[1]
    assert (tmp_path / "letter.xml").read_text() == "<catalogue/>"
    assert "<PcGts" in (tmp_path / "book_0002.xml").read_text()


def test_the_image_is_in_colour_and_in_the_pixels_of_the_layout(tmp_path):
    write_typed_page(tmp_path / "scan.jpg", ["The harbour was quiet"])
    with Image.open(tmp_path / "scan.jpg") as image:
        size, exif = image.size, Image.Exif()
    exif[274] = 6  # The layout ignores this orientation tag.
    Image.new("RGB", size, (200, 30, 30)).save(tmp_path / "scan.jpg", exif=exif)
    with EditorServer(tmp_path) as server:
        image = Image.open(io.BytesIO(server.send_request(f"api/scans/{server.list_scans()['scan.jpg']}/image")[1]))
    assert image.size == size and not image.getexif()
    assert np.allclose(image.getpixel((5, 5)), (200, 30, 30), atol=4)


def test_a_drawn_line_is_read_in_the_unit_of_its_layout(tmp_path):
    layout_path = write_typed_page(tmp_path / "scan.png", ["The harbour", "was quiet"])
    with Image.open(tmp_path / "scan.png") as image:
        width = image.width
        image.resize((2 * image.width, 2 * image.height), Image.Resampling.LANCZOS).save(tmp_path / "scan.png")
    with EditorServer(layout_path.parent, "--pipeline=latin") as server:
        scan_id = server.list_scans()["scan.png"]
        drawn = server.apply_changes(scan_id, make_insertion("drawn", "l1", (20, 60, width - 20, 98)))[2]
        server.call_api(f"scans/{scan_id}/recognition", {"lines": ["drawn", "l0"]})
        lines = server.get_lines(scan_id)
        assert [(line["text"], line["status"]) for line in lines[::2]] == [
            ("The harbour", "unknown"),
            ("was quiet", "unchecked"),
        ]
        assert all(
            20 <= word["box"][0] < word["box"][2] <= width and word["box"][3] < 105 for word in lines[2]["words"]
        )
        alternatives = server.call_api(f"scans/{scan_id}/alternatives", line="drawn")["texts"]
        assert alternatives[0] == "was quiet" and len(set(alternatives)) == len(alternatives)
        # What the user typed before the reading arrived wins.
        assert server.apply_changes(scan_id, make_update(drawn, text="typed", status="unknown"))[2]["text"] == "typed"


def test_suggestions_are_the_unsure_unchecked_lines_spread_over_the_scans(tmp_path):
    confidences = {"a.png": [0.9, 0.2, 0.25, 0.0], "b.png": [0.3, 0.99, 0.99, 0.99]}
    for name in confidences:
        write_typed_page(tmp_path / name, ["word"] * 4)
    with EditorServer(tmp_path) as server:
        scans = server.list_scans()
        for name, values in confidences.items():
            for line, confidence in zip(server.get_lines(scans[name]), values, strict=True):
                words = [line["words"][0] | {"confidence": confidence}]
                status = "checked" if line["id"] == "l3" else "unchecked"
                server.apply_changes(scans[name], make_update(line, words=words, status=status))
        suggestions = server.call_api("suggestions", count=4)["lines"]
    expected = [("a.png", "l1"), ("b.png", "l0"), ("a.png", "l2"), ("a.png", "l0")]
    assert suggestions == [{"scan": scans[name], "id": line_id} for name, line_id in expected]


def test_training_lowers_the_error_and_reads_only_unchecked_lines_again(tmp_path):
    generator, directory = random.Random(1), tmp_path / "scans"
    directory.mkdir()
    texts = ["".join(generator.choices("OTX", k=5)) for _ in range(66)]
    # The first model has learnt T and X the wrong way round.
    write_typed_page(tmp_path / "swapped.png", texts, [text.translate(str.maketrans("TX", "XT")) for text in texts])
    model = tmp_path / "swapped.midad"
    run_midad("train", write_recognizer(tmp_path / "tiny.json", epochs=25), tmp_path / "swapped.png", "-o", model)
    layout_path = write_typed_page(directory / "scan.png", texts)
    arguments = [
        "--pipeline=latin",
        f"--set=recognizer={model}",
        "--set=ctc_network.epochs=30",
        "--set=ctc_network.fine_tuning_rate=1",
    ]

    with EditorServer(directory, *arguments) as server:
        scan_id = server.list_scans()["scan.png"]
        lines = server.get_lines(scan_id)
        server.apply_changes(scan_id, *(make_update(line, text="OOO", status="unchecked") for line in lines[9:]))
        server.call_api("training", {"time_limit": 600})
        assert "there are 9" in server.wait_until_idle()["training"]["error"]

        lines = server.get_lines(scan_id)
        changes = [make_update(lines[i], text=texts[i], status="checked") for i in range(9, 60)]
        server.apply_changes(scan_id, *changes, make_update(lines[60], text="OO", status="unknown"))
        lines = server.get_lines(scan_id)
        server.call_api("training", {"time_limit": 600})
        server.call_api("training", {"time_limit": 600}, status=409)
        status = server.wait_until_idle()
        training = status["training"]
        assert (training["training_count"], training["held_out_count"]) == (49, 12)
        assert training["cer_before"] > 30 and training["cer_after"] < 15 and training["is_adopted"]
        assert server.get_lines(scan_id)[:61] == lines[:61]
        assert compute_error_rate(" ".join(texts[61:]), " ".join(get_texts(server.get_lines(scan_id)[61:]))) < 15

    history = read_metadata(status["model"])["history"][-1]
    assert history["samples"] + history["validation_samples"] == 49
    with EditorServer(directory, *arguments) as server:
        assert server.call_api("status")["model"] == status["model"]
        content = layout_path.read_bytes()
        server.call_api("training", {"time_limit": 600})
        server.call_api("training/cancellation", {})
        assert wait_until(lambda: server.call_api("status")["training"].get("error")) == "The training was stopped."
        assert layout_path.read_bytes() == content


@pytest.fixture(scope="module")
def exporter(tmp_path_factory):
    """Its texts differ from what a model would read."""
    directory = tmp_path_factory.mktemp("export") / 'a "box"'
    directory.mkdir()
    write_typed_page(directory / "one.png", SENTENCES[:2], ["Corrected <b> text", "=second line"])
    write_typed_page(directory / "دفتر.png", SENTENCES[:1], ["Another page"])
    shutil.copy(directory / "one.png", directory / "unread.png")
    (directory / "unread.gt.txt").write_text("label")
    with EditorServer(directory) as server:
        server.directory = directory
        yield server


def test_export_holds_the_edited_text_in_every_format(exporter):
    formats = {entry["name"] for entry in exporter.call_api("collection")["formats"]}
    assert formats >= {"text", "jsonl", "csv", "alto", "page", "hocr", "pdf"}
    # These pages have no table, and png holds no text.
    for name in formats - {"tables", "png"}:
        headers, content = exporter.send_request("api/export", format=name)
        assert headers["Midad-Omitted-Scans"] == "1"
        assert headers["Content-Disposition"].startswith("attachment; filename*=UTF-8''a%20%22box%22")
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            content = b"".join(archive.read(member) for member in archive.namelist())
        elif name == "pdf":
            content = "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content)).encode()
        assert b"Corrected" in content and b"Another" in content and b"harbour" not in content, name


def test_export_of_one_scan(exporter):
    scan_id = exporter.list_scans()["one.png"]
    assert exporter.send_request("api/export", format="text", scan=scan_id)[1] == b"Corrected <b> text\n=second line\n"
    row = json.loads(exporter.send_request("api/export", format="jsonl", scan=scan_id)[1])
    assert [word["text"] for word in row["lines"][0]["words"]] == ["Corrected", "<b>", "text"]


def test_exported_layouts_are_ground_truth_beside_their_images(exporter, tmp_path):
    zipfile.ZipFile(io.BytesIO(exporter.send_request("api/export", format="page")[1])).extractall(tmp_path)
    assert 'imageFilename="دفتر.png"' in (tmp_path / "دفتر.xml").read_text()
    for name in ["one.png", "دفتر.png"]:
        shutil.copy(exporter.directory / name, tmp_path)
    original_scores = compute_scores("latin-line", exporter.directory / "one.xml", exporter.directory / "دفتر.xml")
    assert compute_scores("latin-line", tmp_path)["cer"] == original_scores["cer"]
