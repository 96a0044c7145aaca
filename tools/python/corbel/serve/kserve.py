"""The Open Inference Protocol (KServe v2) over HTTP, with Triton's binary tensors."""

import asyncio
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Annotated, Any, Self, TypeVar

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from corbel._errors import ArgumentError, quote
from corbel._native import version
from corbel._types import Port
from corbel.serve import tensors
from corbel.serve.batcher import Batcher, Tensors
from corbel.serve.errors import Refusal, bad_request
from corbel.serve.settings import Settings

HEADER_LENGTH = "Inference-Header-Content-Length"
VERSION = "1"
MAX_RANK = 32
# More bytes than this are converted in a thread, which keeps them from holding up other requests.
QUICK_BYTES = 16384

Json = dict[str, Any]
Size = Annotated[int, Field(ge=0, lt=1 << 63)]
Result = TypeVar("Result")


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class Parameters(Strict):
    binary_data_size: Size | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    shared_memory_region: str | None = None
    classification: int = 0

    @model_validator(mode="after")
    def refuse_extensions(self) -> Self:
        if self.shared_memory_region or self.classification:
            raise bad_request("shared memory and classification are not supported")
        return self


# Some clients send null.
AnyParameters = Annotated[Parameters, BeforeValidator(lambda given: given or {})]


class Output(Strict):
    name: str
    parameters: AnyParameters = Parameters()


class Input(Output):
    shape: Annotated[list[Size], Field(max_length=MAX_RANK)]
    datatype: str
    data: list[Any] | None = None


class Body(Strict):
    id: str | None = None
    parameters: AnyParameters = Parameters()
    inputs: list[Input]
    outputs: list[Output] | None = None


def describe(refusal: Refusal) -> Json:
    return {"error": str(refusal)}


def metadata_of(port: Port) -> Json:
    datatype = tensors.datatype_of(port.element_type)
    if port.is_sequence or datatype not in tensors.DATATYPES:
        raise ArgumentError(f"the protocol cannot carry {quote(port.name)}, which is {port.type}")
    shape = [size if isinstance(size, int) else -1 for size in port.shape]
    return {"name": port.name, "datatype": datatype, "shape": shape}


def find(ports: tuple[Port, ...], name: str, role: str) -> Port:
    for port in ports:
        if port.name == name:
            return port
    names = ", ".join(quote(port.name) for port in ports)
    raise bad_request(f"the model has no {role} named {quote(name)}; it has {names}")


async def convert(size: int, work: Callable[[], Result]) -> Result:
    return work() if size <= QUICK_BYTES else await asyncio.to_thread(work)


class Endpoint:
    def __init__(self, batcher: Batcher, name: str) -> None:
        self.batcher, self.model, self.name = batcher, batcher.model, name
        self.metadata = {
            "name": name,
            "versions": [VERSION],
            "platform": "corbel",
            "inputs": list(map(metadata_of, self.model.inputs)),
            "outputs": list(map(metadata_of, self.model.outputs)),
        }

    def check_path(self, request: Request) -> None:
        if (
            request.path_params["name"] != self.name
            or request.path_params.get("version", VERSION) != VERSION
        ):
            message = f"the only model here is {quote(self.name)}, version {VERSION}"
            raise Refusal(HTTPStatus.NOT_FOUND, message)

    async def get_metadata(self, request: Request) -> Json:
        self.check_path(request)
        return self.metadata

    async def get_readiness(self, request: Request) -> Json:
        self.check_path(request)
        return {"name": self.name, "ready": True}

    async def infer(self, request: Request) -> Response:
        self.check_path(request)
        raw = await request.body()
        length = request.headers.get(HEADER_LENGTH, str(len(raw)))
        if not length.isdecimal() or len(length) > len(str(1 << 63)) or int(length) > len(raw):
            raise bad_request(f"{HEADER_LENGTH} is not a length within the body")
        body, inputs = await convert(int(length), lambda: self.read(raw, int(length)))
        outputs = await self.batcher.run(inputs)
        return await convert(
            sum(y.nbytes for y in outputs.values() if y is not None),
            lambda: self.write(body, outputs),
        )

    def read(self, raw: bytes, length: int) -> tuple[Body, Tensors]:
        body, rest = Body.model_validate_json(raw[:length]), memoryview(raw)[length:]
        inputs = {}
        for given in body.inputs:
            port, size = (
                find(self.model.inputs, given.name, "input"),
                given.parameters.binary_data_size,
            )
            if given.name in inputs:
                raise tensors.misfit(port, "it is given twice")
            if given.datatype != (expected := tensors.datatype_of(port.element_type)):
                raise tensors.misfit(port, f"expected {expected}, got {quote(given.datatype)}")
            if given.data is not None and size is None:
                inputs[port.name] = tensors.from_json(port, given.data, given.shape)
            elif given.data is None and size is not None and size <= len(rest):
                inputs[port.name], rest = (
                    tensors.from_bytes(port, rest[:size], given.shape),
                    rest[size:],
                )
            else:
                raise tensors.misfit(
                    port, "it needs either data, or a binary_data_size within the body"
                )
        if rest:
            raise bad_request(f"{len(rest)} bytes follow the last input")
        wanted = [find(self.model.outputs, output.name, "output") for output in body.outputs or ()]
        if len(set(wanted)) < len(wanted):
            raise bad_request("an output is asked for twice")
        return body, inputs

    def write(self, body: Body, results: Tensors) -> Response:
        outputs, blobs = [], []
        for wanted in body.outputs or [Output(name=name) for name in results]:
            if (array := results[wanted.name]) is None:
                continue
            port = find(self.model.outputs, wanted.name, "output")
            outputs.append({**metadata_of(port), "shape": array.shape})
            is_binary = wanted.parameters.binary_data
            if body.parameters.binary_data_output if is_binary is None else is_binary:
                blobs.append(tensors.to_bytes(array))
                outputs[-1]["parameters"] = {"binary_data_size": len(blobs[-1])}
            else:
                outputs[-1]["data"] = tensors.to_json(array)
        answer = {"model_name": self.name, "model_version": VERSION, "outputs": outputs}
        head = json.dumps(answer if body.id is None else {**answer, "id": body.id}).encode()
        if not blobs:
            return Response(head, media_type="application/json")
        headers = {HEADER_LENGTH: str(len(head))}
        return Response(
            b"".join([head, *blobs]), headers=headers, media_type="application/octet-stream"
        )


def add_routes(app: FastAPI, batcher: Batcher, settings: Settings) -> None:
    endpoint = Endpoint(batcher, settings.model_name)

    @app.get("/v2")
    async def get_server() -> Json:
        return {"name": "corbel", "version": version, "extensions": ["binary_tensor_data"]}

    # A name may have slashes, so the longer routes come first.
    for path in "/v2/models/{name:path}/versions/{version}", "/v2/models/{name:path}":
        app.get(f"{path}/ready")(endpoint.get_readiness)
        app.post(f"{path}/infer")(endpoint.infer)
        app.get(path)(endpoint.get_metadata)
