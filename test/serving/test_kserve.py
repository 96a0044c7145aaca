"""Triton's own client runs a model, in JSON and with binary tensors."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from devtools.server import serving

X, ROW = np.float32([[1, -2], [3, 4]]), np.int64([2, 0])
TYPES = """
<ir_version: 10, opset_import: ["": 21]>
types (string[n] a, float16[n] b, bool[n] c, uint64 d)
    => (string[n] p, float16[n] q, bool[n] r, uint64 s) {
  p = StringConcat(a, a)
  q = Neg(b)
  r = Not(c)
  s = Identity(d)
}"""


@pytest.fixture(scope="module")
def server(lookup):
    with serving(lookup) as running:
        yield running


def client_of(server):
    return triton.InferenceServerClient(server.url.removeprefix("http://"))


def inputs_of(binary=True, **arrays):
    return [
        triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(
            x, binary
        )
        for name, x in arrays.items()
    ]


def test_metadata(server):
    client = client_of(server)
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("lookup", "1")
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    first = client.get_model_metadata("lookup")["inputs"][0]
    assert first == {"name": "x", "datatype": "FP32", "shape": [-1, 2]}


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [False, True])
def test_inference(server, binary, compression):
    result = client_of(server).infer(
        "lookup",
        inputs_of(binary, x=X, row=ROW),
        outputs=[triton.InferRequestedOutput("y", binary)],
        request_id="7",
        request_compression_algorithm=compression,
    )
    assert result.as_numpy("y").tolist() == [[51, 58], [13, 24]]
    assert result.as_numpy("positive") is None
    assert result.get_response()["id"] == "7"


def test_types(compile_graph):
    arrays = {
        "a": np.array(["é", ""], object),
        "b": np.float16([1.5, -2]),
        "c": np.array([True, False]),
        "d": np.array(2**64 - 1, np.uint64),
    }
    with serving(compile_graph(TYPES)) as server:
        result = client_of(server).infer("types", inputs_of(**arrays))
        inputs = [
            {
                "name": name,
                "datatype": np_to_triton_dtype(x.dtype),
                "shape": x.shape,
                "data": x.ravel().tolist(),
            }
            for name, x in arrays.items()
        ]
        answer = httpx.post(
            f"{server.url}/v2/models/types/infer", json={"inputs": inputs, "parameters": None}
        ).json()
    numbers = [[-1.5, 2], [False, True], [2**64 - 1]]
    assert [result.as_numpy(name).ravel().tolist() for name in "pqrs"] == [
        ["éé".encode(), b""],
        *numbers,
    ]
    assert [output["data"] for output in answer["outputs"]] == [["éé", ""], *numbers]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X}, '"row"'),
        ({"x": X, "row": ROW, "z": X}, 'no input named "z"'),
        ({"x": X, "row": ROW.astype(np.int32)}, "expected INT64"),
        ({"x": X, "row": ROW[:1]}, "batch"),
        ({"x": X, "row": ROW + 5}, "out of range"),
    ],
)
def test_bad_inputs(server, arrays, cause):
    with pytest.raises(InferenceServerException, match=cause) as failure:
        client_of(server).infer("lookup", inputs_of(**arrays))
    assert failure.value.status() == "400"


@pytest.mark.parametrize(
    "change",
    [
        {"data": [1, 2, 3]},
        {"data": [1, "2"]},
        {"data": [[1], 2]},
        {"data": [1, 10**400]},
        {"data": [], "shape": [0, 2**62, 2**62]},
        {"shape": [-1, 2]},
        {"data": None, "parameters": {"binary_data_size": 8}},
    ],
)
def test_malformed_tensors(server, change):
    x = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]} | change
    row = {"name": "row", "datatype": "INT64", "shape": [1], "data": [0]}
    answer = httpx.post(
        f"{server.url}/v2/models/lookup/infer", content=json.dumps({"inputs": [x, row]})
    )
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


@pytest.mark.parametrize(("rows", "runs"), [([0, 1, 2, 0], 1), ([0, 9, 2, 0], 4)])
def test_batches(lookup, rows, runs):
    """A request that spoils a run fails alone."""
    with serving(lookup, "--max-batch=8", "--batch-wait-ms=60000") as server:

        def ask(row):
            try:
                inputs = inputs_of(x=X, row=np.int64([row, row]))
                with client_of(server) as client:
                    return client.infer("lookup", inputs).as_numpy("y").tolist()
            except InferenceServerException as error:
                return error.status()

        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(ask, rows))
        assert answers == [(X + 20 * n + [10, 20]).tolist() if n < 3 else "400" for n in rows]
        assert server.metric("corbel_batch_requests_count") == runs


def test_batches_need_a_batch_axis(compile_graph, refusal):
    assert "--max-batch needs" in refusal(
        "serve", compile_graph(TYPES), "--port=0", "--max-batch=2"
    )


def test_a_name_with_a_slash(lookup):
    with serving(lookup, "--name=org/model") as server:
        for path in "org/model", "org%2Fmodel/versions/1", "org/model/ready":
            assert httpx.get(f"{server.url}/v2/models/{path}").json()["name"] == "org/model"
