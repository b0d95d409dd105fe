"""Networks as ONNX, in text that a table's facts can hold. Running one needs no PyTorch."""

import base64
import io
import warnings
from typing import Any


def exported(network: Any, examples: dict[str, Any]) -> str:
    """`examples` has a tensor for each input, whose first axis is time and whose second is one session."""
    import torch

    model: Any = io.BytesIO()
    axes = {name: {0: "time"} for name in examples}
    warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size")
    torch.onnx.export(network, (*examples.values(),), model, input_names=[*examples], dynamic_axes=axes, dynamo=False)
    return base64.b64encode(model.getvalue()).decode()


def open_network(stored: str) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(base64.b64decode(stored), options, ["CPUExecutionProvider"])
