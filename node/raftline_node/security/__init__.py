"""The cluster's keys, certificates and tokens."""

from raftline_node.security.keys import SealError, seal, unseal

__all__ = ["SealError", "seal", "unseal"]
