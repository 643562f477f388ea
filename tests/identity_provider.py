"""An OpenID Connect provider on loopback, which signs in the user that the test sets."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID = "verbalize"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, provider = urlsplit(self.path), self.server
        if address.path == "/authorize":
            query = dict(parse_qsl(address.query))
            self.send_response(302)
            callback_query = urlencode({"code": query["nonce"], "state": query["state"]})
            self.send_header("Location", f"{query['redirect_uri']}?{callback_query}")
            self.end_headers()
        elif address.path == "/keys":
            self._send_json({"keys": [provider.key.as_dict(private=False)]})
        else:
            paths = {
                "issuer": "",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
            }
            self._send_json({name: provider.url + path for name, path in paths.items()})

    def do_POST(self):
        form, provider = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())), self.server
        now = int(time.time())
        claims = {
            "iss": provider.url,
            "aud": CLIENT_ID,
            "sub": "1",
            "iat": now,
            "exp": now + 600,
            "nonce": form["code"],
        }
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims | provider.user, provider.key)
        self._send_json({"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def _send_json(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


@contextmanager
def run_identity_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as provider:
        provider.url = f"http://127.0.0.1:{provider.server_port}"
        provider.key = RSAKey.generate_key(2048, {"kid": "only"})
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
