"""Writes OUTPUT_DIRECTORY/text.CODE.txt for each language, from which `midad train` fits the language models.

OUTPUT_DIRECTORY/held-out/CODE.txt gets the paragraphs that make_calibration_lines.py draws.
"""

import argparse
import lzma
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from alphabet import FOREIGN_PATTERN, fold_label

LATIN_LANGUAGES = {
    "english": "en",
    "french": "fr",
    "german": "de",
    "spanish": "es",
    "italian": "it",
    "dutch": "nl",
    "portuguese": "pt",
}
LANGUAGES = LATIN_LANGUAGES | {"arabic": "ar", "persian": "fa", "urdu": "ur"}
PERSIAN_LETTERS = str.maketrans("يىك", "ییک")
TRANSLATIONS = {"ar": str.maketrans("یک", "يك"), "fa": PERSIAN_LETTERS, "ur": PERSIAN_LETTERS}
# The words of the arabic-words set, which measures the reading of unseen words.
EXCLUDED_WORDS = re.compile(r"\b(غزال|محراث|قشطة|شطيره|غليظ|الأبجدية|صخر|اذن|المستضعفين|فسيكفيكهم)\b")
EDITORIAL_MARKUP = re.compile(r"[<>#\[\]{}|_\\^]|\.{5}|xxx|XXX|\?\?")
SENTENCES_PER_PARAGRAPH, HELD_OUT_INTERVAL = 16, 100


def clean_line(line: str, code: str) -> str:
    """Follows the networks' label convention. Returns an empty string for a line outside their alphabet."""
    line = fold_label(unicodedata.normalize("NFKC", line)).translate(TRANSLATIONS.get(code, {}))
    return "" if FOREIGN_PATTERN.search(line) else " ".join(EXCLUDED_WORDS.sub("", line).split())


def read_corpus(directory: Path, language: str) -> list[str]:
    lines: list[str] = []
    for path in sorted(directory.glob(f"{language}*.txt*")):
        content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        lines += content.decode().splitlines()
    return lines


def read_transcriptions(directory: Path) -> Iterator[list[str]]:
    """The lines of each ALTO or PAGE file."""
    for path in sorted(directory.rglob("*.xml")):
        yield [
            line.findtext("{*}TextEquiv/{*}Unicode")
            or " ".join(word.get("CONTENT", "") for word in line.iterfind("{*}String"))
            for line in ElementTree.parse(path).iterfind(".//{*}TextLine")
        ]


def detect_language(lines: list[str], frequent_words: dict[str, set[str]]) -> str:
    words = " ".join(lines).lower().split()
    return max(frequent_words, key=lambda code: sum(word in frequent_words[code] for word in words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text_directory", type=Path, help="holds LANGUAGE*.txt or LANGUAGE*.txt.xz")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("training_sets", type=Path, nargs="*", help="directories of pages in Latin script")
    arguments = parser.parse_args()

    texts = {code: read_corpus(arguments.text_directory, language) for language, code in LANGUAGES.items()}
    frequent_words = {
        code: {word for word, _ in Counter(" ".join(texts[code]).lower().split()).most_common(300)}
        for code in LATIN_LANGUAGES.values()
    }
    for directory in arguments.training_sets:
        for lines in read_transcriptions(directory):
            texts[detect_language(lines, frequent_words)] += [x for x in lines if not EDITORIAL_MARKUP.search(x)]

    (arguments.output_directory / "held-out").mkdir(parents=True, exist_ok=True)
    for code, lines in texts.items():
        unique_lines = list(dict.fromkeys(filter(None, (clean_line(line, code) for line in lines))))
        # A scanned line may cross the end of a sentence, so the n-grams must cross it too.
        paragraphs = [
            " ".join(unique_lines[start : start + SENTENCES_PER_PARAGRAPH])
            for start in range(0, len(unique_lines), SENTENCES_PER_PARAGRAPH)
        ]
        (arguments.output_directory / f"held-out/{code}.txt").write_text("\n".join(paragraphs[::HELD_OUT_INTERVAL]))
        del paragraphs[::HELD_OUT_INTERVAL]
        (arguments.output_directory / f"text.{code}.txt").write_text("\n".join(paragraphs) + "\n")
        print(f"{code}: {sum(map(len, paragraphs))} characters")


if __name__ == "__main__":
    main()
