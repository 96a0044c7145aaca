"""Writes a model again with what training has made of its weights."""

from pathlib import Path

from corbel._checkpoint import Checkpoint
from corbel._errors import Error, from_system
from corbel._source import Source


def export(source: Source, checkpoint: Checkpoint, path: Path) -> None:
    """An ONNX model becomes an ONNX file, and a language model's folder a folder."""
    try:
        if isinstance(source.content, Path) and source.content.is_dir():
            from corbel._export.folders import export_folder

            export_folder(source.content, checkpoint, path)
        else:
            from corbel._export.graphs import export_graph

            export_graph(source.content, checkpoint, path)
    except Error:
        raise
    except OSError as error:
        raise from_system("write", path, error) from None
