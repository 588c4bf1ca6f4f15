"""What the README and the manual show really works, from the build and from the package."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import ROOT, program, run

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
PROGRAMS = Path(program()).parent


def shell_blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S)


def run_script(script, directory, programs=PROGRAMS):
    env = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_quick_start(directory, programs):
    printed = run_script("\n".join(shell_blocks(ROOT / "README.md")), directory, programs)
    assert "ken lost the claim: exit 4" in printed
    assert re.search(r"build +\| ada", printed)


def test_the_readmes_quick_start(tmp_path):
    check_quick_start(tmp_path, PROGRAMS)


def test_the_command_line_guide(tmp_path):
    example = ROOT / "examples/task-tracker"
    for name in ("schema.pg", "seed.jsonl", "queries/tasks.gq"):
        (tmp_path / Path(name).name).write_text((example / name).read_text())
    printed = run_script("\n".join(shell_blocks(ROOT / "docs/cli.md")), tmp_path)
    assert "via claim: 1 nodes" in printed


@pytest.mark.stress
def test_the_examples_guide(tmp_path):
    script = shell_blocks(ROOT / "examples/task-tracker/README.md")[0]
    script = script.replace("/tmp/", f"{tmp_path}/").replace("$PWD/build/bin", str(PROGRAMS))
    assert run_script(script, ROOT).count("| done ") == 12


@functools.cache
def help_of(words):
    if words == "omnigraph-server":
        return subprocess.check_output([program(words), "--help"], text=True)
    return run(*words.split()[1:], "--help").stdout


def shown_commands(page):
    """Each command in a block of code, with its quoted text taken out."""
    for block in re.findall(r"^```(?:sh|console)?\n(.*?)^```", page.read_text(), re.M | re.S):
        bare = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "X", block.replace("\\\n", " "))
        yield from re.findall(r"(?:^|[|$(] ?)(omnigraph(?:-server)? [^|&;)\n]*)", bare, re.M)


def test_every_command_and_flag_that_a_page_shows_exists():
    shown = [(page, line) for page in PAGES for line in shown_commands(page)]
    assert len(shown) > 30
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
    check_quick_start(tmp_path, installed / "bin")
