"""A real `cvelens serve` on a free loopback port."""

import os
import re
import socket
import subprocess
import sys

import httpx

SHELL = (
    "The diagnostics page passes the host parameter to a shell, which allows a remote attacker "
    "to execute arbitrary OS commands via shell metacharacters."
)
SQL = "SQL injection in the login form allows remote attackers to execute arbitrary SQL commands."
VAGUE = "The quarterly picnic has moved to Thursday."


class Server:
    def __init__(self, home, *options, token="", limits=None):
        """`limits` replace constants of `cvelens.web.workers`, so that a test can reach them quickly."""
        self.home, self._options = home, options
        changes = f"from cvelens.web import workers; vars(workers).update({limits})"
        self._program = ["-c", f"{changes}; import cvelens.__main__"] if limits else ["-m", "cvelens"]
        self.scratch = home / "tmp"
        self.scratch.mkdir(exist_ok=True)
        # It stands in for every publisher, and must never be called.
        self.outside = socket.create_server(("127.0.0.1", 0))
        self.outside_url = f"http://127.0.0.1:{self.outside.getsockname()[1]}"
        self._environment = os.environ | {
            "CVELENS_MIRROR": self.outside_url,
            "CVELENS_HOME": str(home),
            "CVELENS_TOKEN": token,
            "TMPDIR": str(self.scratch),
        }

    def __enter__(self):
        command = [sys.executable, *self._program, "serve", "--port", "0", *self._options]
        self._process = subprocess.Popen(
            command, env=self._environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.pid = self._process.pid
        greeting = self._process.stdout.readline()
        assert "the workbench is at" in greeting, greeting + self._process.stdout.read()
        self.url = re.search(r"http://\S+", greeting)[0]
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        return self

    def next_log_line(self):
        """Waits for the server to log a line."""
        return self._process.stdout.readline()

    def __exit__(self, *_):
        """Killed, with no chance to tidy up. Nothing that the tests do may have been logged."""
        self.http.close()
        self.outside.close()
        self._process.kill()
        log, _ = self._process.communicate()
        assert set(log.splitlines()) <= {"WARNING:  Invalid HTTP request received."}, log
