from raftline_node.manager.lease import LeaseKeeper
from raftline_node.manager.messages import ASKED, LEASE_LOST, NODE_STOPPED, Grant, Start
from raftline_node.manager.restarts import RestartPolicy


class Recorder(list):
    def start(self, start):
        self.append(("start", start.id))

    def refuse(self, start, cause):
        self.append(("refuse", start.id, cause))

    def kill(self, attempt_id, cause):
        self.append(("kill", attempt_id, cause))

    def freeze(self):
        self.append("freeze")

    def thaw(self):
        self.append("thaw")


def start(name, epoch=1):
    return Start(name, epoch, ["true"], {}, "/", "log", 0)


def running(name="a"):
    """Under a lease that lapses at 10, with 100 more of patience."""
    done = Recorder()
    keeper = LeaseKeeper(done)
    keeper.grant(Grant(1, 10, 100), 0)
    keeper.start(start(name), 0)
    assert done == ["thaw", ("start", name)]
    done.clear()
    return keeper, done


def test_an_attempt_starts_once_even_after_it_was_killed():
    keeper, done = running()
    keeper.start(start("a"), 1)
    keeper.kill("a")
    keeper.start(start("a"), 2)
    assert done == [("kill", "a", ASKED)]


def test_nothing_starts_past_the_lease_even_before_a_tick():
    keeper, done = running()
    keeper.start(start("b"), 10)
    assert done == ["freeze"]
    keeper.grant(Grant(1, 21, 100), 11)
    assert done == ["freeze", "thaw", ("start", "b")]


def test_a_grant_that_arrives_after_its_end_thaws_nothing():
    keeper, done = running()
    keeper.tick(10)
    keeper.grant(Grant(1, 19, 100), 20)
    assert done == ["freeze"]


def test_a_new_epoch_kills_before_it_thaws_and_an_old_one_is_ignored():
    keeper, done = running()
    keeper.start(start("old"), 11)
    keeper.start(start("new", epoch=2), 11)
    keeper.grant(Grant(2, 30, 100), 20)
    keeper.grant(Grant(1, None, 100), 21)
    assert done == [
        "freeze",
        ("kill", "a", LEASE_LOST),
        "thaw",
        ("refuse", "old", LEASE_LOST),
        ("start", "new"),
    ]
    assert keeper.expires_s == 30


def test_frozen_attempts_are_killed_when_patience_runs_out():
    keeper, done = running()
    keeper.tick(109)
    assert done == ["freeze"]
    keeper.tick(110)
    assert done == ["freeze", ("kill", "a", LEASE_LOST)]


def test_an_endless_lease_never_lapses():
    keeper, done = running()
    keeper.grant(Grant(1, None, 100), 1)
    keeper.tick(1e12)
    assert done == []


def test_a_stopping_node_starts_nothing():
    keeper, done = running()
    keeper.close(NODE_STOPPED)
    keeper.start(start("b"), 1)
    assert done == [("kill", "a", NODE_STOPPED), ("refuse", "b", NODE_STOPPED)]


def test_restarts_are_counted_within_a_period_and_wait_at_most_a_second():
    policy = RestartPolicy()
    delays_s = [policy.delay_after_crash(at_s) for at_s in range(11)]
    assert delays_s[-1] is None and delays_s[:-1] == sorted(delays_s[:-1]) and delays_s[-2] == 1
    assert policy.delay_after_crash(300) == 1
