"""Empty hosts on which the commands in docs/ and deploy/ run as they are written.

Only absolute paths and the task account are swapped for ones that the test owns.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.cluster import RAFTLINE
from tests.support.hosts import HostCluster

ROOT = Path(__file__).parents[2]
# Only root can run a task as another account.
TASK_USER = "nobody" if os.geteuid() == 0 else ""


class Site(HostCluster):
    def __init__(self):
        # The task account has to reach it, and pytest's own folders are private.
        super().__init__(tempfile.mkdtemp(prefix="raftline-site-"), nodes=0)
        self.tmp.chmod(0o711)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        self.secrets = self.tmp / "secrets"
        self.secrets.mkdir(mode=0o700)
        self.launched = {}

    def __exit__(self, *failure):
        super().__exit__(*failure)
        for process in self.launched.values():
            process.kill()
            process.wait()
        shutil.rmtree(self.tmp)

    def log(self, name):
        path = self.tmp / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def localize(self, name, text):
        swaps = {
            "/opt/raftline/bin/raftline": RAFTLINE,
            "/var/lib/raftline": self.tmp / name,
            "/var/cache/raftline": self.env.get("XDG_CACHE_HOME", Path.home() / ".cache"),
            "/mnt/shared/raftline": self.storage,
            "/srv/raftline": self.storage,
            "/run/secrets": self.secrets,
            "/etc/raftline": self.secrets,
            "raftline-task": TASK_USER,
        }
        return re.sub("|".join(swaps), lambda found: str(swaps[found[0]]), text)

    def launch(self, name, command, env, capabilities, domain=""):
        """Starts a node as an init system or a container engine would. Hosts find each other by name."""
        hosts = self.tmp / f"{name}.hosts"
        named = [f"{self.net.host(other).ip} {other}{domain}\n" for other in self.names]
        hosts.write_text("".join(["127.0.0.1 localhost\n", *named]))
        kept = "".join(f",+{capability.lower().removeprefix('cap_')}" for capability in capabilities)
        with open(self.tmp / f"{name}.log", "ab") as log:
            self.launched[name] = subprocess.Popen(
                [
                    *self.net.host(name).prefix,
                    *("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/hosts; exec "$@"', hosts),
                    *("setpriv", "--no-new-privs", f"--bounding-set=-all{kept}"),
                    *(self.localize(name, word) for word in command),
                ],
                env=self.env | {key: self.localize(name, value) for key, value in env.items()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def launch_unit(self, name):
        unit = (ROOT / "deploy/systemd/raftline.service").read_text()
        (command,), (capabilities,) = (
            re.findall(f"^{key}=(.*)", unit, re.M) for key in ("ExecStart", "CapabilityBoundingSet")
        )
        env = dict(re.findall(r"^Environment=(\w+)=(.*)", unit, re.M))
        self.launch(name, command.split(), env, capabilities.split())

    def execute(self, name, *args):
        """Runs `raftline` beside a launched node, as `docker exec` would."""
        inside = [*self.net.host(name).prefix, "nsenter", f"--target={self.launched[name].pid}", "--mount"]
        return self.run([*inside, RAFTLINE, *args], env={"RAFTLINE_HOME": str(self.tmp / name)})

    def log_in(self, name):
        token = self.execute(name, "token", "create", "me", "--role", "admin").stdout
        self.cli("login", self.addresses[name], input=token)

    def terminate(self, name):
        """Returns the node's exit code."""
        self.launched[name].terminate()
        return self.launched[name].wait(60)

    def check_that_tasks_are_confined(self):
        keys = " ".join(str(self.folder(name) / "keys/cluster.key") for name in self.names)
        command = f'echo data > "$RAFTLINE_OUTPUT/file"; id -un; cat {keys} || true'
        run = self.client().run({"name": "peek", "tasks": {"peek": {"command": command}}})
        assert run.wait().state == "succeeded"
        log = run.logs("peek")
        if TASK_USER:
            assert log.startswith(f"{TASK_USER}\n") and "ca_key" not in log
        else:
            assert "ca_key" in log
