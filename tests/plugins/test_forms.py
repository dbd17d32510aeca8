import csv
import io
import runpy

from PIL import Image

from support.images import ARABIC, render_page, save_image
from support.product import ROOT, read_rows, run_midad

FORM = ROOT / "samples/form/form.json"
SAMPLE_RENDERERS = runpy.run_path(str(ROOT / "samples/draw.py"))
ANSWERS = ["طالب علم", "سيدي بوزيد", "نسخة واحدة من عقد البيع"]


def simulate_scan(form, shift=(0, 0), angle=0, scale=1.0):
    scaled = form.resize((round(form.width * scale), round(form.height * scale)), Image.BICUBIC)
    canvas = Image.new("L", form.size, 255)
    canvas.paste(scaled, ((form.width - scaled.width) // 2, (form.height - scaled.height) // 2))
    return canvas.rotate(angle, Image.BICUBIC, translate=shift, fillcolor=255).point(lambda level: 30 + level * 0.8)


def test_transformed_scans_yield_the_same_field_texts(tmp_path):
    form = SAMPLE_RENDERERS["draw_filled_form"](*ANSWERS)
    # 5 mm are 39 pixels.
    transforms = [{}, {"shift": (39, -39)}, {"angle": 3}, {"angle": -3}, {"scale": 1.05}, {"scale": 0.95}]
    scans = [
        simulate_scan(form, **transform)
        for transform in [*transforms, {"shift": (-39, 39), "angle": 183, "scale": 0.95}]
    ]
    for i, scan in enumerate([*scans, scans[2].resize((2481, 1748)), scans[1].rotate(90, expand=True)]):
        save_image(tmp_path / f"{i}.png", scan)
    result = read_rows(FORM, tmp_path)
    assert [[field["text"] for field in row["fields"].values()] for row in result] == [ANSWERS] * 9
    straight, shifted = (row["fields"]["town"]["words"][0]["box"] for row in result[:2])
    assert all(abs(b - a - transform) < 8 for a, b, transform in zip(straight, shifted, [39, -39] * 2, strict=True))


def test_csv_has_one_row_per_form_and_rejects_fields_independently(tmp_path):
    save_image(
        tmp_path / "a.png", simulate_scan(SAMPLE_RENDERERS["draw_filled_form"]("طالب علم", "الإسكندرية", ""), angle=1)
    )
    save_image(tmp_path / "b.png", render_page(ARABIC, rtl=True)[0].resize((1654, 1165)))
    other = SAMPLE_RENDERERS["draw_blank_form"]()
    other.paste(other.crop((0, 380, 1654, 1000)).transpose(Image.FLIP_LEFT_RIGHT), (0, 340))
    save_image(tmp_path / "c.png", other)
    save_image(tmp_path / "d.png", Image.new("L", other.size, 255))
    filled, *others = csv.DictReader(io.StringIO(run_midad("run", FORM, tmp_path, "--format=csv", status=1).stdout))
    keys = ["name", "name_rejected", "town_rejected", "notes", "notes_rejected", "rejected"]
    assert [filled[key] for key in keys] == ["طالب علم", "false", "true", "", "false", "true"]
    assert [row["error"] for row in others] == ["form: the page is not the form blank.png"] * 3
