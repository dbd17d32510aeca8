"""Draws the samples. Needs Pillow with libraqm, and Debian's fonts-dejavu-core."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

SAMPLE_DIRECTORY = Path(__file__).parent
LINE = "Je vous écris de Paris pour donner de mes nouvelles"
PAGE = """The letter from the coast

The harbour was quiet on the morning of the fair,
and the boats lay side by side along the wall.
Nobody had told the keeper that the light was out,
so he climbed the stairs at the usual hour.

From the top he could see the whole of the bay
and the road that leads over the hills to the town.
"""
BILINGUAL_PAGE = """إعلان من إدارة الميناء
تغادر السفينة كل صباح في الساعة الثامنة
ثمن التذكرة ٣٥ دينارا للراكب الواحد
يمكن الحجز عبر تطبيق Harbour Pass قبل السفر
The ferry leaves every morning at eight.
A return ticket costs €12.50 or $13.75.
"""
FIELDS = {"الاسم": (150, 420, 1250, 540), "المدينة": (650, 640, 1250, 760), "ملاحظات": (150, 860, 1250, 980)}


def load_font(size: int, family: str = "DejaVuSerif") -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"/usr/share/fonts/truetype/dejavu/{family}.ttf", size)


def draw_blank_form() -> Image.Image:
    """A5 landscape, at 200 dpi."""
    form = Image.new("L", (1654, 1165), 255)
    draw = ImageDraw.Draw(form)
    draw.text((827, 170), "طلب نسخة من وثيقة", 0, load_font(64, "DejaVuSans-Bold"), "ms")
    draw.text((827, 270), "يكتب الطالب كل بيان داخل الإطار المخصص له بخط واضح", 0, load_font(34, "DejaVuSans"), "ms")
    draw.line((150, 320, 1504, 320), 0, 3)
    for label, box in FIELDS.items():
        draw.rectangle(box, None, 0, 3)
        draw.text((1504, box[1] + 75), label, 0, load_font(46, "DejaVuSans"), "rs")
    draw.text((150, 1080), "Form 12-B", 0, load_font(30), "ls")
    return form


def draw_filled_form(*answers: str) -> Image.Image:
    form = draw_blank_form()
    for answer, box in zip(answers, FIELDS.values(), strict=True):
        ImageDraw.Draw(form).text((box[2] - 40, box[1] + 78), answer, 50, load_font(52, "DejaVuSans"), "rs")
    return form


def main() -> None:
    line = Image.new("L", (int(load_font(36).getlength(LINE)) + 40, 64), 240)
    ImageDraw.Draw(line).text((20, 10), LINE, 30, load_font(36))
    line.save(SAMPLE_DIRECTORY / "line.png", optimize=True)
    (SAMPLE_DIRECTORY / "line.gt.txt").write_text(LINE + "\n")

    page = Image.new("L", (1100, 760), 240)
    ImageDraw.Draw(page).multiline_text((100, 110), PAGE, 30, load_font(32), spacing=26)
    page.rotate(1.5, Image.Resampling.BICUBIC, fillcolor=240).save(SAMPLE_DIRECTORY / "page.png", optimize=True)
    (SAMPLE_DIRECTORY / "page.gt.txt").write_text(PAGE)

    page = Image.new("L", (1100, 640), 240)
    for index, text in enumerate(BILINGUAL_PAGE.splitlines()):
        x, anchor = (100, "ls") if text[0].isascii() else (1000, "rs")
        ImageDraw.Draw(page).text((x, 130 + 78 * index), text, 30, load_font(34, "DejaVuSans"), anchor)
    page.rotate(-1, Image.Resampling.BICUBIC, fillcolor=240).save(SAMPLE_DIRECTORY / "bilingual.png", optimize=True)
    (SAMPLE_DIRECTORY / "bilingual.gt.txt").write_text(BILINGUAL_PAGE)

    draw_blank_form().save(SAMPLE_DIRECTORY / "form/blank.png", optimize=True)
    filled_form = draw_filled_form("طالب علم", "القيروان", "نسخة واحدة من عقد البيع")
    filled_form.rotate(2, Image.Resampling.BICUBIC, translate=(25, -18), fillcolor=255).save(
        SAMPLE_DIRECTORY / "form/scan.png", optimize=True
    )


if __name__ == "__main__":
    main()
