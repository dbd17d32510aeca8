"""A job replaces only its own unchanged outputs, and never a file that it reads."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.images import save_image
from support.outputs import read_files
from support.product import PROBES, PROGRAM, ROOT, make_stage, run_midad, write_pipeline

ALTO = """<alto><Description><sourceImageInformation><fileName>{}</fileName></sourceImageInformation></Description>
<TextLine HPOS="0" VPOS="0" WIDTH="30" HEIGHT="10"/></alto>"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pipeline(tmp_path / "level.json", "probe.level")
    write_pipeline(tmp_path / "say.json", make_stage("probe.say", text="said"))
    for name, level in {"s/a.png": 1, "s/b.png": 2, "t/b.png": 3}.items():
        save_image(tmp_path / name, np.full((10, 30), level))


def run_probe(*arguments, **options):
    return run_midad("run", *arguments, *PROBES, **options)


def assert_refused(*arguments, expected="--overwrite", command="run", **options):
    """The command stops with status 2 and changes no file."""
    directory = Path.cwd()
    before = read_files(directory, hidden=True)
    assert expected in run_midad(command, *arguments, *PROBES, status=2, **options).stderr
    assert read_files(directory, hidden=True) == before


@pytest.mark.parametrize("resume", [[], ["--resume"]])
@pytest.mark.parametrize(
    ("name", "file"), [("text", "b.txt"), ("hocr", "b.hocr"), ("csv", "b.csv"), ("jsonl", "b.jsonl"), ("alto", "b.xml")]
)
def test_a_users_file_is_replaced_only_with_overwrite(tmp_path, name, file, resume):
    (tmp_path / "s" / file).write_text("<notes/>")
    assert_refused(
        "level.json",
        "s",
        "--format",
        name,
        "-o",
        "s/",
        *resume,
        expected="is an input" if name == "alto" else "--overwrite",
    )
    assert_refused("level.json", "t", "--format", name, "-o", f"s/{file}", *resume)
    run_probe("level.json", "t", "--format", name, "-o", f"s/{file}", *resume, "--overwrite")
    assert b"notes" not in (tmp_path / "s" / file).read_bytes()


@pytest.mark.parametrize(("target", "file"), [("out/", "out/b.txt"), ("all.txt", "all.txt")])
def test_only_the_same_job_replaces_an_unchanged_output(tmp_path, target, file):
    run_probe("level.json", "s", "-o", target)
    save_image(tmp_path / "s/b.png", [[7]])
    run_probe("./level.json", tmp_path / "s/", "-o", target)
    assert (tmp_path / file).read_text().endswith("7\n")
    assert_refused("say.json", "s", "-o", target)
    assert_refused("level.json", "t", "-o", target)
    assert_refused("level.json", "-", "-o", target, input="t/b.png\n")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace("7", "8"))
    assert_refused("level.json", "s", "-o", target)
    run_probe("say.json", "t", "-o", target, "--overwrite")
    assert (tmp_path / file).read_text() == "said\n"


def test_an_unrelated_pdf_from_midad_is_not_replaced():
    run_probe("level.json", "s", "--format=pdf", "-o", "book.pdf")
    run_probe("level.json", "s", "--format=pdf", "-o", "book.pdf")
    assert_refused("level.json", "t", "--format=pdf", "-o", "book.pdf")


def test_a_list_on_standard_input_identifies_the_job(tmp_path):
    for _ in range(2):
        run_probe("level.json", "-", "-o", "all.txt", input="s/b.png\ns/a.png\n")
    assert (tmp_path / "all.txt").read_text() == "2\n1\n"
    assert_refused("level.json", "-", "-o", "all.txt", input="s/b.png\n")


def test_an_empty_temporary_file_is_replaced(tmp_path):
    (tmp_path / "empty").touch()
    run_probe("level.json", "s", "-o", "empty")
    assert (tmp_path / "empty").read_text() == "1\n2\n"


def test_no_file_that_the_run_reads_is_replaced_even_with_overwrite(tmp_path):
    (tmp_path / "list.csv").write_text("s/a.png,label\n")
    (tmp_path / "layout.xml").write_text(ALTO.format("t/b.png"))
    (tmp_path / "s/b.xml").write_text(ALTO.format("b.png"))
    (tmp_path / "link.txt").symlink_to("s/a.png")
    os.link(tmp_path / "s/a.png", tmp_path / "hard.txt")
    write_pipeline(tmp_path / "outer.json", "level.json")
    for arguments, targets in [
        (["outer.json", "list.csv"], ["outer.json", "level.json", "list.csv", "s/a.png", "link.txt", "hard.txt"]),
        (["level.json", "s"], ["s/b.png", "s/b.xml"]),
        (["level.json", "layout.xml"], ["t/b.png"]),
        (["level.json", "-"], ["list.csv", "s/a.png"]),
        (["say.json", "s", "--set=probe.say.file=list.csv"], ["list.csv"]),
    ]:
        for target in targets:
            assert_refused(*arguments, "-o", target, "--overwrite", expected="is an input", input="list.csv\n")


