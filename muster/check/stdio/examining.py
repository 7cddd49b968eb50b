"""Checks a stdio server, and tests whether it would also start in a desktop app."""

import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

from muster.check.calls import CallRunner
from muster.check.examining import conclude
from muster.check.options import CheckOptions
from muster.check.report import ProcessOutput, Report
from muster.check.stdio import faults
from muster.check.stdio.process import Program, Run, running
from muster_core.catalog.detector import is_credential
from muster_core.catalog.keys import looks_like_key
from muster_core.catalog.masking import secrets_in
from muster_core.records.explanation import Diagnosis, ShownFinding
from muster_core.runtime.settings import Settings
from workers.explain.explaining import explain
from workers.explain.mask import Mask
from workers.explain.steps import OTHER_VERSION
from workers.probe import NO_URL, OwnerHeaders, PipeProber, Pipes

DESKTOP_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
_DESKTOP_FOLDER = "/"
_DESKTOP_VARIABLES = ("HOME", "LOGNAME", "SHELL", "TERM", "USER")
"""The only environment variables, apart from PATH, that the official SDKs' clients pass to a server."""
_SHORTEST_SECRET = 8


@asynccontextmanager
async def _start(program: Program, inherited: dict[str, str], runs: list[Run]) -> AsyncIterator[Pipes]:
    """Start the program once more, and add the record of that run to `runs`."""
    runs.append(run := Run())
    async with running(program, inherited, run) as pipes:
        yield pipes


async def examine_program(
    settings: Settings, program: Program, options: CheckOptions, desktop: bool = False
) -> Report:
    """Run a stdio server, check it and return the report.

    Set `desktop` if the server comes from a desktop app's config. Anything that would stop it from starting
    in such an app is then a warning, and otherwise only a note.
    """
    shell = {name: value for name, value in os.environ.items() if not name.startswith("MUSTER_")}
    environment = shell | program.variables
    secrets = OwnerHeaders(f"Secret-{number}: {each}" for number, each in enumerate(_secrets(program, shell)))
    mask = Mask(NO_URL, secrets)
    runs: list[Run] = []
    calls = CallRunner(options, mask)
    then = calls if options.call or options.exercise else None
    result = await PipeProber(partial(_start, program, shell, runs), settings.check_timeout, secrets).check(
        then
    )
    check, explanation = result.check, explain(result, NO_URL, secrets, settings, options.verbose)
    check.url, explanation.repeat = mask.text(shlex.join(program.words), 200), None
    for step in explanation.exchange:
        step.method = step.url = step.status = None
        if step.name == "server/discover" and check.era != "modern" and check.outcome == "up":
            step.note = OTHER_VERSION
        elif step.note in ("connection_reset", "read_timeout"):
            step.note = "no answer"
        for message in filter(None, (step.request, step.reply)):
            message.headers = {}

    run = runs[-1 if then and check.outcome == "up" else 0]
    output = calls.extras.process = _output(run, mask)
    path = _path_of(program, environment.get("PATH", os.defpath))
    found: tuple[str, str | None] | None
    if run.refusal:
        missing = (
            not path and run.refusal.filename != program.folder and isinstance(run.refusal, FileNotFoundError)
        )
        found = "command_not_found" if missing else "cannot_start", mask.text(_refusal(run.refusal, program))
    else:
        found = faults.fault_of(
            check.reason, output.exit_code, output.stderr, output.stray_stdout, environment
        )
    if found:
        check.reason, check.detail = found[0], found[1] or check.detail
        explanation.diagnosis = Diagnosis(check.reason, *faults.FAULTS[check.reason])

    findings = []
    if path and check.outcome == "up":
        if output.stray_stdout:
            findings.append(faults.finding("stdout_noise", "warning", output.stray_stdout))
        level = "warning" if desktop else "note"
        findings += await _in_desktop_app(settings, program, path, shell, secrets, level)
    explanation.review[:0] = findings
    check.findings = sorted([*check.findings, *(finding.code for finding in findings)])
    return conclude(Report(check, explanation, calls.extras), options, calls)


