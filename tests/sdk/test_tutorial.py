"""Runs the commands of docs/tutorial.md in order, and compares their standard output with the page's."""

import os
import re
import shutil

import pytest

from support.product import BUILD, ROOT, run_command

PERCENTAGE = re.compile(r"([\d.]+)%")
OMITTED_NOTE = re.compile(r"^(95% intervals|Lowest class rates) of .*\n", re.M)
# In percentage points. The training depends on the processor's vector width, and the test set has 100 words.
TOLERANCE = 6


def test_the_tutorial_shows_the_actual_output(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.environ['PATH']}")
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    for name, content in re.findall(r"Save it as `(.*?)`:\n\n```\w*\n(.*?)^```", tutorial, re.S | re.M):
        (tmp_path / name).write_text(content)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", tutorial, re.M)
    assert len(steps) > 10
    for command, expected in steps:
        actual = OMITTED_NOTE.sub("", run_command("bash", "-c", command))
        message = f"$ {command}\n{actual}"
        assert PERCENTAGE.sub("%", actual).split() == PERCENTAGE.sub("%", expected).split(), message
        actual_values, expected_values = (list(map(float, PERCENTAGE.findall(text))) for text in (actual, expected))
        assert actual_values == pytest.approx(expected_values, abs=TOLERANCE), message
