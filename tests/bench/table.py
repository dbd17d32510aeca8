"""Accuracy of the `rema` chain on arabic-words/test for each thinning method, feature stage and classifier."""

from bench.measure import print_table
from support.product import compute_scores, run_midad, write_pipeline

THINNING_METHODS = ["guo_hall", "zhang_suen", "zhang_wang", "deutsch", "rutovitz"]
FEATURES = ["zernike", "hu_moments", "zoning", "hog"]
CLASSIFIERS = ["fuzzy_art", "fuzzy_artmap", "knn", "mlp"]


def run_benchmark(options, work_directory):
    data = options.data / "arabic-words"

    def measure_accuracy(**variables):
        settings = [
            f"--set={name}={value}" for name, value in ({"scaling": "scale", "error_percent": 100} | variables).items()
        ]
        run_midad("train", "rema", data / "train", "--val", data / "val", "-o", work_directory / "model", *settings)
        return f"{compute_scores(work_directory / 'model', data / 'test')['right']:.1f}"

    hmm = write_pipeline(work_directory / "frame-hmm.json", "frames", "frame_hmm")
    rows = []
    for thinning in THINNING_METHODS:
        for features in FEATURES:
            cells = [measure_accuracy(thinning=thinning, features=features, classifier=name) for name in CLASSIFIERS]
            rows.append([f"`{thinning}`", f"`{features}`", *cells, ""])
        rows.append(
            [
                f"`{thinning}`",
                "`frames`",
                "",
                "",
                "",
                "",
                measure_accuracy(thinning=thinning, features="none", scaling="none", classifier=hmm),
            ]
        )
    print_table(["Thinning", "Features", *(f"`{name}`" for name in [*CLASSIFIERS, "frame_hmm"])], rows)
