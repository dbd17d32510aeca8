"""The installed product, and the tools of plugin authors."""

import os
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from support.product import BUILD, PROBES, PROGRAM, ROOT, compute_error_rate, compute_scores, run_command, run_midad


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    directory = tmp_path_factory.mktemp("installed")
    run_command("cmake", "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved here")


def test_an_installation_reads_a_page_with_only_its_own_files(prefix, tmp_path):
    Image.open(ROOT / "samples/page.png").save(tmp_path / "page.tif")
    environment = os.environ | {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "loaded")}
    environment.pop("LD_LIBRARY_PATH", None)
    text = run_command(prefix / "bin/midad", "run", "latin", "page.tif", cwd=tmp_path, env=environment)
    assert compute_error_rate((ROOT / "samples/page.gt.txt").read_text(), text) < 1
    loader_log = next(tmp_path.glob("loaded.*")).read_text()
    assert f"{prefix}/lib/midad/plugins/neural.so" in loader_log
    for name in ["libstdc++.so.6", "libgcc_s.so.1"]:
        paths = re.findall(rf"calling init: (.*/{re.escape(name)})$", loader_log, re.M)
        assert [Path(path).resolve() for path in paths] == [prefix / "lib/midad/runtime" / name]
    assert str(BUILD) not in loader_log
    assert not [path for path in prefix.rglob("*") if path.is_symlink()]


def test_libraries_in_the_working_directory_are_not_loaded(tmp_path):
    binaries = [PROGRAM, *(BUILD / "lib/midad").rglob("*.so")]
    for name in set(re.findall(r"Shared library: \[(.*)\]", run_command("readelf", "--dynamic", *binaries))):
        (tmp_path / name).write_text("not a library")
    assert run_midad("stages", cwd=tmp_path).stdout == run_midad("stages").stdout


def find_dead_links(pages):
    """Returns the relative links in the Markdown files `pages` whose file or heading does not exist."""
    dead_links = []
    for page in pages:
        prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.S | re.M)
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor and target.is_file() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                dead_links.append(f"{page}: {path}#{anchor}")
    return dead_links


def test_the_manual_has_no_dead_links_in_the_sources_or_when_installed(prefix):
    assert find_dead_links([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("pipelines/*.md")]) == []
    assert find_dead_links(prefix.rglob("*.md")) == []
    installed_page = (prefix / "share/doc/midad/docs/plugins.md").read_text()
    assert "[abi.h](../../../../include/midad/abi.h)" in installed_page
    assert re.sub(r"\]\(.*?\)", "]", installed_page) == re.sub(
        r"\]\(.*?\)", "]", (ROOT / "docs/plugins.md").read_text()
    )


@pytest.mark.parametrize("compiler", [None, "clang++"], ids=["default", "clang"])
def test_a_new_plugin_builds_passes_its_tests_and_replaces_a_shipped_stage(prefix, tmp_path, towns, compiler):
    project = tmp_path / "my-stages"
    run_command(prefix / "bin/midad", "new-plugin", project)
    run_command(
        "cmake", "-GNinja", "-B", "build", *([f"-DCMAKE_CXX_COMPILER={compiler}"] if compiler else []), cwd=project
    )
    run_command("cmake", "--build", "build", cwd=project)
    assert run_command("ctest", "--test-dir", "build", cwd=project).count(" Passed ") == 2
    # Debian 12's libraries provide GLIBCXX_3.4.30, CXXABI_1.3.13 and GCC_12.0.0.
    versions = run_command("readelf", "--version-info", project / "build/my_stages.so")
    for name, newest_version in {"GLIBCXX_3.4.": 30, "CXXABI_1.3.": 13, "GCC_": 12}.items():
        assert max(map(int, re.findall(rf"Name: {name}(\d+)", versions)), default=0) <= newest_version
    plugins = ["--plugin-path", project / "build"]
    run_midad("train", "words", towns / "train", "--set=features=my_stages.row_ink", *plugins, "-o", tmp_path / "m")
    assert compute_scores(tmp_path / "m", towns / "test", *plugins)["right"] > 50
    assert "not an empty" in run_midad("new-plugin", project, status=2).stderr


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ("writes", "writes to its input"),
        ("counts", "another result the second time"),
        ("races", "several threads"),
        ("forgets", "saved and loaded"),
    ],
)
def test_test_plugin_finds_each_fault(fault, expected_message):
    report = run_midad("test-plugin", PROBES[1], f"--set=probe.faulty.fault={fault}", status=1).stdout
    assert expected_message in next(line for line in report.splitlines() if line.startswith("FAILED probe.faulty"))


def test_the_examples_satisfy_the_contract(tmp_path):
    libraries = list((BUILD / "tests/examples").glob("*.so"))
    assert len(libraries) == 3
    for library in libraries:
        assert run_midad("test-plugin", library).stdout.startswith("ok"), library
    copy = shutil.copy(BUILD / "lib/midad/plugins/deskew.so", tmp_path)
    assert "has that name already" in run_midad("test-plugin", copy, status=1).stdout
