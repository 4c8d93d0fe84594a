"""FRINGE: new Boolean columns, made from the tests that a tree repeats near its leaves."""
