"""Changes to ALTO and PAGE files keep all else that the files hold."""

import random
import re

import pytest
from lxml import etree
from PIL import Image

from support.editor import EditorServer, make_deletion, make_insertion, make_restoration, make_update
from support.product import SHARED

ALTO = """<?xml version="1.0" encoding="UTF-8"?>
<!-- Exported for a test -->
<a:alto xmlns:a="http://www.loc.gov/standards/alto/ns-v4#">
  <a:Styles>
    <a:TextStyle ID="bold" FONTSIZE="9"/>
  </a:Styles>
  <a:Tags>
    <a:NamedEntityTag ID="town" LABEL="Town"/>
  </a:Tags>
  <a:ReadingOrder>
    <a:OrderedGroup ID="order">
      <a:ElementRef ID="e1" REF="l1"/>
      <a:ElementRef ID="e2" REF="l2 l3"/>
    </a:OrderedGroup>
  </a:ReadingOrder>
  <a:Layout>
    <a:Page ID="page" PHYSICAL_IMG_NR="1" WIDTH="800" HEIGHT="600">
      <a:PrintSpace>
        <a:TextBlock ID="r1">
          <a:TextLine ID="l1" HPOS="20" VPOS="20" WIDTH="600" HEIGHT="60" BASELINE="20 70 620 70" STYLEREFS="bold">
            <a:String ID="w1" CONTENT="Frm" HPOS="20" VPOS="20" WIDTH="100" HEIGHT="60" WC="0.25" CC="0 9 0"/>
            <a:SP WIDTH="30"/>
            <a:String ID="w2" CONTENT="Tunis" HPOS="150" VPOS="20" WIDTH="200" HEIGHT="60" WC="0.5" TAGREFS="town"/>
            <a:SP/>
            <a:String ID="w3" CONTENT="north" HPOS="400" VPOS="20" WIDTH="200" HEIGHT="60"/>
            <a:HYP CONTENT="-"/>
          </a:TextLine>
          <a:TextLine ID="l2" HPOS="20" VPOS="120" WIDTH="600" HEIGHT="60" BASELINE="20 170 620 170" LANG="en">
            <a:String CONTENT="wards by sea" HPOS="20" VPOS="120" WIDTH="600" HEIGHT="60"/>
          </a:TextLine>
        </a:TextBlock>
        <a:Illustration ID="picture" HPOS="650" VPOS="20" WIDTH="100" HEIGHT="100"/>
        <a:TextBlock ID="r2">
          <a:TextLine ID="l3" HPOS="20" VPOS="320" WIDTH="600" HEIGHT="60" BASELINE="20 370 620 370">
            <a:String CONTENT="Café" HPOS="20" VPOS="320" WIDTH="600" HEIGHT="60"/>
          </a:TextLine>
        </a:TextBlock>
      </a:PrintSpace>
    </a:Page>
  </a:Layout>
</a:alto>
"""
PAGE = """<?xml version="1.0" encoding="UTF-8"?>
<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
  <Metadata>
    <Creator>A test</Creator>
    <Created>2020-01-01T00:00:00Z</Created>
    <LastChange>2020-01-01T00:00:00Z</LastChange>
    <Comments>one&#13;two &amp; three</Comments>
  </Metadata>
  <?keep this?>
  <Page imageFilename="scan.png" imageWidth="800" imageHeight="600">
    <TextRegion id="r1" type="paragraph">
      <Coords points="0,0 640,0 640,200 0,200"/>
      <TextLine id="l1" custom="readingOrder {index:0;} place {offset:4; length:5;}">
        <Coords points="20,20 620,20 620,80 20,80"/>
        <Baseline points="20,70 620,70"/>
        <Word id="w1">
          <Coords points="20,20 120,20 120,80 20,80"/>
          <TextEquiv conf="0.25"><Unicode>Frm</Unicode></TextEquiv>
        </Word>
        <Word id="w2" language="French">
          <Coords points="150,20 350,25 350,80 150,80"/>
          <TextEquiv conf="0.5"><Unicode>Tunis</Unicode></TextEquiv>
        </Word>
        <Word id="w3">
          <Coords points="400,20 590,20 590,80 400,80"/>
          <TextEquiv><Unicode>north</Unicode></TextEquiv>
        </Word>
        <Word id="w4">
          <Coords points="590,20 600,20 600,80 590,80"/>
          <TextEquiv><Unicode>-</Unicode></TextEquiv>
        </Word>
        <TextEquiv index="2"><Unicode>a second opinion</Unicode></TextEquiv>
        <TextEquiv index="1"><Unicode>Frm Tunis north-</Unicode></TextEquiv>
        <TextStyle bold="true"/>
      </TextLine>
      <TextLine id="l2" custom="readingOrder {index:1;}" comments="faint">
        <Coords points="20,120 620,120 620,180 20,180"/>
        <Baseline points="20,170 620,170"/>
        <TextEquiv><Unicode>wards by sea</Unicode></TextEquiv>
      </TextLine>
      <TextEquiv><Unicode>Frm Tunis north-
wards by sea</Unicode></TextEquiv>
    </TextRegion>
    <TextRegion id="r2">
      <Coords points="0,300 640,300 640,400 0,400"/>
      <TextLine id="l3" index="5">
        <Coords points="20,320 620,320 620,380 20,380"/>
        <Baseline points="20,370 620,370"/>
        <TextEquiv><Unicode>Café</Unicode></TextEquiv>
      </TextLine>
    </TextRegion>
  </Page>
</PcGts>
"""
BOTH_FORMATS = pytest.mark.parametrize("content", [ALTO, PAGE], ids=["alto", "page"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("layouts")
    # The layouts are twice as large as the image.
    Image.new("RGB", (400, 300), "orange").save(directory / "scan.png")
    (directory / "scan.xml").write_text(ALTO)
    with EditorServer(directory) as editor:
        editor.layout_path, editor.scan_id = directory / "scan.xml", editor.list_scans()["scan.png"]
        yield editor


def load_layout(server, content):
    server.layout_path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return server.get_lines(server.scan_id)


def read_layout(server):
    """Returns the file's text without the time of its last change, and validates it if the schemas are present."""
    tree = etree.parse(server.layout_path)
    schema = SHARED / "formats/schemas" / ("alto-4-4.xsd" if tree.getroot().tag.endswith("alto") else "page-2019.xsd")
    if schema.exists():
        etree.XMLSchema(file=schema).assertValid(tree)
    return re.sub("(?<=<LastChange>)[^<]*", "2020-01-01T00:00:00Z", server.layout_path.read_bytes().decode())


def test_correcting_an_alto_word_changes_only_its_string(server):
    first_line, *_ = load_layout(server, ALTO)
    server.apply_changes(server.scan_id, make_update(first_line, text="From Tunis north-"))
    assert read_layout(server) == ALTO.replace('"Frm"', '"From"').replace(' WC="0.25" CC="0 9 0"', "")


def test_correcting_a_page_word_updates_the_tag_offset_and_the_region_text(server):
    first_line, *_ = load_layout(server, PAGE)
    server.apply_changes(server.scan_id, make_update(first_line, text="From Tunis north-"))
    assert read_layout(server) == PAGE.replace("Frm", "From").replace(' conf="0.25"', "").replace(
        "offset:4", "offset:5"
    )


def test_an_inserted_word_fills_the_gap_between_its_neighbours(server):
    first_line, *_ = load_layout(server, ALTO)
    lines = server.apply_changes(server.scan_id, make_update(first_line, text="Frm Tunis due north-"))
    assert [word["box"][::2] for word in lines[0]["words"]] == [[20, 120], [150, 350], [350, 400], [400, 600]]
    assert "HYP" in read_layout(server)
    assert server.apply_changes(server.scan_id, make_update(lines[0], text="Frm north"))[0]["text"] == "Frm north"
    assert "HYP" not in read_layout(server)


def test_a_line_in_one_string_stays_in_one(server):
    lines = load_layout(server, ALTO)
    server.apply_changes(server.scan_id, make_update(lines[1], text='<b> & "sea"'))
    assert etree.parse(server.layout_path).xpath("//*[@ID='l2']/*/@CONTENT") == ['<b> & "sea"']


@BOTH_FORMATS
def test_undo_restores_the_file(server, content):
    lines = load_layout(server, content)
    edited = server.apply_changes(server.scan_id, make_update(lines[0], text="other", status="checked"))
    assert (edited[0]["text"], edited[0]["status"]) == ("other", "checked")
    server.apply_changes(server.scan_id, make_restoration(lines[0], edited[0]))
    assert read_layout(server) == content
    assert [line["id"] for line in server.apply_changes(server.scan_id, make_deletion(lines[1]))] == ["l1", "l3"]
    assert server.apply_changes(server.scan_id, make_restoration(lines[1], previous_id="l1")) == lines


@BOTH_FORMATS
def test_random_changes_give_the_lines_of_a_list_model_and_a_valid_file(server, content):
    generator = random.Random(1)
    lines = load_layout(server, content)
    expected = [(line["id"], line["text"], line["status"]) for line in lines]
    for step in range(80):
        text = " ".join(generator.choices(["Tunis", "north-", "<i>", "سفينة", "a&b"], k=generator.randint(0, 4)))
        operation = generator.choice(["insert", "delete", "move", "update", "update"]) if lines else "insert"
        line = generator.choice(lines) if lines and operation != "insert" else None
        others = [other for other in lines if other is not line]
        index = generator.randint(0, len(others))
        previous_id = others[index - 1]["id"] if index > 0 else ""
        region = generator.choice(others[max(index - 1, 0) : index + 1])["region"] if others else "r1"
        if operation == "update":
            status = generator.choice(["checked", "unchecked", "unknown"])
            change = make_update(line, text=text, status=status, polygon=[[step, 0], [700, 0], [700, 90]])
            expected[lines.index(line)] = (line["id"], text, status)
        elif operation == "insert":
            change = make_insertion(f"new{step}", previous_id, (10, 400, 700, 460), text, region)
            expected.insert(index, (f"new{step}", text, change["line"]["status"]))
        else:
            change = make_deletion(line) if operation == "delete" else make_update(line, previous_id, region=region)
            entry = expected.pop(lines.index(line))
            if operation == "move":
                expected.insert(index, entry)
        lines = server.apply_changes(server.scan_id, change)
        assert [(line["id"], line["text"], line["status"]) for line in lines] == expected
        read_layout(server)


@BOTH_FORMATS
def test_the_first_line_of_an_empty_page_gets_a_region(server, content):
    pattern = r"<(a:ReadingOrder|a:TextBlock|TextRegion)\b.*?</\1>"
    assert load_layout(server, re.sub(pattern, "", content, flags=re.S)) == []
    [line] = server.apply_changes(server.scan_id, make_insertion("drawn", "", (10, 400, 700, 460), "A new line"))
    assert line["region"] and line["polygon"] == [[10, 400], [700, 400], [700, 460], [10, 460]]
    assert "line" in read_layout(server)


@pytest.mark.parametrize("encoding", ["UTF-8-SIG", "UTF-16", "ISO-8859-1", "windows-1252"])
def test_any_encoding_is_saved_as_utf8(server, encoding):
    lines = load_layout(server, PAGE.replace("UTF-8", encoding.removesuffix("-SIG")).encode(encoding))
    server.apply_changes(server.scan_id, make_update(lines[2], text="Café مقهى"))
    assert read_layout(server).removeprefix("\ufeff") == PAGE.replace("Café", "Café مقهى")


def test_crlf_and_permissions_are_kept(server):
    lines = load_layout(server, ALTO.replace("\n", "\r\n"))
    server.layout_path.chmod(0o640)
    server.apply_changes(server.scan_id, make_update(lines[2], text="Tea"))
    assert read_layout(server) == ALTO.replace("\n", "\r\n").replace("Café", "Tea")
    assert server.layout_path.stat().st_mode & 0o777 == 0o640


def test_lines_without_unique_ids_can_be_edited(server):
    lines = load_layout(server, PAGE.replace(' id="l1"', "").replace('id="l3"', 'id="l2"'))
    for line in lines:
        edited = server.apply_changes(server.scan_id, make_update(line, text=line["text"].upper()))
    assert [line["text"] for line in edited] == ["FRM TUNIS NORTH-", "WARDS BY SEA", "CAFÉ"]


def test_a_file_that_cannot_be_written_faithfully_is_left_alone(server):
    content = ALTO.replace("<!-- Exported for a test -->", '<!DOCTYPE alto [<!ENTITY town "Sfax">]>')
    lines = load_layout(server, content)
    assert "entities" in server.apply_changes(server.scan_id, make_update(lines[0], text="a"), status=400)
    lines = load_layout(server, ALTO)
    server.layout_path.chmod(0o444)
    assert "read-only" in server.apply_changes(server.scan_id, make_update(lines[0], text="a"), status=400)
    server.layout_path.chmod(0o644)
    assert read_layout(server) == ALTO
