"""The first stage: a table becomes a schema and encoded columns; a target becomes codes or numbers.

containers, frames   open any table and hand out its columns in the forms of `columns`
training, text       decide what each column is
reader               encodes a table for a schema that is already known
targets              labels, regression targets and weights
"""
