"""The peers' inference engines, each in separate processes to isolate its threads and memory."""

import multiprocessing
import re
import time
from pathlib import Path

import numpy as np


def load_onnx_runtime(file, thread_count):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options)
    return lambda batch: session.run(None, {"lines": batch})[0]


def load_openvino(file, thread_count):
    import openvino

    settings = {"INFERENCE_NUM_THREADS": thread_count, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    return lambda batch: request.infer(batch, share_inputs=True)[0]


def load_ncnn(file, thread_count):
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = thread_count
    for option in [
        "use_fp16_packed",
        "use_fp16_storage",
        "use_fp16_arithmetic",
        "use_bf16_storage",
        "use_vulkan_compute",
    ]:
        setattr(net.opt, option, False)
    net.load_param(f"{file}.param")
    net.load_model(f"{file}.bin")

    def infer(batch):
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(batch[0]).clone())
            return np.array(extractor.extract("out0")[1])[None]

    return infer


def load_pytorch(file, thread_count):
    import torch

    from bench.torch_network import Network

    torch.set_num_threads(thread_count)
    torch.set_grad_enabled(False)
    network = Network(file).fuse_batch_norms().to(memory_format=torch.channels_last)
    return lambda batch: network(torch.from_numpy(batch).contiguous(memory_format=torch.channels_last)).numpy()


def get_peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def make_batches(lines, batch_size):
    """Sorted by width, to minimise padding."""
    ordered = sorted(lines, key=lambda line: line.shape[1])
    for first in range(0, len(ordered), batch_size):
        group = ordered[first : first + batch_size]
        yield np.stack([convert_to_input(line, group[-1].shape[1]) for line in group])


def convert_to_input(line, width=None):
    return np.pad(1 - line.astype(np.float32) / 255, ((0, 0), (0, (width or line.shape[1]) - line.shape[1])))[None]


def serve_requests(connection, engine, file, thread_count):
    infer = engine(file, thread_count)
    while (batches := connection.recv()) is not None:
        connection.send("ready")
        connection.recv()
        start = time.perf_counter()
        outputs = [infer(batch) for batch in batches]
        connection.send((time.perf_counter() - start, outputs, get_peak_megabytes()))


class EnginePool:
    def __init__(self, engine, file, process_count, thread_count):
        context = multiprocessing.get_context("spawn")
        self.connections, self.peak_megabytes = [], 0
        for _ in range(process_count):
            parent_connection, child_connection = context.Pipe()
            context.Process(
                target=serve_requests, args=(child_connection, engine, str(file), thread_count), daemon=True
            ).start()
            self.connections.append(parent_connection)

    def run(self, batches):
        """Returns the processes' mean time, as with perfect load balancing, and the first process's outputs."""
        count = len(self.connections)
        for i, connection in enumerate(self.connections):
            connection.send(batches[i::count])
            connection.recv()
        for connection in self.connections:
            connection.send("go")
        seconds, outputs, megabytes = zip(*(connection.recv() for connection in self.connections), strict=True)
        self.peak_megabytes = sum(megabytes)
        return sum(seconds) / count, outputs[0]

    def close(self):
        for connection in self.connections:
            connection.send(None)
