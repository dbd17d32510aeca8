import artlib
import numpy as np
import pytest
from sklearn.svm import SVC

from support.images import WORDS, save_image, save_masks
from support.product import (
    PROBES,
    compute_scores,
    get_sample_order,
    make_stage,
    read_metadata,
    read_rows,
    read_texts,
    read_values,
    run_midad,
    write_pipeline,
)

ZONING_STAGES = [make_stage("binarize", ink="dark"), make_stage("zoning", columns=3, rows=2)]


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    """Three overlapping classes: their directory, and their features and labels in the order of a run."""
    directory, random = tmp_path_factory.mktemp("clouds"), np.random.default_rng(1)
    for label in "abc":
        centre = random.uniform(0.3, 0.6, (2, 3))
        densities = (np.kron(centre + random.normal(0, 0.12, (2, 3)), np.ones((20, 20))) for _ in range(100))
        save_masks(directory / "data" / label, [random.random((40, 60)) < density for density in densities])
    features = np.array(
        read_values(write_pipeline(directory / "zones.json", *ZONING_STAGES), directory / "data"), np.float32
    )
    return directory / "data", features.astype(float), np.repeat(range(3), 100)


def train_classifier(tmp_path, data, classifier):
    run_midad("train", write_pipeline(tmp_path / "p.json", *ZONING_STAGES, classifier), data, "-o", tmp_path / "m")
    return read_metadata(tmp_path / "m")["stages"][classifier["use"]]["state"]


def complement_code(features):
    return np.c_[features, 1 - features]


def get_category_weights(module):
    categories = module["categories"]
    return np.c_[categories["lower"].reshape(-1, 6), 1 - categories["upper"].reshape(-1, 6)]


@pytest.mark.parametrize(("vigilance", "rate"), [(0.9, 1.0), (0.96, 1.0), (0.95, 0.4)])
def test_fuzzy_art_categories_equal_artlib(tmp_path, clusters, vigilance, rate):
    data, features, labels = clusters
    state = train_classifier(tmp_path, data, make_stage("fuzzy_art", vigilance=vigilance, learning_rate=rate))
    order = get_sample_order(len(labels))
    reference = artlib.FuzzyART(vigilance, 0.001, rate).fit(complement_code(features[order]))
    assert get_category_weights(state["module"]) == pytest.approx(np.array(reference.W), abs=1e-6)
    for category, class_index in enumerate(state["module"]["labels"]):
        members = np.bincount(labels[order][reference.labels_ == category], minlength=3)
        assert members["abc".index(state["classes"][class_index])] == members.max()
    names = [state["classes"][label] for label in state["module"]["labels"]]
    assert read_texts(tmp_path / "m", data) == [
        names[category] for category in reference.predict(complement_code(features))
    ]


@pytest.mark.parametrize(("vigilance", "rate"), [(0.0, 1.0), (0.95, 1.0), (0.5, 0.5)])
def test_fuzzy_artmap_categories_equal_artlib(tmp_path, clusters, vigilance, rate):
    data, features, labels = clusters
    state = train_classifier(
        tmp_path, data, make_stage("fuzzy_artmap", vigilance=vigilance, learning_rate=rate, voters=1)
    )
    order = get_sample_order(len(labels))
    reference = artlib.SimpleARTMAP(artlib.FuzzyART(vigilance, 0.001, rate)).fit(
        complement_code(features[order]), labels[order]
    )
    assert get_category_weights(state["voters"][0]) == pytest.approx(np.array(reference.module_a.W), abs=1e-6)
    assert read_texts(tmp_path / "m", data) == ["abc"[label] for label in reference.predict(complement_code(features))]


def test_fuzzy_art_at_capacity_rejects_inputs_without_resonance(tmp_path, clusters):
    data, features, _ = clusters
    module = train_classifier(tmp_path, data, make_stage("fuzzy_art", vigilance=0.96, capacity=5))["module"]
    matches = np.minimum(complement_code(features)[:, None], get_category_weights(module)).sum(axis=2).max(axis=1) / 6
    assert len(module["labels"]) == 5
    assert [row["rejected"] for row in read_rows(tmp_path / "m", data)] == list(matches < 0.96)
    assert 0 < np.mean(matches < 0.96) < 1


def test_knn_ranks_by_the_mean_distance_of_each_class(tmp_path, clusters):
    data, features, _ = clusters
    train_classifier(tmp_path, data, make_stage("knn", k=4))
    distances = np.linalg.norm(features[:, None] - features, axis=2).reshape(-1, 3, 100)
    expected = np.sort(distances)[..., :4].mean(axis=2).argsort()
    assert [
        ["abc".index(c["text"]) for c in row["candidates"]] for row in read_rows(tmp_path / "m", data)
    ] == expected.tolist()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_svm_scores_follow_the_decision_values_of_scikit_learn(tmp_path, clusters, kernel):
    data, features, labels = clusters
    train_classifier(tmp_path, data, make_stage("svm", kernel=kernel, cost=3))
    decisions = SVC(C=3, kernel=kernel, decision_function_shape="ovo").fit(features, labels).decision_function(features)
    signs = np.array([[1, 1, 0], [-1, 0, 1], [0, -1, -1]])
    odds = np.exp(-2 * (np.abs(signs) * np.maximum(1 - signs * decisions[:, None], 0)).sum(axis=2))
    actual = [
        [candidate["score"] for candidate in sorted(row["candidates"], key=lambda candidate: candidate["text"])]
        for row in read_rows(tmp_path / "m", data)
    ]
    assert np.array(actual) == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=0.01)


