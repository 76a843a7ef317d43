import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from sr_engine.errors import UsageError
from sr_engine.methods.upscaler import Upscaler
from tests.networks import repeating
from tests.photos import photo

COFFEE = photo("coffee.png").astype(np.float32)


@given(
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from([2, 3, 4]),
    st.sampled_from([TensorProto.FLOAT, TensorProto.FLOAT16]),
    st.sampled_from([("n", 3, "h", "w"), (1, 3, 64, 96), None]),
)
def test_tiles_add_up_to_the_whole(height, width, scale, kind, shape):
    upscaler, small = Upscaler(repeating(scale, kind=kind, shape=shape)), COFFEE[:height, :width]
    large = upscaler.enlarge(small, (scale * height, scale * width))
    assert upscaler.scale == scale
    np.testing.assert_allclose(large, small.repeat(scale, 0).repeat(scale, 1), atol=0.1)


def test_a_small_scale_is_applied_again():
    small = COFFEE[:30, :40]
    large = Upscaler(repeating(2)).enlarge(small, (240, 320))
    np.testing.assert_allclose(large, small.repeat(8, 0).repeat(8, 1), atol=0.01)


@pytest.mark.parametrize("scale", [1, 2, 3, 8])
@pytest.mark.parametrize("size", [(45, 60), (100, 133), (210, 280)])
def test_any_model_gives_any_size(scale, size):
    large = Upscaler(repeating(scale)).enlarge(COFFEE[:30, :40], size)
    assert large.shape == (*size, 3)
    assert large.mean() == pytest.approx(COFFEE[:30, :40].mean(), abs=0.2)


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (b"", "not an ONNX model"),
        (b"PK\3\4 a PyTorch archive", "not an ONNX model"),
        (repeating()[:60], "not an ONNX model"),
        (repeating(inputs=2), "takes 2 inputs"),
        (repeating(kind=TensorProto.UINT8), "not float32 or float16"),
        (repeating(shape=(1, 1, "h", "w"), mix=[[1]]), r"not \[1, 3, height, width\]"),
        (repeating(shape=(1, 3, 8, 8)), "only pictures of 8 pixels"),
        (repeating(mix=[[1, 0, 0]]), "not an RGB picture"),
        (repeating(1.5), "not a whole scale"),
        (repeating((2, 4)), "not a whole scale"),
        (repeating(gain=255), "RGB from 0 to 1"),
        (repeating(mix=np.eye(3)[::-1]), "RGB from 0 to 1"),
        (repeating(gain=np.nan), "not numbers"),
    ],
    ids=range(13),
)
def test_a_file_that_does_not_fit_is_refused_with_the_reason(file, reason):
    with pytest.raises(UsageError, match=reason):
        Upscaler(file)
