"""The applied state on disk."""

from raftline_node.store.store import Store

__all__ = ["Store"]
