"""Conversions among readings, lines and pages, and third parties' stages, readers and writers."""

from xml.etree import ElementTree

import numpy as np
import pytest

from support.images import save_image
from support.outputs import read_files
from support.product import BUILD, PROBES, compute_scores, read_rows, read_texts, run_midad, write_pipeline

CUSTOM_TAGS = "structure {type:heading;} person {offset:0; length:1;}"
PAGE_XML = f"""<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
<Page imageFilename="a.png" imageWidth="60" imageHeight="40"><TextRegion id="r1"><Coords points="0,0 59,0 59,39 0,39"/>
<TextLine id="l1" custom="{CUSTOM_TAGS}"><Coords points="5,10 55,10 55,30 5,30"/><Baseline points="5,25 55,25"/>
<TextEquiv><Unicode>9!</Unicode></TextEquiv></TextLine></TextRegion></Page></PcGts>"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_stage_that_knows_only_the_text_preserves_foreign_fields_and_custom_tags(tmp_path):
    save_image(tmp_path / "a.png", np.full((40, 60), 9))
    (tmp_path / "a.xml").write_text(PAGE_XML)
    say = {"use": "probe.say", "with": {"text": "9"}}
    source = write_pipeline(tmp_path / "p.json", say, "probe.annotate", "probe.suffix")
    (row,) = read_rows(source, "a.xml", *PROBES)
    (line,) = row["lines"]
    assert (row["text"], line["text"], line["confidence"], line["acme.note"]) == ("9!", "9!", 0.5, "note on 9")
    assert (line["id"], line["region"], line["baseline"]) == ("l1", "r1", [[5, 25], [55, 25]])
    output = ElementTree.fromstring(run_midad("run", source, "a.xml", *PROBES, "--format=page").stdout)
    element = output.find(".//{*}TextLine")
    assert all(tag in element.get("custom") for tag in ["structure {type:heading;}", "person {offset:0; length:1;}"])
    assert element.find("{*}TextEquiv/{*}Unicode").text == "9!"
    assert compute_scores(source, "a.xml", *PROBES)["cer"] == 0


def test_a_pipeline_that_ends_in_a_page_gives_the_row_and_is_scored(tmp_path):
    save_image(tmp_path / "a.png", [[4], [6]], "6!\n5!")
    stages = ["probe.rows", "probe.level", "probe.suffix", "probe.page"]
    source = write_pipeline(tmp_path / "p.json", *stages, input="page")
    assert read_rows(source, "a.png", *PROBES) == [
        {
            "source": "a.png",
            "page": 1,
            "text": "6!\n4!",
            "confidence": 1,
            "rejected": False,
            "regions": [{"id": "r", "type": "heading"}],
            "acme.line_count": 2,
            "lines": [{"text": text, "confidence": 1, "rejected": False} for text in ["6!", "4!"]],
        }
    ]
    assert compute_scores(source, "a.png", *PROBES)["cer"] == 20
    for next_stage, expected in [("probe.suffix", "6!!\n4!!"), ("probe.join", "6!+4!+")]:
        assert read_texts(write_pipeline(tmp_path / "p.json", *stages, next_stage), "a.png", *PROBES) == [expected]


def test_lines_without_text_are_not_readings(tmp_path):
    source = write_pipeline(tmp_path / "p.json", "lines", "probe.annotate", input="page")
    assert "takes reading, but" in run_midad("check", source, *PROBES, status=2).stderr


@pytest.mark.parametrize("later_stages", [[], ["probe.suffix"]])
def test_a_reader_with_only_requests_gives_pages_labels_and_foreign_fields(tmp_path, later_stages):
    (tmp_path / "a.levels").write_bytes(bytes([5, 200]))
    source = write_pipeline(tmp_path / "p.json", "probe.level", *later_stages)
    rows = read_rows(source, "a.levels", *PROBES)
    assert [(row["page"], row["text"].rstrip("!"), row["lines"][0]["acme.shelf"]) for row in rows] == [
        (1, "5", 7),
        (2, "200", 7),
    ]
    assert compute_scores(source, "a.levels", *PROBES)["right"] == (0 if later_stages else 100)


def test_a_writer_with_only_requests_writes_bytes_and_sibling_files_and_omits_pages(tmp_path):
    for level in [1, 2, 3]:
        save_image(tmp_path / f"in/{level}.png", [[level]])
    source = write_pipeline(tmp_path / "p.json", "probe.level")
    run_midad("run", source, "in", *PROBES, "--format=probe.binary", "-o", "out/")
    assert read_files(tmp_path / "out") == {"2.1.bin": b"<2\0\xff>", "2.2.bin": b"sibling", "3.1.bin": b"<3\0\xff>"}


@pytest.mark.parametrize("name", ["first", "second"])
def test_stages_in_c_share_their_functions_through_user_data(tmp_path, name):
    source, image = write_pipeline(tmp_path / "p.json", f"probe.{name}"), save_image(tmp_path / "a.png", [[1]])
    (row,) = read_rows(source, image, "--plugin-path", BUILD / "tests/abi_probes.so")
    assert row["lines"] == [{"value": f"{name} data"}]
