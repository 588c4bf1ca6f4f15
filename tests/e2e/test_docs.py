"""What the README and the manual show really works, from the build and from the package."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from support import ROOT, program, run, scale
from support.manual import blocks, script_of, sections, shown_output
from support.minio import ACCESS_KEY, BUCKET, SECRET_KEY
from support.ports import reserved_address
from support.programs import PACKAGES

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
PROGRAMS = Path(program()).parent


# Something that each page's commands must print, as a pattern.
PRINTS = {
    "README.md": r"ken lost the claim: exit 4.*build +\| ada",
    "docs/access-control.md": r"branch draft.*only a reviewer merges.*node Task.*deny.*Task.owner",
    "docs/blobs.md": r"588895",
    "docs/branches.md": r"insert Task audit.*fast_forward.*deleted branch.*version 4",
    "docs/changes.md": r'"status": ?"claimed".*ada',
    "docs/cleanup.md": r"would remove 0 commits.*removed 1 commit",
    "docs/purge.md": r"would purge 1 row of Task.*purged title from 1 row.*leaving it empty",
    "docs/cli.md": r"via claim: 1 nodes",
    "docs/clusters.md": r"design-schema +\| Design",
    "docs/json.md": r"n1 +\| Ann +\| +0\.90 +\| +42",
    "docs/lists.md": r"sea +\| +1.*Ann Lee +\| \[\"Tides\"\]",
    "docs/loading.md": r"loaded copy\.omni .*: 4 rows",
    "docs/migrating.md": r"loaded new\.omni .*: 26 rows.*0 errors",
    "docs/operations.md": r"no damage.*backed up to s3:.*backed up to \S*restored.*no damage",
    "docs/paths.md": r"git.*libcurl.*libssl.*libc .*libgcc.*libc +\| 0\.",
    "docs/plans.md": r"Lookup +\| \$a: Task by key \$slug",
    "docs/proposals.md": r"crawler.*insert Task audit.*published on main.*audit +\| +2.*dropped",
    "docs/queries.md": r"Ann Lee +\| +1.*Ann Lee +\| Tides.*Tides +\| 0\.",
    "docs/s3.md": r"design-schema +\| Design",
    "docs/schema.md": r"out +\| +14",
    "docs/schema-changes.md": r'birthday.*copies.*exit 1.*"from":"Ann Lee".*"share":100',
    "docs/search.md": r"n1 +\| Leases expire",
    "docs/server.md": r'"t.slug":"set-up-ci".*design-schema',
    "docs/shell.md": r"changed draft via shell.*launch,4",
    "docs/streaming.md": r'"durable".*"already_durable".*"durable".*000000000002',
    "docs/transactions.md": r'set_priority, 1 node.*"digest".*exit 4.*step 2: read count',
    "docs/tutorial.md": r"(ada|ken) lost: exit 4.*the source wins 1 conflict",
    "docs/writes.md": r'"status": ?"claimed".*exit 4.*design-schema',
    "examples/agent-memory/README.md": r"lives in Lisbon.*lives in London",
    "examples/task-tracker/README.md": r"(\| done .*){12}",
}


def run_script(script, directory, programs=PROGRAMS, env=None, seconds=240):
    """Returns what the script printed. Nothing that it started outlives it."""
    env = {**os.environ, **(env or {}), "PATH": f"{programs}:{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    with (
        tempfile.TemporaryFile("w+") as out,
        subprocess.Popen(
            command,
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
        ) as shell,
    ):
        try:
            shell.wait(seconds)
        except subprocess.TimeoutExpired:
            pass
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        out.seek(0)
        printed = out.read()
    assert shell.returncode == 0, printed
    return printed


def follow(name, directory, programs=PROGRAMS, minio=None):
    """Does what a page shows, with the test's own directory, port and bucket."""
    script = script_of(ROOT / name)
    stand_ins = {
        "/tmp/": f"{directory}/",
        "mktemp -d": f"mktemp -d -p {directory}",
        "$PWD/build/bin": str(programs),
        "$PWD/build/python": str(PACKAGES),
        "localhost:8080": "127.0.0.1:8080",
        "omnigraph-server ": "omnigraph-server --bind 127.0.0.1:8080 ",
    }
    if minio:
        stand_ins |= {
            "127.0.0.1:9000": minio.host,
            "ID=minioadmin": f"ID={ACCESS_KEY}",
            "KEY=minioadmin": f"KEY={SECRET_KEY}",
            "my-bucket": f"{BUCKET}/{uuid.uuid4().hex}",
        }
    if "old/omnigraph" in script:
        script = script_of(ROOT / "docs/cli.md", "the-example-graph") + script
        stand_ins |= {
            "old/omnigraph export old.omni": "omnigraph export --encoding classic tasks.omni",
            "old/omnigraph schema show old.omni": "omnigraph schema show tasks.omni",
        }
    for shown, used in stand_ins.items():
        script = script.replace(shown, used)
    shutil.copytree(ROOT / "examples", directory / "examples")
    with reserved_address() as address:
        script = script.replace("127.0.0.1:8080", address)
        printed = run_script(script, directory, programs, minio and minio.env)
    assert re.search(PRINTS[name], printed, re.S), printed
    for line in shown_output(ROOT / name):
        pattern = ".+".join(map(re.escape, line.split("…")))
        assert re.search(f"^{pattern}$", printed, re.M), (line, printed)


