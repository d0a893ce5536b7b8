"""Asks basedpyright's language server what an editor would show."""

import json
import subprocess
import sys
from itertools import count


def hovers(path, places):
    """The text at each (line, column), both counted from 0."""
    command = [sys.executable, "-c", "from basedpyright.langserver import main; main()", "--stdio"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        numbers = count()

        def send(**message):
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            server.stdin.flush()

        def ask(method, params):
            send(id=(number := next(numbers)), method=method, params=params)
            while True:
                length = int(server.stdout.readline().split()[1])
                while server.stdout.readline().strip():
                    pass
                message = json.loads(server.stdout.read(length))
                if "method" not in message and message["id"] == number:
                    return message.get("result")

        document = {"uri": path.as_uri()}
        ask("initialize", {"rootUri": path.parent.as_uri(), "capabilities": {}})
        send(method="initialized", params={})
        settings = {"python": {"pythonPath": sys.executable}}
        send(method="workspace/didChangeConfiguration", params={"settings": settings})
        opened = document | {"languageId": "python", "version": 1, "text": path.read_text()}
        send(method="textDocument/didOpen", params={"textDocument": opened})
        found = []
        for line, column in places:
            position = {"line": line, "character": column}
            hover = ask("textDocument/hover", {"textDocument": document, "position": position})
            found.append(hover["contents"]["value"] if hover else "")
        ask("shutdown", None)
        send(method="exit")
    return found
