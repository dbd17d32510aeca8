"""Starts `midad edit`, and acts as its page does."""

import json
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from xml.sax.saxutils import quoteattr

from PIL import Image, ImageDraw

from support.images import load_font
from support.product import PROGRAM

URL_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(predicate, timeout=120):
    """Returns the first true result of `predicate`."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class EditorServer:
    """A running `midad edit`. Leaving the context stops it, and asserts that it exits with status 0."""

    def __init__(self, directory, *arguments, port=0, thread_count=1):
        command = [PROGRAM, "edit", directory, f"--port={port}", f"--threads={thread_count}", *arguments]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(60) == 0
        self.process.stdout.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def send_request(self, path, body=None, status=200, headers=None, **query):
        """Returns the headers and the body. It is a POST if there is a `body`."""
        url = urllib.parse.urljoin(self.url, f"{path}?{urllib.parse.urlencode(query)}")
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            response = URL_OPENER.open(urllib.request.Request(url, data, headers or {}))
        except urllib.error.HTTPError as error:
            response = error
        with response:
            content = response.read()
        assert response.status == status, content
        return response.headers, content

    def call_api(self, path, body=None, status=200, **query):
        return json.loads(self.send_request(f"api/{path}", body, status, **query)[1])

    def list_scans(self):
        """Maps each name to its id."""
        return {name: scan_id for scan_id, name in self.call_api("collection")["scans"]}

    def get_lines(self, scan_id):
        return self.call_api(f"scans/{scan_id}")["lines"]

    def apply_changes(self, scan_id, *changes, status=200):
        """Returns the lines afterwards, or the error message."""
        answer = self.call_api(f"scans/{scan_id}/changes", {"changes": changes}, status)
        return answer["lines" if status == 200 else "error"]

    def wait_until_idle(self):
        """Returns the status once the background jobs are done."""
        self.list_scans()

        def get_idle_status():
            status = self.call_api("status")
            return "job" not in status and not status["training"]["is_running"] and status

        return wait_until(get_idle_status)


def make_update(line, previous_id=None, **fields):
    updated = line | {"source": None} | fields
    return {"id": line["id"], "expected": line, "line": updated, "previous_id": previous_id}


def make_deletion(line):
    return {"id": line["id"], "expected": line, "line": None}


def make_restoration(line, current_line=None, previous_id=None):
    """The change with which undo brings `line` back."""
    return {"id": line["id"], "expected": current_line, "line": line, "previous_id": previous_id}


def make_insertion(line_id, previous_id, box, text="", region=""):
    left, top, right, bottom = box
    line = {
        "id": line_id,
        "text": text,
        "status": "checked" if text else "unchecked",
        "region": region,
        "baseline": [[left, bottom - 10], [right, bottom - 10]],
        "polygon": [[left, top], [right, top], [right, bottom], [left, bottom]],
    }
    return {"id": line_id, "line": line, "previous_id": previous_id}


def write_typed_page(image_path, texts, labels=None):
    """Renders `texts`, writes ALTO with `labels` (by default the texts) and ids from l0 on, and returns its path."""
    font, line_height = load_font(24), 40
    widths = [int(font.getlength(text)) + 20 for text in texts]
    image = Image.new("L", (max(widths) + 40, line_height * (len(texts) + 1)), 255)
    elements = []
    for index, (text, label, width) in enumerate(zip(texts, labels or texts, widths, strict=True)):
        top = 20 + line_height * index
        ImageDraw.Draw(image).text((30, top + 28), text, 0, font, "ls")
        box = f'HPOS="20" VPOS="{top}" WIDTH="{width}" HEIGHT="{line_height - 2}"'
        elements.append(f'<TextLine ID="l{index}" {box}><String CONTENT={quoteattr(label)}/></TextLine>')
    image.save(image_path)
    layout_path = image_path.with_suffix(".xml")
    layout_path.write_text(
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout>'
        f'<Page ID="page" PHYSICAL_IMG_NR="1" WIDTH="{image.width}" HEIGHT="{image.height}"><PrintSpace>'
        f'<TextBlock ID="block">{"".join(elements)}</TextBlock></PrintSpace></Page></Layout></alto>'
    )
    return layout_path
