"""Direction, language, protected words, confidence and privacy in `decoding`, on synthetic scores."""

import json
import math

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from support.frames import make_frame_levels
from support.images import save_image
from support.product import PROBES, make_stage, read_metadata, read_rows, read_texts, run_midad, write_pipeline

ALPHABET = " .:@/abcdefghijklmnopqrstuvwxyzBCDFMNOPRST0123456789ابتدرزسفلمنهويىكکیپ٢٣٤۲۳۴\ufffd\ufdfa"
CORPORA = {
    "en": "the cat is on the mat with the other cat and the dog",
    "fr": "le chien est sur le mot avec les autres chiens et le mot",
    "ar": "الكتاب في البيت والولد في المدرسة",
    "fa": "کتاب پدر در زیر میز است و پسر یک کتاب دارد",
}


def make_levels(text, competitors=()):
    return make_frame_levels(text, ALPHABET, competitors, peak=220)


def write_page(path, *lines):
    """One image for all the lines, which `probe.split_rows` splits at its black rows."""
    separator = np.zeros((1, len(ALPHABET) + 1), int)
    lines = [make_levels(line) if isinstance(line, str) else line for line in lines]
    return save_image(path, np.concatenate([part for line in lines for part in (line, separator)]))


def write_decoder_pipeline(path, *first_stages):
    return write_pipeline(path, *first_stages, make_stage("probe.scores", alphabet=list(ALPHABET)), "decoding")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("languages")
    for code, text in CORPORA.items():
        (directory / f"corpus.{code}.txt").write_text(f"{text}\n" * 20)
    settings = ["--set=decoder.min_documents=1", "-o", directory / "line.midad"]
    run_midad(
        "train", write_decoder_pipeline(directory / "p.json"), *sorted(directory.glob("*.txt")), *settings, *PROBES
    )
    return directory / "line.midad"


def read_line(model, directory, text, competitors=(), *settings):
    path = save_image(directory / "line.png", make_levels(text, competitors))
    return read_rows(model, path, *PROBES, *(f"--set={setting}" for setting in settings))[0]


def read_pages(model, directory, *arguments):
    source = write_pipeline(directory / "pages.json", "probe.split_rows", str(model), input="page")
    return [text.splitlines() for text in read_texts(source, *arguments, *PROBES)]


def test_a_line_takes_the_language_of_its_page_in_any_batch(model, tmp_path):
    ambiguous = make_levels("mat", [(1, "o", 0)])
    pages = [
        write_page(tmp_path / "in/a.png", "the cat is on the other dog", ambiguous),
        write_page(tmp_path / "in/b.png", "le chien est avec les autres", ambiguous),
        write_page(
            tmp_path / "in/c.png",
            *["the dog is with the cat"] * 3,
            make_levels("les chiens avec le mat", [(20, "o", 0)]),
        ),
    ]
    expected = ["mat", "mot", "les chiens avec le mot"]
    for threads in [1, 4]:
        assert [lines[-1] for lines in read_pages(model, tmp_path, *pages, f"--threads={threads}")] == expected
    assert [read_pages(model, tmp_path, page)[0][-1] for page in pages] == expected


def test_language_setting_selects_the_model(model, tmp_path):
    for language, expected in [("en", "mat"), ("FR", "mot")]:
        assert read_line(model, tmp_path, "mat", [(1, "o", 0)], f"language={language}")["text"] == expected
    line = tmp_path / "line.png"
    assert "auto, ar, en, fa, fr" in run_midad("run", model, line, *PROBES, "--set=language=de", status=1).stderr
    assert "ISO 639-1" in run_midad("run", model, line, *PROBES, "--set=language=french", status=2).stderr


