"""Puts a task's files at a destination outside Raftline: whole, and once.

An attempt first records its destination in Raftline's storage. To fence it is to record there that it
may not go on, and then to take away what it needs in order to commit. Either the attempt sees the
record, or it had got far enough for the fence to find it. Only then does the marker tell the truth.
"""

from collections.abc import Callable

from raftline_node.storage import files
from raftline_node.storage.layout import publish_records_uri
from raftline_node.storage.publish.folder import FolderDestination
from raftline_node.storage.publish.marker import Destination, Fenced, Publication
from raftline_node.storage.publish.objects import ObjectDestination
from raftline_node.storage.uris import is_s3, join

__all__ = ["Fenced", "Publication", "fence", "publish", "sweep"]


def publish(root: str, publication: Publication, to: str, write: Callable[[str], None]) -> str:
    """`write` fills the folder that it is given. Returns the destination where it took effect."""
    if earlier := fence(root, publication._replace(attempt=publication.attempt - 1)):
        return earlier
    record = _record_uri(root, publication)
    files.create_once(record, to.encode())

    def check_fence() -> None:
        if files.exists(f"{record}.fenced"):
            raise Fenced

    destination = _destination(to, publication)
    destination.commit(write, check_fence)
    destination.fence()
    return to


def fence(root: str, publication: Publication) -> str | None:
    """Ends the chances of this attempt and those before it. Returns where one took effect, if any did."""
    applied = None
    for number in range(1, publication.attempt + 1):
        attempt = publication._replace(attempt=number)
        record = _record_uri(root, attempt)
        files.create_once(f"{record}.fenced", b"")
        if files.exists(record):
            to = files.read_bytes(record).decode()
            if _destination(to, attempt).fence():
                applied = to
    return applied


def sweep(root: str, run_id: str, names: list[str]) -> None:
    """Removes the staging of attempts that have ended, given the names of their records."""
    for name in names:
        slug, _, number = name.rpartition(".")
        if number.isdigit() and "." not in slug:
            record = join(publish_records_uri(root, run_id), name)
            files.create_once(f"{record}.fenced", b"")
            _destination(files.read_bytes(record).decode(), Publication(run_id, slug, int(number))).fence()


def _record_uri(root: str, publication: Publication) -> str:
    return join(publish_records_uri(root, publication.run), f"{publication.task}.{publication.attempt}")


def _destination(to: str, publication: Publication) -> Destination:
    return ObjectDestination(to, publication) if is_s3(to) else FolderDestination(to, publication)
