"""Usage: draw_figures.py MIDAD_PROGRAM

Draws the figures of docs/tutorial.md from the program's output.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageOps

SAMPLE_DIRECTORY = Path(__file__).resolve().parent
FIGURE_DIRECTORY = SAMPLE_DIRECTORY.parent / "docs/images"


def run_midad(*arguments: str | Path) -> str:
    return subprocess.check_output([Path(sys.argv[1]).resolve(), *arguments], cwd=SAMPLE_DIRECTORY, text=True)


def draw_layout() -> Image.Image:
    """Returns bilingual.png with its baselines in red and its word boxes in blue."""
    page = Image.open(SAMPLE_DIRECTORY / "bilingual.png").convert("RGB")
    draw = ImageDraw.Draw(page)
    for line in json.loads(run_midad("run", "auto", "bilingual.png", "--format=jsonl"))["lines"]:
        draw.line([tuple(point) for point in line["baseline"]], "crimson", 2)
        for word in line["words"]:
            draw.rectangle(word["box"], outline="royalblue", width=2)
    return page.crop((60, 70, 1040, 570))


def draw_word_grid(column_count: int = 5, row_count: int = 2, cell_size: tuple[int, int] = (170, 80)) -> Image.Image:
    """Returns the first words of the tutorial's training set."""
    width, height = cell_size[0] + 10, cell_size[1] + 10
    grid = Image.new("L", (column_count * width, row_count * height), 255)
    with TemporaryDirectory() as directory:
        count = column_count * row_count
        run_midad("synth", "form/towns.txt", "--style=towns.synth", f"--count={count}", "-o", f"{directory}/")
        for index, path in enumerate(sorted(Path(directory).glob("*.png"))):
            row, column = divmod(index, column_count)
            grid.paste(ImageOps.pad(Image.open(path), cell_size, color=255), (column * width + 5, row * height + 5))
    return grid


def main() -> None:
    for name, figure in {"layout": draw_layout(), "towns": draw_word_grid()}.items():
        figure.quantize(16).save(FIGURE_DIRECTORY / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
