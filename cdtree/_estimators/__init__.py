"""The algorithms: each is a set of parameters for the one builder, behind scikit-learn's interface."""
