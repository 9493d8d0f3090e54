"""The faults. Each hurts the cluster at once; `Faults.mend` undoes all that does not pass by itself."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.waiting import eventually

KINDS = (
    "kill_service",
    "kill_manager",
    "kill_watchdog",
    "kill_node",
    "kill_everything",
    "stop_node",
    "pause_service",
    "pause_manager",
    "isolate",
    "cut_inbound",
    "cut_outbound",
    "cut_one_link",
    "cut_all_links",
)


class Faults:
    def __init__(self, cluster):
        self._cluster = cluster
        self._paused = []
        self._ending = []
        self._is_cut = False

    def cause(self, kind, name):
        """False if the node is down, or goes down by itself just now."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self._cluster.is_running(name):
                getattr(self, kind)(name)
                return True
        return False

    def kill_service(self, name):
        self._cluster.kill_service(name)

    def kill_manager(self, name):
        self._manager(name).kill()
        self._ending.append(name)

    def kill_watchdog(self, name):
        self._cluster.processes(name)[0].kill()
        self._ending.append(name)

    def kill_node(self, name):
        self._cluster.kill_node(name)

    def kill_everything(self, _):
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._cluster.kill_node, self._cluster.names))

    def stop_node(self, name):
        self._cluster.processes(name)[0].terminate()
        self._ending.append(name)

    def pause_service(self, name):
        self._pause(self._cluster.service(name))

    def pause_manager(self, name):
        self._pause(self._manager(name))

    def isolate(self, name):
        self._net().isolate(name)

    def cut_inbound(self, name):
        self._net().drop(name, self._others(name))

    def cut_outbound(self, name):
        for other in self._others(name):
            self._net().drop(other, [name])

    def cut_one_link(self, name):
        self._net().partition([name], self._others(name)[:1])

    def cut_all_links(self, _):
        for name in self._cluster.names:
            self.cut_inbound(name)

    def mend(self):
        if self._is_cut:
            self._cluster.net.heal()
        for process in self._paused:
            with contextlib.suppress(psutil.NoSuchProcess):  # A watchdog may have replaced it.
                process.resume()
        ending, self._paused, self._ending, self._is_cut = self._ending, [], [], False
        eventually(lambda: not any(map(self._cluster.is_running, ending)))
        self._cluster.start()

    def _manager(self, name):
        return self._cluster.service(name).parent()

    def _pause(self, process):
        process.suspend()
        self._paused.append(process)

    def _net(self):
        self._is_cut = True
        return self._cluster.net

    def _others(self, name):
        return [other for other in self._cluster.names if other != name]
