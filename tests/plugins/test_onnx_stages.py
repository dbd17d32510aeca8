"""The stages that run ONNX files, and how they load them."""

import hashlib
import http.server
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

from support.images import save_image
from support.lines import write_arabic_lines, write_pp_ocr_model, write_recognizer
from support.product import compute_scores, make_stage, read_rows, read_texts, read_values, run_midad, write_pipeline

BARS = np.repeat([[255, 128, 255, 0, 128]], 12, axis=1).repeat(48, axis=0)


@pytest.fixture
def bars(tmp_path):
    """An image that the model of `write_pp_ocr_model` reads as classes 1, 1 and 2."""
    save_image(tmp_path / "bars.png", BARS)
    return tmp_path / "bars.png"


def write_model(path, body):
    header = '<ir_version: 8, opset_import: ["": 17]> test (float[N, 3, 48, W] x) => (float[N, W, 4] y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    onnx.helper.set_model_props(model, {"character": "a\nb\n"})
    onnx.save(model, path)
    return path


def check_model(model):
    return run_midad("check", "pp-ocr", f"--set=model={model}", status=2, timeout=20).stderr


def test_the_alphabet_comes_from_a_file_or_the_metadata(bars, tmp_path):
    write_pp_ocr_model(tmp_path / "m.onnx")
    (tmp_path / "keys.txt").write_bytes("\ufeffw\r\nب\r\n".encode())
    settings = [f"--set=model={tmp_path}/m.onnx", f"--set=alphabet={tmp_path}/keys.txt"]
    assert read_texts("pp-ocr", bars, *settings) == ["wwب"]
    assert "does not list its symbols" in check_model(tmp_path / "m.onnx")
    (tmp_path / "keys.txt").write_text("w")
    assert "has 4 classes" in run_midad("check", "pp-ocr", *settings, status=2).stderr
    assert "protobuf" in check_model(tmp_path / "keys.txt")
    write_pp_ocr_model(tmp_path / "m.onnx", character="a\nb\n")
    assert read_texts("pp-ocr", bars, settings[0]) == ["aab"]


@pytest.mark.parametrize("blank", ["first", "last"])
def test_the_scores_of_a_padded_line_equal_those_of_onnx_runtime(bars, tmp_path, blank):
    write_pp_ocr_model(tmp_path / "m.onnx", character="a\nb\nc\n")
    settings = {"black": -1, "white": 1, "output": "probabilities", "least_width": 70, "blank": blank}
    source = write_pipeline(tmp_path / "p.json", make_stage("onnx", model="m.onnx", **settings))
    pixels = np.pad(BARS.astype(np.float32) / 127.5 - 1, [(0, 0), (0, 10)])
    (expected,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": np.array([[pixels] * 3])})
    actual = np.exp(read_values(source, bars)[0]["log_probabilities"])
    np.testing.assert_allclose(actual, np.roll(expected[0], blank == "last", axis=1), atol=1e-4)


def test_a_missing_operator_is_named_and_onnx_runtime_runs_the_model(bars, tmp_path):
    write_pp_ocr_model(tmp_path / "m.onnx", character="a\nb\n")
    model = onnx.load(tmp_path / "m.onnx")
    model.graph.node[-1].op_type = "Hardmax"
    onnx.save(model, tmp_path / "m.onnx")
    write_model(tmp_path / "unknown.onnx", "y = NoSuchOperator(x)")
    message = check_model(tmp_path / "unknown.onnx")
    assert "not supported: NoSuchOperator" in message
    if "Install" in message:
        pytest.skip("needs ONNX Runtime")
    result = run_midad("run", "pp-ocr", bars, f"--set=model={tmp_path}/m.onnx")
    assert "not supported: Hardmax" in result.stderr
    assert result.stdout.strip() == "aab"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Add(x, y)  y = Relu(a)", "cyclic"),
        (
            "s = Constant<value_ints = [65536, 65536, 65536]>()  c = ConstantOfShape(s)  y = Add(x, c)",
            "more than 268435456",
        ),
        (" ".join(f"v{i} = Relu(x)" for i in range(10_000)) + " y = Relu(x)", "more than 10000 nodes"),
        ("w = Constant<value_floats = [1.0]>()  y = Conv(x, w)", "shape does not match"),
    ],
    ids=["cycle", "tensor", "nodes", "weights"],
)
def test_an_invalid_or_oversized_graph_is_refused(tmp_path, body, message):
    assert message in check_model(write_model(tmp_path / "m.onnx", body))


def write_external_model(path):
    path.parent.mkdir(exist_ok=True)
    write_pp_ocr_model(path, character="a\nb\n")
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_weights_are_read_from_the_models_directory_only(bars, tmp_path):
    path = write_external_model(tmp_path / "model/m.onnx")
    assert read_texts("pp-ocr", bars, f"--set=model={path}") == ["aab"]
    weights = path.with_name("weights.bin")
    weights.rename(tmp_path / "weights.bin")
    assert "cannot read the external weights" in check_model(path)
    weights.write_bytes(b"short")
    assert "has 5 bytes" in check_model(path)
    weights.unlink()
    weights.symlink_to(tmp_path / "weights.bin")
    assert "outside the model's directory" in check_model(path)
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights.bin"
    path.write_bytes(model.SerializeToString())
    assert "outside the model's directory" in check_model(path)


