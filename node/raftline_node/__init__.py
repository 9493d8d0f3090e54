"""A Raftline node: the service that runs pipelines."""
