"""Models that older and newer versions of a stage wrote. probe.versioned has version 3."""

import json

import pytest

from support.images import save_image
from support.models import edit_metadata
from support.product import PROBES, make_stage, read_metadata, read_texts, run_midad, write_pipeline

OLD_PARAMETER_NAMES = {1: "head", 2: "start"}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """The stage is in the root pipeline, in an include, and in a branch that the result does not use."""
    monkeypatch.chdir(tmp_path)
    for index in range(2):
        save_image(tmp_path / f"data/{index}.png", [[1]], "label")
    write_pipeline(tmp_path / "part.json", make_stage("probe.versioned", prefix="$word"), vars={"word": "part "})
    write_pipeline(
        tmp_path / "p.json",
        {"id": "unused", **make_stage("probe.versioned", prefix="unused ")},
        {"id": "root", "in": "scan", **make_stage("probe.versioned", prefix="root ")},
    )
    write_pipeline(tmp_path / "outer.json", "part.json")


def downgrade_model(path, version):
    text = json.dumps(read_metadata(path)).replace('"prefix"', f'"{OLD_PARAMETER_NAMES[version]}"')
    if version == 1:
        text = text.replace('"total": 20', '"tens": 2')
    edit_metadata(path, **json.loads(text) | {"stage_versions": {"probe.versioned": 2} if version == 2 else None})


def train_model(pipeline, output, *options, **run_options):
    return run_midad("train", pipeline, "data", "-o", output, *PROBES, *options, **run_options)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("pipeline", "prefix"), [("p.json", "root "), ("outer.json", "part ")])
def test_an_old_model_runs_and_is_saved_in_the_current_version(tmp_path, pipeline, prefix, version):
    train_model(pipeline, "old.midad")
    assert read_metadata("old.midad")["stage_versions"] == {"probe.versioned": 3}
    downgrade_model("old.midad", version)
    assert read_texts("old.midad", "data/0.png", *PROBES) == [f"{prefix}20"]
    assert read_texts("old.midad", "data/0.png", *PROBES, "--set=probe.versioned.prefix=x") == ["x20"]
    for source in ["old.midad", write_pipeline(tmp_path / "including.json", "old.midad")]:
        train_model(source, "new.midad", "--overwrite")
        assert read_texts("new.midad", "data/0.png", *PROBES) == [f"{prefix}40"]
        assert f'"{OLD_PARAMETER_NAMES[version]}"' not in json.dumps(read_metadata("new.midad"))


def test_a_variable_still_reaches_a_renamed_parameter():
    train_model("outer.json", "old.midad")
    downgrade_model("old.midad", 1)
    assert read_texts("old.midad", "data/0.png", *PROBES, "--set=word=set ") == ["set 20"]


def test_an_old_checkpoint_is_resumed():
    train_model("p.json", "m", status=2, environment={"PROBE_FAILS_AFTER_CHECKPOINT": "1"})
    downgrade_model("m.checkpoint", 1)
    edit_metadata("m.checkpoint", checkpoint=read_metadata("m.checkpoint")["checkpoint"] | {"state": {"tens": 7}})
    train_model("p.json", "m", "--resume")
    assert read_texts("m", "data/0.png", *PROBES) == ["root 70"]


def test_a_newer_version_and_a_failed_migration_are_refused():
    train_model("p.json", "m")
    edit_metadata("m", stage_versions={"probe.versioned": 4})
    error = run_midad("check", "m", *PROBES, status=2).stderr
    assert 'version 4 of the stage "probe.versioned"' in error and "has version 3: update" in error
    edit_metadata("m", stage_versions=None)
    assert 'cannot migrate "probe.versioned" from version 1' in run_midad("check", "m", *PROBES, status=2).stderr
