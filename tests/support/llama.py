"""The two endpoints of a llama.cpp server that Dera uses, on loopback, with scripted answers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(self.server.props)

    def do_POST(self):
        self.server.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        said = self.server.answers.pop(0)
        message = {"content": said if isinstance(said, str) else json.dumps(said)}
        self.answer(
            {
                "model": "/m/tiny.gguf",
                "choices": [{"message": message}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 1},
            }
        )

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Llama(ThreadingHTTPServer):
    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answers, self.asked, self.props = list(answers), [], {"default_generation_settings": {}}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
