import io
import os
import zipfile

import pytest

from raftline.workflow import WorkflowError, folder, limits, load


def fill(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


def archive_of(name, content=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def test_hidden_and_git_ignored_files_stay_behind(tmp_path):
    files = {".git/HEAD": "", ".gitignore": "*.log\nbuild/", "flow/.gitignore": "!keep.log", "flow/.env": ""}
    names = ("run.sh", "a.log", "keep.log", "build/x", "sql/q.sql")
    root = fill(tmp_path, files | {f"flow/{name}": "" for name in names}) / "flow"
    (root / "sql/loop").symlink_to(root)
    assert list(folder.list_files(root)) == ["keep.log", "run.sh", "sql/q.sql"]


def test_the_same_files_give_the_same_archive_and_keep_their_modes(tmp_path):
    root = fill(tmp_path / "flow", {"run.sh": "echo", "data/é.txt": "x"})
    (root / "run.sh").chmod(0o700)
    first = folder.pack(root)
    os.utime(root / "run.sh", (0, 0))
    assert folder.pack(root) == first
    folder.unpack(first, tmp_path / "copy")
    assert (tmp_path / "copy/run.sh").stat().st_mode & 0o777 == 0o755
    assert (tmp_path / "copy/data/é.txt").read_text() == "x"


def test_a_folder_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(WorkflowError, match=r"256 MiB.*huge\.bin"):
        folder.pack(tmp_path)


@pytest.mark.parametrize(
    "data", [archive_of("../out"), archive_of("a/../../out"), archive_of("/a/out"), b"junk"]
)
def test_an_archive_cannot_write_outside_its_folder(tmp_path, data):
    with pytest.raises(WorkflowError):
        folder.unpack(data, tmp_path / "in")
    assert list(tmp_path.rglob("*")) == [tmp_path / "in"]


def test_an_archive_that_unpacks_past_the_limit_is_refused_unwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FOLDER_UNPACKED_BYTES", limits.MIB)
    with pytest.raises(WorkflowError, match="limit of 1 MiB"):
        folder.unpack(archive_of("zeros", bytes(limits.MIB + 1)), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_task_has_changed_if_a_file_that_it_names_has(tmp_path):
    tasks = {
        "script": {"command": 'sh "./fetch.sh" > out'},
        "spark": {"spark": {"app": "job.py", "py_files": "lib.py"}},
        "sql": {"sql": "sql/${kind}.sql"},
        "same": {"spark": "job.py"},
    }
    specs = load({"params": {"kind": "a"}, "tasks": tasks}).phases[0].tasks
    old = folder.pack(fill(tmp_path, dict.fromkeys(["fetch.sh", "job.py", "lib.py", "sql/a.sql"], "1")))
    new = folder.pack(fill(tmp_path, dict.fromkeys(["fetch.sh", "lib.py", "sql/a.sql"], "2")))
    assert folder.changed_tasks(specs, old, new) == ["script", "spark", "sql"]


def test_raftlines_own_tokens_keys_and_state_stay_behind(tmp_path, monkeypatch):
    own = ("profile.json", "nodes/n1/keys/cluster.key", "storage/runs/a")
    names = [f"{home}/{name}" for home in ("home", "other") for name in own]
    names += ["n2/identity.json", "n2/node.toml", "n2/keys/cluster.key", "remote/profile.json"]
    root = fill(tmp_path, dict.fromkeys([*names, "home/w.yaml", "data/profile.json", "storage/a.csv"], ""))
    monkeypatch.setenv("RAFTLINE_HOME", str(root / "remote"))
    assert list(folder.list_files(root)) == ["data/profile.json", "home/w.yaml", "storage/a.csv"]
    assert list(folder.list_files(root / "home")) == ["w.yaml"]
