"""`run --stage` and the png format."""

import numpy as np
from PIL import Image

from support.images import render_text, save_image
from support.product import PROBES, read_values, run_midad, write_pipeline


def test_png_holds_the_output_of_the_selected_stage(tmp_path):
    word = save_image(tmp_path / "in/word.png", render_text("Tunis"))
    for stage_id, stages in [
        ("binarize", ["binarize"]),
        ("clean-word", ["clean-word"]),
        ("crop", ["clean-word", "crop"]),
    ]:
        run_midad("run", "rema", word, "--stage", stage_id, "--format", "png", "-o", f"{tmp_path}/{stage_id}/")
        (expected,) = read_values(write_pipeline(tmp_path / "p.json", *stages), word)
        assert np.array_equal(Image.open(tmp_path / stage_id / "word.png"), 255 * (1 - np.array(expected)))


def test_list_of_images_gives_numbered_files(tmp_path):
    page = save_image(tmp_path / "page.png", [[10, 20], [0, 0], [30, 40], [0, 0]])
    source = write_pipeline(tmp_path / "p.json", "probe.split_rows")
    run_midad("run", source, page, "--format", "png", "-o", f"{tmp_path}/out/", *PROBES)
    images = {path.name: np.array(Image.open(path)).tolist() for path in tmp_path.glob("out/*.png")}
    assert images == {"page.0001.png": [[10, 20]], "page.0002.png": [[30, 40]]}


def test_unknown_stage_and_wrong_type_are_errors(tmp_path):
    arguments = ["run", "rema", save_image(tmp_path / "word.png", render_text("Tunis")), "--format", "png"]
    assert '"deskew"' in run_midad(*arguments, "--stage", "descew", status=2).stderr
    assert "needs images" in run_midad(*arguments, "--stage", "features", status=(1, 2)).stderr
