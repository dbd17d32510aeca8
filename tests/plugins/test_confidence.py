"""Confidences of words and lexicon entries, against their closed forms."""

import json
import math

import pytest

from support.frames import make_frame_levels
from support.images import save_image
from support.product import PROBES, make_stage, read_rows, run_midad, write_pipeline

SCORES = {"id": "scores", **make_stage("probe.scores", alphabet=list("abc"))}


def compute_sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


def test_a_word_has_the_probability_of_its_own_characters(tmp_path):
    levels = make_frame_levels("ab ba", "abc ", [(0, "c", -1), (1, "c", -2), (4, "c", -3)])
    pipeline = write_pipeline(tmp_path / "p.json", make_stage("probe.scores", alphabet=list("abc ")), "greedy")
    (row,) = read_rows(pipeline, save_image(tmp_path / "a.png", levels), *PROBES)
    expected = [compute_sigmoid(1) * compute_sigmoid(2), compute_sigmoid(3)]
    assert [word["confidence"] for word in row["lines"][0]["words"]] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("penalty", [0, 2, 8])
def test_an_entry_competes_with_the_penalised_best_text_outside_the_lexicon(tmp_path, penalty):
    # "ac" is 2 logits ahead of the entry. The lexicon halves log-odds.
    image = save_image(tmp_path / "a.png", make_frame_levels("ab", "abc", [(1, "c", 2)]))
    (tmp_path / "entries.txt").write_text("ab\n")
    lexicon = {"in": ["scores", "greedy"], **make_stage("lexicon", file="entries.txt", stranger=penalty)}
    (row,) = read_rows(write_pipeline(tmp_path / "p.json", SCORES, "greedy", lexicon), image, *PROBES)
    assert (row["text"], row["confidence"]) == ("ab", pytest.approx(compute_sigmoid((penalty - 2) / 2), abs=1e-3))


def test_a_repeated_entry_counts_once(tmp_path):
    image = save_image(tmp_path / "a.png", make_frame_levels("ab", "abc"))
    (tmp_path / "entries.txt").write_text("ab\nacx\nab\nacx\n")
    lexicon = {"in": ["scores", "greedy"], **make_stage("lexicon", file="entries.txt")}
    pipeline = write_pipeline(tmp_path / "p.json", SCORES, "greedy", lexicon)
    process = run_midad("run", pipeline, image, *PROBES, "--format=jsonl")
    assert json.loads(process.stdout)["confidence"] > 0.9
    # The warning lists each entry that has a character outside the alphabet.
    assert process.stderr.count("acx") == 1
