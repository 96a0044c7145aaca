"""An artifact as an ASGI application. See docs/serving.md."""

from corbel.serve.service import Service
from corbel.serve.settings import Settings

__all__ = ["Service", "Settings"]
