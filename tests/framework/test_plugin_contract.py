"""`midad test-plugin` calls every shipped stage."""

import json

import pytest

from support.product import BUILD, PROBES, run_midad


@pytest.mark.parametrize("library", sorted((BUILD / "lib/midad/plugins").glob("*.so")), ids=lambda path: path.stem)
def test_every_shipped_stage_is_called(library):
    results = run_midad("test-plugin", library).stdout.splitlines()
    assert results and [line for line in results if "declarations only" in line] == []


def test_a_third_partys_reader_is_called_on_its_fixtures(tmp_path):
    def get_result(*files, status):
        (tmp_path / "fixtures.json").write_text(json.dumps({"probe.levels": {"files": files}}))
        output = run_midad("test-plugin", PROBES[1], "--fixtures", tmp_path / "fixtures.json", status=status).stdout
        return next(line for line in output.splitlines() if "probe.levels:" in line)

    (tmp_path / "a.levels").write_bytes(b"\1\2")
    (tmp_path / "empty.levels").touch()
    assert "declarations only" in get_result(status=0)
    assert get_result("a.levels", status=0) == "ok     probe.levels: declarations, entries, documents and threads"
    assert "lists no page" in get_result("empty.levels", status=1)
    assert "does not accept this file" in get_result("fixtures.json", status=1)
