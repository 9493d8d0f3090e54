"""The workflow's folder, which travels with a run as a zip archive."""

import fnmatch
import io
import os
import posixpath
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from raftline.profile import home
from raftline.v1.workflow_pb2 import TaskSpec
from raftline.workflow import limits
from raftline.workflow.errors import WorkflowError, quoted

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_TOO_LARGE = "Give the workflow a folder of its own, list large files in .gitignore, or name them by URI."
_IN_HOME = {"profile.json", "profile.previous.json", "up.lock", "heard", "node", "nodes", "storage"}
_Ignores = list[tuple[Path, "GitIgnoreSpec"]]


def list_files(folder: Path) -> dict[str, Path]:
    """The files that travel, by their names in the archive: all but hidden, ignored and own ones."""
    folder = folder.resolve()
    files = {}
    with _reading():
        for path in _walk(folder, _outer_ignores(folder), {folder}):
            files[path.relative_to(folder).as_posix()] = path
            if len(files) > limits.FOLDER_FILES:
                raise WorkflowError(f"{folder} has over {limits.FOLDER_FILES:,} files. {_TOO_LARGE}")
    return files


def pack(folder: str | Path) -> bytes:
    """Zips the folder. The same files give the same bytes, and no files give b""."""
    return pack_named(list_files(Path(folder)))


def pack_named(files: Mapping[str, Path]) -> bytes:
    """Zips files from anywhere, each under the name given."""
    with _reading():
        return _zip(files)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkflowError(f"cannot read {error.filename}: {error.strerror}") from None


def _zip(files: Mapping[str, Path]) -> bytes:
    stats = {name: path.stat() for name, path in files.items()}
    if not stats:
        return b""
    largest = f"its largest file is {files[max(stats, key=lambda name: stats[name].st_size)]}. {_TOO_LARGE}"
    if sum(entry.st_size for entry in stats.values()) > limits.FOLDER_UNPACKED_BYTES:
        raise WorkflowError(f"the workflow's folder is over {_mib(limits.FOLDER_UNPACKED_BYTES)}; {largest}")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            _check_name(name)
            info = zipfile.ZipInfo(name)
            info.compress_type = zipfile.ZIP_DEFLATED
            info.create_system = 3
            with files[name].open("rb") as source:
                # Windows has no such mode, and a script is known by its first line.
                is_program = stats[name].st_mode & 0o100 or source.peek(2).startswith(b"#!")
                info.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
                with archive.open(info, "w") as target:
                    while buffer.tell() <= limits.FOLDER_BYTES and (piece := source.read(limits.MIB)):
                        target.write(piece)
    if buffer.tell() > limits.FOLDER_BYTES:
        raise WorkflowError(f"the workflow's folder is over {_mib(limits.FOLDER_BYTES)} zipped; {largest}")
    return buffer.getvalue()


def _mib(size: int) -> str:
    return f"the limit of {size // limits.MIB} MiB"


def _ignores_in(folder: Path) -> _Ignores:
    if not (file := folder / ".gitignore").is_file():
        return []
    from pathspec import GitIgnoreSpec

    try:
        return [(folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))]
    except ValueError as error:
        raise WorkflowError(f"{file}: {error}") from None


def _outer_ignores(folder: Path) -> _Ignores:
    """The rules of the repository that the folder is in, unless they ignore the folder itself."""
    ignores: _Ignores = []
    for parent in (folder, *folder.parents):
        if parent != folder:
            ignores = _ignores_in(parent) + ignores
        if (parent / ".git").exists():
            return [] if _is_ignored(folder, "/", ignores) else ignores
    return []


def _is_ignored(path: Path, ending: str, ignores: _Ignores) -> bool:
    verdicts = (spec.check_file(path.relative_to(base).as_posix() + ending).include for base, spec in ignores)
    return [False, *(verdict for verdict in verdicts if verdict is not None)][-1]


def _raftlines_own(folder: Path, names: set[str]) -> set[str]:
    """Those of a folder's names that hold Raftline's tokens, keys and state, which no run may carry."""
    if {"identity.json", "node.toml"} <= names:
        return names
    is_home = "profile.json" in names and names & {"nodes", "heard"}
    return _IN_HOME if is_home or (names & _IN_HOME and folder.resolve() == home().resolve()) else set()


