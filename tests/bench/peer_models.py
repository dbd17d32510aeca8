"""Converts a Midad model to the formats and precisions of each peer."""

import contextlib
import io
import logging
import warnings

import nncf
import openvino
import torch
from onnxruntime import quantization

from bench import engines, ncnn_export
from bench.torch_network import Network
from support.product import run_midad


def export_onnx_files(model, work_directory, example):
    run_midad("export", model, "--format", "onnx", "-o", work_directory / "midad.onnx")
    names = {"input_names": ["lines"], "output_names": ["out"], "dynamic_axes": {"lines": [0, 3], "out": [0, 1]}}
    torch.onnx.export(
        Network(model).eval(), (example,), work_directory / "torch.onnx", dynamo=False, opset_version=17, **names
    )
    return [work_directory / "midad.onnx", work_directory / "torch.onnx"]


def quantize_for_onnx_runtime(file, samples):
    """Convolutions are calibrated; LSTMs can only be quantised dynamically, and GRUs not at all."""
    feeds = iter({"lines": sample} for sample in samples)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(feeds, None)

    folded, static, quantized = (file.with_suffix(f".{step}.onnx") for step in ["folded", "static", "int8"])
    quantization.quant_pre_process(file, folded, skip_symbolic_shape=True)
    settings = {"activation_type": quantization.QuantType.QUInt8, "op_types_to_quantize": ["Conv", "MaxPool", "Relu"]}
    quantization.quantize_static(
        folded, static, Reader(), quantization.QuantFormat.QOperator, per_channel=True, **settings
    )
    quantization.quantize_dynamic(static, quantized, op_types_to_quantize=["LSTM", "MatMul"])
    return quantized


def quantize_for_openvino(file, samples):
    """OpenVINO cannot compile the bidirectional layers that NNCF quantises, so those stay in FP32."""
    ignored_scope = nncf.IgnoredScope(types=["LSTMSequence", "GRUSequence"], validate=False)
    quantized = nncf.quantize(openvino.Core().read_model(file), nncf.Dataset(samples), ignored_scope=ignored_scope)
    openvino.save_model(quantized, file.with_suffix(".xml"), compress_to_fp16=False)
    return file.with_suffix(".xml")


def prepare_peers(model, work_directory, lines):
    """For each peer and precision: its engine, and the files to choose from."""
    samples = [engines.convert_to_input(line)[None] for line in lines[::32]]
    example = torch.from_numpy(samples[0])
    logging.disable(logging.WARNING)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        files = export_onnx_files(model, work_directory, example)
        return {
            ("ONNX Runtime", "FP32"): (engines.load_onnx_runtime, files),
            ("OpenVINO", "FP32"): (engines.load_openvino, files),
            ("ncnn", "FP32"): (
                engines.load_ncnn,
                [ncnn_export.export_network(Network(model).fuse_batch_norms(), work_directory / "ncnn")],
            ),
            ("PyTorch", "FP32"): (engines.load_pytorch, [model]),
            ("ONNX Runtime", "INT8"): (
                engines.load_onnx_runtime,
                [quantize_for_onnx_runtime(file, samples) for file in files],
            ),
            ("OpenVINO", "INT8"): (engines.load_openvino, [quantize_for_openvino(file, samples) for file in files]),
        }