def test_no_model_lexicon_or_manifest_in_an_output_directory_is_replaced(tmp_path):
    model = shutil.copy(ROOT / "pipelines/latin-line.midad", tmp_path / "mine.midad")
    assert_refused("latin", "s", f"--set=recognizer={model}", "-o", model, "--overwrite", expected="is an input")
    (tmp_path / "s/b.txt").write_text("word\n")
    assert_refused(
        "latin-line",
        "s",
        "--set=lexicon=s/b.txt",
        "-o",
        "s/",
        "--overwrite",
        expected="is an input",
    )
    (tmp_path / "s/b.csv").write_text("a.png,x\nb.png,y\n")
    assert_refused("level.json", "s/b.csv", "--format=csv", "-o", "s/", "--overwrite", expected="is an input")


def test_a_report_follows_the_overwrite_rule(tmp_path):
    (tmp_path / "index.html").write_text("<p>mine</p>")
    assert_refused("level.json", "s", "--report", "index.html", "-o", "all.txt")
    assert_refused("level.json", "s", "--report", "index.html", command="eval")
    assert_refused("level.json", "s", "--report", "new.html", "-o", "new.html", expected="the same file")
    run_probe("level.json", "s", "--report", "index.html", "--overwrite")
    run_probe("level.json", "s", "--report", "index.html")
    assert "probe.level" in (tmp_path / "index.html").read_text()
    assert_refused("level.json", "t", "--report", "index.html")


@pytest.mark.parametrize(("target", "file"), [("lines/", "lines/000002.gt.txt"), ("a.synth", "a.synth")])
def test_synth_follows_the_overwrite_rule(tmp_path, target, file):
    (tmp_path / "corpus.txt").write_text("one two three four")
    arguments = ["corpus.txt", "--font=DejaVu Sans", "--count=2", "-o", target]
    for _ in range(2):
        run_midad("synth", *arguments)
    expected = (tmp_path / file).read_text()
    assert_refused(*arguments, "--seed=2", command="synth")
    (tmp_path / file).write_text(expected + " ")
    assert_refused(*arguments, command="synth")
    assert_refused(file, *arguments, "--overwrite", command="synth", expected="is an input")
    run_midad("synth", *arguments, "--overwrite")
    assert (tmp_path / file).read_text() == expected


@pytest.mark.parametrize("directory", ["corrected", "s"])
def test_repeating_the_first_pass_keeps_a_corrected_layout_and_adds_no_second_one(tmp_path, directory):
    arguments = ["say.json", "s", "--format=alto", "-o", f"{directory}/"]
    for _ in range(2):
        run_probe(*arguments)
    layout = tmp_path / directory / "b.xml"
    layout.write_text(corrected := layout.read_text().replace("said", "fixed"))
    assert_refused(*arguments, expected="--resume")
    save_image(tmp_path / "s/c.png", np.full((10, 30), 4))
    run_probe(*arguments, "--resume")
    assert sorted(path.name for path in layout.parent.glob("*.xml")) == ["a.xml", "b.xml", "c.xml"]
    assert layout.read_text() == corrected


@pytest.mark.parametrize(
    ("first", "file", "second"), [("alto", "b.xml", "alto,page"), ("alto,page", "b.page.xml", "page")]
)
def test_other_formats_add_no_layout_beside_a_corrected_one(tmp_path, first, file, second):
    run_probe("say.json", "s", "--format", first, "-o", "out/")
    (tmp_path / "out" / file).write_text((tmp_path / "out" / file).read_text().replace("said", "fixed"))
    assert_refused("say.json", "s", "--format", second, "-o", "out/", expected=f"already has the layout out/{file}")


def test_an_image_with_a_layout_gets_no_second_one_beside_it(tmp_path):
    (tmp_path / "s/alto").mkdir()
    (tmp_path / "s/alto/b.xml").write_text(ALTO.format("b.png"))
    assert_refused("say.json", "s", "--format=alto", "-o", "s/", "--overwrite", expected="already has the layout")
    assert_refused("say.json", "s/alto/b.xml", "--format=alto", "-o", "s/alto/", "--overwrite", expected="is an input")


def test_results_beside_the_inputs_are_not_read_as_inputs(tmp_path):
    run_probe("say.json", "t", "--format=pdf", "-o", "s/scan.pdf")
    arguments = ["level.json", "s", "--format=pdf,alto", "-o", "s/"]
    run_probe(*arguments)
    expected = {"a.pdf", "a.png", "a.xml", "b.pdf", "b.png", "b.xml", "scan.pdf", "scan.pdf.pdf", "scan.xml"}
    for resume in [["--resume"], []]:
        run_probe(*arguments, *resume)
        assert set(read_files(tmp_path / "s")) == expected | {"scan.xml.png"}


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    command = [PROGRAM, "run", "level.json", "-", "-o", "out/", *PROBES]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "out").exists() and process.poll() is None:
            os.sched_yield()
        (tmp_path / "out/b.txt").write_text("mine")
        assert "--overwrite" in process.communicate("s/b.png\n")[1]
    assert (process.returncode, (tmp_path / "out/b.txt").read_text()) == (2, "mine")
