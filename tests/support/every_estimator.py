"""One estimator of each kind."""

from cdtree import (
    AdaBoostClassifier,
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    ID3Classifier,
    ID4Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
    RuleListClassifier,
    SmallTreeClassifier,
    SmallTreeRegressor,
)

ALL = [DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier, C45Classifier, CARTClassifier, CARTRegressor]
FORESTS = [RandomForestClassifier(5, random_state=0), RandomForestRegressor(5, random_state=0)]
BOOSTERS = [
    GradientBoostingClassifier(),
    GradientBoostingRegressor(),
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5),
]
SMALL = [SmallTreeClassifier(max_leaf_nodes=8), SmallTreeRegressor(max_leaf_nodes=8)]
ESTIMATORS = [make() for make in ALL] + FORESTS + BOOSTERS + SMALL + [ID4Classifier(), RuleListClassifier()]
