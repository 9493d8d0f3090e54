"""Turns a spark-submit command line into a workflow of one task, and the files that it names."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from raftline._api.sources import archive_names, pack_files
from raftline.errors import InvalidRequestError
from raftline.v1 import workflow_pb2 as spec

_PROPERTIES = {
    "--archives": "spark.archives",
    "--deploy-mode": "spark.submit.deployMode",
    "--driver-class-path": "spark.driver.extraClassPath",
    "--driver-cores": "spark.driver.cores",
    "--driver-java-options": "spark.driver.extraJavaOptions",
    "--driver-library-path": "spark.driver.extraLibraryPath",
    "--driver-memory": "spark.driver.memory",
    "--exclude-packages": "spark.jars.excludes",
    "--executor-cores": "spark.executor.cores",
    "--executor-memory": "spark.executor.memory",
    "--files": "spark.files",
    "--jars": "spark.jars",
    "--keytab": "spark.kerberos.keytab",  # A path on the nodes: a keytab is a secret, and is never sent.
    "--master": "spark.master",
    "--name": "spark.app.name",
    "--num-executors": "spark.executor.instances",
    "--packages": "spark.jars.packages",
    "--principal": "spark.kerberos.principal",
    "--py-files": "spark.submit.pyFiles",
    "--queue": "spark.yarn.queue",
    "--repositories": "spark.jars.repositories",
    "--total-executor-cores": "spark.cores.max",
}
_FILE_LISTS = {
    "spark.submit.pyFiles": "py_files",
    "spark.jars": "jars",
    "spark.files": "files",
    "spark.archives": "archives",
}
_REFUSED = {
    "--kill": "Use `raftline abort RUN`.",
    "--status": "Use `raftline status RUN`.",
    "--proxy-user": "A job runs as the nodes' Hadoop user.",
    "--remote": "A job runs on Raftline's nodes or on YARN, not through Spark Connect.",
}
VALUE_OPTIONS = {*_PROPERTIES, *_REFUSED, "--class", "--conf", "-c", "--properties-file"}
# These change nothing here: Raftline supervises every job, and Spark's defaults are always loaded.
_SWITCHES = {"--verbose", "-v", "--supervise", "--load-spark-defaults"}


class SparkJob:
    def __init__(self, arguments: Sequence[str], retries: int) -> None:
        if isinstance(arguments, str):
            raise InvalidRequestError("Give spark-submit's arguments as a list of words.")
        options, (app, *app_arguments) = _split(arguments)
        conf = _properties(options)
        engine = _take_engine(conf)
        lists = {field: _expand(conf.pop(name, "")) for name, field in _FILE_LISTS.items()}
        packages = _entries(conf.pop("spark.jars.packages", ""))
        named = [app, *(entry for entries in lists.values() for entry in entries)]
        paths = {entry: Path(entry.partition("#")[0]).expanduser() for entry in named if not _is_uri(entry)}
        names = archive_names(list(paths.values()))

        def as_sent(entry: str) -> str:
            return _literal(
                names[paths[entry]] + "".join(entry.partition("#")[1:]) if entry in paths else entry
            )

        task = spec.TaskSpec(
            name="main",
            engine=engine,
            retries=retries,
            spark=spec.SparkAction(
                app=as_sent(app),
                args=map(_literal, app_arguments),
                main_class=dict(options).get("--class", ""),
            ),
            spark_options=spec.SparkOptions(
                conf={name: _literal(value) for name, value in conf.items()},
                packages=packages,
            ),
        )
        for field, entries in lists.items():
            getattr(task.spark_options, field).extend(map(as_sent, entries))
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", conf.get("spark.app.name") or Path(app).stem).strip("-_")
        phase = spec.Phase(name="main", tasks=[task])
        self.workflow = spec.Workflow(name=name[:60] or "spark-job", phases=[phase])
        self.archive = pack_files(list(paths.values())) if paths else b""


def _split(arguments: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """As in spark-submit, the first word that is no option is the application, and the rest are its own."""
    options: list[tuple[str, str]] = []
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            return options, [word, *words]
        name, equals, attached = word.partition("=")
        if name in _REFUSED:
            raise InvalidRequestError(f"{name} is not supported. {_REFUSED[name]}")
        if name in VALUE_OPTIONS:
            if (value := attached if equals else next(words, None)) is None:
                raise InvalidRequestError(f"{name} needs a value.")
            options.append((name, value))
        elif word not in _SWITCHES:
            from difflib import get_close_matches

            nearest = "".join(
                f" Did you mean {known}?" for known in get_close_matches(name, VALUE_OPTIONS, 1)
            )
            raise InvalidRequestError(f"{name} is no option of spark-submit.{nearest}")
    raise InvalidRequestError("Name the application to run: a .py file or a jar.")


def _properties(options: list[tuple[str, str]]) -> dict[str, str]:
    """Spark's own order: a named option beats --conf, which beats the properties file."""
    file = dict(options).get("--properties-file")
    conf = _read_properties(Path(file)) if file else {}
    for name, value in options:
        if name in ("--conf", "-c"):
            key, equals, conf[key] = value.partition("=")
            if not equals:
                raise InvalidRequestError(f"--conf takes NAME=VALUE, not {value!r}.")
    return conf | {_PROPERTIES[name]: value for name, value in options if name in _PROPERTIES}


def _read_properties(path: Path) -> dict[str, str]:
    import javaproperties

    try:
        properties = javaproperties.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidRequestError(f"Cannot read the properties file {path}: {error}") from None
    return {name: value.strip() for name, value in properties.items()}


def _take_engine(conf: dict[str, str]) -> spec.Engine:
    conf.pop(
        "spark.submit.deployMode", None
    )  # On YARN the driver is always in the cluster, to outlive nodes.
    master = conf.pop("spark.master", "")
    if master.startswith("local"):
        if master not in ("local[*]", "local"):
            conf["spark.master"] = master
        return spec.ENGINE_LOCAL
    if master in ("yarn", "yarn-cluster", "yarn-client"):
        return spec.ENGINE_YARN
    if master:
        raise InvalidRequestError(
            f"--master {master} is not supported. Use yarn or local[N], or leave it out."
        )
    return spec.ENGINE_UNSPECIFIED


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _expand(text: str) -> list[str]:
    return [path for entry in _entries(text) for path in sorted(glob.glob(entry)) or [entry]]


def _is_uri(entry: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]+:/", entry) is not None


def _literal(text: str) -> str:
    return text.replace("${", "$${")
