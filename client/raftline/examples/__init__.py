"""The example projects that `raftline init` writes."""

from pathlib import Path

from raftline.workflow.errors import WorkflowError, nearest, quoted

DEFAULT = "starter"
EXAMPLES = {
    "starter": "Reads a CSV file, sums it up with SQL and prints a report",
    "recovery": "Four workflows that fail on purpose, to show what `recover` repeats",
    "incremental": "A daily incremental copy from PostgreSQL, transformed in Spark, into MariaDB",
    "partner-file": "Waits for a partner's CSV, checks it and publishes the day's partition",
    "many-tables": "The same steps over 40 tables, deployed as dev and as prod",
}


def write(name: str, folder: str | Path) -> list[Path]:
    """Copies an example into a folder, and gives its files with the workflows first. Overwrites nothing."""
    if name not in EXAMPLES:
        hint = nearest(name, EXAMPLES) or f"; there are {', '.join(EXAMPLES)}"
        raise WorkflowError(f"there is no example {quoted(name)}{hint}")
    sources = [path for path in (Path(__file__).parent / name).iterdir() if path.is_file()]
    sources.sort(key=lambda path: (path.suffix != ".yaml", path.name))
    targets = [Path(folder, source.name) for source in sources]
    if taken := [target for target in targets if target.exists()]:
        raise WorkflowError(f"{taken[0]} exists already; give an empty folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for source, target in zip(sources, targets, strict=True):
        target.write_bytes(source.read_bytes())
    return targets
