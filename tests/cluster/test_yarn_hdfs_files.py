"""Files on HDFS. It is beside the YARN tests, whose Hadoop it shares."""

from tests.support.file_tasks import FILES, check_tree
from tests.support.publishing import writer


def test_files_are_ingested_from_hdfs(yarn, tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(yarn.conf))
    writer(FILES)("hdfs:///tmp/file-ingest")
    check_tree(tmp_path, "hdfs:///tmp/file-ingest")
