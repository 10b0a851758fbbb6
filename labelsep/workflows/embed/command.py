"""`embed`: a folder of images, or a table of texts, to a pretrained encoder's features."""

from pathlib import Path

from ml_collections import ConfigDict

from labelsep import _options
from labelsep.errors import InputError
from labelsep.workflows import flatten, user_files, workdir
from labelsep.workflows.embed import api, report, texts
from labelsep.workflows.embed.options import EmbedOptions


def run(config: ConfigDict, folder: Path) -> None:
    """Embeds each readable image or each text, and writes the results to `folder`."""
    paths = user_files.paths(config)
    if len(paths.keys() & {"images", "features"}) != 1:
        raise InputError("Name your images or your texts: labelsep embed --images FOLDER, or else --features FILE")
    how = _options.read(EmbedOptions, flatten(config))
    with workdir.claim(folder, config, report.OUTPUTS, paths.values()):
        if "features" in paths:
            findings = report.of_texts(texts.run(paths["features"], how))
        else:
            findings = report.build(api.from_folder(how.images, how), how.model)
        hint = ", for the --features of advise, fit and balance"
        workdir.deliver(folder, config, findings, report.OUTPUTS, hint)
