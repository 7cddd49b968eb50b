"""Follows a how-to page as a reader would, by running its shell blocks in order.

The section that installs programs is skipped, since the tests run where they are installed already.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.rig import until

ROOT = Path(__file__).parents[2]

_INSTALL_SECTION = re.compile(r"^## \d+\. Install .*?(?=^## )", re.MULTILINE | re.DOTALL)
_OUTSIDE_ADDRESS = re.compile(r"https?://(?!127\.0\.0\.\d+[:/])\S+|\bregistry\b")
# Each block has a shell of its own, which starts with the variables and the folder that the last one left.
_SHELL = """
source ~/.terminal
trap '{ export -p; printf "cd %q\\n" "$PWD"; } > ~/.terminal' EXIT
set -e -o pipefail
"""


class Reader:
    """Someone at a terminal with one how-to page open.

    `replacements` maps the page's example addresses and intervals to the test's own. `variables` are
    in the reader's environment from the start.
    """

    def __init__(self, page, home, replacements, **variables):
        text = (ROOT / "docs/how-to" / page).read_text(encoding="utf-8")
        self.text = _INSTALL_SECTION.sub("", text)
        for example, replacement in replacements.items():
            assert example in self.text, f"{page} does not mention {example}"
            self.text = self.text.replace(example, replacement)
        self.unread = self.blocks("sh")
        self._home = home
        self._environment = os.environ | {
            "HOME": str(home),
            "XDG_DATA_HOME": str(home / ".local/share"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            **variables,
        }
        self.open_terminal()

    def blocks(self, language):
        return re.findall(rf"^```{language}\n(.*?)^```", self.text, re.MULTILINE | re.DOTALL)

    def open_terminal(self):
        """Forget the variables and the working folder that earlier blocks have set."""
        (self._home / ".terminal").write_text("")

    def follow(self, words, exit_code=0):
        """Run the page's next block, which must contain `words`, and return what it printed."""
        return self.run(self._next_block(words), exit_code)

    def run(self, commands, exit_code=0):
        """Run commands in the reader's terminal, and return what they printed."""
        ended_with, printed = self._finish(commands)
        assert ended_with == exit_code, commands
        return printed

    def repeat_until_it_succeeds(self, words):
        """Run the page's next block again and again, until it exits with 0."""
        block = self._next_block(words)
        until(lambda: self._finish(block)[0] == 0)

    @contextmanager
    def leaving_running(self, words):
        """Start the next block, a single command that keeps running, and press Ctrl-C at the end."""
        with self._shell(f"exec {self._next_block(words)}") as command:
            try:
                yield
            finally:
                command.send_signal(signal.SIGINT)
        assert command.returncode == 0

    def _next_block(self, words):
        block = self.unread.pop(0)
        assert words in block, f"The page's next block is {block}"
        return block

    def _finish(self, commands):
        with self._shell(commands, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as shell:
            printed, complaints = shell.communicate()
        # pytest shows this transcript when a test fails.
        print(commands, printed, complaints, sep="\n")
        return shell.returncode, printed

    def _shell(self, commands, **streams):
        assert not _OUTSIDE_ADDRESS.findall(commands), "A test may contact only its own servers."
        return subprocess.Popen(
            ["bash", "-c", _SHELL + commands],
            cwd=self._home,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            text=True,
            **streams,
        )
