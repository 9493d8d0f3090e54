"""A client that keeps submitting runs from the clients' host, while a test changes the cluster under it."""

import contextlib
import select
import subprocess
import sys

from raftline import Client
from tests.support.hosts import OUTSIDE
from tests.support.waiting import eventually


class Load:
    def __init__(self, ledger):
        self.ledger = ledger
        self.run_ids = []

    def executed(self):
        return sorted(map(int, self.ledger.read_text().split()))

    def let_some_run(self):
        before = len(self.executed())
        eventually(lambda: len(self.executed()) >= before + 5)


@contextlib.contextmanager
def under_load(cluster):
    """Afterward the client has seen no error, and each of its runs has run once and succeeded."""
    load = Load(cluster.tmp / "ledger")
    load.ledger.write_text("")
    load.ledger.chmod(0o666)
    command = [*cluster.net.host(OUTSIDE).prefix, sys.executable, "-m", __name__, load.ledger]
    env = cluster.env | {"PYTHONPATH": ":".join(sys.path)}
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as client:
        try:
            load.let_some_run()
            yield load
            load.let_some_run()
            load.run_ids = client.communicate(timeout=120)[0].split()
        finally:
            client.kill()
    assert client.returncode == 0
    assert load.executed() == list(range(len(load.run_ids)))


def submit_until_input_ends(ledger):
    command = f'echo "$number" >> "{ledger}"; sleep 0.2'
    workflow = {"name": "load", "params": {"number": 0}, "tasks": {"note": {"command": command}}}
    with Client(resilience_timeout=60) as client:
        runs = []
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            runs.append(client.run(workflow, {"number": len(runs)}))
        for run in runs:
            ended = run.wait()
            assert [attempt.outcome for attempt in ended.tasks[0].attempts] == ["succeeded"], ended
            print(run.id)


if __name__ == "__main__":
    submit_until_input_ends(sys.argv[1])