@pytest.mark.parametrize("decoder", ["language_model", "greedy"])
def test_base_direction_follows_the_line_and_then_the_page(model, tmp_path, decoder):
    mixed, numbers = "PDF فلم", "12 34"
    latin = write_page(tmp_path / "a.png", CORPORA["en"], mixed, numbers, "PDF فلم باتكلا تيبلا")
    arabic = write_page(
        tmp_path / "b.png", "تيبلا يف باتكلا دلولاو تيبلا يف", mixed, numbers, "the cat is on the mat يف"
    )
    first, second = read_pages(model, tmp_path, latin, arabic, f"--set=decoder={decoder}")
    assert first[1:] == ["PDF ملف", "12 34", "البيت الكتاب ملف PDF"]
    assert second[1:] == ["ملف PDF", "34 12", "the cat is on the mat في"]


def test_a_named_script_fixes_the_direction_and_its_letters_are_preferred(model, tmp_path):
    for script, expected, homoglyph in [("latin", "PDF ملف", "l"), ("arabic", "ملف PDF", "ا")]:
        assert read_line(model, tmp_path, "PDF فلم", (), f"script={script}")["text"] == expected
        other = "اl".replace(homoglyph, "")
        assert (
            read_line(model, tmp_path, homoglyph, [(0, other, 1)], f"script={script}", "decoder=greedy")["text"]
            == homoglyph
        )


@pytest.mark.parametrize(
    ("visual", "expected"),
    [
        ("۲٣ تيبلا یف باتکلا", "الكتاب في البيت ٢٣"),
        ("۲٣ تسا زيم ريز رد ردپ باتك", "کتاب پدر در زیر میز است ۲۳"),
        ("٢۴ تيبلا يف باتكلا", "الكتاب في البيت ۲۴"),
        ("the dهg", "the dog"),
        ("تيبلl يف", "في البيت"),
    ],
)
def test_homoglyphs_follow_the_language_and_the_word(model, tmp_path, visual, expected):
    competitors = [(visual.index("ی"), "ي", -6)] if "ی" in visual else []
    row = read_line(model, tmp_path, visual, competitors + [(i, "o", -6) for i, x in enumerate(visual) if x == "ه"])
    assert row["text"] == expected


def test_digits_keep_their_script_unless_ascii_is_set(model, tmp_path):
    assert read_line(model, tmp_path, "٢٣ تيبلا")["text"] == "البيت ٢٣"
    row = read_line(model, tmp_path, "٢٣ تيبلا", (), "digits=ascii")
    assert [row["text"], *(word["text"] for word in row["lines"][0]["words"])] == ["البيت 23", "البيت", "23"]


def test_a_lexicon_matches_digits_and_letters_in_either_form(model, tmp_path):
    (tmp_path / "entries.txt").write_text("كتاب 23\nكتاب 32\nباب 23\n")
    row = read_line(model, tmp_path, "۲۳ باتک", (), f"lexicon={tmp_path}/entries.txt")
    assert row["text"] == "كتاب 23"
    assert row["confidence"] > 0.9


@pytest.mark.parametrize(
    ("text", "competitor", "logit_margin", "expected"),
    [
        ("the cet", "a", -2, "the cat"),
        ("the Cet", "a", -2, "the Cet"),
        ("the d0g", "o", -0.1, "the d0g"),
        ("the cet@x", "a", -0.1, "the cet@x"),
        ("the c\ufffdt", "a", -0.1, "the c\ufffdt"),
    ],
)
def test_confident_names_codes_and_digits_are_not_corrected(model, tmp_path, text, competitor, logit_margin, expected):
    assert (
        read_line(model, tmp_path, text, [(5, competitor, logit_margin)], "decoder.weight=2", "language=en")["text"]
        == expected
    )


def test_the_honorific_ligature_is_kept(model, tmp_path):
    (tmp_path / "words.txt").write_text("في\nو\n")
    for settings in [["decoder.weight=2"], [f"lexicon={tmp_path}/words.txt", "lexicon.match=words"]]:
        assert read_line(model, tmp_path, "\ufdfa يف", [(0, "و", -0.5)], *settings)["text"] == "في \ufdfa"


