"""Failover, membership and flow control, in simulated time."""

from dataclasses import replace

import pytest

from raftline_node.v1 import raft_pb2 as pb
from tests.simulation.world import TUNING
from tests.unit.raft.helpers import Cluster


def record_messages(world):
    sent, send = [], world.send

    def recording(sender, recipient, messages):
        sent.extend((recipient, message) for message in messages)
        send(sender, recipient, messages)

    world.send = recording
    return sent


@pytest.mark.parametrize("voters", [3, 5])
def test_a_closed_connection_brings_a_new_leader_at_once(voters):
    for seed in range(20):
        cluster = Cluster(voters, seed)
        world = cluster.world
        # One follower is behind, whichever place it has in the order of succession.
        world.cut.add((cluster.leader.name, cluster.followers[seed % 2].name))
        cluster.write(cluster.leader)
        world.cut.clear()
        cluster.leader.crash()
        world.run_until(world.leader, 0.15)


def test_two_that_ask_at_the_same_moment_do_not_split_the_vote():
    for seed in range(20):
        cluster = Cluster(seed=seed, tuning=TUNING)
        term = cluster.leader.core.log.term
        cluster.leader.lose_power()
        cores = [host.core for host in cluster.followers]
        for core in cores:
            core._election.deadline = 0
        first, second = cluster.followers
        asks = [core.step() for core in cores]
        first.receive(second.name, asks[1][first.name])
        second.receive(first.name, asks[0][second.name])
        assert cluster.world.run_until(cluster.world.leader, 0.1).core.log.term == term + 1


def test_a_stall_of_the_whole_machine_causes_no_election():
    cluster = Cluster()
    term = cluster.leader.core.log.term
    for host in cluster.world.hosts.values():
        host.paused_until = cluster.world.now + 3
    cluster.world.run(6)
    assert cluster.leader.core.leading
    assert cluster.leader.core.log.term == term


def test_a_hundred_workers_follow_a_new_leader_and_make_no_quorum():
    cluster = Cluster()
    world = cluster.world
    workers = [world.new_host() for _ in range(100)]
    for worker in workers:
        cluster.answer(cluster.change(cluster.leader, worker.name, voter=False))
    cluster.leader.crash()
    world.run(1)
    for worker in workers[::20]:
        cluster.write(worker)
    leader = world.leader()
    next(host for host in cluster.followers if host is not leader).crash()
    assert cluster.answer(cluster.clients.write(leader)).unavailable


def test_a_member_that_is_away_gets_no_vote():
    cluster = Cluster(voters=1)
    joiner = cluster.world.new_host()
    joiner.crash()
    assert "not caught up" in cluster.answer(cluster.change(cluster.leader, joiner.name, True)).unavailable
    cluster.write(cluster.leader)
    joiner.start()
    assert not cluster.answer(cluster.change(cluster.leader, joiner.name, True)).unavailable
    assert cluster.leader.core.log.voters == ["n1", "n2"]


def test_a_removal_that_would_leave_no_quorum_is_not_made():
    cluster = Cluster()
    dead, alive = cluster.followers
    dead.crash()
    cluster.world.run(2)
    assert "no quorum" in cluster.answer(cluster.change(cluster.leader, alive.name)).unavailable
    assert not cluster.answer(cluster.change(alive, dead.name)).unavailable
    cluster.write(alive)


def test_a_proposal_for_a_term_is_never_forwarded():
    cluster = Cluster()
    term = cluster.leader.core.log.term
    for host, asked in ((cluster.followers[0], term), (cluster.leader, term - 1)):
        answers = []
        host.submit(pb.RaftRequest(propose=b"x", timeout_s=1), answers.append, asked)
        assert "not the leader" in cluster.answer(answers).unavailable


def test_a_read_rides_out_a_change_of_leader():
    cluster = Cluster()
    answers = cluster.clients.read(cluster.followers[0])
    cluster.leader.crash()
    assert not cluster.answer(answers).unavailable


def test_a_silent_follower_is_sent_a_bounded_number_of_batches():
    cluster = Cluster()
    silent = cluster.followers[0]
    cluster.world.isolate(silent.name)
    sent = record_messages(cluster.world)
    for _ in range(30):
        cluster.write(cluster.leader)
    assert sum(bool(message.append.commands) for to, message in sent if to == silent.name) == 2
    assert len(cluster.leader.core.log.entries) <= 2 * TUNING.keep_entries


def test_calls_past_the_bound_are_turned_away_at_once():
    cluster = Cluster(tuning=replace(TUNING, max_calls=5))
    calls = [cluster.clients.write(cluster.leader) for _ in range(6)]
    assert "too many" in calls[5][0].unavailable
    assert not any(cluster.answer(answers).unavailable for answers in calls[:5])
