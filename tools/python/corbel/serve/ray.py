"""Replicas of an artifact under Ray Serve:

serve run corbel.serve.ray:build artifact=/models/m.corbel replicas=2 threads=4
"""

from typing import Any

import pydantic
from ray import serve
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from corbel._errors import ArgumentError
from corbel.serve import Service, Settings


class Delegation(Response):
    """Ray calls what a replica returns as an ASGI application, with the body still unread."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self.service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.service(scope, receive, send)


class Replica:
    def __init__(self, settings: Settings) -> None:
        self.service = Service(settings)

    async def __call__(self, request: Request) -> Response:
        return Delegation(self.service)


def build(arguments: dict[str, Any]) -> Any:
    """Takes the fields of `Settings`, and `replicas`, `gpus` and `replicas_per_node`.

    The artifact must be at the same path on every node.
    """
    arguments = {"threads": 1, **arguments}
    replicas, gpus = int(arguments.pop("replicas", 1)), float(arguments.pop("gpus", 0))
    per_node = int(arguments.pop("replicas_per_node", 0)) or None
    if unknown := arguments.keys() - (Settings.__dataclass_fields__.keys() - {"ui"}):
        raise ArgumentError(f"a deployment has no option {', '.join(sorted(unknown))}")
    settings = pydantic.TypeAdapter(Settings).validate_python(arguments)
    deployment = serve.deployment(
        Replica,
        name=settings.model_name,
        num_replicas=replicas,
        max_replicas_per_node=per_node,
        # Ray holds back what a replica could not start on, and so can give it to another.
        max_ongoing_requests=max(settings.max_sequences, 2 * settings.max_batch),
        max_queued_requests=max(settings.max_queue, 1),
        ray_actor_options={"num_cpus": settings.threads, "num_gpus": gpus},
    )
    return deployment.bind(settings)
