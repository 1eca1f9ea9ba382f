"""An OpenAI-compatible chat endpoint on loopback."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, logprob=None):
    """With `logprob`, each word is a token of that log-probability."""
    choice = {"message": {"role": "assistant", "content": text}, "logprobs": None}
    if logprob is not None:
        choice["logprobs"] = {
            "content": [{"token": t, "logprob": logprob} for t in re.findall(r"\S+\s*", text)]
        }
    return 200, json.dumps({"choices": [choice]}).encode()


@contextmanager
def chat_server(answer, refuse=lambda request: None):
    """`answer` gives a status and a body for each prompt, unless `refuse` does for the request."""
    busy = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers, body))
            busy.add(self)
            server.most_at_once = max(server.most_at_once, len(busy))
            status, content = refuse(body) or answer(body["messages"][-1]["content"])
            busy.remove(self)
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.most_at_once = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
