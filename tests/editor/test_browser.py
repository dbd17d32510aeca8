"""The correction page in Chromium. Each test checks the files as well as the page."""

import re
import shutil

import pytest
from lxml import etree
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.browser import start_chromium
from support.editor import EditorServer, make_update, wait_until, write_typed_page
from support.images import ARABIC, SENTENCES, render_page

MARKUP = """<img src=x onerror="document.title='run'"> & </textarea>"""
MARKUP_NAME = """<b onclick='x'>a & "b"#%41.png"""


class EditorPage:
    def __init__(self, driver, download_directory):
        self.driver, self.download_directory = driver, download_directory

    def open_server(self, server, line_count):
        self.driver.get(server.url)
        wait_until(lambda: len(self.get_texts()) == line_count and self.get_focused_index() >= 0)

    def find_element(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def get_properties(self, selector, expression):
        return self.driver.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})", selector
        )

    def get_texts(self):
        return self.get_properties(".line textarea", "e.value")

    def get_focused_index(self):
        """-1 if no line has the focus."""
        script = "return [...document.querySelectorAll('.line textarea')].indexOf(document.activeElement)"
        return self.driver.execute_script(script)

    def press_keys(self, *keys):
        """A tuple is a combination with modifiers."""
        actions = ActionChains(self.driver)
        for key in keys:
            *modifiers, last_key = key if isinstance(key, tuple) else (key,)
            for modifier in modifiers:
                actions.key_down(modifier)
            actions.send_keys(last_key)
            for modifier in modifiers:
                actions.key_up(modifier)
        actions.perform()

    def replace_text(self, text):
        self.press_keys((Keys.CONTROL, "a"), text)

    def wait_until_saved(self):
        wait_until(lambda: self.find_element("#save-state").text == "Saved")

    def drag_on_page(self, start, end):
        """The points are in the layout's coordinates."""
        script = """const matrix = document.querySelector("#page svg").getScreenCTM();
            const { x, y } = new DOMPoint(...arguments[0]).matrixTransform(matrix);
            return [x, y];"""
        wait_until(lambda: self.find_element("#page svg").is_displayed())
        actions = ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*self.driver.execute_script(script, start)).pointer_down()
        pointer.move_to_location(*self.driver.execute_script(script, end)).pointer_up()
        actions.perform()


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    with start_chromium(download_directory) as driver:
        yield EditorPage(driver, download_directory)


@pytest.fixture
def page(chromium):
    yield chromium
    chromium.driver.get("about:blank")
    assert [entry for entry in chromium.driver.get_log("browser") if entry["source"] != "network"] == []


def read_file_texts(layout_path):
    lines = etree.parse(layout_path).iter("{*}TextLine")
    return [" ".join(word.get("CONTENT") for word in line.iter("{*}String")) for line in lines]


def test_read_correct_train_and_export(page, tmp_path):
    english = SENTENCES[:4] * 2
    render_page(english, size=24)[0].save(tmp_path / MARKUP_NAME)
    render_page(ARABIC[:3], size=28, rtl=True)[0].save(tmp_path / "رسالة.png")
    with EditorServer(tmp_path, "--set=network.epochs=1") as server:
        page.open_server(server, len(english))
        assert page.get_texts() == english
        assert page.get_properties(".scan .name", "e.textContent") == [MARKUP_NAME, "رسالة.png"]
        has_ink = "e.width && e.getContext('2d').getImageData(0, 0, e.width, e.height).data.some((v) => v && v < 60)"
        wait_until(lambda: page.get_properties(".line:first-child canvas", has_ink) == [True])
        canvas, text = page.find_element(".line canvas").rect, page.find_element(".line textarea").rect
        assert 0 <= text["y"] - canvas["y"] - canvas["height"] < 10

        # Enter in the last line opens the next scan.
        page.replace_text(MARKUP)
        page.press_keys(Keys.ENTER * len(english))
        wait_until(lambda: len(page.get_texts()) == 3 and page.get_focused_index() == 0)
        assert page.get_properties(".line textarea", "getComputedStyle(e).direction") == ["rtl"] * 3
        corrected = "OCR كان الميناء هادئاً سنة ١٩٢٤"
        page.replace_text(corrected)
        page.press_keys(Keys.ENTER * 2)
        page.wait_until_saved()
        assert page.get_properties(".line textarea", "getComputedStyle(e).direction")[0] == "rtl"
        assert read_file_texts((tmp_path / MARKUP_NAME).with_suffix(".xml")) == [MARKUP, *english[1:]]
        assert read_file_texts(tmp_path / "رسالة.xml")[0] == corrected
        wait_until(lambda: page.get_properties(".scan .count", "e.textContent") == ["8 / 8", "2 / 3"])

        page.press_keys((Keys.CONTROL, "m"), Keys.ENTER)
        [rates] = wait_until(lambda: page.get_properties("#training-result :is(.rates, .error)", "e.textContent"))
        assert re.fullmatch(r"[\d.]+% → [\d.]+%", rates)
        assert "on 2 held-out lines. It learnt from 8 lines." in page.find_element("#training-result").text
        server.wait_until_idle()

        page.press_keys(Keys.ESCAPE, (Keys.CONTROL, "e"))
        Select(page.find_element("#export-format")).select_by_visible_text("text")
        page.find_element("#download").click()
        download = page.download_directory / f"{tmp_path.name}.txt"
        wait_until(lambda: download.exists() and download.stat().st_size > 0)
        assert [line for line in download.read_text().splitlines() if line][:9] == [MARKUP, *english[1:], corrected]

        page.press_keys(Keys.PAGE_UP)
        wait_until(lambda: page.get_texts()[:1] == [MARKUP])
        assert page.driver.title == f"{MARKUP_NAME} – Midad"
        assert page.get_properties("img, b", "e.outerHTML") == []


