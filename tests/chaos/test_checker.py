"""The checker can fail: each broken promise, put into a sound history, is found."""

import pytest

from tests.chaos.checker import find_violations, parse_marks

SOUND = [
    "start 0 r first 1 n1 -",
    "beat 0 r first 1 n1 -",
    "start 0 r first 2 n2 -",
    "end 0 r first 2 n2 -",
    "start 0 r second 1 n3 2",
    "end 0 r second 1 n3 2",
]
RUN = {
    "state": "succeeded",
    "tasks": {
        "first": {"after": [], "attempts": [["n1", "lost"], ["n2", "succeeded"]]},
        "second": {"after": ["first"], "attempts": [["n3", "succeeded"]]},
    },
}


def kinds(lines=SOUND, told=RUN, final=None):
    final = {"r": RUN} if final is None else final
    found = find_violations(parse_marks("\n".join(lines)), {0: "r"}, {"r": told}, final)
    return {violation.partition(":")[0] for violation in found}


def test_a_sound_history_passes():
    assert kinds() == set()


@pytest.mark.parametrize(
    ("history", "kind"),
    [
        ({"final": {}}, "lost run"),
        ({"final": {"r": RUN | {"state": "running"}}}, "stuck run"),
        ({"final": {"r": RUN, "again": RUN}}, "duplicate run"),
        ({"lines": [*SOUND, "start 0 again first 1 n1 -"]}, "duplicate run"),
        ({"lines": [SOUND[0], *SOUND]}, "started twice"),
        ({"lines": [SOUND[i] for i in (0, 2, 1, 3, 4, 5)]}, "two at once"),
        ({"lines": [SOUND[i] for i in (0, 1, 2, 4, 3, 5)]}, "out of order"),
        ({"lines": SOUND[:-1]}, "false status"),
        ({"lines": [*SOUND, "start 0 r second 2 n1 2"]}, "false status"),
        ({"told": RUN | {"state": "failed"}}, "false status"),
        ({"lines": [line.replace("n3 2", "n3 1") for line in SOUND]}, "stale result"),
    ],
)
def test_a_broken_promise_is_found(history, kind):
    assert kinds(**history) == {kind}
