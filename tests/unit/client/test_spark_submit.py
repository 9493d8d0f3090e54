import io
import shlex
import zipfile

import pytest

from raftline import InvalidRequestError
from raftline._api.spark_submit import SparkJob
from raftline.v1 import workflow_pb2
from raftline.workflow import check, templates


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("job.py", "lib/a.jar", "lib/b.jar", "other/a.jar", "env.zip", "private.txt", "etl.keytab"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)


def parse(line):
    job = SparkJob(shlex.split(line), 0)
    check(job.workflow)
    sent = {}
    if job.archive:
        archive = zipfile.ZipFile(io.BytesIO(job.archive))
        sent = {name: archive.read(name).decode() for name in archive.namelist()}
    return job.workflow, job.workflow.phases[0].tasks[0], sent


def test_a_production_line():
    workflow, task, sent = parse(
        "--master yarn --deploy-mode cluster --name 'Daily load' --queue=etl --num-executors 4 --verbose "
        "--conf spark.driver.extraJavaOptions=-Da=b --jars 'lib/*.jar,other/a.jar,hdfs:///x.jar' "
        "--archives env.zip#env --packages a:b:1,c:d:2 --keytab etl.keytab job.py --conf 1 -v"
    )
    assert (workflow.name, task.engine) == ("Daily-load", workflow_pb2.ENGINE_YARN)
    assert (task.spark.app, task.spark.args) == ("job.py", ["--conf", "1", "-v"])
    assert dict(task.spark_options.conf) == {
        "spark.app.name": "Daily load",
        "spark.yarn.queue": "etl",
        "spark.executor.instances": "4",
        "spark.driver.extraJavaOptions": "-Da=b",
        "spark.kerberos.keytab": "etl.keytab",
    }
    assert task.spark_options.packages == ["a:b:1", "c:d:2"]
    assert task.spark_options.archives == ["env.zip#env"]
    assert [sent.get(jar, jar) for jar in task.spark_options.jars] == [
        "lib/a.jar",
        "lib/b.jar",
        "other/a.jar",
        "hdfs:///x.jar",
    ]
    assert sorted(sent.values()) == ["env.zip", "job.py", "lib/a.jar", "lib/b.jar", "other/a.jar"]


def test_an_option_beats_conf_which_beats_the_properties_file(tmp_path):
    (tmp_path / "spark.conf").write_bytes(
        b"\xef\xbb\xbfspark.a 1 \r\nspark.b=1\r\n\r\nspark.driver.memory: 1g\r\nspark.files env.zip\r\n"
    )
    _, task, sent = parse(
        "--driver-memory 3g -c spark.b=2 -c spark.driver.memory=2g --properties-file spark.conf job.py"
    )
    assert dict(task.spark_options.conf) == {"spark.a": "1", "spark.b": "2", "spark.driver.memory": "3g"}
    assert set(sent) == {"job.py", "env.zip"}


def test_arguments_stay_literal_and_a_uri_is_not_sent():
    _, task, sent = parse("--master 'local[2]' --class a.Main s3://bucket/app.jar '${day}' '$${x}' ''")
    assert templates.render_task(task, {}).spark.args == ["${day}", "$${x}", ""]
    assert (task.engine, task.spark_options.conf["spark.master"]) == (workflow_pb2.ENGINE_LOCAL, "local[2]")
    assert (task.spark.main_class, sent) == ("a.Main", {})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--executor-memroy 1g job.py", "Did you mean --executor-memory"),
        ("--master k8s://somewhere job.py", "Use yarn or local"),
        ("--conf novalue job.py", "NAME=VALUE"),
        ("--queue", "needs a value"),
        ("--queue a", "Name the application"),
        ("--kill app", "raftline abort"),
        ("--py-files missing.zip job.py", "missing.zip is not a file"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(InvalidRequestError, match=message):
        parse(line)
