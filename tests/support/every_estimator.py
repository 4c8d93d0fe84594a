"""One estimator of each kind."""

from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    ID4Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

ALL = [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor]
FORESTS = [RandomForestClassifier(5, random_state=0), RandomForestRegressor(5, random_state=0)]
ESTIMATORS = [make() for make in ALL] + FORESTS + [ID4Classifier()]
