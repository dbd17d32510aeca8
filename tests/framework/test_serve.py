"""`midad serve`, on loopback."""

import http.client
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from support.product import PROBES, ROOT, make_stage, read_rows, run_midad, write_pipeline
from support.service import start_service


def encode_pages(*levels, image_format="tiff"):
    first, *others = (Image.new("L", (8, 8), level) for level in levels)
    first.save(file := io.BytesIO(), image_format, save_all=bool(others), append_images=others)
    return file.getvalue()


def parse_rows(response):
    assert response.status == 200, response.body
    return [json.loads(line) for line in response.body.splitlines()]


def assert_error(response, status, expected):
    assert (response.status, response.getheader("Content-Type")) == (status, "application/json")
    assert expected in json.loads(response.body)["error"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    pipelines = [write_pipeline(directory / f"{name}.json", f"probe.{name}") for name in ["level", "error"]]
    with start_service(*pipelines, "latin-line", *PROBES, "--max-body=1MB") as service:
        yield service


@pytest.fixture
def gate(tmp_path):
    """The pipeline blocks on an image of level 200 until this file exists."""
    write_pipeline(tmp_path / "gated.json", make_stage("probe.gate", file="gate"), "probe.level")
    return tmp_path / "gate"


def start_gated_service(gate, *options):
    return start_service(gate.parent / "gated.json", *PROBES, "--threads=1", *options)


def start_request(service, body):
    connection = service.connect()
    connection.request("POST", "/v1/read?format=text", body)
    return connection


def test_a_line_gives_the_row_and_the_formats_of_the_command_line(service):
    line = ROOT / "samples/line.png"
    (row,) = parse_rows(service.send_request("/v1/read?pipeline=latin-line", line.read_bytes()))
    assert row == read_rows("latin-line", line)[0] | {"source": "upload"}
    text = service.send_request("/v1/read?pipeline=latin-line&format=text", line.read_bytes())
    assert (text.getheader("Content-Type"), text.body.decode()) == ("text/plain; charset=utf-8", row["text"] + "\n")
    pdf = service.send_request("/v1/read?pipeline=latin-line&format=pdf", line.read_bytes())
    assert pdf.getheader("Content-Type") == "application/pdf"
    assert parse_rows(service.send_request("/v1/read?existing_text=skip", pdf.body))[0]["skipped"]


def test_multipart_takes_several_files_and_parameters_and_opens_no_named_path(service):
    parts = [
        (f'name="file"; filename="{ROOT}/samples/line.png"', encode_pages(5, image_format="png")),
        ('name="format"', b"csv"),
        ('filename="نص; \\"1\\".png"; name=other', b"damaged"),
        ('name="file"', encode_pages(6)),
    ]
    body = b"".join(b"--b\r\ncontent-disposition: form-data; %s\r\n\r\n%s\r\n" % (a.encode(), b) for a, b in parts)
    headers = {"Content-Type": 'Multipart/Form-Data; Boundary="b"'}
    assert service.send_request("/v1/read", body + b"--b--\r\n", headers).body.decode().splitlines()[1:] == [
        "line.png,1,5,1,false,",
        '"نص; ""1"".png",1,,,,not a kind of file that Midad reads',
        "upload,1,6,1,false,",
    ]
    assert_error(service.send_request("/v1/read", body, headers), 400, "truncated")


def test_a_failed_page_is_a_row_in_jsonl_and_aborts_a_format_without_errors(service):
    document = encode_pages(4, 13, 6)
    assert [row.get("text") for row in parse_rows(service.send_request("/v1/read", document))] == ["4", None, "6"]
    with pytest.raises(http.client.IncompleteRead):
        service.send_request("/v1/read?format=text", document)
    assert service.send_request("/v1/read?format=text&page=3", document).body == b"6\n"


@pytest.mark.parametrize(
    ("query", "body", "status", "expected"),
    [
        ("", b"", 400, "send an image or a PDF"),
        ("", b"<alto/>", 400, "not a kind of file"),
        ("", bytes(2 << 20), 413, "limit of 1048576 bytes"),
        ("pipeline=error", encode_pages(2), 413, "probe.error: failed"),
        ("pipeline=error", encode_pages(4), 500, "probe.error: failed"),
        ("pipeline=latin", encode_pages(5), 400, "this server has level, error, latin-line"),
        ("format=json", encode_pages(5), 400, 'did you mean "jsonl"'),
        ("formt=text", encode_pages(5), 400, 'did you mean "format"'),
        ("format=alto", encode_pages(5, 6), 400, "?page=N"),
        ("page=2", encode_pages(5), 400, "no page 2"),
        ("page=%zz", encode_pages(5), 400, "percent-encoding"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_request_gets_its_status_and_cause(service, query, body, status, expected):
    assert_error(service.send_request(f"/v1/read?{query}", body), status, expected)


def test_a_chunked_body_is_read_within_the_limit_and_a_connection_is_reused(service):
    image, connection = encode_pages(7), service.connect()
    for _ in range(2):
        connection.request("POST", "/v1/read?format=text", iter([image[:9], image[9:]]))
        response = connection.getresponse()
        assert (response.read(), response.will_close) == (b"7\n", False)
    assert_error(service.send_request("/v1/read", iter([bytes(600_000)] * 2)), 413, "limit of 1048576")


def test_the_routes_and_the_description(service):
    assert json.loads(service.send_request("/healthz").body) == {"status": "ok"}
    assert_error(service.send_request("/v1/read"), 405, "takes POST")
    assert_error(service.send_request("/other"), 404, "no such path")
    assert_error(service.send_request("/", headers={"Padding": "x" * 20_000}), 431, "limit of 16384")
    operation = json.loads(service.send_request("/openapi.json").body)["paths"]["/v1/read"]["post"]
    assert operation["parameters"][0]["schema"]["enum"] == ["level", "error", "latin-line"]
    with socket.create_connection(("127.0.0.1", service.port)) as client:
        client.sendall(b"not HTTP\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 400"


def test_another_host_or_origin_is_refused(service):
    assert service.url == f"http://127.0.0.1:{service.port}/"
    for host in ["example.test", "127.0.0.1.example.test", f"localhost.example.test:{service.port}"]:
        assert_error(service.send_request("/healthz", headers={"Host": host}), 403, "Host")
    for origin in ["http://example.test", "null", "http://127.0.0.1:1"]:
        assert_error(service.send_request("/v1/read", encode_pages(5), {"Origin": origin}), 403, "Origin")
    for host in ["localhost:80", "[::1]:80"]:
        assert service.send_request("/healthz", headers={"Host": host, "Origin": f"http://{host}"}).status == 200


def test_a_token_is_required_for_everything_but_health(gate):
    with start_gated_service(gate, "--token=secret") as service:
        assert service.send_request("/healthz").status == 200
        for headers in [{}, {"Authorization": "Bearer secre"}, {"Authorization": "Bearer secretsecret"}]:
            assert_error(service.send_request("/v1/read", encode_pages(5), headers), 401, "token")
        headers = {"Authorization": "Bearer secret", "Host": "example.test"}
        assert parse_rows(service.send_request("/v1/read", encode_pages(5), headers))[0]["text"] == "5"
        cookie = service.send_request("/metrics?token=secret").getheader("Set-Cookie").split(";")[0]
        assert service.send_request("/metrics", headers={"Cookie": f"a=b; {cookie}"}).status == 200


def test_a_used_port_and_an_untrained_pipeline_stop_the_start(service):
    assert "cannot listen" in run_midad("serve", "latin-line", f"--port={service.port}", status=2).stderr
    assert "is not trained" in run_midad("serve", "crnn", "--port=0", status=2).stderr


def test_pages_are_streamed_and_sigterm_drains_the_request(gate):
    with start_gated_service(gate) as service:
        # The padding makes each page a batch of its own.
        response = start_request(service, encode_pages(5, 200) + bytes(400_000)).getresponse()
        assert response.readline() == b"5\n"
        (idle_connection := service.connect()).request("GET", "/healthz")
        idle_connection.getresponse().read()
        service.process.terminate()
        assert idle_connection.sock.recv(1) == b""
        gate.touch()
        assert response.read() == b"200\n"
        assert service.process.wait(60) == 0


def test_queued_requests_share_a_batch_and_a_full_queue_answers_429(gate):
    with start_gated_service(gate, "--queue=4") as service:
        connections = [start_request(service, encode_pages(200))]
        service.wait_for_metric("midad_batches_total", 1)
        connections += [start_request(service, encode_pages(level)) for level in [1, 2, 3]]
        service.wait_for_metric("midad_queued_pages", 3)
        refused = service.send_request("/v1/read", encode_pages(4))
        assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
        gate.touch()
        assert [connection.getresponse().read() for connection in connections] == [b"200\n", b"1\n", b"2\n", b"3\n"]
        assert (service.get_metric("midad_batches_total"), service.get_metric("midad_pages_total")) == (2, 4)


def test_a_disconnect_cancels_queued_and_running_work(gate):
    with start_gated_service(gate) as service:
        running = start_request(service, encode_pages(200))
        service.wait_for_metric("midad_batches_total", 1)
        queued = start_request(service, encode_pages(5))
        service.wait_for_metric("midad_queued_pages", 1)
        for count, connection in enumerate([queued, running], 1):
            connection.close()
            service.wait_for_metric("midad_abandoned_requests_total", count)
        assert service.send_request("/v1/read?format=text", encode_pages(6)).body == b"6\n"
        assert (service.get_metric("midad_batches_total"), service.get_metric("midad_pages_total")) == (2, 1)


def test_the_time_limit_cancels_a_request(gate):
    with start_gated_service(gate, "--time-limit=0.2s") as service:
        assert_error(service.send_request("/v1/read", encode_pages(200)), 504, "time limit of 0.2 s")


def test_concurrent_clients_get_their_own_results(service):
    def read_level(level):
        return service.send_request("/v1/read?format=text", encode_pages(level, level + 1)).body

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(read_level, range(20, 220))) == [b"%d\n%d\n" % (i, i + 1) for i in range(20, 220)]
