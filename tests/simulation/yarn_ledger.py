"""What YARN and the drivers really did, held against the promises and against what the state says."""

from raftline.v1 import run_pb2 as pb


class YarnLedger:
    """An attempt is a run's id and a number."""

    def __init__(self, world):
        self._world = world
        self._ids = {}
        self._started, self._executing = set(), set()
        self.exit_codes = {}
        # A fault struck its application, its driver or its submission. A leader's troubles don't count.
        self.troubled = set()
        self.clocks_jumped = False

    def on_submit(self, attempt, application_id):
        first = self._ids.setdefault(attempt, application_id)
        assert first == application_id, f"{attempt} has two applications: {first} and {application_id}"

    def on_start(self, attempt, application_id):
        self._world.note(application_id, f"runs {attempt}")
        run_id, number = attempt
        assert attempt not in self._started, f"attempt {attempt} started twice"
        for other in sorted(self._started):
            at_once = other[0] == run_id and (other in self._executing or other[1] > number)
            assert not at_once, f"two attempts at once: {attempt} and {other}"
        record = self._world.machine.state.get_run(run_id).tasks[0].attempts[number - 1]
        assert not record.outcome, f"attempt {attempt} started after it had ended"
        self._started.add(attempt)
        self._executing.add(attempt)

    def on_exit(self, attempt):
        self._executing.remove(attempt)

    def is_idle(self):
        return not self._executing

    def check(self, run, aborted):
        task = run.tasks[0]
        assert task.state != pb.TASK_STATE_SUCCEEDED or not task.reason, f"{run.id} still shows {task.reason}"
        # A clock that jumps back can take away the timeout for which a driver was stopped.
        excused = self.clocks_jumped and run.plan.tasks[0].spec.timeout_ms < 60_000
        for each in task.attempts:
            attempt = (run.id, each.number)
            assert self._ids.get(attempt, each.yarn.id) == each.yarn.id, f"{attempt} shows another's id"
            own = {0: pb.OUTCOME_SUCCEEDED, 1: pb.OUTCOME_FAILED}.get(self.exit_codes.get(attempt))
            if aborted and each.outcome == pb.OUTCOME_KILLED:
                continue
            if own or each.outcome == pb.OUTCOME_SUCCEEDED:
                assert each.outcome == own, f"the status of {attempt} is false"
            elif not (excused or each.reason.startswith("timed out")):
                assert attempt in self.troubled, f"{attempt} was given up for no cause: {each.reason}"
