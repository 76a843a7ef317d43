"""The batch enlarging job."""

from collections.abc import Sequence

from beam_jobs.jobs.each_photo import ForEachPhoto
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.query.batch import Batch
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.passing_over import exclusions


class UpscalePhotos(ForEachPhoto):
    """From absolute files, folders and globs to an `Outcome` for each photo, written under `out`."""

    def __init__(
        self,
        out: files.Location,
        settings: Settings = Settings(),
        *,
        index: files.Location | None = None,
        references: files.Locations = (),
        model: files.Location | None = None,
        exclude: Sequence[files.Location] = (),
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__(
            Batch.of(out, settings, index, files.each_of(references), model),
            launcher,
            exclusions(exclude),
        )
