"""`publish` tasks. `storage.publish` has the protocol."""

import asyncio
import os

from raftline.v1.run_pb2 import EFFECT_APPLIED, EFFECT_NOT_APPLIED, Effect, Output
from raftline.v1.workflow_pb2 import PUBLISH_MODE_REPLACE
from raftline_node import storage
from raftline_node.agent.jobs import render
from raftline_node.engines.base import Exit, Job, Launch, TaskFailed, launch_program, program_result
from raftline_node.storage import layout
from raftline_node.storage.publish import Publication, fence
from raftline_node.tasks import publish as program


def _publication(job: Job) -> Publication:
    replace = job.spec.publish.mode == PUBLISH_MODE_REPLACE
    return Publication(job.run.id, layout.task_slug(job.spec.name), job.attempt.number, replace)


def _sources(job: Job) -> list[Output]:
    return [output for output in job.input_outputs.get(job.spec.publish.source, ()) if output.uri]


def _destination(job: Job, protected: list[str]) -> str:
    template = job.spec.publish.to
    written = render(job, template)
    # A value that is empty or climbs would aim a replace at a folder above the one that was meant.
    parts = written.split("://")[-1].split("/")[1:]
    if (
        ".." in parts
        or "." in parts
        or "" in (parts[:-1] if template.endswith("/") or "/" not in template else parts)
    ):
        raise TaskFailed(f"`to` came out as {written}, which has an empty, `.` or `..` part")
    to = storage.normalize(written)
    if to == "/" or (to.startswith("hdfs://") and to.count("/") < 3):
        raise TaskFailed(f"`to` is the root, {written}; name a folder")
    program.check_apart(to, protected)
    return to


class PublishEngine:
    async def prepare(self, job: Job) -> Launch:
        action, sources = job.spec.publish, _sources(job)
        root = storage.storage_root(job.node)
        protected = [storage.join(root, name) for name in layout.FOLDERS]
        protected.append(os.path.abspath(job.node.config.folder))
        file_format = render(job, action.format).lower() or ("parquet" if action.partition_by else "")
        try:
            to = _destination(job, protected)
        except storage.StorageError as error:
            raise TaskFailed(str(error)) from None
        if not sources:
            raise TaskFailed(f"{action.source} wrote no files, so there is nothing to publish")
        if file_format and not all(source.HasField("rows") for source in sources):
            raise TaskFailed(f"format and partition_by need a dataset, and {action.source} wrote other files")
        if job.user and storage.is_local(root):
            await asyncio.to_thread(storage.make_folder, layout.publish_records_uri(root, job.run.id))
            await asyncio.to_thread(job.hand_over, layout.publish_records_uri(root, job.run.id))
        arguments = {
            "root": root,
            "publication": _publication(job),
            "sources": [source.uri for source in sources],
            "to": to,
            "protected": protected,
            "format": "" if file_format == "parquet" and not action.partition_by else file_format,
            "partition_by": [render(job, name) for name in action.partition_by],
            "scratch": str(job.scratch() / "converted"),
        }
        return launch_program(job, program.__name__, arguments)

    async def collect(self, job: Job, exit: Exit) -> Output:
        program_result(job, exit)
        sources = _sources(job)
        output = Output(bytes=sum(source.bytes for source in sources))
        if all(source.HasField("rows") for source in sources):
            output.rows = sum(source.rows for source in sources)
        return output


async def settle(job: Job) -> Effect:
    """Fences the attempts so far of a task that is not running, and reads its marker."""
    applied = await asyncio.to_thread(fence, storage.storage_root(job.node), _publication(job))
    return EFFECT_APPLIED if applied else EFFECT_NOT_APPLIED


ENGINE = PublishEngine()
