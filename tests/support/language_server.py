"""Asks basedpyright's language server what an editor would show."""

import json
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

_COMMAND = [sys.executable, "-c", "from basedpyright.langserver import main; main()", "--stdio"]


@contextmanager
def editor(folder):
    with subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        client = _Client(server, folder)
        try:
            yield client
        finally:
            client.ask("shutdown", None)
            client.send(method="exit")


class _Client:
    def __init__(self, server, folder):
        self._server, self._folder, self._numbers = server, folder, count()
        asks_for_errors = {"textDocument": {"diagnostic": {"dynamicRegistration": True}}}
        self.ask("initialize", {"rootUri": folder.as_uri(), "capabilities": asks_for_errors})
        self.send(method="initialized", params={})
        settings = {"python": {"pythonPath": sys.executable}}
        self.send(method="workspace/didChangeConfiguration", params={"settings": settings})

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._server.stdin.flush()

    def ask(self, method, params):
        self.send(id=(number := next(self._numbers)), method=method, params=params)
        answers = self._server.stdout
        while True:
            length = int(answers.readline().split()[1])
            while answers.readline().strip():
                pass
            message = json.loads(answers.read(length))
            if "method" not in message and message["id"] == number:
                return message.get("result")
            if "method" in message and "id" in message:
                self.send(id=message["id"], result=None)

    def _open(self, name, text):
        document = {"uri": (self._folder / name).as_uri()}
        opened = document | {"languageId": "python", "version": 1, "text": text}
        self.send(method="textDocument/didOpen", params={"textDocument": opened})
        return {"textDocument": document}

    def errors(self, text):
        """The messages by line, counted from 1."""
        found = self.ask("textDocument/diagnostic", self._open("typed.py", text))["items"]
        return {d["range"]["start"]["line"] + 1: d["message"] for d in found if d["severity"] == 1}

    def hovers(self, text, places):
        """The text at each (line, column), both counted from 0."""
        document = self._open("names.py", text)
        positions = ({"position": {"line": line, "character": column}} for line, column in places)
        found = [self.ask("textDocument/hover", document | position) for position in positions]
        return [hover["contents"]["value"] if hover else "" for hover in found]
