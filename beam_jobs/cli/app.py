"""The `scenesr` command: parsing, errors and exit codes."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from beam_jobs.cli import crawling, evaluating, indexing, matching, streaming, upkeep, upscaling
from beam_jobs.cli.terminal import say
from beam_jobs.storage import disk
from sr_engine.errors import ScenesrError, UsageError

app = App(
    name="scenesr",
    help="Enlarge small photos with detail from a photo library.",
    default_parameter=Parameter(negative=()),
)
_INTERRUPTED = 128 + signal.SIGINT  # the exit code, as shells give it
_SHOW_CURSOR = "\x1b[?25h"  # a progress bar hides it
_STDERR = 2
_COMMANDS: list[Callable[..., int | None]] = [
    evaluating.demo,
    crawling.crawl,
    indexing.index,
    indexing.neighbors,
    matching.match,
    upscaling.upscale,
    upscaling.report,
    evaluating.evaluate,
    streaming.serve,
    streaming.publish,
    streaming.topics,
    upkeep.status,
    upkeep.remove,
    upkeep.load,
]
for order, command in enumerate(_COMMANDS):
    app.command(command, sort_key=order)


def main() -> None:
    # Beam logs a traceback for each fault before it raises it, and much else to the root logger.
    logging.basicConfig(format="%(message)s")
    logging.root.handlers[0].addFilter(
        lambda record: record.name.startswith(("beam_jobs", "sr_engine"))
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(100_000)  # or a third of the start-up goes on scanning imported modules
    logging.getLogger("sr_engine").setLevel(logging.INFO)
    signal.signal(signal.SIGINT, _interrupt)
    try:
        sys.exit(run(sys.argv[1:]))
    finally:
        gc.freeze()  # spares a last scan of every module


def _interrupt(*_: object) -> None:
    """Exit at once. Beam's threads would finish the whole job first."""
    disk.abandon_writes()
    show_cursor = _SHOW_CURSOR if os.isatty(_STDERR) else ""
    os.write(_STDERR, f"{show_cursor}\nInterrupted. Run the same command to go on.\n".encode())
    os._exit(_INTERRUPTED)


def run(arguments: Sequence[str]) -> int:
    """Run a command. Returns 0 if all went well, 1 if anything failed, and 2 for a wrong call."""
    try:
        return _dispatch(list(arguments))
    except (CycloptsError, UsageError) as error:
        say(f"Error: {error}")
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ScenesrError, OSError) as error:
        say(f"Error: {error}")
        return 1


def _dispatch(arguments: list[str]) -> int:
    """Flags that are not ours go to Beam, which is imported only if there are any."""
    extra = {}
    try:
        command, bound, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
    except UnknownOptionError as unknown:
        from beam_jobs.cli.beam_flags import split_beam_flags

        extra["options"], arguments = split_beam_flags(arguments)
        command, bound, unparsed = app.parse_args(arguments, print_error=False, exit_on_error=False)
        if "options" not in unparsed:
            raise unknown from None
    return command(*bound.args, **bound.kwargs, **extra) or 0
