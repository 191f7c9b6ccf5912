"""Run the examples of a docs page. `python -m benchmarks.doc_examples` writes the tutorials' figures.

A block that opens with `# name.ext` is that file. `pycon` blocks are doctests. In a `console` block, the lines below a
command must occur in its output, with `...` for any text. An image's title is the path at which the commands write it.
"""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from click.testing import CliRunner

from benchmarks.snapshots import ROOT
from otl_bench.cli.main import main as cli

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
_COMMAND = re.compile(r"^\$ (.*(?:\n    .*)*)\n((?:(?!\$ ).*\n)*)", re.M)  # an indented line continues the command
_FIGURE = re.compile(r'!\[[^]]*\]\((\S+) "(\S+)"\)')
_DOCUMENTED_ADDRESS = "http://127.0.0.1:8000"


class _Terminal(ExitStack):
    """`otl-bench` runs in this process, except for a server, which gets a free port."""

    address = _DOCUMENTED_ADDRESS

    def run_command(self, command):
        if not command.startswith("otl-bench"):
            return subprocess.check_output(command.replace(_DOCUMENTED_ADDRESS, self.address), shell=True, text=True)
        _, *arguments = shlex.split(command, comments=True)
        if arguments[0] == "serve":
            return self._start_server(arguments[1])
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def _start_server(self, directory):
        command = [sys.executable, "-m", "otl_bench", "serve", directory, "--port", "0"]
        server = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.callback(server.terminate)
        line = server.stdout.readline()
        self.address = re.search(r"http://[\d.:]+", line)[0]
        return line.replace(self.address, _DOCUMENTED_ADDRESS)


def run_examples(page):
    """Run them in the working directory. Return the path of each figure that they write, by the page's copy of it."""
    text, names = page.read_text("utf-8"), {}
    with _Terminal() as terminal:
        for language, block in BLOCK.findall(text):
            if file := re.match(r"# ([\w-]+\.(yaml|py))\n", block):
                Path(file[1]).write_text(block, "utf-8")
            elif language == "console":
                for command, expected in _COMMAND.findall(block):
                    output = terminal.run_command(command)
                    pattern = ".*?".join(map(re.escape, expected.strip().split("...")))
                    assert re.search(pattern, output, re.S), f"{page.name}: `{command}` printed:\n{output}"
            elif language == "pycon":
                example = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
                assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
                names = example.globs
    return {page.parent / name: Path(path) for name, path in _FIGURE.findall(text)}


def main():
    for page in TUTORIALS:
        with TemporaryDirectory() as directory, chdir(directory):
            for committed_path, path in run_examples(page).items():
                shutil.copy(path, committed_path)


if __name__ == "__main__":
    main()