def test_rema_takes_any_stage_as_thinning():
    def list_stages(thinning):
        lines = run_midad("check", "rema", f"--set=thinning={thinning}").stdout.splitlines()
        return [line.split()[1] for line in lines if line.startswith("thin")]

    assert [list_stages(name) for name in ["zhang_suen", "deslant", "none"]] == [["skeletonize"], ["deslant"], []]


def test_reject_meets_the_stated_rates_on_its_validation_data(tmp_path, clusters):
    data = clusters[0]
    source = write_pipeline(tmp_path / "p.json", *ZONING_STAGES, make_stage("knn", k=10), "reject")
    run_midad("train", source, data, "--val", data, "-o", tmp_path / "m")
    assert compute_scores(tmp_path / "m", data)["wrong"] > 3
    assert compute_scores(tmp_path / "m", data, "--set", "reject.error_percent=2")["wrong"] == 2
    assert compute_scores(tmp_path / "m", data, "--set", "reject.doubt_percent=10")["rejected"] == 10


def test_vote_sums_weighted_scores(tmp_path):
    voters = [{"id": f"v{i}", "in": "scan", **make_stage("probe.say", text=text)} for i, text in enumerate("xyx")]
    source = write_pipeline(tmp_path / "p.json", *voters, {"use": "vote", "in": ["v0", "v1", "v2"]})
    image = save_image(tmp_path / "a.png", [[1]])
    assert read_texts(source, image, *PROBES) == ["x"]
    (row,) = read_rows(source, image, *PROBES, "--set", "vote.weights=[1, 6, 3]")
    assert row["candidates"] == [{"text": "y", "score": pytest.approx(0.3)}, {"text": "x", "score": pytest.approx(0.2)}]


@pytest.mark.parametrize("name", ["rema", "words"])
@pytest.mark.parametrize("classifier", ["fuzzy_art", "fuzzy_artmap", "knn", "svm", "mlp", "hmm"])
def test_each_classifier_reaches_85_percent_and_rejects_blank_images(tmp_path, towns, name, classifier):
    run_midad("train", name, towns / "train", "-o", tmp_path / "m", "--set", f"classifier={classifier}")
    assert compute_scores(tmp_path / "m", towns / "test")["right"] >= 85
    for row in read_rows(tmp_path / "m", towns / "test"):
        ranking = [candidate["score"] for candidate in row["candidates"]]
        assert ranking == sorted(ranking, reverse=True)
        assert 0 < row["confidence"] == ranking[0] <= 1
    blank_images = [
        np.full((60, 150), 255),
        np.zeros((60, 150)),
        np.random.default_rng(1).integers(230, 245, (60, 150)),
    ]
    for i, pixels in enumerate(blank_images):
        save_image(tmp_path / f"blank/{i}.png", pixels)
    assert [row["rejected"] for row in read_rows(tmp_path / "m", tmp_path / "blank")] == [True] * 3


def test_vote_combines_networks_and_hmm(tmp_path, towns):
    voters = [make_stage("crnn", epochs=1), make_stage("cnn", epochs=8), "hmm"]
    source = write_pipeline(tmp_path / "p.json", *voters, {"use": "vote", "in": ["crnn", "cnn", "hmm"]}, "reject")
    run_midad("train", source, towns / "train", "-o", tmp_path / "m")
    assert compute_scores(tmp_path / "m", towns / "test")["right"] >= 90


@pytest.mark.parametrize("classifier", ["fuzzy_art", "fuzzy_artmap", "knn", "hmm"])
def test_fine_tuning_adds_a_class_and_keeps_the_others(tmp_path, towns, classifier):
    known_directories = [towns / "train" / word for word in WORDS[:-1]]
    run_midad("train", "words", *known_directories, "-o", tmp_path / "old", "--set", f"classifier={classifier}")
    run_midad("train", tmp_path / "old", towns / "train" / WORDS[-1], "-o", tmp_path / "new")
    for word in WORDS:
        assert compute_scores(tmp_path / "new", towns / "test" / word)["right"] >= 85, word


def test_mlp_fine_tuning_requires_all_classes(tmp_path, towns):
    run_midad(
        "train", "words", towns / "train", "-o", tmp_path / "m", "--set=classifier=mlp", "--set=classifier.epochs=1"
    )
    assert (
        "would forget"
        in run_midad("train", tmp_path / "m", towns / "train/Sfax", "-o", tmp_path / "n", status=2).stderr
    )
