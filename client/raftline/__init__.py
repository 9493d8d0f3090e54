"""Raftline's Python client.

Names load on first use, so that importing one light module of this package costs no gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raftline._api.runs import AsyncRunHandle as AsyncRunHandle
    from raftline.async_client import AsyncClient as AsyncClient
    from raftline.client import Client as Client
    from raftline.client import RunHandle as RunHandle
    from raftline.errors import ConflictError as ConflictError
    from raftline.errors import InvalidRequestError as InvalidRequestError
    from raftline.errors import NotAllowedError as NotAllowedError
    from raftline.errors import NotFoundError as NotFoundError
    from raftline.errors import RaftlineError as RaftlineError
    from raftline.errors import UnavailableError as UnavailableError
    from raftline.results import Run as Run
    from raftline.workflow import Workflow as Workflow
    from raftline.workflow import WorkflowError as WorkflowError

_MODULES = {
    "AsyncClient": "async_client",
    "AsyncRunHandle": "_api.runs",
    "Client": "client",
    "ConflictError": "errors",
    "InvalidRequestError": "errors",
    "NotAllowedError": "errors",
    "NotFoundError": "errors",
    "RaftlineError": "errors",
    "Run": "results",
    "RunHandle": "client",
    "UnavailableError": "errors",
    "Workflow": "workflow",
    "WorkflowError": "workflow",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'raftline' has no attribute {name!r}")
        return getattr(import_module(f"raftline.{_MODULES[name]}"), name)
