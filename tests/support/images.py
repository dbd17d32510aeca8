"""Draws the images that the tests read."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WORDS = ["Tunis", "Sfax", "Gabes", "Bizerte", "Kairouan"]


def render_text(text, size=32):
    font = ImageFont.load_default(size)
    image = Image.new("L", (int(font.getlength(text)) + size, size * 3 // 2), 255)
    ImageDraw.Draw(image).text((size // 2, size // 8), text, 0, font)
    return image


def render_distorted_text(text, generator):
    """Renders `text` at a random size, slant and angle."""
    image = render_text(text, int(generator.integers(28, 44)))
    slant = generator.uniform(-0.2, 0.2)
    shear = (1, slant, -slant * image.height / 2, 0, 1, 0)
    image = image.transform(image.size, Image.AFFINE, shear, Image.BILINEAR, fillcolor=255)
    return image.rotate(generator.uniform(-3, 3), Image.BILINEAR, expand=True, fillcolor=255)


def write_class_directories(directory, words, count, seed):
    generator = np.random.default_rng(seed)
    for word in words:
        (directory / word).mkdir(parents=True)
        for i in range(count):
            render_distorted_text(word, generator).save(directory / word / f"{i:03}.png")
    return directory


def save_image(path, pixels, label=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.array(pixels, np.uint8))).save(path)
    if label is not None:
        path.with_suffix(".gt.txt").write_text(label)
    return path


def save_masks(directory, masks):
    """Saves boolean arrays as black ink on white, with names that sort in the order of `masks`."""
    for i, mask in enumerate(masks):
        save_image(directory / f"{i:04}.png", np.where(mask, 0, 255))
    return directory


def draw_random_strokes(generator, width=150, height=70):
    """Returns a mask with random pen strokes and dots."""
    image = Image.new("1", (width, height))
    draw = ImageDraw.Draw(image)
    for _ in range(5):
        points = generator.integers(0, (width, height), (3, 2))
        draw.line(points.ravel().tolist(), 1, int(generator.integers(1, 8)))
        x, y = generator.integers(0, (width, height))
        side = int(generator.integers(0, 6))
        draw.rectangle((x, y, x + side, y + side), 1)
    return np.array(image)


SENTENCES = [
    "The harbour was quiet on the morning of the fair",
    "and the boats lay side by side along the wall.",
    "Nobody had told the keeper that the light was out,",
    "so he climbed the stairs at the usual hour",
    "with a can of oil in each of his hands.",
    "From the top he could see the whole of the bay",
    "and the road that leads over the hills to the town.",
    "A cart was coming down it, very slowly indeed.",
]
ARABIC = [
    "كان الميناء هادئا في صباح ذلك اليوم من الشتاء",
    "وكانت السفن واقفة على طول الجدار القديم",
    "ولم يخبر أحد الحارس أن المصباح قد انطفأ",
    "فصعد إلى البرج في الساعة التي تعود عليها",
    "ورأى من هناك البحر كله والطريق إلى المدينة",
    "وكانت عربة تنزل من الجبل على مهل شديد",
]


def load_font(size, family="DejaVuSans"):
    return ImageFont.truetype(f"/usr/share/fonts/truetype/dejavu/{family}.ttf", size)


def render_page(*columns, size=30, rtl=False):
    """Returns a page with one column for each list of lines, and each word's box in reading order."""
    font, line_spacing = load_font(size, "DejaVuSans" if rtl else "DejaVuSerif"), size * 8 // 5
    width = int(max(font.getlength(line) for column in columns for line in column)) + 3 * size
    page = Image.new("L", (width * len(columns) + 3 * size, line_spacing * (max(map(len, columns)) + 6)), 245)
    draw, boxes = ImageDraw.Draw(page), []
    for index, column in enumerate(columns):
        for row, line in enumerate(column):
            x, y, anchor = 3 * size + index * width, line_spacing * (row + 3), "rs" if rtl else "ls"
            for word in line.split():
                position = (page.width - x if rtl else x, y)
                draw.text(position, word, 20, font, anchor)
                boxes.append(draw.textbbox(position, word, font, anchor))
                x += font.getlength(word + " ")
    return page, boxes
