import json

import jsonschema
import pytest

from support.images import save_image
from support.product import (
    PROBES,
    ROOT,
    compute_scores,
    make_stage,
    read_metadata,
    read_rows,
    read_texts,
    run_midad,
    write_pipeline,
)

SHIPPED_PIPELINES = sorted((ROOT / "pipelines").rglob("*.json"))


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["binarise"], 'stages[0]: unknown stage "binarise"; did you mean "binarize"?'),
        (
            ["binarize", make_stage("zernike", ordr=3)],
            'stages[1] (zernike): unknown parameter "ordr"; did you mean "order"?',
        ),
        (["binarize", make_stage("zernike", order=99)], '"order" must be an integer from 0 to 60, not 99'),
        (["binarize", make_stage("zernike", order="3")], '"order" must be an integer from 0 to 60, not "3"'),
        ([make_stage("binarize", method="otsy")], 'unknown method "otsy"; did you mean "otsu"?'),
        (["zernike"], 'stages[0] (zernike): "zernike" takes binary, but "scan" gives image'),
        (["binarize", {"use": "hog", "in": "binarise"}], 'unknown earlier stage "binarise"; did you mean "binarize"?'),
        (["binarize", {"use": "hog", "in": ["binarize", "binarize"]}], '"hog" takes 1 input(s), but "in" names 2'),
        ([{"use": "binarize", "whith": {}}], 'unknown key "whith"; did you mean "with"?'),
        ([{"id": "a", "use": "binarize"}, {"id": "a", "use": "crop"}], 'the id "a" is already used'),
        (["$first"], 'unknown variable "first"'),
        (["p.json"], "does a pipeline include itself?"),
        (["missing.json"], "there is no file"),
        (["jsonl"], "cannot be used in a pipeline"),
        ([], "has no stages"),
        ([make_stage("ctc_network", layers=["rleu"])], 'layers[0]: unknown type "rleu"; did you mean "relu"?'),
        ([make_stage("ctc_network", layers=[{"type": "conv", "filtrs": 2}])], 'did you mean "filters"?'),
        ([make_stage("ctc_network", layers=[{"type": "max_pool", "size": 49}, "linear"])], "input height 48 is less"),
        ([make_stage("ctc_network", layers=["relu"])], 'the last layer must be "linear"'),
    ],
)
def test_an_error_names_the_location_and_the_nearest_spelling(tmp_path, stages, message):
    error = run_midad("run", write_pipeline(tmp_path / "p.json", *stages), "no-such-input", status=2).stderr
    assert message in error
    assert "p.json" in error
    assert "no-such-input" not in error


def test_a_syntax_error_names_the_line(tmp_path):
    (tmp_path / "p.json").write_text('{\n"stages": [,]}')
    assert "line 2" in run_midad("check", tmp_path / "p.json", status=2).stderr


def test_a_bom_crlf_and_invisible_characters_are_accepted_and_other_encodings_refused(tmp_path):
    content = '\ufeff{\r\n\r\n// لماذا\r\n\u00a0\u00a0"stages":\u200f ["\u200ebinarize", "\u2067crop\u2069"]}'
    (tmp_path / "p.json").write_bytes(content.encode())
    assert "is valid" in run_midad("check", tmp_path / "p.json").stdout
    for line, encoded in {1: content.encode("utf-16"), 3: b'{\n\n// caf\xe9\n"stages": ["binarize"]}'}.items():
        (tmp_path / "p.json").write_bytes(encoded)
        assert f"p.json: line {line}: the text is not UTF-8" in run_midad("check", tmp_path / "p.json", status=2).stderr


def test_settings_reach_variables_and_parameters_in_includes(tmp_path):
    image = save_image(tmp_path / "a.png", [[5]])
    (tmp_path / "parts").mkdir()
    write_pipeline(
        tmp_path / "parts/inner.json", {"id": "say", **make_stage("probe.say", text="$word")}, vars={"word": "inner"}
    )
    write_pipeline(
        tmp_path / "parts/middle.json", make_stage("inner.json", word="$greeting"), vars={"greeting": "middle"}
    )
    outer = write_pipeline(tmp_path / "outer.json", "$reader", vars={"reader": "parts/middle.json"})

    def read_text(*settings):
        return read_texts(outer, image, *PROBES, *(f"--set={setting}" for setting in settings), cwd=tmp_path / "parts")[
            0
        ]

    assert read_text() == "middle"
    assert read_text("greeting=hello") == "hello"
    assert read_text("reader.greeting=007") == "007"
    assert read_text("reader/inner/say.text=true") == "true"
    assert read_text("say.text=a=b") == "a=b"
    assert read_text("probe.say.text=by kind") == "by kind"
    assert read_text("reader=inner.json") == "inner"
    assert read_text("reader=probe.level") == "5"
    assert 'did you mean "greeting"?' in run_midad("check", outer, *PROBES, "--set", "greting=x", status=2).stderr


def test_a_pipeline_extends_another_with_new_defaults(tmp_path):
    image = save_image(tmp_path / "a.png", [[5]])
    (tmp_path / "parts").mkdir()
    say_stage = make_stage("probe.say", text="$word", file="$file")
    write_pipeline(tmp_path / "parts/base.json", say_stage, vars={"word": "base ", "file": ""})
    derived = tmp_path / "derived.json"
    derived.write_text(json.dumps({"extends": "parts/base.json", "vars": {"file": "a.txt"}}))
    assert read_texts(derived, image, *PROBES) == [f"base {tmp_path}/a.txt"]
    assert read_texts(derived, image, *PROBES, "--set=file=", "--set=word=set") == ["set"]
    assert read_texts(
        write_pipeline(tmp_path / "p.json", make_stage("derived.json", word="with", file="")), image, *PROBES
    ) == ["with"]
    for document, message in [
        ({"extends": "parts/base.json", "vars": {"wrd": 1}}, 'did you mean "word"?'),
        ({"extends": "parts/base.json", "stages": []}, 'unknown key "stages"'),
        ({"extends": "derived.json"}, "does a pipeline extend itself?"),
    ]:
        derived.write_text(json.dumps(document))
        assert message in run_midad("check", derived, *PROBES, status=2).stderr


