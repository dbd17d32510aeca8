"""The HTML page of --report."""

import base64
import io
import shutil
from html.parser import HTMLParser

from PIL import Image

from support.product import PROBES, run_midad, write_pipeline

MARKUP = "<b onload=x>تونس&amp;"


class ReportParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.images = [], "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"href", "onload"} & dict(attributes).keys()
        if source := dict(attributes).get("src"):
            data = base64.b64decode(source.removeprefix("data:image/png;base64,"), validate=True)
            self.images.append(Image.open(io.BytesIO(data)).convert("L"))

    def handle_data(self, data):
        self.text += data + "\n"


def test_each_report_is_one_page_in_which_labels_stay_text(tmp_path, towns):
    data, report, model = tmp_path / "data", tmp_path / "report.html", tmp_path / "<i>.midad"
    shutil.copytree(towns / "train", data)
    (data / "Tunis").rename(data / MARKUP)

    run_midad(
        "train", "words", data, "-o", model, "--set=classifier=mlp", "--set=classifier.epochs=200", "--report", report
    )
    assert ReportParser(report).tags.count("polyline") == 3

    run_midad("run", model, data / MARKUP, "--report", report, "--overwrite")
    page = ReportParser(report)
    assert MARKUP in page.text
    assert page.images[0].tobytes() == Image.open(data / MARKUP / "000.png").tobytes()
    assert all(name in page.text for name in ["binarize", "crop", "features", "lda", "classifier", "reject"])

    run_midad("eval", model, towns / "test", "--vs", "latin-line", "--report", report, "--overwrite")
    page = ReportParser(report)
    assert f"Tunis\n{MARKUP}\n" in page.text
    assert page.tags.count("polyline") == 2
    assert "i" not in page.tags
    assert all(title in page.text for title in ["Top-5", "Top-10", "Confusions", "Worst cases", "latin-line"])


def test_a_stage_may_draw_its_own_output(tmp_path, towns):
    source = write_pipeline(tmp_path / "p.json", "probe.say")
    run_midad("run", source, towns / "test/Sfax/000.png", *PROBES, "--report", tmp_path / "report.html")
    assert ReportParser(tmp_path / "report.html").images[1].tobytes() == bytes([77] * 6)
