"""`./dev test-packages`: installs the .deb and the wheel of the last commit into a stock Debian 12 root."""

import json
import os
import re
import shlex
import shutil
import sys
import zipfile

import pytest
from PIL import Image

from support.product import BUILD, ROOT, compute_error_rate, run_command

PLUGIN_SOURCE = """
#include <format>
#include <midad/plugin.hpp>

struct Width {
  static constexpr auto name = "acme.width";
  static constexpr auto summary = "The image's width.";
  midad::Features operator()(const midad::Image& image) const {
    midad::Features features(1);
    features[0] = std::stof(FORMAT(image.width()));
    return features;
  }
};
MIDAD_PLUGIN(Width)
"""


def run_in_root(root, *command):
    """Runs `command` in root/work with an empty environment. The namespaces confine the mount of /proc."""
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", f"--root={root}", "--wd=/work"]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
    return run_command(*namespaces, *command, env=environment)


def install_packages(root, *packages):
    run_in_root(
        root, "apt-get", "install", "-y", "--no-install-recommends", "-oDpkg::Options::=--force-unsafe-io", *packages
    )


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A directory with the .deb and the wheels. The compile flags equal those of ./dev test, so ccache serves both."""
    directory = tmp_path_factory.mktemp("packages")
    source = directory / "source"
    options = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache", "-DMIDAD_WERROR=ON"]
    environment = os.environ | {
        "CCACHE_BASEDIR": str(directory),
        "CMAKE_ARGS": " ".join(options),
        "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count())),
        # scikit-build-core would default to g++, which ccache treats as another compiler.
        "CXX": os.environ.get("CXX", "c++"),
        "SKBUILD_BUILD_DIR": "build",
        "TMPDIR": str(directory),
    }
    run_command("git", "clone", ROOT, source)
    run_command("cmake", "-GNinja", "-S", source, "-B", source / "build", *options)
    run_command("cmake", "--build", source / "build", env=environment)
    run_command("cpack", "--config", source / "build/CPackConfig.cmake", "-B", directory)
    run_command(sys.executable, "-m", "pip", "wheel", f"git+file://{source}", cwd=directory, env=environment)
    shutil.rmtree(source)
    return directory


@pytest.fixture(scope="module")
def root(tmp_path_factory, packages):
    """A minimal Debian 12 with the .deb installed, and the wheels and test inputs in /work."""
    base_system = BUILD / "debian-12.tar"
    directory = tmp_path_factory.mktemp("debian")
    if base_system.exists():
        run_command("tar", "-xf", base_system, "-C", directory)
    else:
        run_command("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", directory)
        run_command("tar", "-cf", base_system.with_suffix(".partial"), "-C", directory, ".")
        base_system.with_suffix(".partial").rename(base_system)
    for name in ["etc/hosts", "etc/resolv.conf"]:
        shutil.copy(f"/{name}", directory / name)
    work = directory / "work"
    work.mkdir()
    for path in [*packages.glob("*.deb"), *packages.glob("*.whl"), ROOT / "samples/page.png"]:
        shutil.copy(path, work)
    for extension in ["tif", "pdf"]:
        Image.open(work / "page.png").save(work / f"page.{extension}")
    for extension in ["png", "tif", "pdf"]:
        (work / f"truncated.{extension}").write_bytes((work / f"page.{extension}").read_bytes()[:200])
    (work / "width.json").write_text('{"version": 1, "stages": ["acme.width"]}')
    run_in_root(directory, "apt-get", "update")
    install_packages(directory, f"./{next(work.glob('*.deb')).name}")
    assert b"GLIBCXX_3.4.31" not in next(directory.glob("usr/lib/*/libstdc++.so.6")).read_bytes()
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def plugins(root):
    """Builds one plugin in three ways against the installed SDK, as /work/plugins/NAME.so."""
    directory = root / "work/plugins"
    directory.mkdir()
    new_source = '#define FORMAT(x) std::format("{}", x)\n' + PLUGIN_SOURCE
    old_source = "#define FORMAT std::to_string\n" + PLUGIN_SOURCE.replace("#include <format>", "")
    flags = ["-std=c++20", "-shared", "-fPIC", f"-idirafter{root}/usr/include", "-xc++", "-", "-o"]
    run_command("g++-12", *flags, "gcc12.so", input=old_source, cwd=directory)
    run_command(*shlex.split(os.environ.get("CXX", "c++")), *flags, "gcc16.so", input=new_source, cwd=directory)
    (directory / "width.cpp").write_text(new_source)
    (directory / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(acme CXX)\n"
        "find_package(midad REQUIRED)\nmidad_add_plugin(gcc16_sdk width.cpp)\n"
    )
    run_command("cmake", "-GNinja", f"-Dmidad_DIR={root}/usr/lib/cmake/midad", ".", cwd=directory)
    run_command("cmake", "--build", directory)


@pytest.fixture(scope="module")
def venv(root):
    """Installs the wheel into /work/venv."""
    install_packages(root, "python3-venv")
    run_in_root(root, "python3", "-m", "venv", "venv")
    run_in_root(root, "venv/bin/pip", "install", "--no-index", "--find-links=.", "midad")


def assert_is_page_text(text):
    assert compute_error_rate((ROOT / "samples/page.gt.txt").read_text(), text) < 1


def get_page_width():
    return Image.open(ROOT / "samples/page.png").width


@pytest.mark.parametrize("page", ["page.png", "page.tif", "page.pdf"])
def test_the_deb_reads_a_page(root, page):
    assert_is_page_text(run_in_root(root, "midad", "run", "latin", page))


@pytest.mark.parametrize("page", ["page.png", "page.tif", "page.pdf"])
def test_the_wheel_reads_a_page(root, venv, page):
    assert_is_page_text(run_in_root(root, "venv/bin/midad", "run", "latin", page))
    # NumPy loads the system's libstdc++ first.
    code = f"import numpy, midad; print(midad.Pipeline('latin').run('{page}')[0]['text'])"
    assert_is_page_text(run_in_root(root, "venv/bin/python", "-c", code))


def test_exceptions_cross_system_libraries_in_the_wheel(root, venv):
    code = """
