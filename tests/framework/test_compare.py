"""`midad compare`."""

import csv
import io
import json

import pytest

from support.images import save_image
from support.product import PROBES, compute_scores, make_stage, run_midad, write_pipeline


def compare(*arguments):
    return [json.loads(line) for line in run_midad("compare", *arguments, *PROBES, "--json").stdout.splitlines()]


@pytest.fixture
def writers(tmp_path, monkeypatch):
    """Six writers with the labels "a" and "b". The level of an image identifies its writer."""
    monkeypatch.chdir(tmp_path)
    for writer in range(6):
        for index, label in enumerate("aaab"):
            save_image(tmp_path / f"data/w{writer}_{index}.png", [[10 * (writer + 1) + (label == "b")]], label)
    write_pipeline(tmp_path / "say.json", make_stage("probe.say", text="$text"), vars={"text": ""})


def test_each_cell_equals_a_separate_training(tmp_path, towns):
    grid = ["--grid=features=zoning,hu_moments", "--grid=classifier=knn,fuzzy_artmap"]
    cells = compare("rema", towns / "train", "--test", towns / "test", *grid)
    assert [list(cell["settings"].values()) for cell in cells] == [
        [features, classifier] for features in ["zoning", "hu_moments"] for classifier in ["knn", "fuzzy_artmap"]
    ]
    for cell in cells:
        settings = [f"--set={key}={value}" for key, value in cell["settings"].items()]
        run_midad("train", "rema", towns / "train", *settings, "-o", tmp_path / "m")
        expected = compute_scores(tmp_path / "m", towns / "test")
        assert [cell[key] for key in ["items", "right", "cer"]] == [expected[key] for key in ["items", "right", "cer"]]
        assert cell["model_bytes"] == pytest.approx((tmp_path / "m").stat().st_size, rel=0.01)


def test_a_writer_is_never_in_the_training_set_of_its_own_fold(tmp_path, writers):
    source = write_pipeline(tmp_path / "p.json", "probe.memorize")
    (by_writer,) = compare(source, "data", "--folds=3")
    (by_index,) = compare(source, "data", "--folds=4", "--group=_([0-9])")
    assert (by_writer["items"], by_writer["right"], by_index["right"]) == (24, 0, 75)


def test_a_shared_stage_is_computed_once_for_each_image(tmp_path, writers):
    source = write_pipeline(
        tmp_path / "p.json", make_stage("probe.trace", file="calls"), "$next", "probe.memorize", vars={"next": ""}
    )
    compare(source, "data", "--folds=3", "--grid=next=probe.pass,probe.brighten")
    timing_call_count = 2 * 24
    assert (tmp_path / "calls").stat().st_size == 24 + timing_call_count


def test_the_paired_test_and_the_outputs(tmp_path, writers):
    arguments = ["say.json", "data", "--grid=text=b,a,=1+1"]
    worse, best, _ = compare(*arguments)
    assert (best["best"], best["cer"], worse["cer"], "p_value" in best) == (True, 25, 75, False)
    # All six writers favour the best: 2 of 64 sign patterns, times 2 for Holm's correction.
    assert worse["p_value"] == pytest.approx(2 * 2 / 64, abs=0.01)
    rows = list(csv.DictReader(io.StringIO(run_midad("compare", *arguments, *PROBES, "--format=csv").stdout)))
    assert [(row["text"], row["cer"], row["best"]) for row in rows[1:]] == [
        ("a", "25", "true"),
        ("'=1+1", "400", "false"),
    ]
    assert [float(rows[1]["cer_low"]), float(rows[1]["cer_high"])] == best["cer_interval"]
    table = run_midad("compare", *arguments, "--grid=probe.say.file=<b>", *PROBES, "--report=r.html").stdout
    assert [line.split()[0] for line in table.splitlines()] == ["text", "b", "a", "=1+1"]
    report = (tmp_path / "r.html").read_text()
    assert report.count("<circle") >= 3 and "&#60;b&#62;" in report and "file=<b>" not in report


def test_invalid_combinations_are_skipped_and_invalid_values_refused(towns):
    common = ["rema", towns / "test", "--folds=2"]
    cells = compare(*common, "--grid=features:scaling=zoning:scale,frames:none", "--grid=classifier=knn,frame_hmm")
    assert [cell["pipeline"] for cell in cells] == [
        "features=zoning scaling=scale classifier=knn",
        "features=frames scaling=none classifier=frame_hmm",
    ]
    for option, expected in [
        ("--grid=classifier=knn,kmn", 'did you mean "knn"'),
        ("--grid=classifier", "expected KEY=A,B,C"),
        ("--group=png", "1 group(s), but 2 are needed"),
        ("--group=absent", "does not match"),
    ]:
        assert expected in run_midad("compare", *common, option, status=2).stderr