def test_split_join_reorder_delete_and_undo(page, tmp_path):
    texts = ["The harbour was quiet", "on the morning", "of the fair"]
    layout_path = write_typed_page(tmp_path / "scan.png", texts)
    with EditorServer(tmp_path, "--pipeline=latin") as server:
        scan_id = server.list_scans()["scan.png"]
        original_lines = server.get_lines(scan_id)
        page.open_server(server, 3)

        def check_step(keys, expected):
            page.press_keys(*keys)
            page.wait_until_saved()
            assert page.get_texts() == expected
            assert read_file_texts(layout_path) == expected

        check_step([Keys.HOME, Keys.RIGHT * 11, (Keys.CONTROL, Keys.ENTER)], ["The harbour", "was quiet", *texts[1:]])
        for line in server.get_lines(scan_id)[:2]:
            assert server.call_api(f"scans/{scan_id}/alternatives", line=line["id"])["texts"][0] == line["text"]
        check_step([(Keys.CONTROL, "j")], texts)
        check_step([(Keys.CONTROL, "j")], texts)
        assert "side by side" in page.find_element(".notice").text
        check_step([(Keys.ALT, Keys.DOWN)] * 2, [*texts[1:], texts[0]])
        check_step([Keys.UP, (Keys.CONTROL, "d")], [texts[1], texts[0]])
        check_step([Keys.END, " today"], [texts[1], texts[0] + " today"])
        check_step([(Keys.CONTROL, "z")] * 8, texts)
        assert server.get_lines(scan_id) == original_lines
        check_step([(Keys.CONTROL, "y")] * 8, [texts[1], texts[0] + " today"])


def test_a_right_to_left_line_is_split_from_the_right(page, tmp_path):
    write_typed_page(tmp_path / "scan.png", ["كان الميناء هادئا في الصباح"])
    with EditorServer(tmp_path) as server:
        page.open_server(server, 1)
        page.driver.execute_script("document.activeElement.setSelectionRange(3, 3)")
        page.press_keys((Keys.CONTROL, Keys.ENTER))
        page.wait_until_saved()
        first, second = server.get_lines(server.list_scans()["scan.png"])
    assert first["text"] == "كان"
    assert min(x for x, _ in first["polygon"]) == max(x for x, _ in second["polygon"]) > 200


def test_a_line_is_drawn_and_moved_with_the_mouse_and_the_keys(page, tmp_path):
    texts = ["The harbour was quiet", "on the morning", "of the fair"]
    layout_path = write_typed_page(tmp_path / "scan.png", texts)
    layout_path.write_text(re.sub('<TextLine ID="l[12]".*?</TextLine>', "", layout_path.read_text()))
    layout_path.write_text(layout_path.read_text().replace('ID="l0"', 'ID="l0" BASELINE="20 48 300 48"'))
    with EditorServer(tmp_path, "--pipeline=latin") as server:
        page.open_server(server, 1)
        page.find_element("[data-command=toggleDrawing]").click()
        page.drag_on_page((20, 88), (260, 88))
        wait_until(lambda: page.get_texts() == texts[:2])
        page.drag_on_page((80, 80), (80, 120))
        wait_until(lambda: read_file_texts(layout_path) == page.get_texts() == texts[::2])
        page.press_keys((Keys.CONTROL, "z"), (Keys.CONTROL, "i"))
        wait_until(lambda: read_file_texts(layout_path) == page.get_texts() == texts)

        scan_id = server.list_scans()["scan.png"]
        [(left, _), (right, _)] = server.get_lines(scan_id)[2]["baseline"]
        page.press_keys(Keys.ESCAPE, *[(Keys.SHIFT, Keys.LEFT)] * 5)
        page.wait_until_saved()
        baseline = server.get_lines(scan_id)[2]["baseline"]
        assert baseline[0][0] == left and right - 15 < baseline[1][0] < right
        get_view_width = "e.viewBox.baseVal.width"
        [width] = page.get_properties("#page svg", get_view_width)
        page.press_keys("+")
        assert page.get_properties("#page svg", get_view_width)[0] < 0.8 * width


