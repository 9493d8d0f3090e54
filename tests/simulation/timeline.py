"""Simulated time, the one source of chance, and the story of what happened."""

import heapq
import itertools
from random import Random


class Timeline:
    def __init__(self, seed, trace=None):
        self.random = Random(seed)
        self.now = 0.0
        self.story = []
        self.trace = trace
        self._events = []
        self._order = itertools.count()

    def note(self, who, what):
        self.story.append((self.now, who, what))
        if self.trace:
            self.trace(f"{self.now:9.4f} {who} {what}")

    def after(self, delay_s, action, *args):
        heapq.heappush(self._events, (self.now + delay_s, next(self._order), action, args))

    def run(self, duration_s):
        events, end = self._events, self.now + duration_s
        while events and events[0][0] <= end:
            self.now, _, action, args = heapq.heappop(events)
            action(*args)
        self.now = end

    def run_until(self, condition, within_s, what="the condition"):
        end = self.now + within_s
        while not (result := condition()):
            assert self.now < end, f"stuck: waited {within_s} s for {what}"
            self.run(0.05)
        return result
