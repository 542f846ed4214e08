"""A local server that follows Telegram's published Bot API, for the three methods that Dera calls."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.world import until

TOKEN, CHAT = "123456:not-a-real-token", 4242


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        bot, _, method = self.path.removeprefix("/").partition("/")
        if method == "hook":  # for Apprise's json://
            self.server.hooks.append(given)
            status, answer = 200, {}
        elif bot != f"bot{TOKEN}":
            status, answer = 401, "Unauthorized"
        else:
            status, answer = getattr(self.server, method)(**given)
        body = {"ok": True, "result": answer} if status == 200 else {"ok": False, "error_code": status}
        body |= {} if status == 200 else {"description": answer}
        body |= {"parameters": {"retry_after": 1}} if status == 429 else {}
        self.send_response(status)
        self.send_header("Content-Length", str(len(text := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Telegram(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.changed, self.last = f"http://127.0.0.1:{self.server_port}", threading.Condition(), 100
        self.updates, self.sent, self.acknowledged, self.hooks = [], [], [], []
        self.floods_at = ""  # The first message with these words is refused.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Dera has hung up on a long poll."""

    def getUpdates(self, offset=0, timeout=0, allowed_updates=()):
        with self.changed:
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
            self.changed.wait_for(lambda: self.updates, timeout)
            return 200, [update for update in self.updates if update.keys() & set(allowed_updates)][:100]

    def sendMessage(self, chat_id, text, reply_markup=None, link_preview_options=None):
        buttons = [button for row in (reply_markup or {}).get("inline_keyboard", []) for button in row]
        if self.floods_at and self.floods_at in text:
            self.floods_at = ""
            return 429, "Too Many Requests: retry after 1"
        if not 0 < len(text.encode("utf-16-le")) <= 2 * 4096:
            return 400, "Bad Request: message is too long"
        if any(not 0 < len(button["callback_data"].encode()) <= 64 for button in buttons):
            return 400, "Bad Request: BUTTON_DATA_INVALID"
        self.sent.append({"chat": chat_id, "text": text, "buttons": {b["text"]: b["callback_data"] for b in buttons}})
        return 200, {"message_id": len(self.sent), "date": 1, "chat": {"id": chat_id, "type": "private"}}

    def answerCallbackQuery(self, callback_query_id):
        self.acknowledged.append(callback_query_id)
        return 200, True

    def write(self, text, sender=CHAT, chat=None, button=False):
        message = {"message_id": 1, "date": 1, "chat": chat or {"id": sender, "type": "private"}}
        person = {"from": {"id": sender, "is_bot": False, "first_name": "User"}}
        with self.changed:
            self.last += 1
            press = {"callback_query": {"id": str(self.last), "message": message, "data": text, **person}}
            self.updates.append(
                {"update_id": self.last} | (press if button else {"message": message | person | {"text": text}})
            )
            self.changed.notify_all()

    def heard(self, words):
        return until(lambda: next((message for message in self.sent if words in message["text"]), None))
