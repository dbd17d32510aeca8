"""Writes the synthetic page recipes of the shipped line detector.

Usage: make_page_recipes.py CORPORA FONTS OUTPUT_DIRECTORY

CORPORA is the output of make_corpora.py, and FONTS that of cut_fonts.py.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

STYLES = Path(__file__).resolve().parents[1] / "pipelines/styles"


class PageRecipe(NamedTuple):
    style: str
    corpus: str
    font_directories: list[str]  # In addition to the style's fonts.
    settings: dict[str, Any]


RECIPES = {
    "books": PageRecipe("latin-print", "latin", ["text*20", "display*4", "mono*3", "fraktur*2"], {"count": 330}),
    "receipts": PageRecipe(
        "latin-print", "fields", ["mono*25", "dot_matrix*22", "machine*8"], {"count": 130, "capitals": 0.6}
    ),
    "latin-hand": PageRecipe("latin-hand", "latin", ["cursive*15", "unjoined*15"], {"count": 70, "rules": 0.5}),
    "arabic-print": PageRecipe("arabic-print", "arabic", ["arabic_print*10"], {"count": 220, "vowel_signs": 0.35}),
    "arabic-hand": PageRecipe(
        "arabic-hand",
        "arabic",
        ["arabic_hand*15", "nastaliq*3", "persian_nastaliq*6"],
        {"count": 130, "vowel_signs": 0.3, "pen": 0.4, "wobble": 0.7, "complexity": 0.6},
    ),
}


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    corpora, fonts, output_directory = (Path(argument).resolve() for argument in sys.argv[1:])
    for seed, (name, recipe) in enumerate(RECIPES.items(), 1):
        _, style_json = (STYLES / f"{recipe.style}.synth").read_text(encoding="utf-8").split("\n", 1)
        settings = json.loads(style_json) | {"complexity": 1, "binarized": 0.15, "paper": 0.7, "rules": 0.12}
        settings |= {"seed": seed, "corpus": [str(corpora / f"{recipe.corpus}.txt")]} | recipe.settings
        settings["fonts"] += [str(fonts / directory) for directory in recipe.font_directories]
        (output_directory / f"{name}.synth").write_text(json.dumps(settings), encoding="utf-8")


if __name__ == "__main__":
    main()
