"""What a session tells of its model, in ONNX Runtime's terms."""

from typing import NamedTuple

from corbel._onnx_file import Declaration, Outline
from corbel._types import Port

# What ONNX Runtime reports for a model that has no version.
NO_VERSION = 2**63 - 1


class NodeArg:
    """An input or output. A size is a number, the model's name for it, or None."""

    def __init__(self, declared: Declaration, compiled: Port | None = None) -> None:
        self.name, self.type = declared["name"], declared["type"]
        self._shape = declared["shape"] or []
        if compiled:
            self._refine(compiled)

    @property
    def shape(self) -> list[int | str | None]:
        """A new list, which programs like to fill in."""
        return list(self._shape)

    def _refine(self, port: Port) -> None:
        self.type = f"tensor({port.element_type.onnx_name})"
        self.type = f"seq({self.type})" if port.is_sequence else self.type
        self.type = f"optional({self.type})" if port.is_optional else self.type
        names = self._shape if len(self._shape) == len(port.shape) else [None] * len(port.shape)
        self._shape = [
            size if isinstance(size, int) else name
            for size, name in zip(port.shape, names, strict=True)
        ]

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self._shape})"


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def metadata_of(outline: Outline) -> ModelMetadata:
    return ModelMetadata(
        outline["producer_name"],
        outline["graph_name"],
        outline["domain"],
        outline["description"],
        outline["graph_description"],
        NO_VERSION if outline["version"] is None else outline["version"],
        dict(outline["metadata"]),
    )
