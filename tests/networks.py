"""Small ONNX upscalers whose right output is known."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def repeating(
    scale=4, *, kind=TensorProto.FLOAT, shape=(1, 3, "h", "w"), gain=1.0, mix=None, inputs=1
):
    """A network that mixes the channels, and then repeats each pixel."""
    mix = np.eye(3) if mix is None else np.array(mix)
    constants = {
        "mix": np.float32(gain * mix)[..., None, None],
        "scales": np.float32([1, 1, *np.broadcast_to(scale, 2)]),
    }
    nodes = [
        helper.make_node("Cast", ["image0"], ["single"], to=TensorProto.FLOAT),
        helper.make_node("Conv", ["single", "mix"], ["mixed"]),
        helper.make_node("Resize", ["mixed", "", "scales"], ["large"], mode="nearest"),
        helper.make_node("Cast", ["large"], ["result"], to=kind),
    ]
    graph = helper.make_graph(
        nodes,
        "upscaler",
        [helper.make_tensor_value_info(f"image{n}", kind, shape) for n in range(inputs)],
        [helper.make_tensor_value_info("result", kind, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return model.SerializeToString()
