"""The first stage: a table becomes a schema and encoded columns, and a target becomes codes or numbers.

containers, frames   open any table and hand out its columns in the forms of `columns`
inference, text      decide what each column is
reading, spelling    encode a table for a schema that is already known
targets              reads labels, regression targets and weights
"""
