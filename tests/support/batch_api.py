"""OpenAI's files and batches, in their documented shapes, on the loopback server."""

import json
import math

from aiohttp import web
from server import Seen, error, openai_shape


class BatchApi:
    """`fate(seen)` gives None for a reply, "expired", "lost", or a status with a message."""

    def __init__(self, server):
        self.server, self.files, self.batches, self.lines = server, {}, {}, []
        self.fate = lambda seen: None
        self.status = lambda: "completed"
        self.polls = 0
        self.queue_tokens, self.queued = math.inf, {}
        self.refusal = {"code": "invalid_json_line", "message": "Line 1 is bad."}
        server.routes |= {
            "/v1/files": self._upload,
            "/v1/batches": self._create,
            r"/v1/batches/\w+": self._retrieve,
            r"/v1/files/\w+/content": self._content,
        }

    def _keep(self, content):
        self.files[name := f"file_{len(self.files)}"] = content
        return name

    async def _upload(self, request):
        name = self._keep((await request.post())["file"].file.read().decode())
        about = {
            "bytes": 1,
            "created_at": 1,
            "filename": "x.jsonl",
            "purpose": "batch",
            "status": "processed",
        }
        return web.json_response({"id": name, "object": "file", **about})

    async def _create(self, request):
        body, done, failed = await request.json(), [], []
        lines = [json.loads(line) for line in self.files[body["input_file_id"]].splitlines()]
        assert len({line["custom_id"] for line in lines}) == len(lines)
        name = f"batch_{len(self.batches)}"
        batch = {"id": name, "object": "batch", "created_at": 1, **body}
        tokens = sum(len(message["content"]) for line in lines for message in line["body"]["messages"]) // 4
        if tokens + sum(self.queued.values()) > self.queue_tokens:
            self.batches[name] = batch, None
            return web.json_response(batch | {"status": "validating"})
        self.queued[name] = tokens
        for line in reversed(lines):
            texts = [message["content"] for message in line["body"]["messages"]]
            self.lines.append(seen := Seen(line["body"], {}, "\n".join(texts), texts[-1]))
            result = {"id": "r", "custom_id": line["custom_id"], "response": None, "error": None}
            match self.fate(seen):
                case None:
                    completion = openai_shape(self.server, *self.server.complete(seen))
                    done.append(result | {"response": {"status_code": 200, "body": completion}})
                case "expired":
                    failed.append(result | {"error": {"code": "batch_expired", "message": "Too late."}})
                case (status, message):
                    failed.append(
                        result
                        | {"response": {"status_code": status, "body": {"error": {"message": message}}}}
                    )
        files = {
            key: self._keep("\n".join(map(json.dumps, own)))
            for key, own in (("output_file_id", done), ("error_file_id", failed))
            if own
        }
        self.batches[name] = batch, files
        return web.json_response(batch | {"status": "validating"})

    async def _retrieve(self, request):
        self.polls += 1
        batch, files = self.batches[request.path.rpartition("/")[2]]
        status = self.status()
        if isinstance(status, int):
            return error(status)
        if files is None:
            message = f"Enqueued token limit reached. Limit: {self.queue_tokens:,} enqueued tokens."
            status, files = "failed", _errors({"code": "token_limit_exceeded", "message": message})
        elif status == "failed":
            files = _errors(self.refusal)
        if status != "in_progress":
            self.queued.pop(batch["id"], None)
        return web.json_response(batch | {"status": status} | ({} if status == "in_progress" else files))

    async def _content(self, request):
        return web.Response(text=self.files[request.path.split("/")[3]])


def _errors(error):
    return {"errors": {"object": "list", "data": [error]}}
