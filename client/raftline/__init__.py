"""Raftline's Python client."""
