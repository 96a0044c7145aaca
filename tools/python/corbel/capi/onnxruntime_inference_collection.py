"""Where programs written for ONNX Runtime look for its classes."""

from corbel._ort.binding import IOBinding, OrtValue
from corbel._ort.session import InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue"]
