"""Engines turn a task into a process to start, and that process's end into an output."""

from functools import cache
from importlib import import_module

from raftline_node.engines.base import Engine, Job


def engine_for(job: Job) -> Engine:
    return _load(_module_name(job))


def _module_name(job: Job) -> str:
    if job.on_yarn:
        return "yarn"
    match kind := job.spec.WhichOneof("action"):
        case "sql":
            return "database" if job.spec.sql.connection else "spark"
        case "ingest":
            return "database" if job.spec.ingest.connection else "files"
        case "load":
            return "database"
        case _:
            return str(kind)


@cache
def _load(name: str) -> Engine:
    # On first use, so that a node pays only for the kinds of task that it runs.
    engine: Engine = import_module(f"{__name__}.{name}").ENGINE
    return engine