def test_the_language_model_never_changes_the_digits(model, tmp_path):
    generator = np.random.default_rng(1)
    for index in range(60):
        competitors = [(i, generator.choice(list("015 ao")), generator.uniform(-2, 1)) for i in generator.choice(18, 5)]
        save_image(tmp_path / f"{index}.png", make_levels("the cat is 10 mats", competitors))
    greedy, corrected = (
        read_texts(model, tmp_path, *PROBES, f"--set={x}") for x in ["decoder=greedy", "decoder.weight=3"]
    )
    assert greedy != corrected
    assert [list(filter(str.isdigit, text)) for text in corrected] == [list(filter(str.isdigit, x)) for x in greedy]


@pytest.mark.parametrize("setting", ["decoder=language_model", "decoder=greedy", "entries", "words"])
def test_unknown_character_gives_its_word_zero_confidence(model, tmp_path, setting):
    (tmp_path / "entries.txt").write_text("the cat\n")
    settings = [setting] if "=" in setting else [f"lexicon={tmp_path}/entries.txt", f"lexicon.match={setting}"]
    row = read_line(model, tmp_path, "the c\ufffdt", [(5, "a", -0.5)], *settings)
    words = row["lines"][0]["words"]
    assert (row["confidence"], words[1]["confidence"]) == (0, 0)
    assert setting == "entries" or words[0]["confidence"] > 0.9


def test_word_confidence_includes_the_language_model(model, tmp_path):
    def get_confidence(text, competitor):
        return read_line(model, tmp_path, text, [(5, competitor, -0.5)], "decoder.weight=0.5")["lines"][0]["words"][1][
            "confidence"
        ]

    assert get_confidence("the cat", "e") > 0.95
    assert get_confidence("the cut", "e") == pytest.approx(1 / (1 + math.exp(-0.5)), abs=0.1)
    assert get_confidence("the cat", "\ufffd") < 0.65


def test_a_page_has_the_mean_confidence_of_its_words(model, tmp_path):
    page = write_page(tmp_path / "a.png", make_levels("the cat is 10", [(12, "6", 0)]), "the dog")
    source = write_pipeline(tmp_path / "pages.json", "probe.split_rows", str(model), input="page")
    assert read_rows(source, page, *PROBES)[0]["confidence"] == pytest.approx(5.5 / 6, abs=0.01)


def test_low_confidence_punctuation_is_dropped_and_unknown_characters_are_kept(model, tmp_path):
    dots = make_levels(":.:.:.:", [(0, "/", -0.2)])
    short_word = make_levels("73", [(0, "1", -0.1), (1, "8", -0.1)])
    pages = [write_page(tmp_path / "a.png", dots), write_page(tmp_path / "b.png", dots, "...", short_word, "\ufffda")]
    source = write_pipeline(tmp_path / "pages.json", "probe.split_rows", str(model), "drop_noise", input="page")
    assert read_texts(source, *pages, *PROBES) == ["", "...\n\ufffda"]


def test_word_confidence_is_fitted_to_validation(tmp_path):
    """The network gives every word 0.88. Its accuracy is 100% on the in-vocabulary word, and 20% on the other."""
    (tmp_path / "corpus.en.txt").write_text(f"{CORPORA['en']}\n" * 20)
    for index in range(300):
        word = "cat" if index % 2 else "zqv"
        label = f"the {word if word == 'cat' or index % 10 == 0 else 'zqx'}"
        save_image(tmp_path / f"val/{index:03}.png", make_levels(f"the {word}", [(6, "k", -2)]), label)
    data = [tmp_path / "corpus.en.txt", "--val", tmp_path / "val", "--set=decoder.min_documents=1"]
    run_midad("train", write_decoder_pipeline(tmp_path / "p.json"), *data, "-o", tmp_path / "m", *PROBES)
    unlikely, likely = read_rows(tmp_path / "m", tmp_path / "val/000.png", tmp_path / "val/001.png", *PROBES)
    assert unlikely["lines"][0]["words"][1]["confidence"] == pytest.approx(0.2, abs=0.1)
    assert likely["lines"][0]["words"][1]["confidence"] > 0.9


