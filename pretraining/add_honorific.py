"""Copies the Arabic fonts that have the honorific ligature to FONT_DIRECTORY/honorific, with a placeholder for it.

usage: add_honorific.py FONT_DIRECTORY
"""

import sys
from pathlib import Path

from alphabet import HONORIFIC, HONORIFIC_PLACEHOLDER
from fontTools.ttLib import TTFont

FONT_DIRECTORY = Path(sys.argv[1])
(FONT_DIRECTORY / "honorific").mkdir(exist_ok=True)
for path in [*FONT_DIRECTORY.glob("arabic_print/*"), *FONT_DIRECTORY.glob("families/*")]:
    font = TTFont(path, lazy=True)
    if glyph := (font.getBestCmap() or {}).get(ord(HONORIFIC)):
        for table in font["cmap"].tables:
            if table.isUnicode():
                table.cmap[ord(HONORIFIC_PLACEHOLDER)] = glyph
        font.save(FONT_DIRECTORY / "honorific" / path.name)
