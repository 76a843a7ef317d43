"""Telling Beam's own flags from ours."""

from typing import NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

from beam_jobs.jobs.placement import ScenesrOptions, unset_worker_count
from beam_jobs.storage import buckets
from sr_engine.errors import UsageError


def split_beam_flags(arguments: list[str]) -> tuple[PipelineOptions, list[str]]:
    """Beam would accept abbreviations and drop what it does not know, so its flags are read here."""
    parser = _Parser(add_help=False, allow_abbrev=False, conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    unset_worker_count(parser)
    given, rest = parser.parse_known_args(arguments)
    changed = {
        name: value for name, value in vars(given).items() if value != parser.get_default(name)
    }
    options = ScenesrOptions([], **changed)
    buckets.command_line_flags.update(changed)
    return options, rest


class _Parser(_BeamArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)
