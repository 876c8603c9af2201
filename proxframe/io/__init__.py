"""Data files in, and model files and tables out."""

from proxframe.io.read import read_data
from proxframe.io.schema import Dataset, Schema

__all__ = ["Dataset", "Schema", "read_data"]
