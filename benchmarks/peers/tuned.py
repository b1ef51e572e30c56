"""The tuned peer: `x3d_step.Step` under ONNX Runtime or OpenVINO in float32, or compiled into a CUDA graph."""

import functools
import io
import math
import os
import sys
import warnings
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.peers.states import CLASSES, FAMILIES
from benchmarks.peers.x3d_step import SETTLING_FRAMES, Step, turn
from weights_import.checkpoint import State


class _Tuned:
    """Owns the buffers, and has one call ready for each turn of their rings, with every buffer already bound."""

    def __init__(
        self,
        family: str,
        state: State,
        batch: int,
        device: str = "cpu",
        history: str = "sums",
        threads: int | None = None,
        size: int = FAMILIES["x3d_m"].size,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        assert family == "x3d_m"
        self.step = Step(state, history).to(device, dtype)
        self.threads = threads or len(os.sched_getaffinity(0))
        self.frames = torch.zeros(batch, size, size, 3, dtype=torch.uint8, device=device)
        self.logits = torch.zeros(batch, CLASSES, device=device)
        self.rings = self.step.rings(self.frames)
        period = math.lcm(*(len(buffers) // writes for buffers, writes in self.rings))
        turns = [turn(self.rings, step) for step in range(period)]
        self.calls = [self.bind([self.frames, *read], [self.logits, *written]) for read, written in turns]
        self.count = 0

    def bind(self, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> Callable[[], object]:
        raise NotImplementedError

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        self.load(frames)
        if self.count == 0:  # Stands in for first-frame replication, so that the step itself needs no branch.
            for _ in range(SETTLING_FRAMES):
                self.advance()
            for buffers, _ in self.rings[-2:]:
                torch._foreach_zero_(buffers)
        self.advance()
        return self.logits.cpu().numpy().copy()

    def load(self, frames: np.ndarray) -> None:
        # Through NumPy: a copy by PyTorch would wake its threads, which then spin on the runtime's cores.
        np.copyto(self.frames.numpy(), frames)

    def advance(self) -> None:
        self.calls[self.count % len(self.calls)]()
        self.count += 1

    def to_onnx(self) -> bytes:
        file = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(self.step, (self.frames, *turn(self.rings, 0)[0]), file, dynamo=False, opset_version=17)
        return file.getvalue()


class OnnxRuntime(_Tuned):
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


class OpenVino(_Tuned):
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


class CudaGraph(_Tuned):
    """`torch.compile` in channels-last, with one captured graph for each turn."""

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

    def load(self, frames: np.ndarray) -> None:
        self.frames.copy_(torch.as_tensor(frames))