import numpy, midad
rows = midad.Pipeline('latin').run(['truncated.png', 'truncated.tif', 'truncated.pdf', 'page.png'])
print(['error' in row for row in rows])
"""
    assert run_in_root(root, "venv/bin/python", "-c", code) == "[True, True, True, False]\n"


@pytest.mark.parametrize("program", ["midad", "venv/bin/midad"])
@pytest.mark.parametrize("plugin", ["gcc12", "gcc16", "gcc16_sdk"])
def test_the_program_runs_a_third_party_plugin(root, venv, plugins, program, plugin):
    arguments = ["run", "width.json", "page.png", "--format=jsonl", f"--plugin-path=plugins/{plugin}.so"]
    assert json.loads(run_in_root(root, program, *arguments))["lines"][0]["value"] == [get_page_width()]


@pytest.mark.parametrize("plugin", ["gcc12", "gcc16_sdk"])
def test_python_runs_a_third_party_plugin(root, venv, plugins, plugin):
    pipeline = f"midad.Pipeline('width.json', plugin_paths='plugins/{plugin}.so')"
    code = f"import numpy, midad; print({pipeline}.run('page.png')[0]['lines'][0]['value'])"
    assert json.loads(run_in_root(root, "venv/bin/python", "-c", code)) == [get_page_width()]


def test_the_manual_lists_the_system_libraries_that_the_wheel_needs(packages):
    dependencies = run_command("dpkg-deb", "--field", next(packages.glob("*.deb")), "Depends")
    expected = {item.split()[0] for item in dependencies.split(",")} - {"libc6", "libgcc-s1", "libstdc++6"}
    command = re.search(r"sudo apt-get install (.*?)```", (ROOT / "docs/installing.md").read_text(), re.S)[1]
    assert set(command.split()) - {"\\"} == expected


def test_the_packages_state_their_licences(root, packages):
    assert "Poppler" in (root / "usr/share/doc/midad/copyright").read_text()
    with zipfile.ZipFile(next(packages.glob("midad-*.whl"))) as wheel:
        (metadata,) = (path for path in zipfile.Path(wheel).iterdir() if path.name.endswith(".dist-info"))
        assert re.search(r"^License-Expression: .*GPL-3.0-only", (metadata / "METADATA").read_text(), re.M)
        assert "Poppler" in (metadata / "licenses/NOTICE").read_text()
        assert b"GNU GENERAL PUBLIC LICENSE" in wheel.read("midad/share/doc/midad/licenses/GPL-3")
        assert "midad/_midad.pyi" in wheel.namelist()
