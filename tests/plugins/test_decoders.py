"""Compares the decoders with exhaustive sums over all alignments."""

import gzip
import itertools
import math
from collections import Counter

import numpy as np
import pytest

from support.frames import compute_text_probabilities, make_frame_levels
from support.images import SENTENCES, render_text, save_image
from support.product import (
    PROBES,
    compute_scores,
    make_stage,
    read_metadata,
    read_rows,
    read_texts,
    run_midad,
    write_pipeline,
)

EXHAUSTIVE_SEARCH = {"width": 100_000, "margin": 600}


def write_random_cases(directory, class_count, count=12, frames=5):
    cases = np.random.default_rng(1).integers(0, 64, (count, frames, class_count))
    for i, levels in enumerate(cases):
        save_image(directory / f"cases/{i:02}.png", levels)
    return cases


def write_decoder_pipeline(path, alphabet, *stages, rtl=False):
    return write_pipeline(
        path, {"id": "scores", **make_stage("probe.scores", alphabet=list(alphabet), rtl=rtl)}, *stages
    )


def write_lexicon_pipeline(directory, alphabet, content, name="entries.txt", rtl=False, **settings):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    lexicon = {"in": ["scores", "greedy"], **make_stage("lexicon", file=name, **settings)}
    return write_decoder_pipeline(directory / "p.json", alphabet, "greedy", lexicon, rtl=rtl)


@pytest.mark.parametrize(("alphabet", "rtl"), [("abc", False), ("ابت", True)])
def test_beam_search_equals_exhaustive_search(tmp_path, alphabet, rtl):
    cases = write_random_cases(tmp_path, 4)
    source = write_decoder_pipeline(
        tmp_path / "p.json", alphabet, make_stage("beam_search", candidates=1000, **EXHAUSTIVE_SEARCH), rtl=rtl
    )
    for levels, row in zip(cases, read_rows(source, tmp_path / "cases", *PROBES), strict=True):
        expected = {text[::-1] if rtl else text: p for text, p in compute_text_probabilities(levels, alphabet).items()}
        assert {c["text"]: c["score"] for c in row["candidates"]} == pytest.approx(expected, rel=1e-4)
        assert row["text"] == max(expected, key=expected.get)
        assert row["confidence"] == pytest.approx(expected[row["text"]] if row["text"] else 0, rel=1e-4)


NGRAMS = {
    "<s>": (-99, -0.3), "</s>": (-0.9, 0), "<unk>": (-2, 0), "x": (-0.4, -0.2), "y": (-0.6, -0.5), "1": (-1, -0.1),
    "<s> x": (-0.1, -0.4), "x y": (-0.2, -0.3), "y 1": (-0.3, -0.2), "y </s>": (-0.5, 0), "1 x": (-0.8, 0),
    "<s> x y": (-0.05, 0), "x y 1": (-1.5, 0), "y 1 2": (-0.1, 0),
}  # fmt: skip


def compute_arpa_log_probability(text):
    def get_probability(history, word):
        if (key := " ".join([*history, word])) in NGRAMS:
            return NGRAMS[key][0]
        return (
            NGRAMS.get(" ".join(history), (0, 0))[1] + get_probability(history[1:], word)
            if history
            else NGRAMS["<unk>"][0]
        )

    words = ["<s>", *text, "</s>"]
    return math.log(10) * sum(get_probability(words[max(0, i - 2) : i], words[i]) for i in range(1, len(words)))


