"""Drives a server with NVIDIA's client. Each model transposes a matrix of the type it is named after."""

import itertools
import sys
from typing import Any

import numpy as np
import tritonclient.http as triton
from numpy.typing import NDArray
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

NUMBERS = [f"{kind}{bits}" for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)] + ["FP16", "FP32", "FP64"]


def sample(datatype: str) -> NDArray[Any]:
    if datatype == "BYTES":
        return np.array([[b"", b"a,b"], ["é".encode(), b'"]']], object)
    if datatype == "BOOL":
        return np.array([[True, True], [False, True]])
    dtype = triton_to_np_dtype(datatype)
    limits = np.finfo(dtype) if datatype.startswith("FP") else np.iinfo(dtype)
    return np.array([[limits.min, limits.max], [1, 2.5], [3, 0.1]], object).astype(dtype)


def inputs(x: NDArray[Any], datatype: str, binary: bool = True) -> list[Any]:
    return [triton.InferInput("x", list(x.shape), datatype).set_data_from_numpy(x, binary)]


def main() -> None:
    client = triton.InferenceServerClient(sys.argv[1], concurrency=64)
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("FP32", "1") and not client.is_model_ready("absent")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("FP32")["inputs"] == [
        {"name": "x", "datatype": "FP32", "shape": [-1, 2]}
    ]

    both = (True, False)
    for datatype, binary_in, binary_out in itertools.product([*NUMBERS, "BOOL", "BYTES"], both, both):
        x = sample(datatype)
        outputs = [triton.InferRequestedOutput("v1", binary_out)]
        got = client.infer(datatype, inputs(x, datatype, binary_in), outputs=outputs).as_numpy("v1")
        if datatype == "BYTES" and not binary_out:
            got = np.vectorize(str.encode, otypes=[object])(got)
        np.testing.assert_array_equal(got, x.T, f"{datatype}, binary: {binary_in} and {binary_out}")

    x = sample("FP32")
    for algorithm in ("gzip", "deflate"):
        result = client.infer(
            "FP32", inputs(x, "FP32"), request_id="7", request_compression_algorithm=algorithm
        )
        assert result.get_response()["id"] == "7"
        np.testing.assert_array_equal(result.as_numpy("v1"), x.T)

    try:
        client.infer("FP64", inputs(x, "FP32"))
    except InferenceServerException as error:
        assert error.status() == "400" and "wrong type" in error.message(), error
    else:
        raise AssertionError("the wrong type was accepted")

    batches = [np.full((i + 1, 2), i, np.int32) for i in range(64)]
    pending = [client.async_infer("INT32", inputs(x, "INT32")) for x in batches]
    for x, request in zip(batches, pending, strict=True):
        np.testing.assert_array_equal(request.get_result().as_numpy("v1"), x.T)
    client.close()


if __name__ == "__main__":
    main()
