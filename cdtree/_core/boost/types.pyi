from enum import IntEnum

class Objective(IntEnum):
    SQUARED_ERROR = 0
    QUANTILE = 1
    TWEEDIE = 2
    LOGISTIC_LOSS = 3
    SOFTMAX_LOSS = 4
