"""One rejected or failing item among others, at each position."""

from support.images import save_image
from support.product import PROBES, read_rows, write_pipeline


def test_a_page_is_rejected_if_any_of_its_lines_is(tmp_path):
    # probe.level finds nothing in level 0.
    for index, levels in enumerate([[0, 1, 2], [1, 0, 2], [1, 2, 0], [1, 2, 3]]):
        save_image(tmp_path / f"in/{index}.png", [[level] for level in levels])
    rows = read_rows(write_pipeline(tmp_path / "p.json", "probe.rows", "probe.level"), tmp_path / "in", *PROBES)
    assert [row["rejected"] for row in rows] == [True, True, True, False]


def test_bisecting_a_failed_batch_of_odd_size_loses_no_item(tmp_path):
    # Level 99 fails a whole batch of probe.brighten.
    pipeline = write_pipeline(tmp_path / "p.json", "probe.rows", "probe.brighten", "probe.level")
    for failing_index in range(7):
        image = save_image(tmp_path / "a.png", [[99 if index == failing_index else index] for index in range(7)])
        (row,) = read_rows(pipeline, image, *PROBES, status=1)
        expected = ["error" if index == failing_index else str(index + 1) for index in range(7)]
        assert ["error" if "error" in line else line["text"] for line in row["lines"]] == expected
