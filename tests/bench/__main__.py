"""Benchmarks against other engines. Run them on an idle machine; docs/performance.md has the method."""

import argparse
import ast
import importlib
import tempfile
from pathlib import Path

from support.product import SHARED

# These train for an hour or so, and run only when they are named.
LONG_BENCHMARKS = ["accuracy", "adaptation", "editing", "alignment", "towns", "variants"]


def find_benchmarks():
    """Maps each module that defines run_benchmark to its docstring's first line, without importing its peers."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[!_]*.py"))}
    return {
        name: ast.get_docstring(ast.parse(source)).splitlines()[0]
        for name, source in sources.items()
        if "\ndef run_benchmark(" in source
    }


def main():
    benchmarks = find_benchmarks()
    listing = "\n".join(f"  {name:<12}{summary}" for name, summary in benchmarks.items())
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"the benchmarks to run (default: all but {', '.join(LONG_BENCHMARKS)})",
    )
    parser.add_argument(
        "--data", type=Path, default=SHARED / "data", help="the directory with hand-copiste/ and the other data sets"
    )
    parser.add_argument(
        "--model", action="append", help="a CRNN for `inference` (default: crnn, crnn-lstm and crnn-classic)"
    )
    parser.add_argument("--rounds", type=int, default=3, help="the number of interleaved runs of each engine")
    parser.add_argument("--minutes", type=float, default=30, help="training time for `accuracy` and `variants`")
    parser.add_argument("--work", type=Path, help="keep intermediate files here, so that `variants` can resume")
    options = parser.parse_args()
    if unknown_names := set(options.names) - benchmarks.keys():
        parser.error(f"unknown benchmark {unknown_names.pop()}")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a directory; set --data")
    for name in options.names or [name for name in benchmarks if name not in LONG_BENCHMARKS]:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as temporary_directory:
            work_directory = (options.work or Path(temporary_directory)) / name
            work_directory.mkdir(parents=True, exist_ok=True)
            importlib.import_module(f"bench.{name}").run_benchmark(options, work_directory)


if __name__ == "__main__":
    main()
