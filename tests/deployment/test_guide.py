"""docs/deployments.md, from its first command to `curl`."""

import doctest
import os
import re
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deployment.support import start_server
from tests.support import ROOT, invoke_cli, run_command
from tests.test_docs import BLOCK


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_guide_gives_the_output_that_it_shows(tmp_path, monkeypatch, skip_drawing):
    pytest.importorskip("fastapi")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    blocks = BLOCK.findall((ROOT / "docs/deployments.md").read_text("utf-8"))
    (tmp_path / "daily.sh").write_text(dict(blocks)["sh"])
    transcript = "".join(text for language, text in blocks if language == "console")
    address = ""
    with ExitStack() as stack:
        for command, expected in re.findall(r"^\$ (.*(?:\n .*)*)\n((?:[^$].*\n)*)", transcript, re.M):
            if command.startswith("otl-bench serve"):
                address = stack.enter_context(start_server(shlex.split(command)[2])).address
            elif command.startswith("otl-bench"):
                assert expected in invoke_cli(*shlex.split(command)[1:])
            else:
                output = run_command("sh", "-c", command.replace("http://127.0.0.1:8000", address))
                output = re.sub(r"Compiling.*\n", "", output)
                assert doctest.OutputChecker().check_output(expected.strip(), output.strip(), doctest.ELLIPSIS), output
    assert address
    example = doctest.DocTestParser().get_doctest(dict(blocks)["pycon"], {}, "deployments.md", None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
