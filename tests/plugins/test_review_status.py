"""Midad's own output is marked line by line, so that `train` does not take it for ground truth."""

import re

import numpy as np
import pytest
from lxml import etree

from support.images import save_image
from support.inputs import read_labels
from support.product import PROBES, SHARED, compute_scores, make_stage, run_midad, write_pipeline

SCHEMAS = {"alto": "alto-4-4.xsd", "page": "page-2019.xsd"}
TEXTS = ["first line", "second line", "third line"]


def write_own_output(directory, output_format):
    """Returns the path of a layout with TEXTS, as Midad writes it."""
    save_image(directory / "data/page.png", np.arange(3).repeat(30)[:, None].repeat(100, 1))
    lines = "".join(
        f'<TextLine id="l{i}" custom="x {{n:{i};}}"><Coords points="5,{y} 95,{y} 95,{y + 20} 5,{y + 20}"/></TextLine>'
        for i, y in enumerate([5, 35, 65])
    )
    source, target = directory / "source.xml", directory / "data/page.xml"
    source.write_text(f'<PcGts><Page imageFilename="data/page.png"><TextRegion>{lines}</TextRegion></Page></PcGts>')
    pipeline = write_pipeline(directory / "p.json", make_stage("probe.lookup", texts=TEXTS))
    run_midad("run", pipeline, source, *PROBES, "--format", output_format, "-o", target)
    return target


@pytest.mark.parametrize("output_format", SCHEMAS)
def test_train_learns_only_the_lines_that_were_corrected_or_checked(tmp_path, output_format):
    path = write_own_output(tmp_path, output_format)
    if (schema := SHARED / "formats/schemas" / SCHEMAS[output_format]).exists():
        etree.XMLSchema(file=str(schema)).assertValid(etree.parse(path))
    path.write_text(path.read_text().replace("second", "2nd"))
    assert read_labels(tmp_path, tmp_path / "data") == ["2nd line"]

    content = path.read_text().replace('<TextLine ID="l2"', '<TextLine ID="l2" CS="true"')
    path.write_text(re.sub(r"(\{n:2;\} midad \{status:)unchecked", r"\1checked", content))
    assert read_labels(tmp_path, tmp_path / "data") == ["2nd line", "third line"]


@pytest.mark.parametrize("output_format", SCHEMAS)
def test_eval_scores_unchecked_lines_too(tmp_path, output_format):
    write_own_output(tmp_path, output_format)
    scores = compute_scores(tmp_path / "p.json", tmp_path / "data", *PROBES)
    assert (scores["items"], scores["cer"]) == (3, 0)


def test_reading_a_layout_again_replaces_its_status_tag(tmp_path):
    path = write_own_output(tmp_path, "page")
    pipeline = write_pipeline(tmp_path / "say.json", make_stage("probe.say", text="123456789"))
    run_midad("run", pipeline, path, *PROBES, "--format=page", "-o", tmp_path / "again.xml")
    # cbf43926 is the standard check value of CRC-32.
    expected = [f"x {{n:{i};}} midad {{status:unchecked; crc:cbf43926;}}" for i in range(3)]
    assert etree.parse(tmp_path / "again.xml").xpath("//*[local-name()='TextLine']/@custom") == expected
