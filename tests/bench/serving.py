"""`midad serve` against the command line and RapidOCR's server: throughput, added latency and memory."""

import contextlib
import importlib.util
import io
import json
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from PIL import Image

from bench.measure import ProfiledRun, measure_seconds, print_table
from support.product import PROGRAM, ROOT, read_texts
from support.service import Service, start_service

PAGE_COUNT, MEMORY_REQUEST_COUNT = 64, 20_000


def post_all(service, path, bodies, client_count, headers=None):
    """Each client has one connection, and takes the next body when it has its response."""
    pending, responses = iter(list(enumerate(bodies))), [None] * len(bodies)

    def run_client(_):
        with contextlib.closing(service.connect()) as connection:
            for index, body in pending:
                connection.request("POST", path, body, headers or {})
                response = connection.getresponse()
                responses[index] = response.read()
                assert response.status == 200, responses[index]

    with ThreadPoolExecutor(client_count) as pool:
        seconds = measure_seconds(lambda: list(pool.map(run_client, range(client_count))))
    return responses, len(bodies) / seconds


def measure_rapidocr(pages):
    """Returns pages a second under 8 clients."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "rapidocr_api.main", "-ip", "127.0.0.1", "-p", str(port)]
    prefix = b'--boundary\r\nContent-Disposition: form-data; name="image_file"; filename="a.jpg"\r\n\r\n'
    bodies = [prefix + page.read_bytes() + b"\r\n--boundary--\r\n" for page in pages]
    headers = {"Content-Type": "multipart/form-data; boundary=boundary"}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            service = Service(process, f"http://127.0.0.1:{port}/")
            while process.poll() is None:
                with contextlib.suppress(ConnectionRefusedError):
                    service.send_request("/ocr", bodies[0], headers)
                    break
                time.sleep(0.5)
            return post_all(service, "/ocr", bodies, 8, headers)[1]
        finally:
            process.terminate()


def compare_throughput(pages):
    expected_texts = read_texts("auto", *pages)
    command_rate = len(pages) / ProfiledRun("run", "auto", *pages, "--format=jsonl").seconds
    rows = [["`midad run`", "", f"{command_rate:.2f}", "100%"]]
    with start_service("auto") as service:
        for client_count in [1, 8, 64]:
            responses, rate = post_all(service, "/v1/read", [page.read_bytes() for page in pages], client_count)
            assert [json.loads(response)["text"] for response in responses] == expected_texts
            rows.append(["`midad serve`", client_count, f"{rate:.2f}", f"{rate / command_rate:.0%}"])
    if importlib.util.find_spec("rapidocr_api"):
        rate = measure_rapidocr(pages[:: len(pages) // 16])
        rows.append(["RapidOCR's server", 8, f"{rate:.2f}", f"{rate / command_rate:.0%}"])
    print_table(["Program", "Clients", "Pages/s", "Of the command line"], rows)


def compare_latency(round_count=300):
    """Against a process that is already running, and reads paths from a pipe."""
    line = ROOT / "samples/line.png"
    command = [PROGRAM, "run", "auto-line", "-", "--format=jsonl"]
    with (
        start_service("auto-line") as service,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        contextlib.closing(service.connect()) as connection,
    ):
        body = line.read_bytes()
        clients = {
            "`midad run -`": lambda: (print(line, file=process.stdin, flush=True), process.stdout.readline()),
            "`midad serve`": lambda: (connection.request("POST", "/v1/read", body), connection.getresponse().read()),
        }
        rounds = [[measure_seconds(client) for client in clients.values()] for _ in range(round_count)]
    medians = [f"{1000 * statistics.median(seconds):.2f}" for seconds in zip(*rounds, strict=True)]
    print_table(["One line through", "Median ms"], zip(clients, medians, strict=True))


def measure_memory():
    """Of every ten requests one is damaged, one is abandoned in its upload, and one after it."""
    Image.open(ROOT / "samples/line.png").crop((0, 0, 70, 64)).save(file := io.BytesIO(), "png")
    body = file.getvalue()
    with start_service("auto-line") as service, ThreadPoolExecutor(8) as pool:

        def send_request(index):
            if index % 10 > 1:
                is_damaged = index % 10 == 2
                assert (
                    service.send_request("/v1/read", body[:99] if is_damaged else body).status == 200 + 200 * is_damaged
                )
                return
            with contextlib.closing(service.connect()) as connection:
                connection.request("POST", "/v1/read", body, {"Content-Length": str(len(body) + index % 10)})

        rows = []
        for quarter in range(1, 5):
            list(pool.map(send_request, range(MEMORY_REQUEST_COUNT // 4)))
            megabytes = service.get_metric("process_resident_memory_bytes") / 2**20
            rows.append([quarter * MEMORY_REQUEST_COUNT // 4, f"{megabytes:.1f}"])
    print_table(["Requests", "Resident MB"], rows)


def run_benchmark(options, work_directory):
    pages = sorted((options.data / "hand-copiste/train").glob("*.jpg"))
    compare_throughput([pages[index % len(pages)] for index in range(PAGE_COUNT)])
    compare_latency()
    measure_memory()
