"""Starts `midad serve` on a free loopback port, and sends it requests."""

import contextlib
import http.client
import subprocess
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from support.product import PROGRAM


@dataclass
class Service:
    process: subprocess.Popen
    url: str

    @property
    def port(self):
        return urlsplit(self.url).port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def send_request(self, path, body=None, headers=None):
        """A POST if there is a body. The response has its bytes as `body`."""
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get_metric(self, name):
        lines = self.send_request("/metrics").body.decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))

    def wait_for_metric(self, name, expected):
        deadline = time.monotonic() + 60
        while self.get_metric(name) != expected:
            assert time.monotonic() < deadline, name
            time.sleep(0.005)


@contextlib.contextmanager
def start_service(*arguments):
    """On exit, the server must drain and end with status 0."""
    with subprocess.Popen([PROGRAM, "serve", "--port=0", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            yield Service(process, process.stdout.readline().decode().removeprefix("Serving at ").strip())
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()