def test_labels_and_new_text_are_interpolated_with_the_languages(model, tmp_path):
    for index in range(3):
        save_image(tmp_path / f"labels/{index}.png", make_levels("the"), "the zebra")
    (tmp_path / "more.fr.txt").write_text("le zebre\n" * 9)
    run_midad("train", model, tmp_path / "labels", "-o", tmp_path / "labels.midad", *PROBES)
    run_midad(
        "train", model, tmp_path / "more.fr.txt", "--set=decoder.min_documents=1", "-o", tmp_path / "fr.midad", *PROBES
    )
    for source, language, expected in [("labels", "en", "zebra"), ("fr", "fr", "zebre"), ("fr", "en", "zebrk")]:
        settings = [f"language={language}", "decoder.weight=1"]
        tuned = tmp_path / f"{source}.midad"
        competitor = "a" if source == "labels" else "e"
        logit_margin = -0.5 if expected != "zebrk" else -3.5
        assert read_line(tuned, tmp_path, "zebrk", [(4, competitor, logit_margin)], *settings)["text"] == expected
        assert read_line(tuned, tmp_path, "the cet", [(5, "a", -0.5)], "language=en")["text"] == "the cat"


def test_packed_and_unpacked_ngrams_give_the_same_scores(tmp_path):
    """A language's model is queried in its 8-bit form; the same text without a language code is not."""
    line = save_image(
        tmp_path / "a.png", make_levels("the cat is", [(1, "o", 0), (5, "o", 1), (6, "k", -1), (9, "t", 0)])
    )
    probabilities = []
    for name in ["corpus.en.txt", "corpus.txt"]:
        (tmp_path / name).write_text(" ".join([*CORPORA.values(), "toe cot cak cok it"]))
        settings = ["--set=decoder.min_documents=1", "--set=decoder.candidates=6", "--set=decoder.weight=0.3"]
        run_midad(
            "train",
            write_decoder_pipeline(tmp_path / "p.json"),
            tmp_path / name,
            *settings,
            "-o",
            tmp_path / f"{name}.midad",
            *PROBES,
        )
        probabilities.append(
            {x["text"]: x["score"] for x in read_rows(tmp_path / f"{name}.midad", line, *PROBES)[0]["candidates"]}
        )
    assert len(probabilities[0]) == 6
    assert probabilities[0] == pytest.approx(probabilities[1], rel=0.05)


def test_a_word_outside_the_vocabulary_is_penalised(tmp_path):
    """With unigrams, "dog" and "dag" are equally probable, since the text has "a" as often as "o"."""
    (tmp_path / "corpus.en.txt").write_text("Dog cat")
    settings = ["--set=decoder.min_documents=1", "--set=decoder.order=1", "-o", tmp_path / "m"]
    run_midad("train", write_decoder_pipeline(tmp_path / "p.json"), tmp_path / "corpus.en.txt", *settings, *PROBES)
    row = read_line(tmp_path / "m", tmp_path, "dag", [(1, "o", 0)], "decoder.weight=1", "decoder.candidates=2")
    assert {x["text"]: x["score"] for x in row["candidates"]} == pytest.approx({"dog": 0.953, "dag": 0.047}, abs=0.01)


def rewrite_model(source, destination, modify):
    """`modify` receives the stages and the tensors."""
    with safe_open(source, "numpy") as file:
        fields = file.metadata()
    stages, tensors = json.loads(fields["stages"]), load_file(source)
    modify(stages, tensors)
    save_file(tensors, destination, fields | {"stages": json.dumps(stages)})
    return destination


def test_corrupt_ngram_offsets_do_not_change_a_confident_text(model, tmp_path):
    def corrupt_tensors(_, tensors):
        for name in tensors:
            if name.endswith(("block_offsets", "children")):
                tensors[name] = (
                    np.random.default_rng(1).integers(-(2**31), 2**31, tensors[name].shape).astype(tensors[name].dtype)
                )

    assert (
        read_line(rewrite_model(model, tmp_path / "m", corrupt_tensors), tmp_path, "the cat", [(5, "o", -3)])["text"]
        == "the cat"
    )


