"""Runs the manual's examples as they are printed, but with seconds in place of minutes and few synthetic lines."""

import os
import re
import shutil
import sys

import pytest

from support.images import ARABIC, SENTENCES, load_font, render_page, render_text, save_image
from support.lines import write_pp_ocr_model
from support.product import BUILD, ROOT, run_command, run_midad

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SUBSTITUTIONS = {
    r"--time-limit \w+": "--time-limit 0.5s",
    r"--count \d+": "--count 8",
    r"seconds=\d+": "seconds=0.5",
    r"# 2\. correct .*? in (\S+/).*": r"""sed -i 's/<TextLine /&CS="true" /' \1*.xml""",
}
EXCLUDED_PATTERNS = [
    # These have separate tests.
    r"^\./dev|^sudo |midad\.ray|^midad (serve|edit) |^curl |pp-ocr-trainable",
    # A synopsis, a fragment of Python, and JSON that is not a pipeline.
    r'PIPELINE|\Acontext = |\A\{(?!\s*"version")',
]
EXCLUDED_BLOCK = re.compile("|".join(EXCLUDED_PATTERNS), re.M)


def find_examples(language):
    for page in PAGES:
        blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)
        for i, (block_language, text) in enumerate(blocks):
            for pattern, replacement in SUBSTITUTIONS.items():
                text = re.sub(pattern, replacement, text)
            if block_language == language and not EXCLUDED_BLOCK.search(text):
                yield pytest.param(text, id=f"{page.stem}-{i}")


@pytest.fixture(scope="module")
def example_inputs(tmp_path_factory, towns):
    """A directory with every file that the examples name."""
    directory = tmp_path_factory.mktemp("manual")
    page = render_page(SENTENCES[:3], size=20)[0]
    for name in ["scan.pdf", "scan.png", "page.jpg", "photos/a.jpg"]:
        save_image(directory / name, page)
    for name in ["scans", "checked", "pages/train", "pages/val", "pages/test"]:
        image = save_image(directory / name / "a.png", page)
        layout = image.with_suffix(".xml")
        run_midad("run", "latin", image, "--format=alto", "-o", layout)
        # Training skips Midad's own lines unless they are marked as checked.
        layout.write_text(layout.read_text().replace("<TextLine ", '<TextLine CS="true" '))
    save_image(directory / "letters/a.png", page, "\n".join(SENTENCES[:3]))
    for code in find_examples("python"):
        if file_name := re.match(r"# (\w+\.py)\n", code.values[0]):
            (directory / file_name[1]).write_text(code.values[0])
    for name in ["dates", "fields", "lines", "labelled", "unlabelled"]:
        save_image(directory / name / "a.png", render_text("Tunis"), None if name == "unlabelled" else "Tunis")
    for name, split in {"towns/train": "train", "towns/val": "test", "towns/test": "test", "words": "test"}.items():
        shutil.copytree(towns / split, directory / name)
    shutil.copytree(towns / "test/Gabes", directory / "new/Gabes")
    for split in "abcde":
        for code, word in {"1000": "Tunis", "3000": "Sfax"}.items():
            save_image(directory / f"ifnenit/set_{split}/tif/{code}.tif", render_text(word, ord(split) // 3))
            (directory / f"ifnenit/set_{split}/tru").mkdir(exist_ok=True)
            (directory / f"ifnenit/set_{split}/tru/{code}.tru").write_text(f"LBL: ZIP:{code};")
    (directory / "towns.txt").write_text("تونس\nصفاقس\n")
    for name in ["novel.txt", "chronicles.txt"]:
        (directory / name).write_text("\n".join(ARABIC))
    (directory / "characters.arpa").write_text("\\data\\\n\\1-grams:\n-1 ت\n-1 <space>\n\\end\\\n")
    (directory / "my-fonts").mkdir()
    shutil.copy(load_font(10).path, directory / "my-fonts")
    shutil.copytree(ROOT / "samples", directory / "samples")
    shutil.copy(ROOT / "pipelines/latin-line.midad", directory / "my.midad")
    write_pp_ocr_model(directory / "PP-OCRv6_rec_small.onnx", character="a\nb")
    return directory


@pytest.fixture
def working_directory(example_inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_inputs, tmp_path / "user"))
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")


@pytest.mark.parametrize("commands", list(find_examples("")))
def test_shell_examples_succeed(working_directory, commands):
    if "-o my.midad" in commands:
        os.remove("my.midad")
    if "-o corrected/" not in commands:
        shutil.copytree("checked", "corrected")
    run_command("bash", "-euc", commands)


@pytest.mark.parametrize("code", list(find_examples("python")))
def test_python_examples_succeed(working_directory, code):
    shutil.copytree("checked", "corrected")
    array = "import numpy, PIL.Image; array = numpy.array(PIL.Image.open('scan.png'))\n"
    output = run_command(sys.executable, "-c", array + code)
    assert "print(" not in code or len(output.splitlines()) > 3


@pytest.mark.parametrize("document", list(find_examples("json")))
def test_pipeline_examples_are_valid(tmp_path, document):
    (tmp_path / "p.json").write_text(document)
    assert "is valid" in run_midad("check", tmp_path / "p.json").stdout
