from enum import IntEnum

class Missing(IntEnum):
    LEARN = 0
    SURROGATE = 1
    FRACTIONAL = 2

class Choice(IntEnum):
    BY_GAIN = 0
    C45_RATIO = 1
    C45_GAIN = 2

class Midpoint(IntEnum):
    TIDY_MIDPOINT = 0
    CART_MIDPOINT = 1
    C45_MIDPOINT = 2

class Loss(IntEnum):
    SQUARED = 0
    POISSON = 1
    ABSOLUTE = 2
