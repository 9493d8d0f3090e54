import pytest

from tests.support.cluster import Cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, request):
    with Cluster(tmp_path_factory.mktemp("console"), nodes=request.module.NODES, slots=4) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    return cluster.client()
