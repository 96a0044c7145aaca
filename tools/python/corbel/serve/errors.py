"""How a request is turned down."""

from http import HTTPStatus

import pydantic

from corbel import _errors


class Refusal(Exception):
    """Each protocol words this in its own form."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


def bad_request(message: str, field: str | None = None) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, message, field)


def overloaded(limit: int) -> Refusal:
    message = f"the queue is full, with {limit} waiting; try again later"
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, message)


def shutting_down() -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the server is shutting down")


def first_complaint(error: pydantic.ValidationError) -> Refusal:
    # A union complains for each of its forms. The one that was meant gets furthest.
    first = max(error.errors(), key=lambda x: (len(x["loc"]), not x["type"].endswith("_type")))
    path = [
        name for name in map(str, first["loc"]) if name.replace("_", "").isalnum() and name != "str"
    ]
    place = f"{'.'.join(path)}: " if path else ""
    return bad_request(place + first["msg"], path[0] if path else None)


def refusal_for(error: Exception) -> Refusal | None:
    """None if the error is this program's."""
    match error:
        case Refusal():
            return error
        case pydantic.ValidationError():
            return first_complaint(error)
        case _errors.ArgumentError() | _errors.FaultError():
            return bad_request(str(error))
        case MemoryError():
            return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error) or "out of memory")
        case _errors.Error():
            return Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
    return None
