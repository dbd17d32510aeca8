"""CSV and TSV as RFC 4180 and spreadsheets write them."""

import csv
import random

import numpy as np
import pytest
from PIL import Image

from support.images import save_image
from support.inputs import read_labels, run_training
from support.product import PROBES, make_stage, read_rows, run_midad, write_pipeline


@pytest.fixture(autouse=True)
def write_images(tmp_path):
    for name in "abc":
        save_image(tmp_path / f"{name}.png", [[1]])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('text,file\r\n"one\ntwo",a.png\r\nthree,b.png\r\n', ["one two", "three"]),
        ('"one,\n\nfig.png\ntwo",a.png\n', ["one, fig.png two"]),
        ('a.png,"one; x,\ntwo"\nb.png,three\n', ["one; x, two", "three"]),
        ("foo; bar,a.png\n", ["foo; bar"]),
        ("foo, bar;a.png\n", ["foo, bar"]),
        ("see fig.png,a.png\n", ["see fig.png"]),
        ('a.png\t"one\nb.png\ttwo"\nc.png\t"x," he said\n', ['"one', '"x," he said', 'two"']),
        ('"a.png",5" nail\nb.png,"open\n', ['"open', '5" nail']),
        ("a.png,'tis\nb.png,'=1\nc.png,\u06dd\u0661 \u0600\u0662\u200e\n", ["'tis", "=1", "\u06dd\u0661 \u0600\u0662"]),
    ],
)
def test_quotes_and_separators_give_the_expected_labels(tmp_path, content, expected):
    (tmp_path / "list.csv").write_text(content, newline="")
    assert read_labels(tmp_path, tmp_path / "list.csv") == expected


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_random_tables_equal_what_the_csv_module_wrote(tmp_path, separator, encoding):
    generator = random.Random(separator + encoding)
    labels = ["".join(generator.choices('aéش",;\t\n ', k=8)) + generator.choice('x"') for _ in range(60)]
    with open(tmp_path / "list.csv", "w", encoding=encoding, newline="") as file:
        file.write("\ufeff")
        step = generator.choice([1, -1])
        csv.writer(file, delimiter=separator).writerows(["a.png", label][::step] for label in labels)
    decoded = read_labels(tmp_path, tmp_path / "list.csv", "--val", tmp_path / "list.csv")
    assert decoded == sorted(" ".join(label.split()) for label in labels)


@pytest.mark.parametrize("text", ["-5 °C", "=1+1", "'-x", "'x", '@a, "b"'])
def test_csv_output_is_a_manifest_with_the_same_text(tmp_path, text):
    pipeline = write_pipeline(tmp_path / "say.json", make_stage("probe.say", text=text))
    run_midad("run", pipeline, tmp_path / "a.png", *PROBES, "--format=csv", "-o", tmp_path / "out.csv")
    with open(tmp_path / "out.csv") as file:
        assert next(csv.DictReader(file))["text"][0] not in "=+-@"
    assert read_labels(tmp_path, tmp_path / "out.csv") == [text]


def test_a_row_covers_all_pages_of_a_tiff_or_the_one_that_it_names(tmp_path):
    first, *others = (Image.new("L", (4, 4), level) for level in [10, 20, 30])
    first.save(tmp_path / "book", "tiff", save_all=True, append_images=others)
    manifest, pipeline = tmp_path / "list.csv", write_pipeline(tmp_path / "level.json", "probe.level")

    manifest.write_text("book,x\na.png,y\n")
    expected = [(1, "10"), (2, "20"), (3, "30"), (1, "1")]
    assert [(row["page"], row["text"]) for row in read_rows(pipeline, manifest, *PROBES)] == expected
    assert "one text for 3 pages" in run_training(tmp_path, manifest, status=1).stderr

    manifest.write_text("file,page,text\na.png,77,z\nbook,2,x\nbook,3,y\n")
    assert [row["text"] for row in read_rows(pipeline, manifest, *PROBES)] == ["1", "20", "30"]
    assert read_labels(tmp_path, manifest) == ["x", "y", "z"]
    run_midad("run", pipeline, manifest, *PROBES, "-o", f"{tmp_path}/out/")
    assert {path.name: path.read_text() for path in (tmp_path / "out").glob("*.txt")} == {
        "a.txt": "1\n",
        "book.txt": "20\n30\n",
    }

    manifest.write_text("file,page\nbook,4\n")
    assert "expected 1 to 3" in read_rows(pipeline, manifest, *PROBES, status=1)[0]["error"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", b'entry,note\r\nTunis,"big\ncity"\r\nSfax,x\r\n', {"Tunis", "Sfax"}),
        ("a.csv", b'"Tunis; old",1\n"Sfax; new",2\n', {"Tunis; old", "Sfax; new"}),
        ("a.txt", "code\tentry\r\n1\tTunis\r\n2\tSfax\r\n".encode("utf-16"), {"Tunis", "Sfax"}),
        ("a.txt", b'"Tunis\nSfax"\n', {'"Tunis', 'Sfax"'}),
    ],
)
def test_a_lexicon_is_read_by_the_same_rules(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    alphabet = sorted(set("".join(expected)))
    scores = {"id": "scores", **make_stage("probe.scores", alphabet=alphabet)}
    lexicon = {"in": ["scores", "greedy"], **make_stage("lexicon", file=name, margin=600)}
    frames = save_image(tmp_path / "frames.png", np.random.default_rng(1).integers(0, 60, (24, len(alphabet) + 1)))
    (row,) = read_rows(write_pipeline(tmp_path / "p.json", scores, "greedy", lexicon), frames, *PROBES)
    assert {candidate["text"] for candidate in row["candidates"]} == expected
