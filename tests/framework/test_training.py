import re
import shutil

import numpy as np
import pytest

from support.images import render_text, save_image
from support.models import edit_metadata
from support.product import PROBES, make_stage, read_metadata, read_rows, read_texts, run_midad, write_pipeline


def collect_samples(tmp_path, data, *options, earlier_stages=()):
    source = write_pipeline(tmp_path / "p.json", *earlier_stages, "probe.collect")
    run_midad("train", source, data, "-o", tmp_path / "m", *PROBES, *options)
    return read_metadata(tmp_path / "m")["stages"]["probe.collect"]["state"]


def test_a_seeded_tenth_is_held_out(tmp_path):
    labels = [f"line {i}" for i in range(50)]
    for i, label in enumerate(labels):
        save_image(tmp_path / f"data/{i}.png", [[1]], label)
    first, repeated, other = (collect_samples(tmp_path, tmp_path / "data", "--seed", seed) for seed in [1, 1, 2])
    assert len(first["validation_labels"]) == 5
    assert sorted(first["labels"] + first["validation_labels"]) == sorted(labels)
    assert first["labels"] == repeated["labels"] != other["labels"]
    explicit = collect_samples(tmp_path, tmp_path / "data", "--val", tmp_path / "data/0.png", tmp_path / "data/1.png")
    assert (len(explicit["labels"]), len(explicit["validation_labels"])) == (50, 2)


def test_every_class_keeps_a_training_sample(tmp_path):
    for i in range(100):
        save_image(tmp_path / f"data/{i if i < 40 else 'common'}/{i}.png", [[1]])
    assert collect_samples(tmp_path, tmp_path / "data")["validation_labels"] == ["common"] * 10


AUGMENTERS = "rotation shear stretch perspective elastic stroke_width brightness_contrast gaussian_noise salt_and_pepper gaussian_blur motion_blur"  # noqa: E501


@pytest.mark.parametrize("augmenter", AUGMENTERS.split())
def test_an_augmenter_is_seeded_and_differs_between_epochs(tmp_path, augmenter):
    original = render_text("Midad")
    image = save_image(tmp_path / "a.png", original, "Midad")
    settings = {"length": 12} if augmenter == "motion_blur" else {}
    earlier_stages = [make_stage(augmenter, probability=1, **settings), "probe.pass"]
    unaugmented, first, first_repeated, second = collect_samples(tmp_path, image, earlier_stages=earlier_stages)[
        "epochs"
    ]
    assert np.array_equal(unaugmented, np.ravel(original))
    assert np.array_equal(first, first_repeated)
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, unaugmented)
    assert len(first) % original.height == 0
    assert 0.3 < (np.median(first) - first).clip(0).sum() / (255 - unaugmented).sum() < 3


def test_the_model_depends_on_neither_threads_nor_cache(tmp_path, towns):
    for name, classifier in [("words", "mlp"), ("words", "hmm"), ("rema", "fuzzy_art"), ("rema", "fuzzy_artmap")]:
        models = []
        for options in [("--threads", 1), ("--threads", 3, "--cache", "20kB")]:
            epochs = ["--set=classifier.epochs=5"] if classifier == "mlp" else []
            run_midad(
                "train",
                name,
                towns / "train",
                "-o",
                tmp_path / "m",
                f"--set=classifier={classifier}",
                "--overwrite",
                *epochs,
                *options,
            )
            models.append((tmp_path / "m").read_bytes())
        assert models[0] == models[1], classifier


def test_fine_tuning_inherits_settings_but_not_the_number_of_epochs(tmp_path, towns):
    settings = ["--set=classifier=mlp", "--set=classifier.epochs=2", "--set=classifier.batch_size=7"]
    run_midad("train", "words", towns / "train", "-o", tmp_path / "first", *settings)
    run_midad("train", tmp_path / "first", towns / "test", "-o", tmp_path / "tuned")
    inherited = read_metadata(tmp_path / "tuned")["stages"]["classifier"]["with"]
    assert (inherited["epochs"], inherited["batch_size"]) == (0, 7)


def test_fine_tuning_does_not_change_a_frozen_model(tmp_path, towns):
    run_midad("train", "words", towns / "train/Sfax", towns / "train/Tunis", "-o", tmp_path / "base.midad")
    voters = [{"id": "fixed", "use": "base.midad", "frozen": True}, {"id": "free", "use": "base.midad", "in": "scan"}]
    source = write_pipeline(tmp_path / "p.json", *voters, {"use": "vote", "in": ["fixed", "free"]})
    run_midad("train", source, towns / "train/Gabes", "-o", tmp_path / "m")
    stages = read_metadata(tmp_path / "m")["stages"]
    assert [len(stages[f"{voter}/classifier"]["state"]["classes"]) for voter in ["fixed", "free"]] == [2, 3]


