"""The first stage: a table becomes a schema and encoded columns; a target becomes codes or numbers.

containers, frames   open any table and hand out its columns in the forms of `columns`
training, text       decide what each column is
reader               encodes a table for a schema that is already known
targets              labels, regression targets and weights
"""

from cdtree._tables.columns import Encoded
from cdtree._tables.reader import Reader
from cdtree._tables.targets import Labels, read_labels, read_numbers, read_weights
from cdtree._tables.training import read_training

__all__ = ["Encoded", "Labels", "Reader", "read_labels", "read_numbers", "read_training", "read_weights"]
