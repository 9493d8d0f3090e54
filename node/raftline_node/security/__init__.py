"""The cluster's keys, certificates and tokens."""

from raftline_node.security.keys import seal, unseal

__all__ = ["seal", "unseal"]
