"""Batching in run_clang_tidy.py neither hides a diagnostic nor adds one."""

import json
import shutil
import subprocess
import sys

import pytest

from support.product import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-22"), reason="needs clang-tidy-22")


def lint_sources(directory, **sources):
    paths = [directory / f"{name}.cpp" for name in sources]
    for path, text in zip(paths, sources.values(), strict=True):
        path.write_text(text)
    entries = [
        {"directory": str(directory), "file": str(path), "command": f"c++ -std=c++23 -Wall -o a.o -c {path.name}"}
        for path in paths
    ]
    (directory / "compile_commands.json").write_text(json.dumps(entries))
    (directory / "clang.cfg").touch()
    command = [sys.executable, ROOT / "tests/run_clang_tidy.py", directory, *paths]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("text", "check"),
    [
        ("\nint* pointer = 0;\n", "modernize-use-nullptr"),
        ("namespace inner { struct Unused; }\nusing inner::Unused;\n", "misc-unused-using-decls"),
        ("\nstatic const int unused = 1;\n", "clang-diagnostic-unused-const-variable"),
    ],
)
def test_a_diagnostic_names_its_source_and_line(tmp_path, text, check):
    result = lint_sources(tmp_path, a="int first;\n", b=text, c="int third;\n")
    assert result.returncode == 1
    (error,) = (line for line in result.stdout.splitlines() if ": error: " in line)
    assert "b.cpp:2:" in error
    assert check in error


def test_an_unpredicted_name_collision_is_no_diagnostic(tmp_path):
    result = lint_sources(tmp_path, a="int first, shared;\n", b="int shared, second;\n")
    assert (tmp_path / "lint").is_dir()
    assert (result.returncode, result.stdout) == (0, "")
