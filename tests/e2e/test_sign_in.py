"""Tokens from an identity provider: the server's checks, MCP's sign-in, and the command line's."""

import asyncio
import base64
import hashlib
import hmac
import json
import os
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp import Client
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client

from support import in_parallel, program, run
from support.issuer import CLIENT_SECRET, Issuer, Key
from support.ports import reserved_address
from support.programs import clock
from support.server import wait_until
from support.streams import Producer, streamed
from support.tasks import SCHEMA, call, task
from support.terminal import Terminal

POLICY = """version: 1
groups: { known: [static, "principal:p1"] }
rules:
  - { id: work, allow: { actors: { issuer_group: agents }, actions: [read, change] } }
  - { id: look, allow: { actors: { issuer_group: people }, actions: [read] } }
  - { id: known, allow: { actors: { group: known }, actions: [read] } }
"""
SIGN = 'query sign() { update Task set { owner: actor() } where slug = "a" returning { owner } }'
TAKE = 'query take() { update Task set { owner: actor() } where note = "new" returning { owner } }'


@pytest.fixture
def graph(new_graph):
    return new_graph(SCHEMA, [task("a")])


@pytest.fixture
def issuer():
    with closing(Issuer()) as running:
        yield running


@pytest.fixture
def trust(tmp_path, issuer):
    """trust(**settings) writes the file of --oidc-identity-trust, and gives its path."""

    def write(**settings):
        if "issuers" not in settings:
            usual = {"issuer": issuer.url, "audience": "graph", "groups_claim": "groups"}
            settings = usual | settings
        (tmp_path / "next").write_text(json.dumps({"version": 1, **settings}))
        return (tmp_path / "next").replace(tmp_path / "trust.yaml")

    return write


@pytest.fixture
def start(graph, serve, trust):
    """start(*flags, tokens=None, env=None, **settings) gives a server that trusts the issuer."""

    def started(*flags, tokens=None, env=None, **settings):
        flags = (*flags, "--oidc-identity-trust", trust(**settings), "--policy", graph.file(POLICY))
        return serve(graph, *flags, tokens=tokens, env=env)

    return started


@pytest.fixture
def start_with_clock(start, issuer, tmp_path):
    """Gives a server, and a function that lets all tokens so far expire for it, a minute ago."""
    offset = tmp_path / "offset"
    offset.touch()

    def expire():
        seconds, issuer.lifetime = issuer.lifetime + 60, issuer.lifetime * 2
        os.truncate(offset, seconds)

    return lambda: (start(env={**clock(), "CLOCK_OFFSET_FILE": str(offset)}), expire)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def ask(server, token, status=200):
    return server.request("GET", "access", headers=bearer(token), status=status)


def actor_of(server, token):
    return ask(server, token).json["actor_id"]