@pytest.mark.parametrize(("letters", "rtl"), [("xy", False), ("اب", True)])
def test_arpa_model_scores_texts_in_logical_order(tmp_path, letters, rtl):
    sections = [[f"{p}\t{k}\t{b}" for k, (p, b) in NGRAMS.items() if len(k.split()) == n] for n in (1, 2, 3)]
    body = "".join(f"\n\\{n + 1}-grams:\n" + "\n".join(lines) + "\n" for n, lines in enumerate(sections))
    content = "\ufeff\\data\\\nngram 1=6\n" + body + "\n\\end\\\n"
    (tmp_path / "lm.arpa").write_text(content.translate(str.maketrans("xy", letters)), newline="\r\n")
    cases, alphabet = write_random_cases(tmp_path, 5, count=4, frames=4), letters + "12"
    search = make_stage("beam_search", arpa="lm.arpa", weight=0.7, bonus=1, candidates=1000, **EXHAUSTIVE_SEARCH)
    source = write_decoder_pipeline(tmp_path / "p.json", alphabet, search, rtl=rtl)
    for levels, row in zip(cases, read_rows(source, tmp_path / "cases", *PROBES), strict=True):
        expected = {}
        for visual, p in compute_text_probabilities(levels, alphabet).items():
            runs = ["".join(run) for _, run in itertools.groupby(visual, str.isdigit)]
            text = "".join(run if run.isdigit() else run[::-1] for run in reversed(runs)) if rtl else visual
            latin = text.translate(str.maketrans(letters, "xy"))
            expected[text] = p * math.exp(0.7 * (compute_arpa_log_probability(latin) + len(text)))
        total = sum(expected.values())
        probabilities = {text: score / total for text, score in expected.items()}
        assert {c["text"]: c["score"] for c in row["candidates"]} == pytest.approx(probabilities, rel=1e-3)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("hello", "not an ARPA file"),
        ("\\1-grams:\n-1 a\n", "is truncated"),
        ("\\1-grams:\n-1 word\n\\end\\", 'line 2: "word" is not one character'),
        ("\\1-grams:\n-1 a\n\\2-grams:\n-1 b a\n\\end\\", "line 4: the n-gram's prefix is missing"),
        ("\\1-grams:\nnan a\n\\end\\", "not a logarithm"),
    ],
)
def test_invalid_arpa_file_is_rejected_with_its_cause(tmp_path, content, expected_message):
    (tmp_path / "lm.arpa").write_text(content)
    source = write_decoder_pipeline(tmp_path / "p.json", "a", make_stage("beam_search", arpa="lm.arpa"))
    assert expected_message in run_midad("check", source, *PROBES, status=2).stderr


def format_arpa(entries, bigrams=""):
    unigrams = "".join(f"{probability}\t{token}\n" for token, probability in entries.items())
    return f"\\data\\\n\\1-grams:\n{unigrams}\\2-grams:\n{bigrams}\\end\\\n".encode()


def rank_with_arpa(directory, content, alphabet, levels):
    (directory / "lm.arpa.gz").write_bytes(content)
    search = make_stage("beam_search", arpa="lm.arpa.gz", weight=1, bonus=0, candidates=2, margin=20)
    (row,) = read_rows(
        write_decoder_pipeline(directory / "p.json", alphabet, search), save_image(directory / "a.png", levels), *PROBES
    )
    return {candidate["text"]: candidate["score"] for candidate in row["candidates"]}


@pytest.mark.parametrize("token", ["<ctc>", "-pau-", "[PAD]", "#0"])
def test_arpa_reader_accepts_gzip_and_skips_control_tokens(tmp_path, token):
    content = format_arpa({"a": -1, "b": -2, token: -99}, f"-0.1 {token} b\n-0.1 a {token}\n")
    for stored in [content, gzip.compress(content), gzip.compress(content[:20]) + gzip.compress(content[20:])]:
        probabilities = rank_with_arpa(tmp_path, stored, "ab", make_frame_levels("a", "ab", [(0, "b", 0)]))
        assert probabilities == pytest.approx({"a": 10 / 11, "b": 1 / 11}, abs=1e-3)
    (tmp_path / "lm.arpa.gz").write_bytes(gzip.compress(content)[:-6])
    assert "corrupt gzip file" in run_midad("check", tmp_path / "p.json", *PROBES, status=2).stderr


def test_arpa_token_with_combining_mark_has_one_probability(tmp_path):
    letter, nukta = "\u0915", "\u093c"
    content = format_arpa({letter: -3, "\u0958": -1, "a": -2}, "-0.5 \u0958 a\n")
    levels = make_frame_levels(f"{letter}{nukta}a", f"{letter}{nukta}a")
    levels[3, 0] = 200
    probabilities = rank_with_arpa(tmp_path, content, f"{letter}{nukta}a", levels)
    assert probabilities[f"{letter}{nukta}a"] / probabilities[f"{letter}a"] == pytest.approx(10 ** (5 - 1.5), rel=0.01)


def test_multi_frame_space_does_not_lower_word_confidence(tmp_path):
    levels = 200 * np.eye(4, dtype=int)[[2, 1, 1, 3]]
    (row,) = read_rows(
        write_decoder_pipeline(tmp_path / "p.json", " ab", "greedy"), save_image(tmp_path / "a.png", levels), *PROBES
    )
    assert [word["confidence"] for word in row["lines"][0]["words"]] == pytest.approx([1, 1], abs=1e-3)


def read_stored_ngrams(model):
    state = read_metadata(model)["stages"]["language_model"]["state"]["ngrams"]
    names, table = [""], {}
    for i, children in enumerate(state["children"].astype(int)):
        table[names[i]] = (state["probabilities"][i], state["backoffs"][i])
        names += [names[i] + chr(state["letters"][int(s)]) for s in state["symbols"][len(names) :][:children]]
    return table


