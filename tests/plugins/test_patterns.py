"""Decoding under `pattern`, compared with Python's `re` and exhaustive sums over all alignments."""

import itertools
import re

import numpy as np
import pytest
from bidi.algorithm import get_display

from support.frames import compute_text_probabilities, make_frame_levels
from support.images import render_text, save_image
from support.product import PROBES, make_stage, read_rows, read_texts, run_midad, write_pipeline

ALPHABET = " ()-./0123456789ABOSabl\ufffdابتةرقمخيکك٠١٢٣٤٥"


def write_pattern_pipeline(directory, alphabet, rtl=False):
    scores = {"id": "scores", **make_stage("probe.scores", alphabet=list(alphabet), rtl=rtl)}
    return write_pipeline(directory / "p.json", scores, "greedy", {"use": "lexicon", "in": ["scores", "greedy"]})


def decode_line(directory, pattern, visual_text, competitors=(), rtl=False):
    image = save_image(directory / "line.png", make_frame_levels(visual_text, ALPHABET, competitors))
    source = write_pattern_pipeline(directory, ALPHABET, rtl)
    return read_rows(source, image, *PROBES, f"--set=lexicon.pattern={pattern}")[0]


@pytest.mark.parametrize(
    "pattern",
    [r"a{2}b?", r"^(a|b1)+$", r"[^a]{2,3}", r"\d\D*\d", r"(?:a*b?)*1", r"a|bb|1{3,}", r"[a-b]{,2}?\u0031.", r"\p{L}\w"],
)
def test_result_is_the_most_probable_text_that_matches(tmp_path, pattern):
    cases = np.random.default_rng(1).integers(0, 64, (12, 5, 4))
    for index, levels in enumerate(cases):
        save_image(tmp_path / f"cases/{index:02}.png", levels)
    arguments = [write_pattern_pipeline(tmp_path, "ab1"), tmp_path / "cases", *PROBES]
    expression = re.compile(pattern.replace(r"\p{L}", "[ab]"))
    actual = read_texts(*arguments, f"--set=lexicon.pattern={pattern}")
    for levels, greedy, text in zip(cases, read_texts(*arguments), actual, strict=True):
        probabilities = compute_text_probabilities(levels, "ab1")
        best = max(filter(expression.fullmatch, probabilities), key=probabilities.get)
        assert text == (greedy if not greedy or expression.fullmatch(greedy) else best)


def test_homoglyphs_and_spurious_spaces_are_corrected(tmp_path):
    row = decode_line(tmp_path, r"\d{2}/\d{2}/\d{4}", "l2 /O5/2024", [(0, "1", -1), (4, "0", -0.5)])
    assert (row["text"], row["rejected"]) == ("12/05/2024", False)
    assert row["confidence"] > 0.9
    left, _, right, _ = row["lines"][0]["words"][0]["character_boxes"][3]
    assert left < 20 * 4 + 15 < right


def test_confidence_is_divided_between_matching_texts(tmp_path):
    row = decode_line(tmp_path, r"\d{3}", "1S3", [(1, "5", -0.25), (1, "8", -0.25)])
    assert {x["text"]: x["score"] for x in row["candidates"][:2]} == pytest.approx({"153": 0.5, "183": 0.5}, abs=0.01)


def test_confidence_decreases_as_the_image_departs_from_the_pattern(tmp_path):
    confidences = [decode_line(tmp_path, r"\d{3}", "1S3", [(1, "5", -x)])["confidence"] for x in [1, 5, 9]]
    assert confidences == pytest.approx([0.98, 0.5, 0.02], abs=0.02)


@pytest.mark.parametrize(("pattern", "expected"), [(r"\d{4}", r"\d{4}"), (r"\d{40}", "ABab"), ("Ж+", "ABab")])
def test_image_that_does_not_match_is_rejected(tmp_path, pattern, expected):
    row = decode_line(tmp_path, pattern, "ABab")
    assert row["rejected"]
    assert row["confidence"] < 1e-6
    assert re.fullmatch(expected, row["text"])


def test_blank_image_stays_empty(tmp_path):
    row = decode_line(tmp_path, r"\d+", "")
    assert (row["text"], row["rejected"]) == ("", False)