def test_an_extended_model_keeps_its_ids_and_takes_the_new_defaults(tmp_path, towns):
    run_midad("train", "words", towns / "train", "-o", tmp_path / "base.midad")
    derived = tmp_path / "derived.json"
    derived.write_text(json.dumps({"extends": "base.midad", "vars": {"doubt_percent": 40}}))
    expected = compute_scores(tmp_path / "base.midad", towns / "test", "--set=doubt_percent=40")["rejected"]
    assert compute_scores(derived, towns / "test")["rejected"] == expected > 0
    run_midad("train", derived, towns / "test", "-o", tmp_path / "tuned")
    assert read_metadata(tmp_path / "tuned")["stages"]["reject"]["with"]["doubt_percent"] == 40


def test_a_file_parameter_is_relative_to_its_source(tmp_path):
    image = save_image(tmp_path / "sub/a.png", [[5]])
    source = write_pipeline(tmp_path / "sub/p.json", make_stage("probe.say", file="list.txt"))
    assert read_texts(source, image, *PROBES, cwd=tmp_path) == [str(tmp_path / "sub/list.txt")]
    assert read_texts(source, image, *PROBES, "--set", "probe.say.file=1", cwd=tmp_path) == [str(tmp_path / "1")]


def test_an_untrained_pipeline_prints_the_command_it_needs():
    assert "midad train crnn DATA -o MODEL" in run_midad("run", "crnn", "x.png", status=2).stderr


def test_a_model_is_self_contained_and_refuses_changes_to_trained_settings(tmp_path, towns):
    part = write_pipeline(tmp_path / "part.json", "binarize", "crop", "zoning")
    source = write_pipeline(tmp_path / "mine.json", "part.json", "$classifier", vars={"classifier": "knn"})
    model = tmp_path / "mine.midad"
    run_midad("train", source, towns / "train", "-o", model, "--set", "zoning.rows=3")
    expected = read_texts(model, towns / "test")
    part.unlink()
    source.unlink()

    assert read_metadata(model)["stages"]["part/zoning"]["with"]["rows"] == 3
    assert read_texts(model, towns / "test", "--set", "zoning.rows=3", "--set", "classifier=knn") == expected
    one, many = (read_rows(model, towns / "test/Sfax", "--set", f"classifier.k={count}") for count in [1, 100])
    assert {row["confidence"] for row in one}.isdisjoint(row["confidence"] for row in many)
    for change in ["zoning.rows=4", "classifier=fuzzy_art"]:
        error = run_midad("run", model, towns / "test", "--set", change, status=2).stderr
        assert f"midad train mine.json DATA -o MODEL --set {change}" in error

    outer = write_pipeline(tmp_path / "outer.json", "mine.midad", "reject")
    run_midad("train", outer, towns / "test", "-o", tmp_path / "outer.midad")
    model.unlink()
    assert read_texts(tmp_path / "outer.midad", towns / "test") == expected


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    model_bytes = (ROOT / "pipelines/lines.midad").read_bytes()
    (tmp_path / "truncated.midad").write_bytes(model_bytes[:-100])
    (tmp_path / "new.midad").write_bytes(model_bytes.replace(b'"midad_format":"1"', b'"midad_format":"9"'))
    assert "truncated.midad: the file is truncated" in run_midad("check", tmp_path / "truncated.midad", status=2).stderr
    assert "update Midad" in run_midad("check", tmp_path / "new.midad", status=2).stderr


def test_the_schema_accepts_the_shipped_pipelines_and_finds_mistakes():
    validator = jsonschema.Draft202012Validator(json.loads(run_midad("schema").stdout))
    validator.check_schema(validator.schema)
    for path in SHIPPED_PIPELINES:
        validator.validate(json.loads(path.read_text()))
    for invalid_stage in [
        "binarise",
        make_stage("zernike", ordr=1),
        make_stage("zernike", order=99),
        make_stage("binarize", method="x"),
    ]:
        assert not validator.is_valid({"stages": [invalid_stage]})


def test_the_graph_has_an_edge_for_each_input(tmp_path):
    branches = ["binarize", "hog", {"use": "zoning", "in": "binarize"}, {"use": "concat", "in": ["hog", "zoning"]}]
    dot = run_midad("graph", write_pipeline(tmp_path / "p.json", *branches)).stdout
    edges = [line.split("[")[0].strip() for line in dot.splitlines() if "->" in line]
    assert edges == ["n0 -> n1", "n1 -> n2", "n1 -> n3", "n2 -> n4", "n3 -> n4"]


def test_the_stage_reference_is_current():
    assert (ROOT / "docs/stages.md").read_text() == run_midad("stages", "--all").stdout


def test_invalid_arguments_exit_with_status_2():
    assert 'did you mean "train"?' in run_midad("trian", status=2).stderr
    assert "--time-limit" in run_midad("train", "crnn", "x", "-o", "m", "--time-limit", "5 parsecs", status=2).stderr
    assert 'did you mean "jsonl"?' in run_midad("run", "latin-line", "x", "--format", "json", status=2).stderr
    assert "PIPELINE is required" in run_midad("run", status=2).stderr
