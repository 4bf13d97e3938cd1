"""An exported network in ONNX Runtime."""

import os
from collections.abc import Callable
from types import ModuleType

import numpy as np

from partsight._utils.cores import usable_cores
from partsight.errors import ImageError, ModelError

# Inputs and outputs lack the batch's axis. A detector takes an (H, W, 3) uint8 RGB frame, or
# (H, W, 6) with its reference, and gives N candidate boxes (N, 4) and their class scores (N, C).
Graph = Callable[..., tuple[np.ndarray, ...]]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def cuda_is_installed() -> bool:
    return CUDA in import_onnxruntime().get_available_providers()


def open_graph(content: bytes, threads: int | None = None) -> Graph:
    """Open a graph on the CPU. From bytes, it cannot refer to other files as a graph on disk can."""
    graph = _open(content, threads, CPU)
    assert graph
    return graph


def open_on_gpu(content: bytes) -> Graph | None:
    """None if ONNX Runtime's CUDA provider cannot start, as on a machine without a GPU."""
    return _open(content, None, CUDA)


def _open(content: bytes, threads: int | None, provider: str) -> Graph | None:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach the user as exceptions
    options.intra_op_num_threads = threads or _allotted_cores()
    # Threads that spin while they wait take the cores from decoding the next frame, and from other requests.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.intra_op.spin_duration_us", "20")
    # TF32 would round scores more coarsely than the run that chose the thresholds.
    providers = [(CUDA, {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"})] if provider == CUDA else []
    try:
        session = onnxruntime.InferenceSession(
            content, options, providers=[*providers, CPU], enable_fallback=0
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if provider == CPU:
            raise ModelError(f"The model's graph cannot be run: {error}. Upgrade onnxruntime.") from error
        return None
    if provider not in session.get_providers():
        return None
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        feed = {name: each[None] for name, each in zip(names, inputs, strict=True)}
        try:
            return tuple(output[0] for output in session.run(None, feed))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            height, width = inputs[0].shape[:2]
            raise ImageError(
                f"The network cannot read a frame of {width}x{height}: it is too thin, or memory ran out. "
                f"ONNX Runtime says: {error}"
            ) from error

    return run


def _allotted_cores() -> int:
    """0 leaves it to ONNX Runtime, which starts a thread on every core, even those denied to the process."""
    return 0 if usable_cores() == os.cpu_count() else usable_cores()


def import_onnxruntime() -> ModuleType:
    # ONNX Runtime reports to Microsoft unless this is set before it is first imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the host program imported it first
    return onnxruntime
