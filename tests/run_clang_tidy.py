"""Usage: run_clang_tidy.py BUILD_DIRECTORY SOURCE...

Parsing headers is most of clang-tidy's time, so sources with equal flags are concatenated and checked as one
translation unit. A batch with any diagnostic is bisected, and only the diagnostics of single sources are reported.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parents[1] / ".clang-tidy"
MAX_BATCH_SIZE = 16
# clang-format starts each declaration at namespace scope in column 0.
DECLARED_NAME = re.compile(
    r"^(?!namespace|template|MIDAD_|TEST_)\w[^(={;\n]*?(?<!::)\b(\w+)(?: final)?(?:[({;\[]| [={:])", re.M
)


@dataclass
class Source:
    path: Path
    flags: list[str]
    """Empty if the source must be checked alone."""
    local_names: set[str]
    header_names: set[str]

    def can_share_unit(self, other: "Source") -> bool:
        return (
            bool(self.flags)
            and self.flags == other.flags
            and self.local_names.isdisjoint(other.local_names | other.header_names)
            and other.local_names.isdisjoint(self.header_names)
        )


def read_flags(build_directory: Path) -> dict[Path, list[str]]:
    """Returns each C++ source's compiler flags, without those that only name its target or files."""
    flags = {}
    for entry in json.loads((build_directory / "compile_commands.json").read_text()):
        arguments = shlex.split(entry["command"])
        if entry["file"].endswith(".cpp"):
            flags[Path(entry["file"])] = [a for a in arguments[1 : arguments.index("-o")] if not a.endswith("_EXPORTS")]
    return flags


def scan_source(path: Path, flags: list[str]) -> Source:
    """Collects the names that `path` and the project headers that it includes declare at namespace scope."""
    include_directories = [Path(flag[2:]) for flag in flags if flag.startswith("-I")]
    files = [path]
    for file in files:
        for name in re.findall(r'^#include ["<](.*?)[">]', file.read_text(), re.M):
            headers = [(directory / name).resolve() for directory in include_directories]
            files += {header for header in headers if header.is_file() and header not in files}
    header_names = {name for header in files[1:] for name in DECLARED_NAME.findall(header.read_text())}
    text = path.read_text()
    defines_macro = re.search(r"^#define", text, re.M)
    return Source(path, [] if defines_macro else flags, set(DECLARED_NAME.findall(text)) - header_names, header_names)


def make_batches(sources: list[Source]) -> list[list[Source]]:
    batches: list[list[Source]] = []
    for source in sources:
        for batch in batches:
            if len(batch) < MAX_BATCH_SIZE and all(map(source.can_share_unit, batch)):
                batch.append(source)
                break
        else:
            batches.append([source])
    return sorted(batches, key=len, reverse=True)


def run_clang_tidy(build_directory: Path, *arguments: str | Path) -> str:
    """Returns the diagnostics, or "" on success."""
    command = ["clang-tidy-22", "--quiet", f"--config-file={CONFIGURATION}", *map(str, arguments)]
    result = subprocess.run(command, cwd=build_directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return (result.stdout or f"{shlex.join(command)} exited with {result.returncode}\n") if result.returncode else ""


def check_batch(build_directory: Path, batch: list[Source]) -> str:
    """Returns the diagnostics of the sources in `batch`."""
    if len(batch) == 1:
        return run_clang_tidy(build_directory, "-p", ".", batch[0].path)
    unit = build_directory / "lint" / "-".join(batch[0].path.parts[-3:])
    unit.parent.mkdir(exist_ok=True)
    # Unlike #include, concatenation keeps the checks that apply only to the main file. MIDAD_PLUGIN defines a variable.
    prefix = "#undef midad_stages_registered\n#define midad_stages_registered midad_stages_registered_{}\n"
    unit.write_text("".join(prefix.format(index) + source.path.read_text() for index, source in enumerate(batch)))
    # A variable may shadow a name of another source. The build checks -Wshadow for each source.
    if not run_clang_tidy(build_directory, unit, "--", *batch[0].flags, "-Wno-shadow"):
        return ""
    middle = len(batch) // 2
    return check_batch(build_directory, batch[:middle]) + check_batch(build_directory, batch[middle:])


def main() -> int:
    build_directory, *paths = (Path(argument).absolute() for argument in sys.argv[1:])
    flags = read_flags(build_directory)
    batches = make_batches([scan_source(path, flags.get(path, [])) for path in sorted(paths)])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        diagnostics = "".join(pool.map(lambda batch: check_batch(build_directory, batch), batches))
    print(diagnostics, end="")
    return 1 if diagnostics else 0


if __name__ == "__main__":
    sys.exit(main())
