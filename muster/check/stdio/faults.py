"""Works out what is wrong with a stdio server from its exit code and its output, without any I/O."""

import re
import signal
from typing import NamedTuple

from muster_core.records.explanation import Place, ShownFinding


class Fault(NamedTuple):
    """Describes one way in which a stdio server can fail, and how to fix it."""

    meaning: str
    fix: str


FAULTS = {
    "command_not_found": Fault(
        "The command does not exist, or is not on the PATH.",
        "Install the command, or give its absolute path. Give the command and each of its arguments as "
        "separate words.",
    ),
    "cannot_start": Fault(
        "The command exists, but the system cannot run it.",
        "Make the file executable, and check its #! line and the working folder.",
    ),
    "missing_variable": Fault(
        "The server needs an environment variable that is not set.",
        "Set the variable. For a desktop app, put it under env in the server's entry in the app's config.",
    ),
    "exited": Fault(
        "The server exited before it had answered.",
        "Read what the server wrote to stderr. If it wrote nothing, make sure that it starts the stdio "
        "transport and keeps running.",
    ),
    "stdout_noise": Fault(
        "The server writes text that is not an MCP message to stdout, so clients report errors or lose "
        "answers.",
        "Write logs to stderr, with print(..., file=sys.stderr) or console.error. Write each MCP message "
        "as one line.",
    ),
    "serves_http": Fault(
        "The server does not answer on stdout, and says that it listens for HTTP.",
        "Start the server with its stdio transport, or check its URL instead.",
    ),
    "no_answer": Fault(
        "The server keeps running, but does not answer.",
        "End each message with a newline and flush stdout. Make sure that the server is not waiting for "
        "someone to type. If it is only slow, as when npx or uvx first downloads it, raise "
        "--check-timeout.",
    ),
    "not_on_desktop_path": Fault(
        "Your shell finds the command, but a desktop app may not, because it does not get your shell's PATH.",
        "Give the absolute path in the client's config.",
    ),
    "needs_shell_environment": Fault(
        "The server starts from your shell, but exits when it gets only the few environment variables "
        "that a desktop app passes on.",
        "Put the variables that it needs, such as a key or PATH, under env in the server's entry in the "
        "app's config.",
    ),
    "needs_working_folder": Fault(
        "The server starts in this folder, but exits when it is started in /, as a desktop app may start it.",
        "Use absolute paths in the command's arguments. In the server, find files from the program's own "
        "location and not from the working folder.",
    ),
}

_VARIABLE = re.compile(r"(?<![\w/.-])[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+(?![\w/-])|(?<=KeyError: ')[A-Z][A-Z0-9]+")
_ERROR_CODE = re.compile(r"ERR_\w+|\w+_NOT_FOUND")
_WANTED = re.compile(
    r"KeyError|\benv|variable|not set|unset|missing|required|must be set|please set",
    re.IGNORECASE,
)
_LISTENS = re.compile(r"(?:listening|running|serving|started)\b.{0,40}?(?:https?://|port \d|:\d{4})", re.I)


def finding(code: str, level: str, places: list[str]) -> ShownFinding:
    """Return the entry of `FAULTS` with this code as a warning or note for the report.

    This is for a server that works in spite of the fault, such as one that also prints logs to stdout.
    """
    return ShownFinding(code, level, *FAULTS[code], [Place("", place) for place in places])


def variables_wanted(stderr: list[str]) -> list[str]:
    """Return the environment variables that the server's error output seems to say are missing."""
    names = (name for line in stderr if _WANTED.search(line) for name in _VARIABLE.findall(line))
    return [name for name in dict.fromkeys(names) if not _ERROR_CODE.fullmatch(name)]


def fault_of(
    reason: str, exit_code: int | None, stderr: list[str], stray: list[str], environment: dict[str, str]
) -> tuple[str, str | None] | None:
    """Work out why a stdio server failed its check, from its exit code and its output.

    Return a key of `FAULTS`, such as "missing_variable", with a detail if there is one. Return None if
    `reason`, the check's own failure code, already explains the failure.
    """
    if reason == "too_large" and stray:
        return "stdout_noise", None
    if reason not in ("connection_reset", "read_timeout", "invalid_json"):
        return None
    if exit_code is not None and reason != "invalid_json":
        ending = f"exit code {exit_code}" if exit_code >= 0 else f"signal: {signal.strsignal(-exit_code)}"
        if unset := [name for name in variables_wanted(stderr + stray) if not environment.get(name)]:
            return "missing_variable", f"{', '.join(unset)} ({ending})"
        return "exited", ending
    if reason == "read_timeout" and any(map(_LISTENS.search, stderr + stray)):
        return "serves_http", None
    spoiled = any('"jsonrpc"' in line and not line.startswith("{") for line in stray)
    return "stdout_noise" if spoiled else "no_answer", None
