"""Draws synthetic validation lines for the language model's weight and the confidence, where no real ones may ship.

Their text is held out from the language models, which would otherwise be trusted too much.
"""

import argparse
import os
import subprocess
from pathlib import Path

# A recipe of the bundle, the languages, and the line count.
POOLS = [
    ("arabic_lines", ["ar"], 400),
    ("arabic_words", ["ar"], 100),
    ("arabic_print", ["ar"], 100),
    ("arabic_persian", ["fa"], 60),
    ("latin_cursive", ["en", "de", "es", "it", "nl", "pt"], 100),
    ("latin_print", ["en", "fr", "de", "es", "it", "nl", "pt"], 100),
    ("latin_scene", ["en"], 100),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="as prepare.sh writes it")
    parser.add_argument("text_directory", type=Path, help="the output of make_language_texts.py")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()

    bundle = arguments.bundle.resolve()
    environment = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib"), "FONTCONFIG_FILE": str(bundle / "fonts.conf")}
    for recipe, codes, line_count in POOLS:
        command = [bundle / "midad/bin/midad", "synth", "--style", bundle / f"{recipe}.synth", "--seed=987654"]
        command += [arguments.text_directory / f"held-out/{code}.txt" for code in codes]
        command += [f"--count={line_count}"]
        subprocess.run([*command, "-o", arguments.output_directory / recipe], env=environment, check=True)


if __name__ == "__main__":
    main()