def _walk(folder: Path, ignores: _Ignores, above: set[Path]) -> Iterator[Path]:
    ignores = ignores + _ignores_in(folder)
    paths = sorted(folder.iterdir())
    left_out = {"__pycache__", *_raftlines_own(folder, {path.name for path in paths})}
    for path in paths:
        if path.name.startswith(".") or path.name in left_out:
            continue
        if path.is_file() and not _is_ignored(path, "", ignores):
            yield path
        elif path.is_dir() and not _is_ignored(path, "/", ignores) and path.resolve() not in above:
            yield from _walk(path, ignores, above | {path.resolve()})


def _check_name(name: str) -> None:
    if not name.isprintable() or {"", ".", ".."} & set(name.removesuffix("/").split("/")):
        raise WorkflowError(f"{quoted(name)} is not a plain path inside the workflow's folder")


@contextmanager
def _opened(data: bytes) -> Iterator[zipfile.ZipFile]:
    """Opens an archive that is within the limits. zipfile reads no more than an entry's stated size."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if len(entries) > 2 * limits.FOLDER_FILES:
                raise WorkflowError(f"the workflow's folder has over {limits.FOLDER_FILES:,} files")
            if sum(entry.file_size for entry in entries) > limits.FOLDER_UNPACKED_BYTES:
                raise WorkflowError(f"the workflow's folder is over {_mib(limits.FOLDER_UNPACKED_BYTES)}")
            for entry in entries:
                _check_name(entry.filename)
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise WorkflowError(f"{quoted(entry.filename)} must be stored or deflated")
            yield archive
    except WorkflowError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise WorkflowError(f"the workflow's folder is not a sound zip archive: {error}") from None


def fingerprints(data: bytes) -> dict[str, tuple[int, int]]:
    """Each file's size and checksum. Raises WorkflowError for an archive that `unpack` would refuse."""
    if not data:
        return {}
    with _opened(data) as archive:
        return {entry.filename: (entry.file_size, entry.CRC) for entry in archive.infolist()}


def read_text(data: bytes, name: str) -> str:
    with _opened(data) as archive:
        if posixpath.normpath(name) not in archive.NameToInfo:
            raise WorkflowError(f"the workflow's folder has no {quoted(name)}")
        with archive.open(posixpath.normpath(name)) as file:
            return file.read().decode("utf-8-sig", "replace")


def unpack(data: bytes, target: str | Path) -> None:
    """Writes the archive's files under `target`, as plain files and never as links."""
    os.makedirs(target, exist_ok=True)
    if not data:
        return
    with _opened(data) as archive:
        for entry in archive.infolist():
            path = Path(target, entry.filename)
            (path if entry.is_dir() else path.parent).mkdir(parents=True, exist_ok=True)
            if not entry.is_dir():
                with archive.open(entry) as source, path.open("wb") as file:
                    shutil.copyfileobj(source, file)
                path.chmod(0o755 if entry.external_attr >> 16 & 0o100 else 0o644)


def is_in_folder(path: str) -> bool:
    """Whether a path that a task names is one in the workflow's folder, not a URI or an absolute path."""
    return bool(path) and not path.startswith("/") and ":" not in path.partition("/")[0]


def required_files(spec: TaskSpec) -> list[str]:
    """The files of the folder that a task cannot run without, as far as its definition tells."""
    options = spec.spark_options
    paths = [spec.spark.app, spec.sql.file, *options.py_files, *options.jars]
    paths += [path.partition("#")[0] for path in (*options.files, *options.archives)]
    return [posixpath.normpath(path) for path in paths if is_in_folder(path) and "${" not in path]


def changed_tasks(specs: Iterable[TaskSpec], old: bytes, new: bytes) -> list[str]:
    """The tasks that name a script, jar, SQL or data file that differs between two archives."""
    before, after = fingerprints(old), fingerprints(new)
    changed = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    return [spec.name for spec in specs if changed and not changed.isdisjoint(_named_files(spec, changed))]


def _named_files(spec: TaskSpec, candidates: set[str]) -> Iterator[str]:
    words = re.findall(r"[^\s\"'`;&|<>()=]+", " ".join([spec.command.shell, *spec.command.argv]))
    yield from required_files(spec)
    yield from map(posixpath.normpath, [*words, *spec.command.argv, *spec.spark.args])
    for path in filter(is_in_folder, (spec.spark.app, spec.sql.file, spec.ingest.path)):
        pattern = re.sub(r"\$\{[^{}]*\}", "*", posixpath.normpath(path))
        yield from fnmatch.filter(candidates, pattern) + fnmatch.filter(candidates, f"{pattern}/*")
