"""docs/operations.md, followed word for word."""

import re
import shlex

from tests.support.load import under_load
from tests.support.site import ROOT, Site
from tests.support.waiting import eventually


def section(title):
    text = (ROOT / "docs/operations.md").read_text()
    return text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def follow(site, text):
    steps = re.findall(r"^(n\d|you)[#$] (.*)", text, re.M)
    assert steps
    printed = ""
    for host, line in steps:
        program, *words = shlex.split(site.localize(host, line))
        if line == "systemctl enable --now raftline":
            site.launch_unit(host)
        elif line == "systemctl disable --now raftline":
            site.terminate(host)
        else:
            assert program == "raftline"
            # A command that asks for a token is given the one that was printed last.
            done = site.cli(*words, input=printed) if host == "you" else site.on(host, *words, input=printed)
            printed = done.stdout


def roles(site):
    return {node.name: node.role if node.state == "alive" else node.state for node in site.status().nodes}


def test_the_guide_gives_a_cluster_whose_gateways_can_all_be_replaced_under_load():
    with Site() as site:
        for number in range(1, 9):
            site.add_host(f"n{number}")
        follow(site, section("Set up three gateways and two workers"))
        workers = {"n4": "worker", "n5": "worker"}
        eventually(lambda: roles(site) == {"n1": "gateway", "n2": "gateway", "n3": "gateway", **workers})
        site.cli("doctor")
        site.check_that_tasks_are_confined()

        with under_load(site) as load:
            for old, new in ((1, 6), (2, 7), (3, 8)):
                text = section("Replace a gateway").replace("n1", f"n{old}").replace("n6", f"n{new}")
                follow(site, text.replace("192.0.2.6", f"192.0.2.{new}"))
                load.let_some_run()

        assert roles(site) == {"n6": "gateway", "n7": "gateway", "n8": "gateway", **workers}
        runs = site.client().runs(workflow="load", limit=None)
        assert sorted(run.id for run in runs) == sorted(load.run_ids)
        # The profile names only n1, which has gone.
        assert "n8" in site.cli("cluster", "status").stdout
