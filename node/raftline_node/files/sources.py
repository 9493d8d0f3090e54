"""The places that files come from: a folder, S3, HDFS, SFTP and the web. Everything here blocks."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from raftline_node import storage
from raftline_node.storage import s3

MAX_FILES = 100_000
TIMEOUT_S = 30
_COPY_BUFFER_BYTES = 4 << 20


class Found(NamedTuple):
    path: str
    # Its path below the folder that was asked for, or else its own name.
    name: str
    # Changes when the file does.
    stamp: str


class Source(Protocol):
    def find(self) -> list[Found]:
        """The files that are there now, by name. Raises OSError if that cannot be told."""

    def fetch(self, file: Found, spare: Path) -> Path:
        """A local path with the file's content: its own, or else `spare`, which is filled."""


@contextmanager
def open_source(location: str, env: Mapping[str, str]) -> Iterator[Source]:
    """`env` is the task's own environment, which may hold credentials."""
    scheme = location.partition("://")[0] if "://" in location else "file"
    if scheme in ("http", "https"):
        from raftline_node.files.web import WebSource

        yield WebSource(location, env)
    elif scheme == "sftp":
        from raftline_node.files.sftp import open_sftp

        with open_sftp(location, env) as (filesystem, path):
            yield _Tree(filesystem, path)
    elif scheme == "file":
        from fsspec.implementations.local import LocalFileSystem

        path = str(Path(re.sub("^file:(//)?", "", location)).absolute())
        yield _Tree(LocalFileSystem(), path, is_local=True)
    else:
        from fsspec.implementations.arrow import ArrowFSWrapper

        filesystem, path = _open_storage(storage.normalize(location), env)
        yield _Tree(ArrowFSWrapper(filesystem, skip_instance_cache=True), path)


def _open_storage(uri: str, env: Mapping[str, str]) -> tuple[Any, str]:
    if not (uri.startswith("s3://") and "AWS_ACCESS_KEY_ID" in env):
        return storage.open_uri(uri)
    from pyarrow import fs

    # A partner's bucket. The node's own keys and endpoint stay for the task's output.
    filesystem = fs.S3FileSystem(
        access_key=env["AWS_ACCESS_KEY_ID"],
        secret_key=env.get("AWS_SECRET_ACCESS_KEY", ""),
        session_token=env.get("AWS_SESSION_TOKEN"),
        endpoint_override=s3.endpoint(env),
        region=s3.region(env) or fs.resolve_s3_region(s3.split(uri)[0]),
        connect_timeout=TIMEOUT_S,
        request_timeout=TIMEOUT_S,
    )
    return filesystem, uri.removeprefix("s3://")


def shown(location: str) -> str:
    """A location for a message. The query of a URL may be a signature."""
    return location.partition("?")[0] if location.startswith("http") else location


class _Tree:
    """A file, folder or glob in an fsspec file system."""

    def __init__(self, filesystem: Any, path: str, *, is_local: bool = False) -> None:
        self._filesystem = filesystem
        self._path = path.rstrip("/") or "/"
        self._is_local = is_local

    def find(self) -> list[Found]:
        base, infos = self._path, []
        try:
            # A name such as "sales [1].csv" is a glob only if no file has it.
            infos = [self._filesystem.info(base)]
        except FileNotFoundError:
            if wild := re.search(r"[*?\[]", base):
                base = posixpath.dirname(base[: wild.start()])
                infos = list(self._glob().values())
        found = {file.path: file for info in infos for file in self._files(info, base)}
        if len(found) > MAX_FILES:
            raise OSError(f"it has over {MAX_FILES:,} files")
        return [found[path] for path in sorted(found)]

    def _glob(self) -> Any:
        try:
            return self._filesystem.glob(self._path, detail=True)
        except FileNotFoundError:
            return {}

    def _files(self, info: Any, base: str, depth: int = 0) -> Iterator[Found]:
        path = info["name"].rstrip("/")
        name = path.removeprefix(base).lstrip("/")
        # As Spark does, pass over _SUCCESS and hidden files, unless the path ends in such a name itself.
        asked_for = depth == 0 and posixpath.basename(self._path)[:1] in "._"
        if name and storage.Entry(name, 0).hidden and not asked_for:
            return
        if info["type"] not in ("file", "directory") or info.get("islink"):
            info = self._filesystem.info(path)
        if info["type"] == "file":
            yield Found(path, name or posixpath.basename(path), f"{info['size']} {info.get('mtime')}")
        elif info["type"] == "directory":
            if depth > 30:
                raise OSError(f"{base} has folders over 30 deep, or a link that loops")
            for child in self._filesystem.ls(path, detail=True):
                if child["name"].rstrip("/") != path:
                    yield from self._files(child, base, depth + 1)

    def fetch(self, file: Found, spare: Path) -> Path:
        if self._is_local:
            return Path(file.path)
        if sftp := getattr(self._filesystem, "ftp", None):
            sftp.get(file.path, str(spare))  # It reads ahead, and is many times faster than open().
        else:
            with self._filesystem.fs.open_input_stream(file.path, compression=None) as reader:
                copy_stream(reader, spare)
        return spare


def copy_stream(reader: Any, target: Path) -> None:
    with target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, _COPY_BUFFER_BYTES)
