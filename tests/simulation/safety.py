"""The safety properties of the Raft paper's figure 3, checked after every step of every node."""


class Safety:
    def __init__(self, world):
        self._world = world
        self.leaders = {}
        self.applied = {}
        self.commit_index = 0
        # For each term, the last entry that its leader committed: index, and the entry's own term.
        self._committed = {}
        self._votes = {}

    def on_apply(self, host, index, time_ms, payload):
        first = self.applied.setdefault(index, (time_ms, payload))
        assert first == (time_ms, payload), f"state machine safety: {host.name} applied another entry {index}"

    def after_step(self, host, outbox):
        core = host.core
        log = core.log
        if outbox:
            head = host.disk.synced[0]
            assert (head.term, head.vote, head.last_index) == (log.term, log.vote, log.last_index), (
                f"durability: {host.name} sent a message before syncing"
            )
            if log.vote:
                first = self._votes.setdefault((host.name, log.term), log.vote)
                assert first == log.vote, f"election safety: {host.name} voted twice in term {log.term}"
        if core.leadership:
            if self.leaders.get(log.term) != host.name:
                self._on_election(host, log)
            if core.commit_index > self.commit_index:
                self._on_commit(log, core.commit_index)

    def _on_election(self, host, log):
        self._world.note(host.name, f"leads term {log.term}")
        assert log.term not in self.leaders, f"election safety: two leaders in term {log.term}"
        self.leaders[log.term] = host.name
        for term, (index, entry_term) in self._committed.items():
            if term < log.term and index >= log.base.last_index:
                assert log.term_at(index) == entry_term, (
                    f"leader completeness: {host.name} lacks entry {index}"
                )

    def _on_commit(self, log, index):
        self.commit_index, term = index, log.term_at(index)
        self._committed[log.term] = (index, term)
        copies = sum(self._world.hosts[voter].disk.holds(index, term) for voter in log.voters)
        assert copies >= log.quorum, f"durability: entry {index} was committed with {copies} synced copies"

    def check_logs_match(self):
        """Two logs that hold the same index and term are the same up to there."""
        first = {}
        for host in self._world.hosts.values():
            head, entries = host.disk.synced
            previous_term = head.base.term
            for command, index, term in entries:
                seen = first.setdefault((index, term), (command, previous_term))
                assert seen == (command, previous_term), f"log matching: {host.name} differs at entry {index}"
                previous_term = term
