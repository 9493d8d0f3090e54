"""Reaching a cluster: where it is, how long to keep trying, and moving between its nodes."""
