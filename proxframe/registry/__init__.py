"""From names to plugins: what is installed, and what a spec means."""

from proxframe.registry.catalogue import Catalogue, catalogue
from proxframe.registry.files import load_file
from proxframe.registry.specs import Spec, as_prox, plugin

__all__ = ["Catalogue", "Spec", "as_prox", "catalogue", "load_file", "plugin"]
