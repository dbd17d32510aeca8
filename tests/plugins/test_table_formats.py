"""--format tables and --format markdown, on PAGE files whose texts a probe supplies."""

import csv
import random

import numpy as np
from lxml import html
from markdown_it import MarkdownIt

from support.images import save_image
from support.product import PROBES, make_stage, run_midad, write_pipeline

PITCH = 30


def make_line(index):
    """The probe reads the text `index` in it."""
    top, bottom = PITCH * index + 5, PITCH * index + 25
    return f'<TextLine id="l{index}"><Coords points="5,{top} 95,{top} 95,{bottom} 5,{bottom}"/></TextLine>'


def make_table(positions, first_index=0):
    cells = (
        f'<TableCell row="{row}" col="{column}">{make_line(first_index + index)}</TableCell>'
        for index, (row, column) in enumerate(positions)
    )
    return f"<TableRegion>{''.join(cells)}</TableRegion>"


def convert_regions(directory, regions, texts, *arguments, **options):
    save_image(directory / "a.png", np.arange(len(texts)).repeat(PITCH)[:, None].repeat(100, 1))
    (directory / "a.xml").write_text(f'<PcGts><Page imageFilename="a.png">{regions}</Page></PcGts>')
    pipeline = write_pipeline(directory / "p.json", make_stage("probe.lookup", texts=texts))
    return run_midad("run", pipeline, directory / "a.xml", *PROBES, *arguments, **options)


def test_each_table_gets_a_file_in_which_formulas_stay_text(tmp_path):
    regions = make_table([(0, 0), (0, 1), (1, 1)]) + make_table([(0, 0), (0, 1), (0, 2)], 3)
    texts = ['a, "b"', "=1+1", "-1+A1", "-5.25", "+1,500", "@x"]
    convert_regions(tmp_path, regions, texts, "--format=tables", "-o", f"{tmp_path}/out/")
    files = {path.name: path.read_text() for path in (tmp_path / "out").glob("a.*")}
    assert {name: list(csv.reader(text.splitlines())) for name, text in files.items()} == {
        "a.table-1.csv": [['a, "b"', "'=1+1"], ["", "'-1+A1"]],
        "a.table-2.csv": [["-5.25", "+1,500", "'@x"]],
    }
    stream = convert_regions(tmp_path, regions, texts, "--format=tables").stdout
    assert stream == files["a.table-1.csv"] + "\n" + files["a.table-2.csv"] + "\n"


def test_a_table_past_the_size_limit_is_refused(tmp_path):
    process = convert_regions(tmp_path, make_table([(2**31 - 1, 9)]), ["x"], "--format=tables", status=2)
    assert "limit of 1000000 cells" in process.stderr


def test_markdown_renders_as_the_text_that_was_read(tmp_path):
    generator = random.Random(1)
    tokens = [*"\\`*_[]()<>|~&#$+-=:!.1a", "1. ", "2) ", "- ", "> ", "# ", "<b>", "&amp;", "---", "```", "](x)", " x "]
    texts = [" ".join("".join(generator.choices(tokens, k=generator.randint(1, 4))).split()) for _ in range(240)]
    regions = "".join(f'<TextRegion type="heading">{make_line(index)}</TextRegion>' for index in range(40))
    regions += f"<TextRegion>{''.join(map(make_line, range(40, 180)))}</TextRegion>"
    regions += f"""<TextRegion type="marginalia">{"".join(map(make_line, range(180, 200)))}</TextRegion>"""
    regions += make_table([divmod(index, 4) for index in range(40)], 200)
    markdown = convert_regions(tmp_path, regions, texts, "--format=markdown").stdout
    *headings, paragraph, note, table = html.fromstring(MarkdownIt("js-default", {"html": True}).render(markdown))
    assert [(heading.tag, heading.text) for heading in headings] == [("h2", text) for text in texts[:40]]
    assert (paragraph.tag, paragraph.text.split("\n")) == ("p", texts[40:180])
    assert (note.tag, note[0].text.split("\n")) == ("blockquote", texts[180:200])
    assert [cell.text for cell in table.iter("th", "td")] == texts[200:]
