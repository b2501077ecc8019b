"""A scripted model on loopback, which speaks Anthropic's Messages API and OpenAI's Responses API.

Whatever it is asked, it has the program run one shell command, and then ends the turn. It is also
the program's proxy, and refuses to be one, so that nothing reaches any other host.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-for-the-scripted-model"
USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


class ModelServer(ThreadingHTTPServer):
    def __init__(self, command):
        super().__init__(("127.0.0.1", 0), Handler)
        self.command = command
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.other_hosts = []
        self.refresh_tokens = []
        self.limit = None
        """While this is an error and its headers, every request gets them with status 429."""

    def proxy_settings(self):
        names = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        return names | {name.lower(): value for name, value in names.items()}

    def heard(self):
        return json.dumps(self.requests)


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.other_hosts.append(self.path)
        self.send_error(403)

    def do_GET(self):
        self.send_error(404)

    do_HEAD = do_GET

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/oauth/token":
            self.server.refresh_tokens.append(request["refresh_token"])
            return self.answer(400, "application/json", json.dumps({"error": "invalid_grant"}))
        if KEY not in (self.headers["x-api-key"], (self.headers["Authorization"] or "")[7:]):
            error = {"type": "authentication_error", "message": "This key is not valid."}
            return self.answer(401, "application/json", json.dumps({"error": error}))
        if limit := self.server.limit:
            error, headers = limit
            return self.answer(429, "application/json", json.dumps({"error": error}), headers)
        self.server.requests.append(request)
        number = len(self.server.requests)
        script = messages if "messages" in request else responses
        events = script(request, self.server.command, number)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self.answer(200, "text/event-stream", stream)

    def answer(self, status, kind, text, headers=()):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        for name, value in dict(headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        """The tests read `requests` instead."""


def messages(request, command, number):
    shell = [tool["name"] for tool in request.get("tools", ()) if tool["name"].lower() == "bash"]
    last = [message for message in request["messages"] if message["role"] == "user"][-1]
    if shell and "tool_result" not in json.dumps(last):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": shell[0], "input": {}}
        arguments = json.dumps({"command": command, "description": "Edit and grade"})
        delta, stop = {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, stop = {"type": "text_delta", "text": "That is all for now."}, "end_turn"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    return [
        {
            "type": "message_start",
            "message": {**message, "model": request["model"], "usage": USAGE},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": USAGE},
        {"type": "message_stop"},
    ]


def responses(request, command, number):
    if request["input"][-1].get("type") == "function_call_output":
        content = [{"type": "output_text", "text": "That is all for now."}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    else:
        arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000})
        item = {"type": "function_call", "name": "exec_command", "arguments": arguments}
        item["call_id"] = f"call_{number}"
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": USAGE}},
    ]
