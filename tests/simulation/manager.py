"""A node's manager: the product's `LeaseKeeper` over fake processes. It is not paused with its service."""

import functools
from collections import deque
from dataclasses import replace

from raftline.v1 import run_pb2
from raftline_node.manager import messages, watchdog
from raftline_node.manager.lease import LeaseKeeper

FAILURE_RATE = 0.15
STOP_WAIT_S = 3


def attempt_of(attempt_id):
    """The run, the task's index and the attempt's number."""
    run_id, task, number, *_ = attempt_id.split("-")
    return run_id, int(task), int(number)


def _when_awake(method):
    """A stalled manager gets to it later, in order."""

    @functools.wraps(method)
    def call(manager, *args):
        if manager.backlog is not None:
            manager.backlog.append(functools.partial(method, manager, *args))
        else:
            method(manager, *args)

    return call


class Manager:
    def __init__(self, host):
        self._host, self._world, self._ledger = host, host.world, host.world.ledger
        self._incarnation = f"{host.name}-{host.life}"
        self._keeper = LeaseKeeper(self)
        self._statuses = {}
        self._seconds_left = {}
        self._thaws = 0
        self._dead = False
        self._service = self.backlog = None

    def stall(self, duration_s):
        """As on SIGSTOP: its tasks run on, past their lease too, unless the watchdog ends them."""
        if self.backlog is None:
            self.backlog = []
            left_s = max(0, self._keeper.expires_s - self._host.clock()) + watchdog._GRACE_S
            if self._keeper.frozen or duration_s < left_s:
                self._world.after(duration_s, self._wake)
            else:
                self._world.after(left_s / self._host.rate, self._leave)

    def _wake(self):
        backlog, self.backlog = self.backlog, None
        for action in () if self._dead else backlog:
            action()

    @_when_awake
    def connect(self, loop, hear):
        """A new service process."""
        self._service = (loop, hear, deque())
        self._tell(messages.Hello(self._incarnation, 1, [replace(each) for each in self._statuses.values()]))

    @_when_awake
    def obey(self, order):
        match order:
            case messages.Start():
                self._statuses.setdefault(order.id, messages.Status(order.id, order.note))
                self._keeper.start(order, self._host.clock())
            case messages.Kill():
                self._keeper.kill(order.id)
            case messages.Forget():
                self._keeper.forget(order.id)
                self._statuses.pop(order.id, None)
            case messages.Grant():
                self._take(order)
            case messages.Farewell():
                self._world.after(0, self._leave)

    @_when_awake
    def stop(self):
        """As on SIGTERM."""
        self._note_trouble()
        self._keeper.close(messages.NODE_STOPPED)
        self._tell(messages.Stopping())
        self._world.after(STOP_WAIT_S, self._leave)

    def die(self):
        self._dead = True
        self._note_trouble()

    def start(self, start):
        self._ledger.on_start(attempt_of(start.id), self._host.name)
        self._seconds_left[start.id] = self._world.random.random() ** 3 * 8
        self._update(start.id, pid=1, started_ms=self._host.wall_ms())
        self._execute(start.id)

    def refuse(self, start, cause):
        self._update(start.id, ended_ms=self._host.wall_ms(), cause=cause)

    def kill(self, attempt_id, cause):
        if attempt_id in self._seconds_left:
            self._end(attempt_id, run_pb2.OUTCOME_KILLED, exit_code=-9, cause=cause)

    def freeze(self):
        self._world.note(self._host.name, "freezes")
        self._note_trouble()

    def thaw(self):
        self._thaws += 1
        for attempt_id in self._seconds_left:
            self._seconds_left[attempt_id] /= 2
            self._execute(attempt_id)

    def _take(self, grant):
        now_s = self._host.clock()
        self._keeper.grant(grant, now_s)
        self._tell(messages.Holding())
        if grant.expires_s is not None:
            for at_s in (grant.expires_s, grant.expires_s + grant.patience_s):
                self._world.after(max(0, at_s - now_s) / self._host.rate + 1e-6, self._tick)

    @_when_awake
    def _tick(self):
        if not self._dead:
            self._keeper.tick(self._host.clock())

    def _leave(self):
        if not self._dead:
            self._host.lose_power()
            self._world.after(self._world.random.random(), self._host.start)

    def _note_trouble(self):
        self._ledger.on_trouble([attempt_of(attempt_id) for attempt_id in self._statuses])

    def _execute(self, attempt_id):
        self._ledger.on_execute(attempt_of(attempt_id))
        self._world.after(self._seconds_left[attempt_id], self._exit, attempt_id, self._thaws)

    @_when_awake
    def _exit(self, attempt_id, thaws):
        if (
            attempt_id in self._seconds_left
            and thaws == self._thaws
            and not (self._dead or self._keeper.frozen)
        ):
            failed = self._world.random.random() < FAILURE_RATE
            outcome = run_pb2.OUTCOME_FAILED if failed else run_pb2.OUTCOME_SUCCEEDED
            self._end(attempt_id, outcome, exit_code=int(failed))

    def _end(self, attempt_id, outcome, **news):
        del self._seconds_left[attempt_id]
        self._ledger.on_end(attempt_of(attempt_id), outcome)
        self._update(attempt_id, ended_ms=self._host.wall_ms(), **news)

    def _update(self, attempt_id, **news):
        self._statuses[attempt_id] = replace(self._statuses[attempt_id], **news)
        self._tell(self._statuses[attempt_id])

    def _tell(self, message):
        """Late, but in order, and only to the process that is connected now."""
        if self._service:
            loop, hear, socket = self._service
            socket.append(message)
            loop.call_later(self._world.random.random() * 0.002, lambda: hear(socket.popleft()))
