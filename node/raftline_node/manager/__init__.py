"""The service manager: the parent of a node's service process, console and tasks."""