def test_suggested_lines_with_unsure_words_and_alternatives(page, tmp_path):
    for name, text in [("a.png", "on the morning"), ("b.png", "The harbour was quiet")]:
        write_typed_page(tmp_path / name, [text])
    with EditorServer(tmp_path, "--pipeline=latin") as server:
        scans = server.list_scans()
        for name, text in [("a.png", "on tbe morning"), ("b.png", "The barbour was qniet")]:
            [line] = server.get_lines(scans[name])
            words = [
                word | {"text": part, "confidence": 0.99 if part == word["text"] else 0.3}
                for word, part in zip(line["words"], text.split(), strict=True)
            ]
            server.apply_changes(scans[name], make_update(line, text=text, words=words, status="unchecked"))
        page.open_server(server, 1)
        page.press_keys((Keys.CONTROL, "g"))
        wait_until(lambda: len(page.get_texts()) == 2 and page.get_focused_index() == 0)
        assert page.get_properties(".line mark", "e.textContent") == ["barbour", "qniet", "tbe"]
        assert page.find_element("#scan-name").text == "b.png"
        page.press_keys(Keys.TAB, "harbour", Keys.TAB, "quiet", Keys.ENTER, Keys.F2)
        wait_until(lambda: page.get_properties("#alternatives [role=option]", "e.textContent"))
        page.press_keys(Keys.ENTER, Keys.ENTER)
        wait_until(lambda: page.find_element("#message").text == "No unchecked lines are left.")
    assert read_file_texts(tmp_path / "a.xml") == ["on the morning"]
    assert read_file_texts(tmp_path / "b.xml") == ["The harbour was quiet"]


def test_changes_survive_an_outage_and_a_conflict(page, tmp_path):
    layout_path = write_typed_page(tmp_path / "scan.png", ["one", "two", "three"])

    def edit_externally(old, new):
        layout_path.write_text(layout_path.read_text().replace(f'"{old}"', f'"{new}"'))

    with EditorServer(tmp_path, "--pipeline=latin") as server:
        page.open_server(server, 3)
        edit_externally("three", "drei")
        wait_until(lambda: page.get_texts() == ["one", "two", "drei"])
        server.kill()
    page.replace_text("mine")
    page.press_keys(Keys.ENTER)
    page.replace_text("zwei")
    wait_until(lambda: "Not saved" in page.find_element("#save-state").text)
    edit_externally("one", "theirs")
    port = server.url.rstrip("/").rpartition(":")[2]
    with EditorServer(tmp_path, "--pipeline=latin", port=port):
        wait_until(lambda: page.get_properties(".notice bdi", "e.textContent") == ["mine"])
        page.wait_until_saved()
        assert read_file_texts(layout_path) == page.get_texts() == ["theirs", "zwei", "drei"]
        page.find_element(".notice button").click()
        wait_until(lambda: read_file_texts(layout_path) == ["mine", "zwei", "drei"])


def test_a_long_list_renders_only_the_visible_scans_and_can_be_searched(page, tmp_path):
    layout_path = write_typed_page(tmp_path / "scan000.png", ["one"])
    for index in range(1, 200):
        for path in [layout_path, layout_path.with_suffix(".png")]:
            shutil.copy(path, path.with_stem(f"scan{index:03}"))
    with EditorServer(tmp_path, "--pipeline=latin") as server:
        page.open_server(server, 1)
        assert 10 < len(page.get_properties(".scan", "1")) < 20
        page.press_keys((Keys.CONTROL, "k"), "N187", Keys.ENTER)
        wait_until(lambda: page.find_element("#scan-name").text == "scan187.png" and page.get_focused_index() == 0)
