"""Carrying a fault that users can mend from a worker back to the process that launched its job.

Every runner, the local one included, reports a worker's fault as the text of its traceback and
nothing else. So the worker adds a line to that text from which the fault can be made again.
"""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sr_engine.errors import ScenesrError

MENDABLE = (ScenesrError, OSError)
_LABEL = "scenesr fault: "


def label(fault: ScenesrError | OSError) -> None:
    """Add the line that describes a fault. A worker calls this before it raises the fault to Beam."""
    fields: dict[str, object] = {
        "types": [kind.__name__ for kind in type(fault).__mro__],
        "arguments": fault.args,
    }
    if isinstance(fault, OSError) and fault.errno:
        fields["os_error"] = [fault.errno, fault.strerror, fault.filename]
    if (note := _LABEL + json.dumps(fields, default=str)) not in getattr(fault, "__notes__", ()):
        fault.add_note(note)
    _quieten_worker()


def _quieten_worker() -> None:
    """Keep a labelled fault's traceback off the terminal, since the launcher gives its message.

    Beam's worker logs each traceback twice, which filters can stop. `SdkHarness._execute` also calls
    `print` on it, with no option or hook against that, so that module gets a `print` of its own.
    Should Beam come to print in another way, the tracebacks come back and nothing else changes.
    """
    from apache_beam.runners import common
    from apache_beam.runners.worker import sdk_worker

    sdk_worker.print = _print_unless_labelled
    for module in (common, sdk_worker):
        logging.getLogger(module.__name__).addFilter(_is_unlabelled)


def _is_unlabelled(record: logging.LogRecord) -> bool:
    return _LABEL not in logging.Formatter().format(record)


def _print_unless_labelled(text: str, **options: Any) -> None:
    if _LABEL not in text:
        print(text, **options)


def labelled_fault(report: BaseException) -> ScenesrError | OSError | None:
    """Rebuild, with its own type, the labelled fault whose traceback a runner's exception quotes."""
    text = "".join(traceback.format_exception(report))
    for rest in reversed(text.split(f"\n{_LABEL}")[1:]):
        # The runner may have cut the line short, and a message may quote something like it.
        with suppress(ValueError, LookupError, TypeError):
            return _fault_from(json.JSONDecoder().raw_decode(rest)[0])
    return None


def _fault_from(fields: dict[str, Any]) -> ScenesrError | OSError:
    if "os_error" in fields:
        return OSError(*fields["os_error"])  # which becomes the subclass for its number
    known = {kind.__name__: kind for base in MENDABLE for kind in _with_subclasses(base)}
    kind, *_ = (known[name] for name in fields["types"] if name in known)  # the most specific
    fault = kind.__new__(kind)  # its own constructor may expect other arguments
    fault.args = tuple(fields["arguments"])
    return fault


def _with_subclasses(kind: type[ScenesrError | OSError]) -> Iterator[type[ScenesrError | OSError]]:
    yield kind
    if kind is not OSError:  # other libraries' subclasses need more than a message
        for subclass in kind.__subclasses__():
            yield from _with_subclasses(subclass)
