"""Stages in Python, pipelines from dictionaries, inputs in memory, streaming and typed results."""

import io
import json
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image

import midad
from support.images import save_image
from support.product import PROBES, ROOT, read_metadata, run_midad
from support.python_stages import write_manual_stages


def make_pipeline(*stages, **options):
    return midad.Pipeline({"stages": stages}, plugin_paths=PROBES[1], **options)


def run_module(*arguments, status=0, **environment):
    command = [sys.executable, "-m", "midad", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == status, result.stderr
    return result


def test_the_manuals_stages_train_save_load_and_run_from_the_command_line(tmp_path, towns):
    plugin, model = write_manual_stages(tmp_path), tmp_path / "m"
    (tmp_path / "script.py").write_text("raise SystemExit('a script beside the plugin must not run')")
    settings = ["--set=features=band_ink", "--set=classifier=Logistic", "--set=features.bands=30"]
    run_module("train", "rema", towns / "train", "-o", model, "--plugin-path", tmp_path, *settings)
    assert read_metadata(model)["stages"]["classifier"]["state"]["coef_"].shape[1] == 30
    assert midad.Pipeline(model, plugin_paths=plugin).eval(towns / "test")["right"] > 80
    assert 'unknown stage "band_ink"' in run_midad("check", model, status=2).stderr
    assert "python3 -m midad" in run_midad("check", model, "--plugin-path", plugin, status=2).stderr


def test_a_package_provides_a_stage_through_its_entry_point(tmp_path):
    (tmp_path / "acme.py").write_text(
        "import midad\n@midad.stage(name='acme.size')\ndef size(image: midad.Image) -> midad.Reading:\n"
        "    return midad.Reading(text=str(image.shape))"
    )
    (metadata := tmp_path / "acme-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[midad.stages]\nacme = acme\n")
    image, search_path = save_image(tmp_path / "a.png", [[1, 2, 3]]), os.pathsep.join([str(tmp_path), *sys.path])
    assert run_module("run", '{"stages": ["acme.size"]}', image, PYTHONPATH=search_path).stdout == "(1, 3)\n"


def test_arrays_cross_without_a_copy_unless_python_still_holds_them():
    addresses, reused_buffer = [], np.zeros((1, 1), np.uint8)

    def invert(image: midad.Image) -> midad.Image:
        assert not image.flags.writeable
        addresses.append((result := 255 - image).ctypes.data)
        return result

    def record_address(image: midad.Image) -> midad.Image:
        addresses.append(image.ctypes.data)
        return image

    def overwrite_buffer(image: midad.Image) -> midad.Image:
        reused_buffer[:] = image
        return reused_buffer

    assert make_pipeline(invert, record_address, record_address, "probe.level").run(np.uint8([[5]]))[0].text == "250"
    assert addresses == addresses[:1] * 3

    def read_later(image: midad.Image, _: midad.Image) -> midad.Reading:
        return midad.Reading(text=str(image[0, 0]))

    second_call = {"id": "second", "use": overwrite_buffer, "in": "invert"}
    branches = [overwrite_buffer, invert, second_call, {"use": read_later, "in": ["overwrite_buffer", "second"]}]
    assert make_pipeline(*branches).run(np.uint8([[5]]))[0].text == "5"


def test_boxes_stay_on_the_scan_after_a_python_stage_resizes_the_image():
    def double_size(image: midad.Image) -> midad.Image:
        return image.repeat(2, axis=0).repeat(2, axis=1)

    line = ROOT / "samples/line.png"
    expected, actual = (
        [word.box for word in midad.Pipeline({"stages": [*stages, "latin-line"]}).run(line)[0].lines[0].words]
        for stages in [[], [double_size]]
    )
    np.testing.assert_allclose(actual, expected, atol=8)


def test_lists_parameters_and_foreign_fields():
    def split_pixels(image: midad.Image) -> list[midad.Image]:
        return [image[:, i : i + 1] for i in range(image.shape[1])]

    def annotate(line: midad.Line, suffix: str = "?", minimum: int = 0) -> midad.Line | None:
        line.text, line["acme.length"] = line.text + suffix, np.int64(len(line.text))
        return line if len(line.text) > minimum else None

    pipeline = make_pipeline(split_pixels, "probe.level", {"use": annotate, "with": {"suffix": "!", "minimum": 2}})
    (page,) = pipeline.run(np.uint8([[10, 7, 200]]))
    assert [(line.text, line.rejected, line.get("acme.length")) for line in page.lines] == [
        ("10!", False, 2),
        ("", True, None),
        ("200!", False, 3),
    ]


def test_an_exception_fails_one_item_with_its_traceback():
    def divide(image: midad.Image) -> midad.Reading:
        return midad.Reading(text=str(10 // int(image[0, 0])))

    pages = make_pipeline(divide).run([np.uint8([[level]]) for level in [5, 0, 2]], context=midad.Context(lambda _: 0))
    assert [page.text for page in pages] == ["2", "", "5"]
    assert pages[1].error.startswith("divide: ZeroDivisionError") and f'File "{__file__}"' in pages[1].error


def test_a_state_that_would_need_a_pickle_and_a_missing_annotation_are_refused(tmp_path, towns):
    class Opaque:
        def __call__(self, image: midad.Image) -> midad.Reading: ...
        def fit(self, inputs, labels): ...
        def load(self, state): ...
        def save(self):
            return {"model": object()}

    with pytest.raises(midad.Error, match="value of the type object"):
        make_pipeline(Opaque).train(towns / "test", tmp_path / "m")
    with pytest.raises(TypeError, match="annotate each input"):
        midad.stage(lambda image: image)


def test_bytes_and_pil_images_are_inputs():
    image = Image.new("L", (8, 8), 128)
    files = []
    for image_format in ["png", "pdf"]:
        image.save(file := io.BytesIO(), image_format)
        files.append(file.getvalue())
    pipeline = make_pipeline("probe.level")
    pages = pipeline.run([*files, bytearray(files[0]), image, image.convert("P"), image.convert("CMYK"), b"damaged"])
    assert [page.text for page in pages] == ["128"] * 6 + [""] and "not a kind of file" in pages[-1].error
    assert pipeline.run(files[0])[0].text == pipeline.run(image)[0].text == "128"


def test_stream_yields_a_page_before_the_next_is_finished_and_closing_cancels(tmp_path):
    pipeline = make_pipeline({"use": "probe.gate", "with": {"file": tmp_path / "gate"}}, "probe.level", threads=2)
    large_images = [np.full((1100, 1000), level, np.uint8) for level in [5, 200]]
    pages = pipeline.stream(large_images)
    assert next(pages).text == "5"
    (tmp_path / "gate").touch()
    assert [page.text for page in pages] == ["200"]

    messages, thread_count = [], threading.active_count()
    pages = pipeline.stream([np.uint8([[13]])] * 2000, context=midad.Context(messages.append))
    next(pages)
    pages.close()
    assert len(messages) < 100 and threading.active_count() == thread_count


def test_a_page_is_a_dictionary_with_attributes_and_escapes_its_html():
    (page,) = pages = make_pipeline({"use": "probe.say", "with": {"text": "<b>"}}).run(np.uint8([[1]]))
    assert (page.text, page.error, page.lines[0].confidence, page.lines[0].words) == ("<b>", None, 0.5, [])
    assert page == json.loads(json.dumps(page)) == pickle.loads(pickle.dumps(page))
    assert "&lt;b&gt;" in pages._repr_html_() and "<b>" not in pages._repr_html_()