def test_language_model_trains_incrementally_and_stays_normalized(tmp_path):
    alphabet = " abcdefghijklmnopqrstuvwxyz"
    (tmp_path / "first.txt").write_text("\n\n".join(SENTENCES * 3))
    (tmp_path / "second.txt").write_text("the harbeur, the harbeur\n" * 40)
    line = save_image(tmp_path / "a.png", make_frame_levels("the harbour", alphabet, [(8, "e", 0.5)]))
    source = write_decoder_pipeline(tmp_path / "p.json", alphabet, make_stage("language_model", size=400))
    min_documents_setting = "--set=language_model.min_documents=1"
    run_midad("train", source, tmp_path / "first.txt", min_documents_setting, "-o", tmp_path / "first", *PROBES)
    assert read_texts(tmp_path / "first", line, *PROBES, "--set=language_model.weight=0") == ["the harbeur"]
    assert read_texts(tmp_path / "first", line, *PROBES) == ["the harbour"]
    assert (
        "is fixed by"
        in run_midad("run", tmp_path / "first", line, *PROBES, "--set=language_model.order=2", status=2).stderr
    )
    run_midad(
        "train", tmp_path / "first", tmp_path / "second.txt", min_documents_setting, "-o", tmp_path / "second", *PROBES
    )
    assert read_texts(tmp_path / "second", line, *PROBES) == ["the harbeur"]

    first, second = read_stored_ngrams(tmp_path / "first"), read_stored_ngrams(tmp_path / "second")
    counts = Counter(f" {s} "[i : i + n] for s in SENTENCES for n in range(1, 8) for i in range(len(s) + 3 - n))
    assert len(first) <= 400 + len(alphabet)
    assert min(counts[k] for k in first if len(k) > 1) > max(count for k, count in counts.items() if k not in first)
    assert first.keys() < second.keys()
    for table in [first, second]:

        def get_probability(history, letter, table=table):
            if history + letter in table:
                return math.exp(table[history + letter][0])
            if not history:
                return math.exp(table[""][0])
            return math.exp(table.get(history, (0, 0))[1]) * get_probability(history[1:], letter)

        for history in list(table)[::7]:
            total = sum(
                get_probability(history, letter)
                for letter in [*table, "unknown"]
                if len(letter) == 1 or letter == "unknown"
            )
            assert total == pytest.approx(1, abs=1e-3)


def test_lexicon_ranks_entries_by_ctc_probability(tmp_path):
    entries = ["a", "ab", "abc", "bb", "cab", "ca", "bcb"]
    cases = write_random_cases(tmp_path, 4)
    source = write_lexicon_pipeline(tmp_path, "abc", "\n".join(entries), margin=600)
    for levels, row in zip(cases, read_rows(source, tmp_path / "cases", *PROBES), strict=True):
        expected = compute_text_probabilities(levels, "abc")
        assert [c["text"] for c in row["candidates"]] == sorted(entries, key=expected.get, reverse=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Le Mans\nSète\n"),
        ("a.txt", "\ufeff\r\nLe\u00a0Mans \r\n\r\n\u200eSe\u0300te\r\nSète"),
        ("a.txt", "town\tcount\nLe Mans\t12\nSète\t3\n"),
        ("a.csv", 'Towns;;\n;;\ncode;Entry;region\n72000;"Le Mans";Loire\n34200;Sète;Occitanie\n'),
        ("a.CSV", "72000,Le Mans\n34200,Sète\n"),
        ("a.csv", '\u200f\n\u200fentry\u00a0,region\n\u200f"Le Mans",Loire\nSète,Occitanie\n'),
    ],
)
def test_lexicon_file_variants_give_the_same_entries(tmp_path, name, content):
    alphabet = " LMSaelmnstè"
    save_image(tmp_path / "in/a.png", make_frame_levels("lemans", alphabet))
    save_image(tmp_path / "in/b.png", make_frame_levels("S ètl", alphabet))
    source = write_lexicon_pipeline(tmp_path, alphabet, content, name, margin=600)
    first, second = read_rows(source, tmp_path / "in", *PROBES)
    assert [c["text"] for c in second["candidates"]] == ["Sète", "Le Mans"]
    assert [c["text"] for c in first["candidates"]] == ["Le Mans", "Sète"]
    assert [word["text"] for word in first["lines"][0]["words"]] == ["Le", "Mans"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"a\ncaf\xe9\n", "entries.txt, line 2: the text is not UTF-8"),
        ("a;b\nc;d", "several columns"),
        ("\n", "no entry"),
    ],
)
def test_invalid_lexicon_is_rejected_with_its_cause(tmp_path, content, expected_message):
    assert (
        expected_message in run_midad("check", write_lexicon_pipeline(tmp_path, "a", content), *PROBES, status=2).stderr
    )


