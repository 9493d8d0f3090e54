"""The state machine with all its commands. Importing a module registers its handlers."""

import raftline_node.state
from raftline_node.discovery import modules_of
from raftline_node.state.machine import apply

modules_of(raftline_node.state)

__all__ = ["apply"]
