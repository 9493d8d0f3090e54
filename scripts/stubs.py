"""Generates the committed Python stubs from proto/. With --check, fails if they are out of date."""

import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
SOURCE_ROOTS = {"raftline": ROOT / "client", "raftline_node": ROOT / "node"}


def generate() -> dict[Path, bytes]:
    protos = sorted((ROOT / "proto").rglob("*.proto"))
    with_services = [proto for proto in protos if "\nservice " in proto.read_text()]
    with tempfile.TemporaryDirectory() as out:
        for outputs, files in ((("python", "pyi"), protos), (("grpc_python",), with_services)):
            options = [f"--{output}_out={out}" for output in outputs]
            if protoc.main(["protoc", f"-I{ROOT / 'proto'}", *options, *map(str, files)]):
                sys.exit(1)
        made = (path.relative_to(out) for path in Path(out).rglob("*.py*"))
        return {SOURCE_ROOTS[path.parts[0]] / path: (out / path).read_bytes() for path in made}


def main() -> None:
    stubs = generate()
    stale = [path for path, text in stubs.items() if not path.exists() or path.read_bytes() != text]
    orphans = [p for root in SOURCE_ROOTS.values() for p in root.glob("*/v1/*_pb2*") if p not in stubs]
    if "--check" in sys.argv and (stale or orphans):
        sys.exit(f"Run `make stubs`. Out of date: {', '.join(path.name for path in stale + orphans)}")
    for path in stale:
        path.write_bytes(stubs[path])
    for path in orphans:
        path.unlink()


if __name__ == "__main__":
    main()