@pytest.mark.parametrize(
    ("pattern", "expected", "character", "misreading"),
    [
        (r"رقم \d{4}", "رقم ٢٠١٤", "١", "ا"),
        (r"رقم \(\d+\) ب", "رقم (٣١٢) ب", "ق", "ت"),
        (r"تاريخ \d{2}-\d{2}-\d{4}", "تاريخ ١٢-٠٥-٢٠٢٤", "٥", "ة"),
        (r"\d{4}/\d{2} م", "٢٠٢٤/١٣ م", "١", "ا"),
        (r"\p{Arabic}+ [A-Z]{2}\d{2}", "رقم AB10", "0", "O"),
        (r"\d{4}", "٣٢١٤", "١", "ا"),
    ],
)
def test_right_to_left_pattern_is_in_logical_order(tmp_path, pattern, expected, character, misreading):
    visual = get_display(expected, base_dir="R")
    row = decode_line(tmp_path, pattern, visual, [(visual.index(character), misreading, 1)], rtl=True)
    assert row["text"] == expected
    assert row["confidence"] > 0.9
    assert [word["text"] for word in row["lines"][0]["words"]] == expected.split()


def test_ascii_digits_and_kaf_in_a_pattern_match_their_variants(tmp_path):
    assert decode_line(tmp_path, r"ک 20[0-9]\d", "٢٠١٤ ك", rtl=True)["text"] == "ک 2014"


def test_pattern_with_an_exponential_dfa_is_decoded(tmp_path):
    text = "".join(itertools.islice(itertools.cycle("aab"), 150))
    row = decode_line(tmp_path, r"(a|b|a*)*b[ab]{100}", text, [(49, "b", -1)])
    assert row["text"] == text[:49] + "b" + text[50:]


@pytest.mark.parametrize(
    ("pattern", "expected_message"),
    [
        ("(ab", 'character 3: expected ")"'),
        ("ab)", 'character 3: ")" has no matching'),
        ("[ab", 'expected "]"'),
        ("[b-a]", "ascending order"),
        ("a{3,2}", "expected a count"),
        ("a**", 'character 3: "*" is not valid here'),
        (r"$\d+", r"write \$"),
        (r"(a)\1", r"\1 is not supported"),
        ("(?=a)", "lookaround"),
        ("[[:digit:]]", "POSIX"),
        (r"\p{Nothing}", "Unicode property"),
        ("a\\", "expected a character"),
        ("((){999}){999}", "limit of 1000"),
        ("a{99999999999999999999999}", "limit of 1000"),
        ("(a?){400}", "limit of 20000 transitions"),
        ("(" * 60 + ")" * 60, "nested more than 50"),
    ],
)
def test_invalid_pattern_is_rejected_with_its_cause(tmp_path, pattern, expected_message):
    source = write_pattern_pipeline(tmp_path, "a")
    assert expected_message in run_midad("check", source, *PROBES, f"--set=lexicon.pattern={pattern}", status=2).stderr


def test_pattern_and_lexicon_exclude_each_other(tmp_path):
    (tmp_path / "entries.txt").write_text("a\n")
    settings = [f"--set=lexicon={tmp_path}/entries.txt", "--set=pattern=a"]
    assert "not both" in run_midad("check", "crnn", *settings, status=2).stderr


@pytest.mark.parametrize("pipeline", ["latin-line", "latin"])
def test_shipped_pipelines_decode_under_a_pattern(tmp_path, pipeline):
    image = save_image(tmp_path / "line.png", render_text("AB 1234"))
    assert read_texts(pipeline, image, r"--set=pattern=[A-Z]{2}\d{4}") == ["AB1234"]


def test_an_included_model_decodes_a_field_under_its_own_pattern(tmp_path):
    image = save_image(tmp_path / "line.png", render_text("AB 1234"))
    field = make_stage("field", box=[0, 0, *render_text("AB 1234").size])
    source = write_pipeline(tmp_path / "form.json", field, make_stage("latin-line", pattern=r"[A-Z]{2}\d{4}"))
    assert read_texts(source, image) == ["AB1234"]
