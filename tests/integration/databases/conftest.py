import pytest

from tests.support.database_tasks import Tasks
from tests.support.databases import SqliteFile


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def kind(request):
    """Narrow it with `pytest.mark.parametrize("kind", ...)`."""
    return request.param


@pytest.fixture
def db(kind, request, tmp_path):
    if kind == "sqlite":
        return SqliteFile(tmp_path / "test.db")
    return request.getfixturevalue(kind).create_database()


@pytest.fixture
def tasks(db, tmp_path):
    tasks = Tasks(db.url, tmp_path)
    yield tasks
    tasks.close()
