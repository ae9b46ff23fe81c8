"""A catalogue of Firefox's models on loopback, laid out as Mozilla's is."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CATALOG_VARIABLE = "LIVEBEAM_FIREFOX_CATALOG"
_KINDS = {"model": "model", "vocab": "vocab", "srcvocab": "srcVocab", "trgvocab": "trgVocab"}


class Mirror(ThreadingHTTPServer):
    """It starts empty. A test may alter `catalog` and `files`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        base = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{base}/db/models.json"
        self.catalog = {"baseUrl": base, "models": {}}
        self.files = {}  # gzipped, by path
        self.asked = []  # paths
        self.cuts = False  # each file's download breaks half way
        self.open = threading.Event()  # downloads wait for it
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def publish(self, pair, folder, status="Release"):
        """Returns the new entry."""
        entries, files = self.catalog["models"].setdefault(pair, []), {}
        for file in folder.iterdir():
            if kind := _KINDS.get(file.name.partition(".")[0]):
                data, path = file.read_bytes(), f"models/{pair}/{len(entries)}/{file.name}.gz"
                self.files[path], files[kind] = gzip.compress(data, 0), {"path": path}
                if kind == "model":
                    files[kind]["uncompressedSize"] = len(data)
                    files[kind]["uncompressedHash"] = hashlib.sha256(data).hexdigest()
        source, target = pair.split("-")
        languages = {"sourceLanguage": source, "targetLanguage": target}
        entries.append(
            languages | {"architecture": "tiny", "releaseStatus": status, "files": files}
        )
        return entries[-1]

    def handle_error(self, request, client_address):
        """A client may hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror, path = self.server, self.path[1:]
        mirror.asked.append(path)
        if path == "db/models.json":
            body = sent = json.dumps(mirror.catalog).encode()
        elif path in mirror.files:
            mirror.open.wait()
            body = mirror.files[path]
            sent = body[: len(body) // 2] if mirror.cuts else body
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(sent)

    def log_message(self, *_):
        pass
