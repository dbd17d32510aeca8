"""Test CER after ten minutes of `adapt` on a set's training scans, and of fine-tuning on their labels."""

from bench.measure import print_table
from support.product import compute_scores, run_midad

CASES = [
    ("adapt", "auto-line", "hand-copiste"),
    ("adapt", "auto-line", "arabic-hand"),
    ("adapt", "auto", "english-hand"),
    ("train", "auto-line", "hand-copiste"),
    ("train", "auto-line", "arabic-hand"),
]


def run_benchmark(options, work_directory):
    rows = []
    for command, pipeline, set_name in CASES:
        data, model = options.data / set_name, work_directory / f"{command}-{set_name}.midad"
        validation = ["--val", data / "val"] if command == "train" and (data / "val").is_dir() else []
        run_midad(command, pipeline, data / "train", *validation, "--time-limit=10m", "-o", model, status=None)
        initial_cer, final_cer = (
            compute_scores(name, data / "test", "--fold", status=None)["cer"] for name in (pipeline, model)
        )
        rows.append([command, set_name, initial_cer, final_cer, f"{1 - final_cer / initial_cer:.0%}"])
    print_table(["Command", "Set", "CER before", "CER after", "Relative reduction"], rows)
