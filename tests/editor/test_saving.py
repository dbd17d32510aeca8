"""No acknowledged change is lost: not to a kill, another tab or another program."""

import http.client
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from support.editor import EditorServer, make_deletion, make_restoration, make_update, write_typed_page
from support.product import run_midad


@pytest.fixture
def layout_path(tmp_path):
    return write_typed_page(tmp_path / "scan.png", ["0", "0", "0", "0"])


def read_texts(layout_path):
    return etree.parse(layout_path).xpath("//*[local-name()='String']/@CONTENT")


def test_50_kills_lose_no_acknowledged_change(layout_path):
    generator = random.Random(1)
    for _ in range(50):
        with EditorServer(layout_path.parent, "--pipeline=latin") as server:
            scan_id = server.list_scans()["scan.png"]
            line = server.get_lines(scan_id)[0]
            timer = threading.Timer(generator.uniform(0, 0.02), server.kill)
            with pytest.raises((OSError, http.client.HTTPException)):
                while True:
                    line = server.apply_changes(scan_id, make_update(line, text=str(int(line["text"]) + 1)))[0]
                    if timer.ident is None:
                        timer.start()
            timer.join()
        # The change that was in flight may have been saved too.
        assert int(read_texts(layout_path)[0]) - int(line["text"]) in (0, 1)


def test_a_change_from_another_tab_or_program_is_not_overwritten(layout_path):
    with EditorServer(layout_path.parent) as server:
        scan_id = server.list_scans()["scan.png"]
        lines = server.get_lines(scan_id)
        server.apply_changes(scan_id, make_update(lines[0], text="tab"))
        layout_path.write_text(layout_path.read_text().replace('ID="l1"', 'ID="l1" LANG="fr"'))
        content = layout_path.read_text()
        for change in [
            make_update(lines[0], text="stale"),
            make_update(lines[0], status="checked"),
            make_deletion(lines[0]),
            make_deletion(lines[1]),
            make_restoration(lines[1] | {"text": "undone"}, lines[1]),
            make_update(lines[2], previous_id="") | {"expected_previous_id": "l0"},
        ]:
            assert "another tab or program" in server.apply_changes(scan_id, change, status=409)
        assert layout_path.read_text() == content

        server.apply_changes(scan_id, make_update(lines[0], text="tab"), make_update(lines[1], text="merged"))
        assert read_texts(layout_path) == ["tab", "merged", "0", "0"]
        assert 'LANG="fr"' in layout_path.read_text()


def test_two_servers_on_one_file_lose_no_change(layout_path):
    def count_to_25(server, index):
        scan_id = server.list_scans()["scan.png"]
        line = server.get_lines(scan_id)[index]
        for _ in range(25):
            line = server.apply_changes(scan_id, make_update(line, text=str(int(line["text"]) + 1)))[index]

    directory = layout_path.parent
    with EditorServer(directory) as first, EditorServer(directory) as second, ThreadPoolExecutor(4) as pool:
        list(pool.map(count_to_25, [first, second, first, second], range(4)))
    assert read_texts(layout_path) == ["25"] * 4


def test_invalid_requests_are_refused_and_change_nothing(layout_path):
    content = layout_path.read_text()
    with EditorServer(layout_path.parent) as server:
        scan_id = server.list_scans()["scan.png"]
        line = server.get_lines(scan_id)[0]
        for fields in [{"text": 1}, {"status": "done"}, {"baseline": [[1]]}, {"source": "<Page/>"}, {"source": "<"}]:
            server.apply_changes(scan_id, make_update(line, **fields), status=400)
        assert "limit of 20000" in server.apply_changes(scan_id, make_update(line, text="a" * 20_001), status=413)
        server.call_api(f"scans/{scan_id}/changes", b"{", status=400)
        server.call_api(f"scans/{scan_id}/changes", status=405)
        for path in ["api/scans/scan.png", "api/scans/..%2Fscan.png/image", "scan.png", "CMakeLists.txt"]:
            server.send_request(path, status=404)
        body = {"changes": [make_update(line, text="from another site")]}
        server.send_request(f"api/scans/{scan_id}/changes", body, 403, {"Origin": "http://other.invalid"})
    assert layout_path.read_text() == content


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan.png"], "is not a directory"),
        ([".", "--pipeline=latin-line"], "--set recognizer=latin-line"),
        ([".", "--format=hocr"], "editable format"),
    ],
)
def test_a_wrong_call_names_its_cause(layout_path, arguments, message):
    assert message in run_midad("edit", *arguments, status=2, cwd=layout_path.parent, timeout=60).stderr