def test_data_without_labels_is_refused(tmp_path):
    image = save_image(tmp_path / "data/a.png", render_text("a"), "")
    assert "no labelled sample" in run_midad("train", "crnn", image, "-o", tmp_path / "m", status=2).stderr
    assert not list(tmp_path.glob("m*"))


def test_one_directory_name_is_not_accepted_as_every_transcription(tmp_path):
    for index in range(2):
        save_image(tmp_path / f"lines/{index}.png", render_text("ab"))
    error = run_midad("train", "crnn", tmp_path / "lines", "--set=epochs=1", "-o", tmp_path / "m", status=2).stderr
    assert 'every label is the directory name "lines"' in error
    save_image(tmp_path / "labelled/0.png", render_text("ab"), "ab")
    error = run_midad("train", "crnn", tmp_path, "--set=epochs=1", "-o", tmp_path / "m", status=2).stderr
    assert 'every label is the directory name "lines"' in error


def test_a_mistyped_path_stops_the_command_before_any_work(tmp_path, towns):
    missing = tmp_path / "missing"
    for arguments in [(towns / "train", missing), (towns / "train", "--val", missing)]:
        log = run_midad("train", "words", *arguments, "-o", tmp_path / "m", status=2).stderr
        assert str(missing) in log
        assert "Training on" not in log


def test_a_model_names_no_path_of_its_training(tmp_path, towns):
    private = tmp_path / "patients"
    shutil.copytree(towns / "test", private / "oncology")
    base, teacher = private / "base.midad", private / "supervisor.midad"
    run_midad("train", "words", private / "oncology", "-o", base)
    shutil.copy(base, teacher)
    edit_metadata(
        base, history=[{"pipeline": "words", "data": ["patients/oncology"], "teacher": "patients/supervisor"}]
    )
    run_midad("train", base, private / "oncology", "--teacher", teacher, "-o", tmp_path / "tuned")
    outer = write_pipeline(tmp_path / "outer.json", "$reader", vars={"reader": "none"})
    run_midad("train", outer, private / "oncology", f"--set=reader={base}", "-o", tmp_path / "included")
    for model in ["tuned", "included"]:
        assert not re.search(b"patients|oncology|supervisor", (tmp_path / model).read_bytes())
    assert read_texts(tmp_path / "included", towns / "test/Sfax", f"--set=reader={base}") == ["Sfax"] * 8


def test_training_replaces_only_a_model_of_the_same_job(tmp_path, towns):
    model, data = tmp_path / "m", towns / "test"
    run_midad("train", "words", data, "-o", model)
    run_midad("train", "words", data, "-o", model, "--seed=2")
    edit_metadata(model, history=[{"pipeline": "words", "data": [f"{towns.name}/test"]}])  # As release 0.2.0 wrote it.
    run_midad("train", "words", data, "-o", model)
    original = model.read_bytes()
    for arguments in [("words", towns / "train"), ("rema", data)]:
        assert "--overwrite" in run_midad("train", *arguments, "-o", model, status=2).stderr
    (tmp_path / "link").symlink_to(model)
    including = write_pipeline(tmp_path / "p.json", "m")
    for arguments in [(model, data), (including, data), ("words", data, "--teacher", model)]:
        run_midad("train", *arguments, "-o", tmp_path / "link", "--overwrite", status=2)
    assert model.read_bytes() == original
    run_midad("train", "rema", data, "-o", model, "--overwrite")
    assert read_metadata(model)["history"][0]["pipeline"] == "rema"


def test_validation_data_alone_adds_a_calibration_to_a_model_that_has_none(tmp_path, towns):
    """The line models of release 0.1.0 end in their decoder."""
    run_midad(
        "train",
        write_pipeline(tmp_path / "p.json", "binarize", "zoning", "knn"),
        towns / "train",
        "-o",
        tmp_path / "old",
    )
    run_midad("train", tmp_path / "old", "--val", towns / "test", "-o", tmp_path / "new", "--profile")
    before, after = (read_rows(tmp_path / name, towns / "test") for name in ["old", "new"])
    assert [row["text"] for row in before] == [row["text"] for row in after]
    assert [row["confidence"] for row in before] != [row["confidence"] for row in after]