def test_language_model_of_version_0_2_decodes_without_constraints(tmp_path):
    """It also corrects digits, and its confidence is the network's probability."""

    def downgrade(stages, _):
        del stages["decoding/decoder"]["state"]["confidence"], stages["decoding/decoder"]["state"]["unify_variants"]
        del stages["decoding/decoder"]["with"]["min_documents"]

    (tmp_path / "corpus.txt").write_text(f"{CORPORA['en']}\n" * 20)
    settings = ["--set=decoder.min_documents=1", "-o", tmp_path / "new"]
    run_midad("train", write_decoder_pipeline(tmp_path / "p.json"), tmp_path / "corpus.txt", *settings, *PROBES)
    row = read_line(rewrite_model(tmp_path / "new", tmp_path / "old", downgrade), tmp_path, "d0g", [(1, "o", -0.5)])
    assert (row["text"], row["confidence"]) == ("dog", pytest.approx(1 / (1 + math.exp(0.5)), abs=0.01))


def train_on_documents(directory, documents, *settings):
    directory.mkdir()
    for index, document in enumerate(documents):
        (directory / f"{index}.txt").write_text(document)
    files = sorted(directory.glob("*.txt"))
    # A file that is named three times is still one document.
    data = [*files, files[0], directory / ".." / directory.name / files[0].name]
    run_midad("train", write_decoder_pipeline(directory / "p.json"), *data, *settings, "-o", directory / "m", *PROBES)
    state = read_metadata(directory / "m")["stages"]["decoding/decoder"]["state"]
    return state["ngrams"] | {"words": state["words"]}


def list_ngrams(state):
    ngrams = [""]
    for index, count in enumerate(state["children"].astype(int)):
        ngrams += [ngrams[index] + chr(state["letters"][int(x)]) for x in state["symbols"][len(ngrams) :][:count]]
    return set(ngrams)


def test_a_string_of_two_documents_cannot_be_recovered(tmp_path):
    common = "dear sir please call our office\nmartin lives in paris\nlouise marie called\n"
    secrets = ["please call zorglub quixote 5551234", "please call louise martin in our office"]
    documents = [common + f"{secrets[0]}\n" * 50 + secrets[1]] * 2 + [common] * 2

    def contains_all_ngrams(ngrams, text):
        return all(text[start : start + 7] in ngrams for start in range(len(text) - 6))

    assert contains_all_ngrams(
        list_ngrams(train_on_documents(tmp_path / "public", documents, "--set=decoder.min_documents=1")),
        "call zorglub quixote",
    )
    ngrams = list_ngrams(train_on_documents(tmp_path / "private", documents))
    assert contains_all_ngrams(ngrams, "dear sir please call our office")
    assert all(any(ngram in f" {line} " for line in common.splitlines()) for ngram in ngrams)


def test_probabilities_and_backoff_weights_do_not_depend_on_a_rare_string(tmp_path):
    """Every n-gram of either name is frequent, so pruning n-grams alone would leave the name in their counts."""
    common = "signed by\nmarianne\nannette\nrosalie\nsaline\n"
    first, second = (
        train_on_documents(tmp_path / name, [common + f"signed by {name}\n" * 30, common, common])
        for name in ["mariannette", "rosaline"]
    )
    assert all(np.array_equal(first[key], second[key]) for key in first)


def test_too_few_documents_error_names_min_documents(tmp_path):
    (tmp_path / "a.txt").write_text("the cat\n")
    result = run_midad(
        "train",
        write_decoder_pipeline(tmp_path / "p.json"),
        tmp_path / "a.txt",
        "-o",
        tmp_path / "m",
        *PROBES,
        status=2,
    )
    assert "min_documents=1" in result.stderr