@pytest.fixture
def hub(tmp_path):
    """A local server with the hub's protocol for the files in tmp_path/hub. `requests` lists the requested paths."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            file = tmp_path / "hub" / self.path.rpartition("/")[2]
            if self.path.startswith("/storage/"):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(file.read_bytes())
                return
            server.requests.append(self.path)
            self.send_response(302 if file.exists() else 404)
            self.send_header("Location", f"/storage/{file.name}")
            self.send_header("X-Repo-Commit", "c" * 40)
            self.send_header("X-Linked-Etag", f'"{hashlib.sha256(file.name.encode()).hexdigest()}"')
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
            "no_proxy": "127.0.0.1",
            **dict.fromkeys(["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"], ""),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_hub_file_is_downloaded_once_into_the_hubs_cache(bars, tmp_path, hub):
    model = write_external_model(tmp_path / "hub/m.onnx")
    setting = "--set=model=hf://owner/name/onnx/m.onnx"
    offline = hub.environment | {"HF_HUB_OFFLINE": "1"}
    assert "HF_HUB_OFFLINE is set" in run_midad("check", "pp-ocr", setting, status=2, environment=offline).stderr
    for environment in [hub.environment, hub.environment, offline]:
        assert read_texts("pp-ocr", bars, setting, environment=environment) == ["aab"]
    assert hub.requests == ["/owner/name/resolve/main/onnx/m.onnx", f"/owner/name/resolve/{'c' * 40}/onnx/weights.bin"]
    repository = tmp_path / "home/hub/models--owner--name"
    assert (repository / "refs/main").read_text() == "c" * 40
    assert (repository / "snapshots" / ("c" * 40) / "onnx/m.onnx").read_bytes() == model.read_bytes()
    for location, message in {
        "owner/name/none.onnx": "404",
        "owner/name": "must have the form",
        "owner/name/../m": "form",
    }.items():
        assert (
            message
            in run_midad(
                "check", "pp-ocr", f"--set=model=hf://{location}", status=2, environment=hub.environment
            ).stderr
        )
    assert len(list((repository / "blobs").iterdir())) == 2


def test_an_imported_network_is_fine_tuned_on_a_new_letter_quantised_and_exported(tmp_path):
    write_arabic_lines(tmp_path / "old", 100, seed=1)
    write_arabic_lines(tmp_path / "new", 120, seed=3, letters="ابتن")
    write_arabic_lines(tmp_path / "test", 20, seed=4, letters="ابتن")
    run_midad("train", write_recognizer(tmp_path / "p.json", epochs=30), tmp_path / "old", "-o", tmp_path / "model")
    run_midad("export", tmp_path / "model", "--format=onnx", "-o", tmp_path / "m.onnx")

    def write_reader(use, model, **settings):
        network = make_stage(use, model=model, **settings)
        return write_pipeline(tmp_path / "p.json", make_stage("normalize_line", height=16), network, "greedy")

    assert compute_scores(write_reader("onnx", "m.onnx"), tmp_path / "test")["cer"] > 10
    source = write_reader("onnx_network", "m.onnx", epochs=25, learning_rate=0.01)
    run_midad("train", source, tmp_path / "new", "-o", tmp_path / "tuned")
    (tmp_path / "m.onnx").unlink()
    assert compute_scores(tmp_path / "tuned", tmp_path / "test")["cer"] < 4
    run_midad("export", tmp_path / "tuned", tmp_path / "new", "--precision=int8", "-o", tmp_path / "int8")
    assert compute_scores(tmp_path / "int8", tmp_path / "test")["cer"] < 4
    run_midad("export", tmp_path / "tuned", "--format=onnx", "-o", tmp_path / "tuned.onnx")
    expected = read_texts(tmp_path / "tuned", tmp_path / "test")
    assert read_texts(write_reader("onnx", "tuned.onnx"), tmp_path / "test") == expected


def test_the_detector_expands_each_text_region_to_a_line(tmp_path):
    header = '<ir_version: 8, opset_import: ["": 17]> test (float[N, 3, H, W] x) => (float[N, 1, H, W] y)'
    body = "m = ReduceMean<axes = [1]>(x)  gain = Constant<value_float = -9.0>()  z = Mul(m, gain)  y = Sigmoid(z)"
    onnx.save(onnx.parser.parse_model(f"{header} {{ {body} }}"), tmp_path / "m.onnx")
    page = np.full((256, 640), 255)
    page[100:120, 40:440], page[200:202, 50:52] = 0, 0
    save_image(tmp_path / "page.png", page)
    source = write_pipeline(
        tmp_path / "p.json", make_stage("onnx_detector", model="m.onnx", min_side=32, max_side=320), input="page"
    )
    (line,) = read_rows(source, tmp_path / "page.png")[0]["lines"]
    margin = 1.6 * 400 * 20 / (2 * 420)
    left, top, right, bottom = 40 - margin, 100 - margin, 440 + margin, 120 + margin
    np.testing.assert_allclose(
        line["value"]["polygon"], [[left, top], [right, top], [right, bottom], [left, bottom]], atol=2
    )