def pages_with_commands():
    for page in filter(script_of, PAGES):
        name = str(page.relative_to(ROOT))
        yield pytest.param(name, marks=[pytest.mark.stress] if name.startswith("examples") else [])


@pytest.mark.parametrize("name", list(pages_with_commands()))
def test_a_pages_commands_run_in_order(name, tmp_path, request):
    uses_s3 = "s3://" in script_of(ROOT / name)
    follow(name, tmp_path, minio=request.getfixturevalue("minio") if uses_s3 else None)


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [*PAGES, *ROOT.glob("docs/formats/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in sections(target), (page.name, path, anchor)


@functools.cache
def help_of(words):
    if words == "omnigraph-server":
        return subprocess.check_output([program(words), "--help"], text=True)
    return run(*words.split()[1:], "--help").stdout


def shown_commands(page):
    """Each command in a block that cannot be run here, with its quoted text taken out."""
    for block in (text for kind, text in blocks(page.read_text()) if kind in ("", "console")):
        bare = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "X", block.replace("\\\n", " "))
        yield from re.findall(r"(?:^|[|$(] ?)(omnigraph(?:-server)? [^|&;)\n]*)", bare, re.M)


def test_the_commands_that_need_root_or_a_cluster_have_real_flags():
    shown = [(page, line) for page in PAGES for line in shown_commands(page)]
    assert shown
    for page, line in shown:
        words = re.match(r"omnigraph-server|omnigraph( [a-z][a-z-]*\b){0,2}", line)[0]
        for flag in re.findall(r" (--[a-z-]+)", line):
            assert re.search(rf"[ ,]{flag}(?![a-z-])", help_of(words)), (page.name, line, flag)
        assert "Usage:" in help_of(words)


@pytest.mark.stress
def test_the_debian_package_runs_the_quick_start(tmp_path):
    build = PROGRAMS.parent / "release" if PROGRAMS == ROOT / "build/bin" else PROGRAMS.parent
    if not (build / "CPackConfig.cmake").exists() or build.name in ("asan", "tsan"):
        pytest.skip("these programs are not from a build that is packaged")
    run_script(f"cpack --config {build}/CPackConfig.cmake -B . && dpkg-deb -x *.deb root", tmp_path)
    assert "libcurl4" in run_script("dpkg-deb --field *.deb Depends", tmp_path)
    installed = tmp_path / "root/usr"
    for path in (
        "bin/omnigraph-server",
        "lib/systemd/system/omnigraph-server.service",
        "share/doc/omnigraph/examples/task-tracker/schema.pg",
        "share/bash-completion/completions/omnigraph",
        "share/zsh/vendor-completions/_omnigraph",
        "share/fish/vendor_completions.d/omnigraph.fish",
    ):
        assert (installed / path).stat().st_size > 0
    follow("README.md", tmp_path, installed / "bin")


@pytest.mark.stress
@pytest.mark.skipif(
    scale(True, False), reason="it compiles everything again, so only at full scale"
)
def test_an_install_from_a_clone_runs_the_quick_start(tmp_path):
    script = f"""git clone --quiet file://{ROOT} clone
        clone/dev build
        cmake --install clone/build/release --prefix "$PWD/installed"
        rm -rf clone"""
    run_script(script, tmp_path, seconds=3600)
    assert (tmp_path / "installed/bin/omnigraph-server").exists()
    follow("README.md", tmp_path, tmp_path / "installed/bin")
