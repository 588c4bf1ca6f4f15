"""An identity provider on loopback: discovery, keys, and the grants that our clients use."""

import base64
import functools
import hashlib
import json
import secrets
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

CLIENT_SECRET = "s3cret &+:%/"
CURVES = {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


@functools.cache
def rsa_key(bits):
    return rsa.generate_private_key(65537, bits)


class Key:
    """`members` go into its JWK. RSA keys take long to make, so those of one size are the same."""

    def __init__(self, algorithm="ES256", bits=2048, **members):
        self.algorithm = algorithm
        if algorithm in CURVES:
            self.private = ec.generate_private_key(CURVES[algorithm]())
        elif algorithm == "EdDSA":
            self.private = ed25519.Ed25519PrivateKey.generate()
        else:
            self.private = rsa_key(bits)
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.private.public_key(), True)
        self.jwk = {**public, "kid": secrets.token_hex(4), **members}


class Issuer:
    """Its URL has a path, as a Keycloak realm's does. Every client is in the group `agents`, and
    the one person is ada, of `people`."""

    def __init__(self, tls=None):
        self.keys = [Key()]
        self.lifetime = 3600
        self.description = {}  # replaces members of the discovery document
        self.description_path = "/.well-known/openid-configuration"
        self.unknown_path_status = 404
        self.token_type = "Bearer"
        self.agreed_scope = ""  # all that a refresh may ask for
        self.is_down = False
        self.answers = threading.Event()  # while it is clear, requests hang
        self.answers.set()
        self.device_answers = []  # the errors before a person has agreed
        self.device_polls = []  # their times
        self.requests = Counter()  # by the last step of the path, or the grant
        self.issued = []
        self.refresh_token = None
        self.codes = {}
        self.lock = threading.Lock()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.issuer = self
        if tls:
            self.http.socket = tls.wrap_socket(self.http.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.http.server_port}/realms/acme"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.answers.set()
        self.http.shutdown()
        self.http.server_close()

    def token(self, key=None, header=None, **claims):
        """A claim or a member of the header that is None is left out."""
        key = key or self.keys[0]
        usual = {"iss": self.url, "sub": "ada", "aud": "graph", "exp": time.time() + self.lifetime}
        claims = {**usual, "jti": secrets.token_hex(8), "groups": ["people"], **claims}
        header = {"kid": key.jwk["kid"], **(header or {})}
        claims, header = ({k: v for k, v in d.items() if v is not None} for d in (claims, header))
        self.issued.append(
            jwt.api_jws.encode(json.dumps(claims).encode(), key.private, key.algorithm, header)
        )
        return self.issued[-1]

    def answer(self, name, form, authorization):
        """The status, and the JSON or the place to go."""
        self.requests[form.get("grant_type", name)] += 1
        if self.is_down:
            return 503, {}
        match name:
            case self.description_path:
                return 200, {
                    "issuer": self.url,
                    "jwks_uri": f"{self.url}/keys",
                    "token_endpoint": f"{self.url}/token",
                    "device_authorization_endpoint": f"{self.url}/device",
                    "authorization_endpoint": f"{self.url}/authorize",
                    "registration_endpoint": f"{self.url}/register",
                    "response_types_supported": ["code"],
                    "code_challenge_methods_supported": ["S256"],
                    **self.description,
                }
            case "/keys":
                return 200, {"keys": [key.jwk for key in self.keys]}
            case "/register":
                return 201, {**form, "client_id": "mcp-host"}
            case "/authorize":
                code = secrets.token_hex(8)
                self.codes[code] = form["code_challenge"]
                return 302, f"{form['redirect_uri']}?" + urlencode(
                    {"code": code, "state": form["state"]}
                )
            case "/device":
                return 200, {
                    "device_code": f"device-of-{form['client_id']}",
                    "user_code": "WDJB-MJHT",
                    "verification_uri": f"{self.url}/activate",
                    "expires_in": 600,
                    "interval": 0,
                }
            case "/token":
                return self.grant(form, authorization)
        return self.unknown_path_status, {}

    def grant(self, form, authorization):
        claims = {"aud": form.get("resource", "graph")}
        reply = {"token_type": self.token_type, "expires_in": self.lifetime}
        if form["grant_type"] == "client_credentials":
            pair = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            client, secret = map(unquote_plus, pair.split(":"))
            if secret != CLIENT_SECRET:
                return 401, {"error": "invalid_client", "error_description": "Wrong secret"}
            claims |= {"sub": client, "groups": ["agents"]}
        elif error := self.refusal_of_person(form):
            return 400, {"error": error}
        else:
            reply["refresh_token"] = self.refresh_token = secrets.token_hex(8)
        return 200, {**reply, "access_token": self.token(**claims)}

    def refusal_of_person(self, form):
        if form["grant_type"] == DEVICE_GRANT:
            self.device_polls.append(time.monotonic())
            if form["device_code"] != f"device-of-{form['client_id']}":
                return "invalid_grant"
            return self.device_answers.pop(0) if self.device_answers else None
        if form["grant_type"] == "authorization_code":
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            return None if self.codes.pop(form["code"]) == proof else "invalid_grant"
        if not set(form.get("scope", "").split()) <= set(self.agreed_scope.split()):
            return "invalid_scope"
        if form["refresh_token"] == self.refresh_token:
            return None
        # One that is used twice may have been stolen, which ends the whole sign-in.
        self.refresh_token = None
        return "invalid_grant"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, target = self.server.issuer, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        form = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or target.query))
        issuer.answers.wait()
        with issuer.lock:
            status, answer = issuer.answer(
                target.path.removeprefix("/realms/acme"), form, self.headers["Authorization"]
            )
        text = json.dumps(answer).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("Location", answer)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
