import json
import subprocess
import sys

import numpy as np
from PIL import Image

from support.images import render_text, save_image
from support.product import PROBES, compute_scores, make_stage, run_midad, write_pipeline


def test_rates_equal_those_computed_by_hand(tmp_path):
    for name, (value, label) in {"a": (12, "12"), "b": (12, "1 3"), "c": (0, "7"), "d": (13, "13")}.items():
        save_image(tmp_path / f"data/{name}.png", [[value]], label)
    save_image(tmp_path / "data/unlabelled.png", [[1]])
    result = compute_scores(write_pipeline(tmp_path / "p.json", "probe.level"), tmp_path / "data", *PROBES, status=1)
    expected = {
        "items": 4,
        "failed": 1,
        "unlabelled": 1,
        "cer": 62.5,
        "wer": 80,
        "right": 25,
        "rejected": 25,
        "wrong": 50,
    }
    assert {key: result[key] for key in expected} == expected


def test_folding_ignores_conventions(tmp_path):
    image = save_image(tmp_path / "a.png", [[1]], "\u0628\u064e\u0640\u062a ١٢ l’e\u0301té x²")
    source = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text="بت 12 l'été x2"))
    assert compute_scores(source, image, *PROBES, "--fold")["cer"] == 0
    assert compute_scores(source, image, *PROBES)["cer"] == 37.5


def test_letters_outside_the_alphabet_are_listed(tmp_path):
    image = save_image(tmp_path / "a.png", render_text("Paris"), "Paris жж")
    assert compute_scores("latin-line", image)["outside_alphabet"] == {"ж": 2}


def test_several_pipelines_are_scored_on_the_same_data(tmp_path):
    image = save_image(tmp_path / "a.png", [[1]], "yes")
    yes, no = (write_pipeline(tmp_path / f"{word}.json", make_stage("probe.say", text=word)) for word in ["yes", "no"])
    lines = run_midad("eval", yes, image, "--vs", no, "--json", *PROBES).stdout.splitlines()
    assert [json.loads(line)["right"] for line in lines] == [100, 0]


def test_eval_agrees_with_the_independent_scorer(tmp_path, shared):
    random = np.random.default_rng(1)
    characters = list("ab é’'“\"ﬁ²٣۳3بتـ\u064e\u0670\u0301\u200f\u200c\u00a0ﻻﹰ")
    for i in range(150):
        save_image(tmp_path / f"data/{i}.png", [[1]], "".join(random.choice(characters, random.integers(0, 12))))
    source = write_pipeline(tmp_path / "p.json", make_stage("probe.say", text="a’ بت3"))
    for model, data in [(source, tmp_path / "data"), ("latin-line", shared / "data/arabic-print/val")]:
        rows = run_midad("run", model, data, *PROBES, "--format", "jsonl").stdout
        expected = json.loads(
            subprocess.check_output([sys.executable, shared / "tools/score.py", data], input=rows, text=True)
        )
        actual = compute_scores(model, data, *PROBES, "--fold")
        for key in ["items", "cer", "wer", "right", "rejected", "wrong"]:
            assert actual[key] == expected[key], key


def test_intervals_classes_and_distinct_names(tmp_path, towns):
    run_midad("train", "words", towns / "train", "-o", tmp_path / "m")
    for index, (directory, label) in enumerate([("Sfax", "Sfax")] * 3 + [("Sfax", "Tunis"), ("Tunis", "Tunis")]):
        save_image(
            tmp_path / f"data/{label}/{index}.png", Image.open(sorted((towns / "train" / directory).iterdir())[index])
        )
    arguments = ["m", "data", "--set=doubt_percent=0", "--vs=m", "--vs=m"]
    summaries = [json.loads(line) for line in run_midad("eval", *arguments, "--json", cwd=tmp_path).stdout.splitlines()]
    assert [summary["pipeline"] for summary in summaries] == ["m doubt_percent=0", "m", "m (2)"]
    assert [(entry["label"], entry["items"], entry["right"]) for entry in summaries[0]["classes"]] == [
        ("Sfax", 3, 100),
        ("Tunis", 2, 50),
    ]
    low, high = summaries[0]["right_interval"]
    assert low <= 37.55 and summaries[0]["right"] == 80 and high >= 96.38  # Wilson's interval for 4 of 5.
    table = run_midad("eval", *arguments, cwd=tmp_path).stdout
    assert f"right {low:.2f} to {high:.2f}" in table and "Lowest class rates of m: Tunis (50.00% of 2)." in table
