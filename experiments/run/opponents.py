"""A run plays against its opponents' weights as they were when it began."""

from pathlib import Path

from jaxcade.experiments.run.config import RunSettings
from jaxcade.experiments.run.folder import OPPONENTS
from jaxcade.experiments.run.scorer import RANDOM
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.files.locating import find_weights


def with_opponents(run: RunSettings) -> RunSettings:
    """Returns the settings with any opponents' weights that they name and do not hold yet.

    The paths of those weights are spelled to hold in any working folder.
    """
    for setting in OPPONENTS:
        if (name := getattr(run, setting)) and name.lower() == RANDOM:
            run = run.replace(**{setting: RANDOM})
        elif name and setting not in run.objects:
            path = find_weights(name).absolute()
            run = run.replace(**{setting: str(path)}, objects={**run.objects, setting: open_weights(path)})
    return run


def keep_opponents(run: RunSettings, folder: Path) -> None:
    for setting, name in OPPONENTS.items():
        if setting in run.objects and not (folder / name).exists():
            run.given(setting).save(folder / name)


def with_kept_opponents(run: RunSettings, folder: Path) -> RunSettings:
    named = [setting for setting in OPPONENTS if (getattr(run, setting) or RANDOM).lower() != RANDOM]
    kept = {setting: open_weights(path) for setting in named if (path := folder / OPPONENTS[setting]).exists()}
    return run.replace(objects={**run.objects, **kept})