def encoded(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def test_every_kind_of_key_signs_and_claims_give_the_actor_and_its_groups(start, issuer):
    algorithms = ["RS256", "RS512", "PS256", "PS384", "ES256", "ES384", "ES512", "EdDSA"]
    issuer.keys = [Key(algorithm) for algorithm in algorithms]
    server = start(
        actor_claim="preferred_username", groups_claim="https://acme.test/access.my.app.roles"
    )
    for key in issuer.keys:
        for header in ({}, {"kid": None, "typ": "at+jwt"}, {"typ": "application/JWT"}):
            token = issuer.token(key, header, preferred_username="Zoë", aud=["account", "graph"])
            assert actor_of(server, token) == "principal:Zoë"
    assert issuer.requests["/keys"] <= 2  # at the start, and for a token that arrived meanwhile

    def sign(roles, status):
        claims = {"https://acme.test/access": {"my.app": {"roles": roles}}, "groups": ["agents"]}
        token = issuer.token(preferred_username="bo", nbf=time.time() + 30, **claims)
        return server.post("mutate", call(SIGN), headers=bearer(token), status=status)

    for roles in (["people", 7, "agents"], "agents"):
        assert sign(roles, 200)["rows"] == [{"owner": "principal:bo"}]
    for roles in (["people"], ["known"], [], None, {"agents": True}):
        sign(roles, 403)


def test_bad_tokens_are_refused_and_never_shown(start, issuer):
    usual, rsa = Key(), Key("RS256", alg="RS256")
    weak, for_encryption = Key("RS256", bits=1024), Key(use="enc")
    edwards = Key("EdDSA")
    issuer.keys = [usual, rsa, weak, for_encryption, edwards, Key("RS256", e="A=AB")]
    server = start(actor_claim="email", required_claims={"tid": "acme"})

    def token(*how, **claims):
        return issuer.token(*how, **{"email": "ada@acme.test", "tid": "acme", **claims})

    good = token()
    head, claims, signature = good.split(".")
    pem = rsa.private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    confused = f"{encoded({'alg': 'HS256', 'kid': rsa.jwk['kid']})}.{claims}"
    confused += "." + encoded(hmac.digest(pem, confused.encode(), hashlib.sha256))
    outsider = Key()
    with pytest.warns(UserWarning, match="1024"):
        weakly_signed = token(weak)
    refusals = {
        "has expired": [token(exp=time.time() - 1), token(exp=-1e300)],
        "when it expires": [token(exp=None), token(exp="never")],
        "not valid yet": [token(nbf=time.time() + 3000), token(nbf="now")],
        "not for this server": [token(aud=aud) for aud in ("other", ["a", "b"], None, "", "/mcp")],
        "is not trusted": [token(iss=issuer.url + "/"), token(iss=None)],
        "public-key algorithm": [
            f"{encoded({'alg': 'none'})}.{claims}.",
            f"{encoded({'alg': 'none'})}.{claims}.{signature}",
            f"{head}.{claims}.",
            confused,
        ],
        "not signed by a key": [
            token(Key(kid=usual.jwk["kid"])),
            token(Key("EdDSA", kid=edwards.jwk["kid"])),
            token(Key("PS256", kid=rsa.jwk["kid"])),
            token(Key("RS256", kid=usual.jwk["kid"])),
            token(outsider, {"jwk": outsider.jwk}),
            token(for_encryption),
            weakly_signed,
            f"{head}.{token(email='eve@acme.test').split('.')[1]}.{signature}",
            f"{head}.{claims}.{encoded(bytes(64))}",
            f"{head}.{claims}.AA",
            f"{good}A",  # one more byte
        ],
        "not that of an access token": [
            token(usual, {"typ": "logout+jwt"}),
            token(usual, {"crit": ["exp"]}),
        ],
        "claim 'tid'": [token(tid="other"), token(tid=None)],
        "no name for an actor": [token(email=name) for name in (None, "", 7, "a\nb", "x" * 256)],
        "not verified": [token(email_verified=False), token(email_verified="false")],
        "invalid bearer token": [
            "nonsense",
            "a.b.c",
            f"{good}.x",
            f"{good}=",
            f"{head}..{signature}",
        ],
    }
    assert actor_of(server, good) == "principal:ada@acme.test"
    cases = [(cause, bad) for cause, tokens in refusals.items() for bad in tokens]
    replies = in_parallel(len(cases), lambda number: ask(server, cases[number][1], 401))
    for (cause, bad), reply in zip(cases, replies, strict=True):
        assert cause in reply.json["error"] and bad not in reply.text
        assert reply.headers["WWW-Authenticate"] == 'Bearer error="invalid_token"'
    wait_until(lambda: len(server.events("request")) > len(cases))
    log = server.log_path.read_text()
    assert not any(part in log for each in issuer.issued for part in each.split(".")[1:])


def test_keys_rotate_and_unknown_ones_cause_few_fetches(start, issuer, trust):
    server = start()
    old = issuer.token()
    assert actor_of(server, old) == "principal:ada"

    issuer.keys.append(Key())
    new = issuer.token(issuer.keys[1])
    tokens = [new, *(issuer.token(Key()) for _ in range(30))]
    before, began = issuer.requests["/keys"], time.monotonic()
    in_parallel(len(tokens), lambda n: ask(server, tokens[n], 401 if n else 200))
    assert issuer.requests["/keys"] - before <= time.monotonic() - began + 2
    ask(server, old)

    # A token that has been remembered goes with its key.
    trust(refresh_keys="1s")
    wait_until(lambda: server.events("reloaded"))
    with closing(server.connect()) as feed:
        feed.request("GET", server.path("changes/follow"), headers=bearer(old))
        pages = feed.getresponse()
        assert "cursor" in json.loads(pages.readline())
        del issuer.keys[0]
        wait_until(lambda: ask(server, old, None).status == 401)
        server.post("mutate", call(SIGN), headers=bearer(issuer.token(groups=["agents"])))
        while "error" not in (page := json.loads(pages.readline())):
            assert not page["blocks"]
        assert "revoked" in page["error"]
    ask(server, new)


def test_a_feed_outlasts_changes_that_leave_its_key_as_it_is(start, issuer, trust):
    server = start()
    headers = bearer(issuer.token(groups=["agents"]))
    with closing(server.connect()) as feed:
        feed.request("GET", server.path("changes/follow"), headers=headers)
        pages = feed.getresponse()

        def assert_feed_shows_a_write(note):
            note_it = f'query q() {{ update Task set {{ note: "{note}" }} where slug = "a" }}'
            server.post("mutate", call(note_it), headers=headers)
            while note not in (line := pages.readline().decode()):
                assert "cursor" in json.loads(line), line

        issuer.is_down = True
        trust(refresh_keys="1s")
        wait_until(lambda: server.events("issuer_unavailable"))
        assert_feed_shows_a_write("after another interval")

        issuer.keys[0].jwk = dict(reversed(issuer.keys[0].jwk.items()), x5t="of-a-new-certificate")
        issuer.is_down = False
        wait_until(lambda: len(server.events("issuer_keys")) >= 2)
        assert_feed_shows_a_write("after other words")


def test_an_issuer_that_is_down_holds_up_only_tokens_with_unknown_keys(start, issuer):
    issuer.is_down = True
    server = start("--threads", "1", tokens={"static": "static-token"})
    known = issuer.token()
    assert ask(server, known, 503).json["disposition"]["action"] == "retry"
    assert actor_of(server, "static-token") == "static"
    assert "503" in wait_until(lambda: server.events("issuer_unavailable"))[0]["error"]
    issuer.is_down = False
    ask(server, known)

    issuer.answers.clear()
    with closing(server.connect()) as waiting:
        waiting.request("GET", server.path("access"), headers=bearer(issuer.token(Key())))
        ask(server, issuer.token())
        issuer.is_down = True
        issuer.answers.set()
        assert waiting.getresponse().status == 503
    ask(server, issuer.token())


def test_an_issuer_must_prove_itself(start, tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -out chain -keyout key"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "chain", tmp_path / "key")
    with ExitStack() as stack:
        good, unknown, misnamed, plain = (stack.enter_context(closing(Issuer(tls))) for _ in "1234")
        misnamed.description = {"issuer": good.url}
        plain.description = {"jwks_uri": plain.url.replace("https", "http") + "/keys"}
        causes = {unknown: "certificate", misnamed: "calls itself", plain: "jwks_uri is not"}
        entries = [
            {"issuer": each.url, "audience": "graph", "actor_prefix": f"{number}:"}
            | ({} if each is unknown else {"ca_file": str(tmp_path / "chain")})
            for number, each in enumerate([good, *causes])
        ]
        server = start(issuers=entries)
        assert actor_of(server, good.token()) == "0:ada"
        for each in causes:
            ask(server, each.token(), 503)
        wait_until(lambda: len(server.events("issuer_unavailable")) >= len(causes))
        errors = {line["issuer"]: line["error"] for line in server.events("issuer_unavailable")}
        assert all(cause in errors[each.url] for each, cause in causes.items()), errors


def test_no_one_poses_as_an_issuers_actor(start, issuer, trust, tmp_path):
    file = tmp_path / "tokens.json"
    file.write_text(json.dumps({"static": "one"}))
    with closing(Issuer()) as partner:
        usual = {"audience": "graph", "groups_claim": "groups"}
        ours = {"issuer": issuer.url, "actor_prefix": "acme:", **usual}
        theirs = {"issuer": partner.url, "actor_prefix": "partner:", **usual}
        server = start(
            env={"OMNIGRAPH_SERVER_BEARER_TOKENS_FILE": str(file)},
            issuers=[ours | {"group_prefix": "acme:"}, theirs | {"group_prefix": "partner:"}],
        )
        guest = partner.token(groups=["agents"])
        assert (actor_of(server, issuer.token()), actor_of(server, guest)) == (
            "acme:ada",
            "partner:ada",
        )
        server.post("mutate", call(SIGN), headers=bearer(guest), status=403)
        ask(server, issuer.token(Key(kid=issuer.keys[0].jwk["kid"])), 401)
        partner.keys[0].jwk["kid"] = issuer.keys[0].jwk["kid"]
        ask(server, partner.token(iss=issuer.url), 401)

        file.write_text(json.dumps({"static": "two", "acme:ada": "forged"}))
        trust(issuers=[ours])
        wait_until(lambda: len(server.events("reloaded")) == 2)
        assert actor_of(server, "two") == "static"
        assert "only an issuer gives" in ask(server, "forged", 401).json["error"]
        ask(server, guest, 401)

        trust(issuers=[ours, theirs | {"actor_prefix": "acme:x"}])
        assert "same actor" in wait_until(lambda: server.events("trust_refused"))[0]["error"]
        assert actor_of(server, issuer.token()) == "acme:ada"


def test_unsafe_settings_are_refused(graph, trust, issuer, tmp_path):
    def complaint(file, *flags, address=graph.address):
        command = [program("omnigraph-server"), *address, "--oidc-identity-trust", file]
        done = subprocess.run(
            [*command, "--bind", "127.0.0.1:0", *flags],
            env={**os.environ, "OMNIGRAPH_SERVER_BEARER_TOKEN": "static-token"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode in (1, 64)
        return done.stderr

    one = {"issuer": issuer.url, "audience": "graph", "groups_claim": "groups"}
    other = {**one, "issuer": issuer.url + "2", "actor_prefix": "other:"}
    for cause, settings in {
        "only for localhost": {"issuer": "http://127.0.0.1.invalid"},
        "no password": {"issuer": "http://localhost:1@login.invalid"},
        "needs an 'audience'": {"audience": []},
        "did you mean 'required_claims'": {"required_claim": {"tid": "acme"}},
        "could pose": {"actor_prefix": ""},
        "same group": {"issuers": [one, other]},
        "listed twice": {"issuers": [one, one]},
        "keys: entry 1": {"keys": [{"kty": "oct", "k": "c2VjcmV0"}]},
        "'url' must be": {"url": 'https://graph.invalid/"'},
    }.items():
        assert cause in complaint(trust(**settings), "--policy", graph.file(POLICY))
    assert "needs --policy" in complaint(trust())
    lenient = ["--cluster", tmp_path / "cluster", "--allow-reads-without-policy"]
    assert "all who can sign in" in complaint(trust(), address=lenient)
    for origin in ("app.invalid", "*", "https://*.app.invalid"):
        assert "takes one origin" in complaint(trust(), "--allow-origin", origin)


def test_a_trust_file_of_omnigraphs_is_read(start, issuer, trust):
    key = Key("RS256", alg="RS256", use="sig")
    snapshot = {
        "revision": 1,
        "generated_at": int(time.time()),
        "expires_at": int(time.time()) + 3000,
        "audience": "https://graph.invalid/mcp",
        "organization_id": "org_1",
        "account_id": "a",
        "cluster_id": "c",
        "cluster_incarnation": "i",
        "canonical_root": "s3://bucket/cluster",
        "keys": [key.jwk],
        "principals": [{"subject": "ada", "principal_id": "p1"}],
    }
    server = start(**snapshot)
    claims = {"aud": snapshot["audience"], "org_id": "org_1"}
    token = issuer.token(key, **claims)
    assert actor_of(server, token) == "principal:p1"
    ask(server, issuer.token(key, **claims, sub="eve"), 403)
    ask(server, issuer.token(key, aud=claims["aud"], org_id="org_2"), 401)
    ask(server, issuer.token(**claims), 401)
    assert server.get("/.well-known/oauth-protected-resource/mcp")["resource"] == claims["aud"]
    trust(**snapshot | {"expires_at": 1})
    wait_until(lambda: ask(server, token, None).status == 503)
    assert not issuer.requests


def test_what_waits_ends_with_its_token_and_an_upload_does_not(start_with_clock, issuer, graph):
    server, expire = start_with_clock()
    token = issuer.token(groups=["agents"])
    cursor = server.get("changes", headers=bearer(token))["cursor"]
    row = json.dumps(task("b", note="new")).encode()
    with ExitStack() as stack:
        wait, poll, upload = (stack.enter_context(closing(server.connect())) for _ in "123")
        wait.request(
            "POST", server.path("mutate"), json.dumps({**call(TAKE), "wait": 600}), bearer(token)
        )
        poll.request("GET", server.path(f"changes?cursor={cursor}&wait=600"), headers=bearer(token))
        length = {"Content-Length": str(len(row)), "Content-Type": "application/x-ndjson"}
        upload.request(
            "POST", server.path("load/ndjson?mode=merge"), row[:9], bearer(token) | length
        )
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        wait_until(lambda: server.metric("omnigraph_requests_in_flight") == 3)
        expire()
        assert "has expired" in ask(server, token, 401).json["error"]
        upload.send(row[9:])
        assert upload.getresponse().status == 200
        for ended in (wait.getresponse(), poll.getresponse()):
            assert (ended.status, json.load(ended)["token_outlived"]) == (401, True)
    assert [row["data"]["owner"] for row in graph.export()] == ["", ""]


def test_mcp_hosts_find_the_issuer_and_sign_in(start, issuer):
    with reserved_address() as address:
        server = start("--bind", address, url=f"http://{address}", scopes=["graph"], audience=[])
    well_known = "/.well-known/oauth-protected-resource"
    for path in ("/mcp", "/graphs/default/mcp"):
        challenge = server.request("POST", path, {}, status=401).headers["WWW-Authenticate"]
        assert (
            challenge == f'Bearer resource_metadata="{server.url}{well_known}{path}", scope="graph"'
        )
    assert server.get(well_known) == {
        "resource": server.url,
        "authorization_servers": [issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["graph"],
    }
    server.get(f"{well_known}/other", status=404)
    for elsewhere in ("/other", "0", "/graphs/default", "/mcp/x"):
        ask(server, issuer.token(aud=server.url + elsewhere), 401)

    async def sign(url, auth):
        async with (
            httpx2.AsyncClient(auth=auth, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.call_tool("mutate", {"query": SIGN})).structured_content

    url = f"{server.url}/graphs/default/mcp"
    settings = {"client_id": "crawler", "client_secret": CLIENT_SECRET, "scopes": ["graph"]}
    result = asyncio.run(sign(url, ClientCredentialsAuth(url, issuer=issuer.url, **settings)))
    assert result["rows"] == [{"owner": "principal:crawler"}]

    async def read_as_person():
        async with (
            httpx2.AsyncClient(auth=BrowserAuth("test", open_url=browse), timeout=60) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            return (await client.call_tool("schema_show", {})).structured_content

    async def browse(link):
        browser.submit(httpx2.get, link, follow_redirects=True, timeout=60)

    with ThreadPoolExecutor(1) as browser:
        assert "node Task" in asyncio.run(read_as_person())["schema_source"]
    assert issuer.requests["authorization_code"] == 1


def test_other_origins_are_refused_at_mcp(start, issuer):
    server = start("--allow-origin", "https://app.invalid", url="https://graph.invalid/under")
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    headers = bearer(issuer.token())
    for origin in ("https://app.invalid", "https://graph.invalid", server.url):
        server.post("/mcp", ping, headers=headers | {"Origin": origin})
    for origin in ("https://app.invalid.test", "http://graph.invalid", "null", ""):
        server.post("/mcp", ping, headers=headers | {"Origin": origin}, status=403)
    rebound = {"Origin": "http://rebound.invalid", "Host": "rebound.invalid"}
    server.post("/mcp", ping, headers=headers | rebound, status=403)


@pytest.fixture
def configure(graph, tmp_path):
    """configure(server, **auth) gives the graph as the command line reaches it under `prod`."""
    home = tmp_path / "home"
    home.mkdir()
    (home / "secret").write_text(CLIENT_SECRET + "\r\n")

    def configured(server, **auth):
        servers = {"prod": {"url": server.url, "auth": auth}}
        (home / "config.yaml").write_text(json.dumps({"servers": servers}))
        remote = server.through(graph)
        remote.address, remote.env = ["--server", "prod"], {"OMNIGRAPH_HOME": str(home)}
        remote.credentials = home / "credentials"
        return remote

    return configured


def as_agent(issuer):
    return {
        "provider": "oauth_client_credentials",
        "issuer": issuer.url,
        "client_id": "crawler",
        "client_secret": {"file": "secret"},
    }


def actors_in_parallel(remote, **options):
    return set(in_parallel(6, lambda _: remote.json("access", **options)["actor_id"]))


def later(remote, seconds):
    return {"env": remote.env | clock(seconds=seconds)}


def test_commands_share_a_clients_token_and_renew_it(start, issuer, configure):
    server = start()
    remote = configure(server, **as_agent(issuer))
    assert actors_in_parallel(remote) == {"principal:crawler"}
    assert issuer.requests["client_credentials"] == 1
    assert remote.credentials.stat().st_mode & 0o777 == 0o600
    assert CLIENT_SECRET not in remote.credentials.read_text()

    # Shortly before it expires the token is renewed, but it serves if that fails.
    issuer.is_down, issuer.lifetime = True, 3000
    assert "503" in remote.run("access", status=75, **later(remote, 7200)).stderr
    remote.credentials.write_text(
        remote.credentials.read_text().replace("renew_at = ", "renew_at = 1\n#")
    )
    remote.run("access")
    issuer.is_down = False
    assert actors_in_parallel(remote) == {"principal:crawler"}
    assert issuer.requests["client_credentials"] == 2

    auth = as_agent(issuer) | {"client_id": "planner", "client_secret": {"env": "SECRET"}}
    auth["token_endpoint"] = auth.pop("issuer") + "/token"
    remote = configure(server, **auth)
    refused = remote.run("access", env={"SECRET": "wrong-secret"}, status=1).stderr
    assert "invalid_client" in refused and "wrong-secret" not in refused
    assert "holds nothing" in remote.run("access", status=1).stderr
    assert remote.json("access", env={"SECRET": CLIENT_SECRET})["actor_id"] == "principal:planner"
    given = {"OMNIGRAPH_TOKEN_PROD": issuer.token()}
    assert remote.json("access", env=given)["actor_id"] == "principal:ada"

    remote = configure(server, **auth | {"client_secret": "in-the-open"})
    refused = remote.run("access", status=1).stderr
    assert "{env: NAME}" in refused and "in-the-open" not in refused

    # A token that can never be good is asked for only once more.
    before = issuer.requests["client_credentials"]
    remote = configure(server, **as_agent(issuer), resource="https://other.invalid")
    assert "not for this server" in remote.run("access", "--graph", "default", status=1).stderr
    assert issuer.requests["client_credentials"] == before + 2


def test_a_provider_that_is_down_is_not_asked_before_every_request(start, issuer, configure):
    auth = as_agent(issuer)
    auth["token_endpoint"] = auth.pop("issuer") + "/token"
    remote = configure(start(), **auth)
    remote.run("access")
    remote.credentials.write_text(
        remote.credentials.read_text().replace("renew_at = ", "renew_at = 1\n#")
    )
    issuer.is_down, began = True, time.monotonic()
    with Producer(remote) as producer:
        for number in range(1, 5):
            assert producer.exchange(streamed(task(f"t{number}"), number))["status"] == "durable"
    assert 2 <= issuer.requests["client_credentials"] <= 2 + (time.monotonic() - began) / 15


def test_a_write_stays_undecided_if_no_token_can_be_had_to_resend_it(issuer, configure, start):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(statuses.pop(0))
            self.send_header("Content-Length", "0")
            remote.credentials.with_name("secret").write_text("")
            self.end_headers()

    statuses, server = [502, 401], start()
    with HTTPServer(("127.0.0.1", 0), Gateway) as gateway, ThreadPoolExecutor(1) as pool:
        pool.submit(gateway.serve_forever, 0.01)
        try:
            server.url = f"http://127.0.0.1:{gateway.server_port}"
            remote = configure(server, **as_agent(issuer))
            failed = remote.run("mutate", "-e", SIGN, "--graph", "default", status=2)
        finally:
            gateway.shutdown()
    assert "may or may not have happened" in failed.stderr and not statuses


def test_a_token_that_lasts_a_century_is_stored_as_such(start, issuer, configure):
    issuer.lifetime = 100 * 365 * 86400
    remote = configure(start(), **as_agent(issuer))
    for _ in range(2):
        remote.run("access")
    assert issuer.requests["client_credentials"] == 1


def test_a_person_signs_in_once_and_many_commands_refresh_once(start, issuer, configure):
    remote = configure(start(), provider="oauth_device", issuer=issuer.url, client_id="cli")
    assert "omnigraph login prod" in remote.run("access", status=1).stderr
    issuer.device_answers = ["access_denied"]
    assert "access_denied" in run("login", "prod", env=remote.env, status=1).stderr

    issuer.device_answers = ["authorization_pending", "slow_down"]
    shown = run("login", "prod", env=remote.env)
    assert f"{issuer.url}/activate" in shown.stderr and "WDJB-MJHT" in shown.stderr
    assert issuer.issued[-1] not in shown.stdout + shown.stderr
    assert issuer.device_polls[-1] - issuer.device_polls[-2] >= 5
    assert remote.json("access")["actor_id"] == "principal:ada"

    for round_ in (1, 2):
        assert actors_in_parallel(remote, **later(remote, 7200 * round_)) == {"principal:ada"}
        assert issuer.requests["refresh_token"] == round_
    issuer.refresh_token = None
    assert "omnigraph login prod" in remote.run("access", status=1, **later(remote, 30000)).stderr
    run("logout", "prod", env=remote.env)
    assert remote.credentials.read_text() == ""


def test_a_feed_a_wait_and_a_stream_go_on_with_a_new_token(
    start_with_clock, issuer, configure, graph
):
    server, expire = start_with_clock()
    remote = configure(server, **as_agent(issuer))
    options = {"env": os.environ | remote.env, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:

        def background(*arguments):
            process = stack.enter_context(subprocess.Popen(remote.command(*arguments), **options))
            stack.callback(process.kill)
            return process

        feed = background("changes", "follow")
        assert "cursor" in json.loads(feed.stdout.readline())
        worker = background("mutate", "-e", TAKE, "--wait", "10m", "--json")
        producer = stack.enter_context(Producer(remote))
        assert producer.exchange(streamed(task("b"), 1))["status"] == "durable"
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        expire()
        assert producer.exchange(streamed(task("c", note="new"), 2))["status"] == "durable"
        assert json.load(worker.stdout)["rows"] == [{"owner": "principal:crawler"}]
        seen = []
        while len(seen) < 3:
            blocks = json.loads(feed.stdout.readline())["blocks"]
            seen += [(change["op"], change["id"]) for each in blocks for change in each["changes"]]
        assert seen == [("insert", "b"), ("insert", "c"), ("update", "c")]
    assert issuer.requests["client_credentials"] == 2


def test_python_asks_a_function_for_the_token(start_with_clock, issuer, graph):
    import omnigraphdb

    server, expire = start_with_clock()
    tokens, given = [issuer.token(groups=["agents"])], []

    def current_token():
        given.append(tokens[-1])
        return given[-1]

    with ThreadPoolExecutor(1) as pool, omnigraphdb.open(server.url, token=current_token) as remote:
        taken = pool.submit(remote.mutate, TAKE, wait=600)
        wait_until(lambda: server.metric("omnigraph_waiting_mutations") == 1)
        tokens.append(issuer.token(sub="bo", groups=["agents"], exp=time.time() + 90000))
        wait_until(lambda: given.count(tokens[-1]) >= 2)
        expire()
        graph.load([task("b", note="new")])
        assert list(taken.result()) == [{"owner": "principal:bo"}]


def test_a_shell_goes_on_with_a_new_token(start_with_clock, issuer, configure, graph):
    server, expire = start_with_clock()
    with closing(Terminal(configure(server, **as_agent(issuer)))) as shell:
        expire()
        assert "1 nodes" in shell.enter(SIGN)


def test_a_feed_goes_on_from_within_a_commit(graph):
    graph.load([task("b"), task("c")])
    flags = ("changes", "follow", "--once", "--limit", "1")
    pages = graph.run(*flags, "--start", "beginning").stdout.splitlines()
    split = next(n for n, page in enumerate(pages) if "next_page_token" in json.loads(page))
    rest = graph.run(*flags, "--page-token", json.loads(pages[split])["next_page_token"])
    assert rest.stdout.splitlines() == pages[split + 1 :] != []


def test_a_group_in_the_claims_gives_each_member_its_own_branches(graph, serve, trust, issuer):
    agents = {"issuer_group": "agents"}
    rights = ["read", "change", "branch_create"]
    rules = [
        {"id": "main", "allow": {"actors": agents, "actions": ["read"], "branches": ["main"]}},
        {"id": "own", "allow": {"actors": agents, "actions": rights, "branches": ["a/{actor}/*"]}},
    ]
    policy = graph.file(json.dumps({"version": 1, "rules": rules}))
    server = serve(graph, "--oidc-identity-trust", trust(), "--policy", policy)
    own = {"ci": "a/principal:ci/7/x", "ci/7": "a/principal:ci%2F7/x", "*": "a/principal:*/x"}
    own["auth0|a@b.c"] = "a/principal:auth0|a@b.c/x"
    tokens = {name: bearer(issuer.token(sub=name, groups=["agents"])) for name in own}
    for name, branch in own.items():
        outsider = bearer(issuer.token(sub=name, groups=["people"]))
        server.post("branches", {"name": branch}, headers=outsider, status=403)
        server.post("branches", {"name": branch}, headers=tokens[name])
    for name, headers in tokens.items():
        assert server.get("branches", headers=headers)["branches"] == [own[name], "main"]
        for owner, branch in own.items():
            status = 200 if owner == name else 403
            server.post("mutate", {**call(SIGN), "branch": branch}, headers=headers, status=status)
