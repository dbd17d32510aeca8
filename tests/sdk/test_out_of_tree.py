"""Plugins that are built outside the source tree."""

import os
import shlex
import shutil
import subprocess

import pytest

from support.images import render_text, save_image
from support.product import (
    PROBES,
    ROOT,
    compute_scores,
    make_stage,
    read_metadata,
    read_texts,
    run_midad,
    write_pipeline,
)

CC = shlex.split(os.environ.get("CC", "cc"))
CXX = shlex.split(os.environ.get("CXX", "c++"))


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    """The examples, built against a copy of the SDK outside the source tree."""
    sdk = shutil.copytree(ROOT / "sdk", tmp_path_factory.mktemp("acme") / "sdk")
    build = sdk.parent / "build"
    subprocess.run(["cmake", "-GNinja", "-S", sdk / "examples", "-B", build, f"-Dmidad_DIR={sdk}/cmake"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build


def test_a_third_party_stage_and_classifier_are_fitted_saved_and_loaded(tmp_path, towns, plugins):
    pipeline = write_pipeline(
        tmp_path / "p.json", "binarize", "deskew", "crop", make_stage("acme.row_ink", bands=8), "acme.nearest_mean"
    )
    model, plugin_option = tmp_path / "m", f"--plugin-path={plugins}"
    run_midad("train", pipeline, towns / "train", "-o", model, plugin_option)
    assert compute_scores(model, towns / "test", environment={"MIDAD_PLUGIN_PATH": str(plugins)})["right"] >= 60
    assert 'unknown stage "acme.row_ink"' in run_midad("run", model, towns / "test", status=2, cwd=plugins).stderr

    setting = "--set=classifier=acme.nearest_mean"
    run_midad("train", "words", towns / "train", "-o", model, plugin_option, setting, "--overwrite")
    assert compute_scores(model, towns / "test", plugin_option)["right"] >= 95


def test_plugins_built_without_cmake_may_share_class_names(tmp_path):
    code = (ROOT / "sdk/examples/row_ink.cpp").read_text()
    for vendor in ["one", "two"]:
        compiler = [*CXX, "-std=c++20", "-shared", "-fPIC", "-xc++", "-", f"-I{ROOT}/sdk/include"]
        subprocess.run(
            [*compiler, "-o", tmp_path / f"{vendor}.so"], input=code.replace("acme", vendor), text=True, check=True
        )
    listing = run_midad("stages", "--plugin-path", tmp_path).stdout
    assert "one.row_ink" in listing
    assert "two.row_ink" in listing


def test_a_stage_in_c_runs_alone_and_in_a_shipped_pipeline(tmp_path, plugins):
    pipeline = write_pipeline(tmp_path / "p.json", "acme.invert", "probe.level")
    assert read_texts(pipeline, save_image(tmp_path / "a.png", [[55]]), *PROBES, "--plugin-path", plugins) == ["200"]
    swapped = ["--set=augment=acme.invert", "--set=epochs=1", "--plugin-path", plugins]
    run_midad("train", "crnn", save_image(tmp_path / "b.png", render_text("ab"), "ab"), *swapped, "-o", tmp_path / "m")
    assert read_metadata(tmp_path / "m")["stages"]["network"]["in"] == ["augment"]
    assert len(read_texts(tmp_path / "m", tmp_path / "b.png", "--plugin-path", plugins)) == 1


def test_a_plugin_exports_one_symbol_and_the_manual_shows_its_source(plugins):
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", plugins / "row_ink.so"], text=True)
    assert symbols.split() == ["midad_plugin_entry"]
    source = (ROOT / "sdk/examples/row_ink.cpp").read_text()
    assert len(source.splitlines()) < 25
    assert source in (ROOT / "docs/plugins.md").read_text()


def test_an_unloadable_plugin_is_reported_with_the_cause(tmp_path, plugins):
    (tmp_path / "junk.so").write_text("not a library" * 10)
    code = (ROOT / "sdk/examples/invert.c").read_text().replace("MIDAD_ABI_VERSION", "77")
    compiler = [*CC, "-shared", "-fPIC", "-xc", "-", f"-I{ROOT}/sdk/include", "-o", tmp_path / "future.so"]
    subprocess.run(compiler, input=code, text=True, check=True)
    for name in ["one.so", "two.so"]:
        shutil.copy(plugins / "row_ink.so", tmp_path / name)
    error = run_midad(
        "check", write_pipeline(tmp_path / "p.json", "acme.invert"), "--plugin-path", tmp_path, status=2
    ).stderr
    assert "junk.so: invalid ELF header" in error
    assert "future.so: built for ABI 77" in error
    assert "two.so is ignored" in error