async def _in_desktop_app(
    settings: Settings, program: Program, path: str, shell: dict[str, str], secrets: OwnerHeaders, level: str
) -> list[ShownFinding]:
    """Start the server as a desktop app would, and return findings for what goes wrong.

    Such an app passes on few environment variables, and starts the server in `/` unless its config names a
    folder. If the server then exits, each of those two differences is tried alone to find the cause.
    """
    findings, mask = [], Mask(NO_URL, secrets)
    if not _path_of(program, program.variables.get("PATH", DESKTOP_PATH)):
        findings.append(faults.finding("not_on_desktop_path", level, [mask.text(path)]))
    bare = {name: os.environ[name] for name in _DESKTOP_VARIABLES if name in os.environ}
    bare["PATH"] = DESKTOP_PATH

    async def failure(inherited: dict[str, str], folder: str | None) -> ProcessOutput | None:
        moved, run = Program([path, *program.words[1:]], program.variables, folder), Run()
        await PipeProber(partial(running, moved, inherited, run), settings.check_timeout, secrets).greet()
        return _output(run, mask) if run.exit_code else None

    if not (both := await failure(bare, program.folder or _DESKTOP_FOLDER)):
        return findings
    by_variables = both if program.folder else await failure(bare, None)
    by_folder: ProcessOutput | None = both
    if by_variables:
        names = [name for name in faults.variables_wanted(by_variables.stderr) if name in os.environ]
        findings.append(faults.finding("needs_shell_environment", level, names or by_variables.stderr[-3:]))
        by_folder = None if program.folder else await failure(shell, _DESKTOP_FOLDER)
    if by_folder:
        findings.append(faults.finding("needs_working_folder", level, by_folder.stderr[-3:]))
    return findings


def _path_of(program: Program, search: str) -> str | None:
    """Return the absolute path of the program's command, looking in the folders of `search`, or None."""
    command = program.words[0]
    found = shutil.which(
        Path(program.folder or ".", command).absolute() if os.sep in command else command, path=search
    )
    return str(Path(found).absolute()) if found else None


def _refusal(error: OSError, program: Program) -> str:
    """Return a few words on why the system could not start the program."""
    if isinstance(error, FileNotFoundError) and _path_of(program, os.environ.get("PATH", os.defpath)):
        what = "the working folder" if error.filename == program.folder else "the interpreter in its #! line"
        return f"{what} does not exist"
    return f"{error.filename or program.words[0]}: {error.strerror}"


def _output(run: Run, mask: Mask) -> ProcessOutput:
    stderr = run.stderr.decode(errors="replace").splitlines()
    return ProcessOutput(
        run.exit_code,
        [mask.text(line) for line in stderr if line.strip()],
        [mask.text(line.decode(errors="replace").rstrip(), 200) for line in run.stray],
    )


def _secrets(program: Program, shell: dict[str, str]) -> set[str]:
    """Return the secrets to mask in the server's output, with each line of a secret as its own entry."""
    lines = {line.strip() for secret in _secret_values(program, shell) for line in secret.splitlines()}
    return {line for line in lines if line and line.isascii() and line.isprintable()}


def _secret_values(program: Program, shell: dict[str, str]) -> Iterator[str]:
    """Yield each value in the program's environment and arguments that looks like a secret."""
    for name, value in (shell | program.variables).items():
        own = name in program.variables
        plain = (
            name.startswith("XDG_") or value.startswith("/") or len(value) < (6 if own else _SHORTEST_SECRET)
        )
        if (is_credential(name, value) and not plain) or (own and looks_like_key(value)):
            yield value
        elif "://" in value:
            yield from secrets_in(value, keys=False)
    for before, word in pairwise(program.words):
        name, _, value = word.partition("=")
        if "://" in word:
            yield from secrets_in(value if "://" not in name else word)
        elif value and is_credential(name, value) and " " not in name:
            yield value
        elif re.fullmatch(r"[^-\s]\S*", word):
            announced = re.fullmatch(r"--[\w-]+", before) and is_credential(before, word)
            if announced or ("/" not in word and looks_like_key(word)):
                yield word
