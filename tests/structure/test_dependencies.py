"""Includes and link dependencies follow docs/architecture.md, and directories form no cycle."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

from support.product import ROOT

# The first pattern that matches the start of a path gives its layer. Group 0 is its component.
LAYER_PATTERNS = {
    "sdk": r"sdk/",
    "command line": r"framework/cli/",
    "server": r"framework/server/",
    "python": r"framework/python/",
    "session": r"framework/session/",
    "host": r"framework/(\w+/)?",
    "library": r"plugins/lib/\w+/",
    "plugin": r"plugins/(\w+/)?",
}
# The layers whose other components a component may depend on. Among the front ends, `midad serve` starts the server,
# and the Python package's `midad` command runs the command line in its own process.
ALLOWED_LAYERS = {
    "sdk": set(),
    "command line": {"server", "session", "sdk"},
    "server": {"session", "sdk"},
    "python": {"command line", "session", "sdk"},
    "session": {"host", "sdk"},
    "host": {"host", "sdk"},
    "library": {"library", "sdk"},
    "plugin": {"library", "sdk"},
}
SOURCE_TREES = ["sdk", "framework", "plugins"]
SOURCE_SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".cu", ".cuh"}


def get_layer_and_component(path):
    return next((layer, match[0]) for layer, pattern in LAYER_PATTERNS.items() if (match := re.match(pattern, path)))


def list_files(root, pattern):
    return [path.relative_to(root) for tree in SOURCE_TREES for path in sorted((root / tree).rglob(pattern))]


def find_includes(root):
    """Yields (source, header) for each include of a file below `root`, as paths relative to it."""
    for source in list_files(root, "*"):
        if source.suffix not in SOURCE_SUFFIXES:
            continue
        search_path = [source.parent, source.parts[0], "sdk/include", "framework", "plugins", "."]
        for name in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', (root / source).read_text(), re.M):
            candidates = ((root / directory / name).resolve() for directory in search_path)
            header = next((path for path in candidates if path.is_file()), None)
            if header and header.is_relative_to(root):
                yield str(source), str(header.relative_to(root))


def find_link_dependencies(root):
    """Yields (user, definer) for each CMakeLists.txt that names a library target of another one."""
    scripts = {str(path): re.sub("#.*", "", (root / path).read_text()) for path in list_files(root, "CMakeLists.txt")}
    definers = {name: path for path, text in scripts.items() for name in re.findall(r"library\((midad_\w+)", text)}
    for user, text in scripts.items():
        for name in sorted(set(re.findall(r"\bmidad_\w+", text)) & definers.keys()):
            # The framework's directories share their targets, and plugins/CMakeLists.txt defines only compiler options.
            is_within_framework = user.startswith("framework/") and definers[name].startswith("framework/")
            if not is_within_framework and definers[name] != "plugins/CMakeLists.txt":
                yield user, definers[name]


def is_allowed(source, target):
    if Path(target).parts[0] not in SOURCE_TREES:
        return False
    (source_layer, source_component), (target_layer, target_component) = map(get_layer_and_component, [source, target])
    return source_component == target_component or target_layer in ALLOWED_LAYERS[source_layer]


def find_cycles(graph):
    """Yields the sorted nodes of each cycle. Removes one edge of each from `graph`."""
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1]
        graph[cycle[1]].remove(cycle[0])
        yield sorted(set(cycle))


def find_violations(root):
    violations, directory_graph = [], defaultdict(set)
    for source, target in [*find_includes(root), *find_link_dependencies(root)]:
        if not is_allowed(source, target):
            violations.append(f"{source} must not depend on {target}")
        elif Path(source).parent != Path(target).parent:
            directory_graph[str(Path(source).parent)].add(str(Path(target).parent))
    return violations + [f"cycle among {', '.join(cycle)}" for cycle in find_cycles(directory_graph)]


def test_the_source_tree_has_no_violation():
    assert ("framework/host/registry.cpp", "framework/host/registry.hpp") in find_includes(ROOT)
    assert ("plugins/decode/CMakeLists.txt", "plugins/lib/text/CMakeLists.txt") in find_link_dependencies(ROOT)
    violations = find_violations(ROOT)
    assert not violations, "\n".join(violations)


@pytest.fixture
def valid_tree(tmp_path):
    files = {
        "sdk/include/midad/a.hpp": "#include <vector>",
        "framework/CMakeLists.txt": "add_library(midad_framework)",
        "framework/cli/a.hpp": '#include "session/a.hpp"\n#include "server/a.hpp"',
        "framework/server/a.hpp": '#include "session/a.hpp"',
        "framework/session/a.hpp": '#include "runtime/a.hpp"',
        "framework/runtime/a.hpp": '#include "host/a.hpp"',
        "framework/host/a.hpp": "#include <midad/a.hpp>",
        "plugins/decode/CMakeLists.txt": "add_shipped_plugin(decode midad_text)",
        "plugins/decode/a.hpp": '#include "lib/text/a.hpp"',
        "plugins/input/a.hpp": '#include "lib/text/a.hpp"',
        "plugins/lib/text/CMakeLists.txt": "add_plugin_library(midad_text)",
        "plugins/lib/text/a.hpp": '#include "lib/files/a.hpp"',
        "plugins/lib/files/a.hpp": "#include <midad/a.hpp>",
        "tests/a.hpp": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_violations(tmp_path) == []
    return tmp_path


@pytest.mark.parametrize(
    ("directory", "include", "target_directory"),
    [
        ("sdk/include/midad", '"host/a.hpp"', "framework/host"),
        ("framework/cli", '"runtime/a.hpp"', "framework/runtime"),
        ("framework/server", '"cli/a.hpp"', "framework/cli"),
        ("framework/session", '"server/a.hpp"', "framework/server"),
        ("framework/runtime", '"session/a.hpp"', "framework/session"),
        ("framework/host", "<lib/text/a.hpp>", "plugins/lib/text"),
        ("plugins/decode", '"input/a.hpp"', "plugins/input"),
        ("plugins/decode", '"../../framework/host/a.hpp"', "framework/host"),
        ("plugins/decode", '"tests/a.hpp"', "tests"),
        ("plugins/lib/text", '"decode/a.hpp"', "plugins/decode"),
    ],
)
def test_a_forbidden_include_is_reported(valid_tree, directory, include, target_directory):
    (valid_tree / directory / "b.cpp").write_text(f"#include {include}")
    assert find_violations(valid_tree) == [f"{directory}/b.cpp must not depend on {target_directory}/a.hpp"]


@pytest.mark.parametrize(
    ("directory", "library", "target_directory"),
    [("plugins/input", "midad_framework", "framework"), ("framework/python", "midad_text", "plugins/lib/text")],
)
def test_a_forbidden_link_dependency_is_reported(valid_tree, directory, library, target_directory):
    (valid_tree / directory).mkdir(exist_ok=True)
    (valid_tree / directory / "CMakeLists.txt").write_text(f"target_link_libraries(a PRIVATE {library})")
    expected = f"{directory}/CMakeLists.txt must not depend on {target_directory}/CMakeLists.txt"
    assert find_violations(valid_tree) == [expected]


@pytest.mark.parametrize(
    ("directory", "include", "expected"),
    [
        ("framework/host", "runtime/a.hpp", "cycle among framework/host, framework/runtime"),
        ("plugins/lib/files", "lib/text/a.hpp", "cycle among plugins/lib/files, plugins/lib/text"),
    ],
)
def test_a_cycle_is_reported(valid_tree, directory, include, expected):
    (valid_tree / directory / "b.cpp").write_text(f'#include "{include}"')
    assert find_violations(valid_tree) == [expected]
