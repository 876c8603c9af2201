"""`load_model`: the model that `Model.save` wrote."""

from typing import Any

from proxframe.io.model_format import read_model
from proxframe.results.model import Model


def load_model(path: Any, loss: Any = None) -> Model:
    """The file names its loss, which must be installed. For one that is not, pass the plugin as `loss`."""
    return Model(**read_model(path, loss))