def test_arabic_entries_keep_vowel_signs_and_missing_characters_are_logged(tmp_path):
    alphabet = " ابتسلم12"
    save_image(tmp_path / "in/a.png", make_frame_levels("12 مالس", alphabet))
    save_image(tmp_path / "in/b.png", make_frame_levels("سبا", alphabet))
    result = run_midad(
        "run",
        write_lexicon_pipeline(tmp_path, alphabet, "سَلام 12\nسلام 21\nڨابس\n", rtl=True),
        tmp_path / "in",
        *PROBES,
    )
    assert result.stdout == "سَلام 12\nڨابس\n"
    assert "alphabet lacks ڨ;" in result.stderr
    assert "1 entries are matched" in result.stderr


def test_lexicon_corrects_each_word_of_a_line(tmp_path):
    alphabet = " ,1Tacehorst"
    line = save_image(tmp_path / "a.png", make_frame_levels("The cat, 1 horse", alphabet, [(5, "o", 2), (13, "s", 3)]))
    source = write_lexicon_pipeline(tmp_path, alphabet, "the\ncat\nhorse\nhose\n")
    assert read_texts(source, line, *PROBES, "--set=lexicon.file=") == ["The cot, 1 hosse"]
    assert read_texts(source, line, *PROBES) == ["The cat, 1 horse"]


@pytest.mark.parametrize("search", ["greedy", "beam_search"])
def test_word_and_character_boxes_contain_their_frames(tmp_path, search):
    alphabet = " ابت12"
    line = save_image(tmp_path / "a.png", make_frame_levels("12 تبا", alphabet, [(0, "2", -1)]))
    (row,) = read_rows(write_decoder_pipeline(tmp_path / "p.json", alphabet, search, rtl=True), line, *PROBES)
    word, number = row["lines"][0]["words"]
    assert (word["text"], number["text"]) == ("ابت", "12")
    for boxes, positions in [(word["character_boxes"], [5, 4, 3]), (number["character_boxes"], [0, 1])]:
        for (left, top, right, bottom), position in zip(boxes, positions, strict=True):
            assert left < 20 * position + 15 < right < left + 30
            assert (top, bottom) == (0, 20)
    assert word["confidence"] == pytest.approx(1, abs=1e-3)
    assert number["confidence"] == pytest.approx(1 / (1 + math.exp(-1)), abs=1e-3)


def test_calibration_and_rejection_are_fitted_on_validation_alone(tmp_path):
    """The network's log-odds are three times the true ones."""
    random = np.random.default_rng(1)
    for name in ["val", "test"]:
        for i in range(1500):
            logit_margin = random.integers(-190, 190) / 16
            label = "b" if random.random() < 1 / (1 + math.exp(-logit_margin / 3)) else "a"
            save_image(
                tmp_path / f"{name}/{i:04}.png",
                [[0, 255 - max(0, 16 * logit_margin), 255 + min(0, 16 * logit_margin)]],
                label,
            )
    source = write_decoder_pipeline(
        tmp_path / "p.json", "ab", "greedy", "calibrate", make_stage("reject", error_percent=3)
    )
    run_midad("train", source, "--val", tmp_path / "val", "-o", tmp_path / "m", *PROBES)
    assert read_metadata(tmp_path / "m")["stages"]["calibrate"]["state"]["curves"][:2] == pytest.approx(
        [1 / 3, 0], abs=0.15
    )
    result = compute_scores(tmp_path / "m", tmp_path / "test", *PROBES)
    assert result["wrong"] == pytest.approx(3, abs=1.5)
    confidence = np.mean([row["confidence"] for row in read_rows(tmp_path / "m", tmp_path / "test", *PROBES)])
    assert 100 * confidence == pytest.approx(100 - result["cer"], abs=3)


def test_model_embeds_its_lexicon_without_the_path(tmp_path):
    save_image(tmp_path / "val/a.png", render_text("Kairouan"), "Kairouan")
    (tmp_path / "towns.txt").write_text("Kairouan\nTunis\n")
    settings = ["--set", f"lexicon={tmp_path}/towns.txt"]
    run_midad("train", "latin-line", "--val", tmp_path / "val", *settings, "-o", tmp_path / "m")
    (tmp_path / "towns.txt").unlink()
    assert str(tmp_path).encode() not in (tmp_path / "m").read_bytes()
    for decoding in ["language_model", "greedy", "beam_search"]:
        line = save_image(tmp_path / "b.png", render_text("Tunys"))
        assert read_texts(tmp_path / "m", line, f"--set=decoder={decoding}") == ["Tunis"]
