"""Completions, in the shells themselves."""

import os
import pty
import select
import subprocess

import pytest

from support import run

pytestmark = pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("mut", "mutate"),
        ("--store g branch cr", "create"),
        ("mutate --if-c", "--if-commit"),
        ("load --mode ov", "overwrite"),
    ],
)


def script_in(directory, shell, name):
    (directory / name).write_text(run("completions", shell).stdout)
    return directory / name


def test_bash(tmp_path, typed, completed):
    script = f"""source {script_in(tmp_path, "bash", "omnigraph")}
        COMP_WORDS=(omnigraph {typed}); COMP_CWORD={len(typed.split())}
        _omnigraph; echo "${{COMPREPLY[@]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == [completed]


def test_fish(tmp_path, typed, completed):
    script = f"""source {script_in(tmp_path, "fish", "omnigraph.fish")}
        complete --do-complete 'omnigraph {typed}'"""
    offered = subprocess.check_output(["fish", "--no-config", "-c", script], text=True)
    assert [line.split("\t")[0] for line in offered.splitlines()] == [completed]


def test_zsh_at_the_first_tab_and_the_next(tmp_path, typed, completed):
    script_in(tmp_path, "zsh", "_omnigraph")
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({tmp_path} $fpath); autoload -U compinit; compinit -u -D
        omnigraph() {{ echo $@[-1] >> {tmp_path}/completed }}
        """)
    keyboard, terminal = pty.openpty()
    env = {**os.environ, "ZDOTDIR": str(tmp_path), "TERM": "xterm"}
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["zsh", "-di"], env=env, start_new_session=True, **streams) as shell:
        try:
            os.write(keyboard, (f"omnigraph {typed}\t\n" * 2 + "exit\n").encode())
            while shell.poll() is None:
                if select.select([keyboard], [], [], 0.05)[0]:
                    os.read(keyboard, 4096)
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)
    assert (tmp_path / "completed").read_text().split() == [completed] * 2
