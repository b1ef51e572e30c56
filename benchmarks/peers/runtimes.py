"""Runs a PyTorch module on buffers bound beforehand: by ONNX Runtime or OpenVINO in float32, or as a CUDA graph."""

import functools
import io
import os
import sys
import warnings
from collections.abc import Callable

import numpy as np
import torch


class Runtime:
    def __init__(self, step: torch.nn.Module, example: list[torch.Tensor], threads: int | None = None) -> None:
        self.step, self.example = step, example
        self.threads = threads or len(os.sched_getaffinity(0))

    def bind(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> Callable[[], object]:
        """Returns a call that reads `inputs` and writes `outputs`, which the caller must keep alive."""
        raise NotImplementedError

    @staticmethod
    def load(buffer: torch.Tensor, frames: np.ndarray) -> None:
        # Through NumPy: a copy by PyTorch would wake its threads, which then spin on the runtime's cores.
        np.copyto(buffer.numpy(), frames)

    def to_onnx(self) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self.step, tuple(self.example), file, dynamo=False, opset_version=17)
        return file.getvalue()


class OnnxRuntime(Runtime):
    @functools.cached_property
    def session(self):
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        # Its threads spin during a step, but not after it, when the other side of a benchmark needs the cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(self.to_onnx(), options, providers=["CPUExecutionProvider"])

    def bind(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> Callable[[], object]:
        binding = self.session.io_binding()
        sides = (
            (binding.bind_input, self.session.get_inputs(), inputs),
            (binding.bind_output, self.session.get_outputs(), outputs),
        )
        for attach, ports, tensors in sides:
            for port, tensor in zip(ports, tensors, strict=True):
                attach(port.name, "cpu", 0, tensor.numpy().dtype.type, tuple(tensor.shape), tensor.data_ptr())
        return functools.partial(self.session.run_with_iobinding, binding)


class OpenVino(Runtime):
    @functools.cached_property
    def compiled(self):
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        core = _openvino().Core()
        model = core.read_model(self.to_onnx())
        return core.compile_model(model, "CPU", settings | {"INFERENCE_NUM_THREADS": self.threads})

    def bind(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> Callable[[], object]:
        request = self.compiled.create_infer_request()
        for attach, tensors in (request.set_input_tensor, inputs), (request.set_output_tensor, outputs):
            for index, tensor in enumerate(tensors):
                attach(index, _openvino().Tensor(tensor.numpy(), shared_memory=True))
        return functools.partial(request.infer, share_outputs=True)


def _openvino():
    # Importing the package would import its converter too, which reports its use over the network.
    sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))
    import openvino

    return openvino


class CudaGraph(Runtime):
    """`torch.compile` in channels-last, with one captured graph for each binding."""

    @functools.cached_property
    def compiled(self):
        step = self.step.to(memory_format=torch.channels_last)

        def in_place(inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
            for output, value in zip(outputs, step(*inputs), strict=True):
                output.copy_(value)

        return torch.compile(in_place, fullgraph=True, dynamic=False, mode="max-autotune-no-cudagraphs")

    @functools.cached_property
    def pool(self):
        return torch.cuda.graph_pool_handle()

    def bind(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> Callable[[], object]:
        for tensor in (*inputs[1:], *outputs):
            if tensor.ndim == 4:
                tensor.data = tensor.contiguous(memory_format=torch.channels_last)
        self.compiled(inputs, outputs)  # Compiling and tuning cannot happen during a capture.
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self.pool):
            self.compiled(inputs, outputs)
        return graph.replay

    @staticmethod
    def load(buffer: torch.Tensor, frames: np.ndarray) -> None:
        buffer.copy_(torch.as_tensor(frames))
