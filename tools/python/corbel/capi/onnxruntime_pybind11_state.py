"""Corbel's exceptions, under ONNX Runtime's names."""

from corbel import _errors

Fail = _errors.Error
InvalidArgument = _errors.ArgumentError
NoSuchFile = _errors.MissingFileError
InvalidGraph = InvalidProtobuf = NotImplemented = _errors.CompileError
RuntimeException = _errors.FaultError
EPFail = _errors.DeviceError
