"""Raft alone: clients write and read at every node while faults strike and members come and go."""

import itertools
import zlib

from raftline_node.v1 import raft_pb2 as pb
from tests.simulation.faults import Faults, change_membership
from tests.simulation.world import Host, World

FAULTS_S = 8
CALL_TIMEOUT_S = 2


class ChainMachine:
    """Its state is a checksum of all entries, and it answers a payload with that payload."""

    def __init__(self, host):
        self._host = host
        self.applied_index, self.checksum = host.state_cached

    def apply(self, index, time_ms, payload):
        assert index == self.applied_index + 1, f"{self._host.name} skipped or repeated entry {index}"
        self._host.crash_point()
        self._host.world.safety.on_apply(self._host, index, time_ms, payload)
        self.applied_index, self.checksum = index, zlib.crc32(b"%d %b" % (time_ms, payload), self.checksum)
        return payload

    def applied(self):
        self._host.state_cached = (self.applied_index, self.checksum)

    def sync(self):
        self._host.crash_point()
        self._host.state_synced = self._host.state_cached = (self.applied_index, self.checksum)
        self._host.crash_point()
        return self.applied_index

    def copy(self):
        return self._host.state_synced[0], self._host.state_synced

    def restore(self, prepared):
        self.applied_index, self.checksum = prepared
        self.sync()


class RaftHost(Host):
    state_synced = state_cached = (0, 0)

    def open_machine(self):
        return ChainMachine(self)

    def lose_power(self):
        super().lose_power()
        self.state_cached = self.state_synced


class Clients:
    """Checks each answer against what the cluster as a whole has done."""

    def __init__(self, world):
        self._world = world
        self._numbers = itertools.count()
        self.open_calls = {}
        self.acknowledged = 0

    def write(self, host):
        payload = b"write %d" % next(self._numbers)

        def check(answer):
            assert answer.result == payload, f"{host.name} got the answer to another call"
            applied = self._world.safety.applied.get(answer.index)
            assert applied and applied[1] == payload, f"{payload} was acknowledged and not committed"
            assert host.machine.applied_index >= answer.index
            self.acknowledged += 1

        return self._call(host, pb.RaftRequest(propose=payload, timeout_s=CALL_TIMEOUT_S), check)

    def read(self, host):
        committed = self._world.safety.commit_index

        def check(_):
            assert host.machine.applied_index >= committed, f"stale read at {host.name}"

        return self._call(host, pb.RaftRequest(read_index=True, timeout_s=CALL_TIMEOUT_S), check)

    def _call(self, host, request, check):
        """Returns a list that gets the answer."""
        answers, number = [], next(self._numbers)
        self.open_calls[number] = (host, host.life)

        def done(answer):
            assert self.open_calls.pop(number, None), "a call was answered twice"
            if not answer.unavailable:
                check(answer)
            answers.append(answer)

        host.submit(request, done)
        return answers

    def keep_busy(self, until):
        world = self._world
        if world.now < until:
            host = world.random.choice(list(world.hosts.values()))
            for _ in range(world.random.choice([1, 1, 1, 6])):
                host.after(0, self.write if world.random.random() < 0.7 else self.read, host)
            world.after(world.random.expovariate(7), self.keep_busy, until)

    def all_answered(self):
        return all(host.life != life for host, life in self.open_calls.values())


def settled_members(world):
    """The members' hosts, once all have applied the leader's whole log."""
    if leader := world.leader():
        hosts = [world.hosts[member.id] for member in leader.core.log.members]
        if all(host.core and host.core.applied_index == leader.core.log.last_index for host in hosts):
            return hosts
    return None


def simulate(seed, trace=None):
    world = World(seed, RaftHost, voters=(3, 3, 3, 5, 2, 1, 4)[seed % 7], trace=trace)
    world.start_all()
    clients, faults = Clients(world), Faults(world, extra=[change_membership] * 2)
    clients.keep_busy(until=FAULTS_S)
    world.run(FAULTS_S)
    world.safety.check_logs_match()
    faults.stop()

    world.run_until(clients.all_answered, 10, "every call to end")
    world.run_until(lambda: _all_can_write(world, clients), 20, "a write at every member")
    hosts = world.run_until(lambda: settled_members(world), 10, "all members to catch up")
    assert len({host.machine.checksum for host in hosts}) == 1, "the members' states differ"
    world.safety.check_logs_match()
    return world


def _all_can_write(world, clients):
    hosts = settled_members(world)
    if not hosts or any(host.paused_until > world.now for host in hosts):
        return False
    calls = [clients.write(host) for host in hosts]
    world.run_until(clients.all_answered, 10, "every call to end")
    return all(answers and not answers[0].unavailable for answers in calls)
