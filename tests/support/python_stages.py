"""The Python stages of docs/python.md."""

import re

from support.product import ROOT


def write_manual_stages(directory):
    path = directory / "my_stages.py"
    path.write_text(re.search(r"# my_stages\.py\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1])
    return path
