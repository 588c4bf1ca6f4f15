"""Tokens from an identity provider: the server's checks, and MCP's sign-in."""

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

import httpx2
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from mcp import Client
from mcp.client.oauth import BrowserAuth, ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client

from support import in_parallel, program
from support.issuer import CLIENT_SECRET, Issuer, Key
from support.ports import reserved_address
from support.server import wait_until
from support.sign_in import POLICY, SIGN, TAKE, bearer
from support.tasks import call, task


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
    # The name that RFC 9864 gives to EdDSA on this curve, which the library cannot sign with.
    signed = f"{encoded({'alg': 'Ed25519'})}.{token.split('.')[1]}"
    signature = encoded(issuer.keys[-1].private.sign(signed.encode()))
    assert actor_of(server, f"{signed}.{signature}") == "principal:Zoë"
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
    basic = server.request("GET", "access", headers={"Authorization": "Basic YTpi"}, status=401)
    assert basic.headers["WWW-Authenticate"] == "Bearer"
    wait_until(lambda: len(server.events("request")) > len(cases) + 1)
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


def test_a_kept_connection_has_each_request_judged_afresh(start_with_clock, issuer, trust):
    issuer.keys.append(Key())
    server, expire = start_with_clock()
    trust(refresh_keys="1s")
    wait_until(lambda: server.events("reloaded"))
    with closing(server.connect()) as connection:

        def answer(*tokens):
            connection.putrequest("GET", server.path("access"))
            for token in tokens:
                connection.putheader("Authorization", f"Bearer {token}")
            connection.endheaders()
            body = json.load(connection.getresponse())
            return body.get("actor_id") or body["error"]

        ada, bob = issuer.token(), issuer.token(issuer.keys[1], sub="bob")
        assert [answer(each) for each in (ada, ada, bob, bob, ada)] == [
            f"principal:{name}" for name in ("ada", "ada", "bob", "bob", "ada")
        ]
        kept = connection.sock
        assert answer() == answer(ada, ada) == "missing bearer token"
        for place in (0, len(ada) // 2, *range(len(ada) - 9, len(ada) - 1)):
            near = ada[:place] + "AB"[ada[place] == "A"] + ada[place + 1 :]
            assert answer(ada) == "principal:ada" != answer(near)

        assert answer(bob) == "principal:bob"
        del issuer.keys[1]
        wait_until(lambda: any(line["keys"] == 1 for line in server.events("issuer_keys")))
        assert "not signed by a key" in answer(bob)

        assert answer(ada) == "principal:ada"
        trust(actor_prefix="acme:")
        wait_until(lambda: len(server.events("reloaded")) == 2)
        assert answer(ada) == "acme:ada"
        expire()
        assert "has expired" in answer(ada)
        assert connection.sock is kept


def test_an_issuer_may_describe_itself_only_as_rfc_8414_has_it(start, issuer):
    issuer.description_path = "/.well-known/oauth-authorization-server/realms/acme"
    issuer.unknown_path_status = 403
    assert actor_of(start(), issuer.token()) == "principal:ada"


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
    for spelling in (f"{server.url}/", f"{server.url}/mcp/", f"{server.url.upper()}/mcp"):
        ask(server, issuer.token(aud=spelling))
    for elsewhere in ("/other", "0", "/graphs/default", "/mcp/x", "/MCP", "//"):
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
    # No branch's name could hold these as they are.
    own |= {"a..b.": "a/principal:a%2E.b%2E/x", "山田\u3000花": "a/principal:山田%E3%80%80花/x"}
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
