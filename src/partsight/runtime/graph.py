"""An exported network in ONNX Runtime."""

import os
from collections.abc import Callable

import numpy as np

from partsight.errors import ImageError

# Takes an (H, W, 3) uint8 RGB frame. Gives N candidate boxes (N, 4) and their class scores (N, C).
Graph = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def open_graph(content: bytes, threads: int | None = None) -> Graph:
    """Open a graph from bytes, which cannot refer to other files as a graph on disk can."""
    # ONNX Runtime reports to Microsoft unless this is set before it is first imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the host program imported it first
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach the user as exceptions
    options.intra_op_num_threads = threads or 0
    # Threads that spin on after a frame take the cores from decoding the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

    def run(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            boxes, scores = session.run(["boxes", "scores"], {"image": frame[None]})
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            height, width = frame.shape[:2]
            raise ImageError(
                f"The network cannot read a frame of {width}x{height}: it is too thin, or memory ran out. "
                f"ONNX Runtime says: {error}"
            ) from error
        return boxes[0], scores[0]

    return run
