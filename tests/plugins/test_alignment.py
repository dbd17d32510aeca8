"""Pages with plain transcriptions, in `align` and `train`."""

import json
import textwrap
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from support.frames import make_frame_levels
from support.images import ARABIC, SENTENCES, render_page, render_text, save_image
from support.product import PROBES, make_stage, read_metadata, run_midad, write_pipeline

ALPHABET = " ,-.ABCDFNTabcdefghijklmnopqrstuvwxyz"


def read_aligned_lines(*arguments):
    result = run_midad("align", *arguments, "--format", "jsonl")
    return json.loads(result.stdout)["lines"], result.stderr


def align_texts(directory, recognized_lines, transcription):
    """Aligns lines whose recognised texts are exactly `recognized_lines`."""
    separator = np.zeros((1, len(ALPHABET) + 1), int)
    levels = np.concatenate([x for line in recognized_lines for x in (make_frame_levels(line, ALPHABET), separator)])
    stages = ["probe.split_rows", make_stage("probe.scores", alphabet=list(ALPHABET)), "greedy"]
    source = write_pipeline(directory / "p.json", *stages, input="page")
    lines, _ = read_aligned_lines(source, save_image(directory / "page.png", levels, transcription), *PROBES)
    return [line["text"] for line in lines]


def add_errors(line, random):
    """Substitutes, deletes or doubles 20% of the characters."""
    return "".join(random.choice(["x", "", 2 * x]) if random.random() < 0.2 else x for x in line)


@pytest.mark.parametrize(
    "transcription",
    [
        " ".join(SENTENCES),
        "\n".join(SENTENCES),
        "\ufeff\r\n" + "\r\n\r\n".join(SENTENCES),
        textwrap.fill(" ".join(SENTENCES), 44),
    ],
    ids=["no line breaks", "line breaks", "BOM and CRLF", "wrapped again"],
)
def test_misrecognized_lines_get_their_true_text(tmp_path, transcription):
    random = np.random.default_rng(1)
    assert align_texts(tmp_path, [add_errors(line, random) for line in SENTENCES], transcription) == SENTENCES


def test_lines_may_be_in_another_order(tmp_path):
    lines = SENTENCES[5:] + SENTENCES[:5]
    assert align_texts(tmp_path, lines, " ".join(SENTENCES)) == lines


def test_lines_and_text_without_a_counterpart_are_left_out(tmp_path):
    lines = [SENTENCES[0], "zzz quiz jump vexing frog", *SENTENCES[1:3], *SENTENCES[4:]]
    assert align_texts(tmp_path, lines, " ".join(SENTENCES)) == SENTENCES[:3] + SENTENCES[4:]


@pytest.mark.parametrize(
    ("recognized", "transcribed"),
    [
        ("and the boats lay crossed out side by side", "and the boats lay side by side"),
        ("and the boats lay side by side", "and the boats lay inserted here side by side"),
        ("and the boats lay side by side", "and the boats lay [?] side by side"),
    ],
)
def test_line_that_differs_from_its_transcription_is_left_out(tmp_path, recognized, transcribed):
    lines, transcription = [SENTENCES[0], recognized, SENTENCES[2]], f"{SENTENCES[0]} {transcribed} {SENTENCES[2]}"
    assert align_texts(tmp_path, lines, transcription) == [SENTENCES[0], SENTENCES[2]]


def test_unrecognized_word_at_a_line_end_needs_the_line_break(tmp_path):
    expected = [*SENTENCES[:3], SENTENCES[3] + " a", *SENTENCES[4:6]]
    assert align_texts(tmp_path, SENTENCES[:6], " ".join(expected)) == expected[:3] + expected[5:]
    assert align_texts(tmp_path, SENTENCES[:6], "\n".join(expected)) == expected


@pytest.mark.parametrize("word", ["morning", "mor- ning", "mor-\nning"])
def test_hyphenated_word_is_split_as_on_the_page(tmp_path, word):
    lines = ["The harbour was quiet on the mor-", "ning of the fair and the boats lay"]
    assert align_texts(tmp_path, lines, f"The harbour was quiet on the {word} of the fair and the boats lay") == lines


def test_repeated_line_uses_its_text_once(tmp_path):
    assert align_texts(tmp_path, [*SENTENCES[:3], SENTENCES[0]], " ".join(SENTENCES[:3])).count(SENTENCES[0]) == 1


@pytest.mark.parametrize(("lines", "rtl"), [(SENTENCES[:4], False), (ARABIC[:4], True)])
def test_align_gives_each_word_its_box_and_reports_the_omitted_text(tmp_path, lines, rtl):
    page, boxes = render_page(lines, rtl=rtl)
    transcription = " ".join([*lines, "Lorem ipsum dolor sit amet"])
    aligned, log = read_aligned_lines("auto", save_image(tmp_path / "page.png", page, transcription))
    assert [line["text"] for line in aligned] == lines
    for word, (left, top, right, bottom) in zip([x for line in aligned for x in line["words"]], boxes, strict=True):
        assert word["box"][0] < (left + right) / 2 < word["box"][2]
        assert word["box"][1] < (top + bottom) / 2 < word["box"][3]
    omitted_percent = 100 * 22 / len(transcription.replace(" ", ""))
    assert f"Aligned 4 of the 4 lines of 1 page(s). {omitted_percent:.1f}% of" in log


def train_and_count_samples(directory, source, data):
    model = directory / "m.midad"
    run_midad("train", source, data, "--set=epochs=1", "--set=augment=none", "-o", model, "--overwrite")
    return read_metadata(model)["history"][-1]["samples"]


def test_pages_and_their_aligned_files_are_training_data(tmp_path):
    save_image(tmp_path / "data/page.png", render_page(SENTENCES[:3])[0], " ".join(SENTENCES[:3]))
    for format_name in ["alto", "page", "lines"]:
        run_midad("align", "latin-line", tmp_path / "data", "--format", format_name, "-o", tmp_path / format_name)
    (alto,) = (tmp_path / "alto").glob("*.xml")
    lines = ET.parse(alto).findall(".//{*}TextLine")
    assert [" ".join(word.get("CONTENT") for word in line.findall("{*}String")) for line in lines] == SENTENCES[:3]
    for source, data in [
        ("latin-line", "data"),
        ("latin", "data"),
        *(("crnn", x) for x in ["data", "alto", "page", "lines"]),
    ]:
        assert train_and_count_samples(tmp_path, source, tmp_path / data) == 3, (source, data)


@pytest.mark.parametrize(("margin", "label"), [(100, SENTENCES[0]), (0, textwrap.fill(SENTENCES[0], 30))])
def test_loose_crop_or_wrapped_label_of_a_line_is_not_aligned(tmp_path, margin, label):
    line = np.pad(render_text(SENTENCES[0]), ((margin, margin), (0, 0)), constant_values=255)
    arguments = [save_image(tmp_path / "line.png", line, label), "--set=epochs=1", "-o", tmp_path / "m"]
    assert "Aligned" not in run_midad("train", "crnn", *arguments).stderr


@pytest.mark.parametrize(
    ("transcription", "expected_message"),
    [(None, "it has no transcription"), ("word " * 7000, "the limit for aligning one page is 30000")],
    ids=["missing", "too long"],
)
def test_unusable_transcription_fails_its_page(tmp_path, transcription, expected_message):
    page = save_image(tmp_path / "data/page.png", render_page(SENTENCES[:1])[0], transcription)
    assert expected_message in run_midad("align", "latin", page, "-o", tmp_path / "aligned", status=1).stderr
    assert not list(tmp_path.glob("aligned/*.xml"))
