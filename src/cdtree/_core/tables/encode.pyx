"""Turns raw Python values into the numbers that `cdtree._tree.schema` describes."""

cimport cython
cimport numpy as cnp
from cpython cimport datetime as dt
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsDouble
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.unicode cimport PyUnicode_CheckExact
from libc.math cimport NAN, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from cdtree._core.base.hints cimport isnan, prefetch
from cdtree._core.base.memory cimport allocate
from cdtree._core.tables.text cimport Fingerprint, fingerprint_of, hash_of, is_same_text

import datetime
import re

import numpy as np

cnp.import_array()
dt.import_datetime()

ctypedef fused code_t:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused cell_t:
    int32_t
    float
    double

cdef enum Sort:
    MISSING, BOOLEAN, INTEGER, FLOAT32, FLOAT64, TEXT, DATE, DATETIME, DATETIME_UTC, TIME, DURATION, OTHER

cdef enum:
    CACHE_BITS = 10
    CACHE_SLOTS = 1 << CACHE_BITS
    MAX_CACHED_LEVELS = 255
    AHEAD = 24  # cells

cdef tuple SORT_NAMES = (
    "missing", "boolean", "integer", "float32", "float64", "text",
    "date", "datetime", "datetime_utc", "time", "duration", "other",
)
# Known by name, so that neither pandas nor numpy.ma has to be imported.
cdef frozenset MISSING_TYPES = frozenset({"NAType", "NaTType", "MaskedConstant"})
cdef dict EXPECTED = {
    "date": "dates",
    "datetime": "datetimes without a time zone",
    "datetime_utc": "datetimes with a time zone",
    "time": "times of day",
    "duration": "durations",
}
cdef uint64_t HASH_FACTOR = 0xD1342543DE82EF95ULL
cdef int64_t DAY = 86_400_000_000
cdef double EXACT_INTEGERS = 2.0 ** 53
cdef object Integer = np.integer, Bool = np.bool_, Complex = np.complexfloating
cdef object Float32 = np.float32, Float16 = np.float16
cdef object Datetime64 = np.datetime64, Timedelta64 = np.timedelta64


# A memoryview of objects cannot be const, and the caller's array may be read-only.
# NumPy writes cells without a lock, so on free-threaded Python no reader of them is safe beside a writer.
cdef Py_ssize_t count_cells(cnp.ndarray values) except -1:
    if cnp.PyArray_TYPE(values) != cnp.NPY_OBJECT or values.ndim != 1 or not cnp.PyArray_ISALIGNED(values):
        raise TypeError("Expected an aligned 1-D array of objects.")
    return values.shape[0]


cdef inline object cell(cnp.ndarray values, Py_ssize_t i):
    cdef PyObject* address = (<PyObject**>cnp.PyArray_GETPTR1(values, i))[0]
    return None if address == NULL else <object>address


cdef inline void fetch_ahead(cnp.ndarray values, Py_ssize_t i) noexcept:
    """A column's objects lie anywhere in memory, and a short text spans two cache lines."""
    cdef const char* coming = (<const char**>cnp.PyArray_GETPTR1(values, min(i + AHEAD, values.shape[0] - 1)))[0]
    prefetch(coming)
    prefetch(coming + 63)


cdef inline bint is_period(object value) except -1:
    """A pandas `Period`, which stands for the moment at which it starts."""
    return type(value).__name__ == "Period" and hasattr(type(value), "start_time")


cdef int sort_of(object value) except -1:
    if isinstance(value, float):
        return MISSING if isnan(PyFloat_AS_DOUBLE(value)) else FLOAT64
    if isinstance(value, (str, bytes)):
        return TEXT
    if value is None:
        return MISSING
    if isinstance(value, int):
        return BOOLEAN if isinstance(value, bool) else INTEGER
    if dt.PyDateTime_CheckExact(value) and dt.datetime_tzinfo(value) is None:
        return DATETIME
    if dt.PyDate_CheckExact(value):
        return DATE
    if isinstance(value, cnp.generic):
        if isinstance(value, Timedelta64):  # NumPy counts it among the integers
            return MISSING if value != value else DURATION
        if isinstance(value, Integer):
            return INTEGER
        if isinstance(value, Bool):
            return BOOLEAN
        if isinstance(value, (Float32, Float16)):
            return MISSING if isnan(value) else FLOAT32
        if isinstance(value, Datetime64):
            if value != value:
                return MISSING
            return DATE if np.datetime_data(value.dtype)[0] in "YMWD" else DATETIME
    elif not dt.PyDateTime_CheckExact(value) and type(value).__name__ in MISSING_TYPES:
        return MISSING
    if dt.PyDateTime_Check(value):
        return DATETIME if value.utcoffset() is None else DATETIME_UTC
    if dt.PyDate_Check(value):
        return DATE
    if dt.PyTime_Check(value):
        return TIME
    if dt.PyDelta_Check(value):
        return DURATION
    if is_period(value):
        return DATE if value.end_time - value.start_time > datetime.timedelta(hours=23) else DATETIME
    if hasattr(value, "__float__") and not isinstance(value, (Complex, cnp.ndarray, cnp.flexible)):
        return MISSING if value != value else FLOAT64  # Decimal, Fraction, long double
    return OTHER


cdef double microseconds(object value, int sort) except? -1:
    cdef int64_t total
    if isinstance(value, cnp.generic):
        return value.astype("m8[us]" if sort == DURATION else "M8[us]").astype(np.int64)
    if not dt.PyDate_Check(value) and is_period(value):
        value = value.start_time
    if sort == DURATION:
        return (<object>value.days * 86_400 + value.seconds) * 1_000_000 + value.microseconds
    if sort == TIME:
        return clock(dt.time_hour(value), dt.time_minute(value), dt.time_second(value),
                     dt.time_microsecond(value))
    total = days_since_1970(dt.date_year(value), dt.date_month(value), dt.date_day(value)) * DAY
    if sort != DATE:
        total += clock(dt.datetime_hour(value), dt.datetime_minute(value), dt.datetime_second(value),
                       dt.datetime_microsecond(value))
    if sort == DATETIME_UTC:
        total -= <int64_t>microseconds(value.utcoffset(), DURATION)
    return total


cdef inline int64_t days_since_1970(int year, int month, int day) noexcept:
    if month < 3:  # years that start in March end with their leap day
        year, month = year - 1, month + 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * (month - 3) + 2) // 5 + day - 719_469


cdef inline int64_t clock(int64_t hour, int64_t minute, int64_t second, int64_t microsecond) noexcept:
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + microsecond


cpdef object as_level(object value, str name):
    """The plain str, int, float or bool that stands for a category, or None for a missing value.

    Equal values get one level whatever their type: 1.0 is 1, and midnight is its date.
    """
    cdef int sort = sort_of(value)
    if sort == MISSING:
        return None
    if sort == TEXT:
        return str.__str__(value) if isinstance(value, str) else value.decode(errors="backslashreplace")
    if sort == BOOLEAN:
        return bool(value)
    if sort == INTEGER:
        return int(value)
    if sort == FLOAT32 or sort == FLOAT64:
        number = float(value)
        return int(value) if number.is_integer() and fabs(number) < 2.0 ** 64 else number
    if sort == TIME:
        return value.isoformat()
    if sort == DURATION:
        return str(datetime.timedelta(microseconds=microseconds(value, sort)))
    if sort != OTHER and not is_period(value):
        text = str(Datetime64(int(microseconds(value, sort)), "us")).removesuffix(".000000")
        return text + "Z" if sort == DATETIME_UTC else text.removesuffix("T00:00:00")
    if isinstance(value, (complex, Complex)):
        raise ValueError(f"Complex data not supported: column {name!r} holds {value!r}.")
    if type(value).__hash__ is None:
        raise TypeError(
            f"Column {name!r} holds a {type(value).__name__}, but each cell of the argument must be "
            "a string, a number, a boolean, a date or a time."
        )
    return str(value)  # an interval, a period, a UUID, a member of an enumeration


@cython.final
cdef class Encoder:
    """Encodes the raw values of one feature. `spellings` is asked about each category that is not a level as it is."""

    def __dealloc__(self):
        free(self.known)

    def __cinit__(self, feature, spellings=None):
        self.name = feature.name
        self.spellings = spellings
        self.kind = feature.kind
        if feature.is_categorical:
            self.codes = {level: float(code) for level, code in feature.codes().items()}
            self.cache_texts()
        else:
            self.numeric = self.kind not in EXPECTED
        if self.kind in EXPECTED:
            for sort, name in enumerate(SORT_NAMES):
                self.sorts |= is_compatible(name, self.kind) << sort

    cdef int cache_texts(self) except -1:
        """Tries a few hashes, in search of one that gives each text a slot of its own."""
        cdef KnownText* slot
        cdef Fingerprint mark
        cdef bint has_clash
        if len(self.codes) > MAX_CACHED_LEVELS or str not in map(type, self.codes):
            return 0
        self.hash_shift = 62 - len(self.codes).bit_length()
        cdef size_t n_bytes = sizeof(KnownText) << (64 - self.hash_shift)
        self.known = <KnownText*>allocate(n_bytes)
        self.hash_factor = 1
        for _ in range(16):
            memset(self.known, 0, n_bytes)
            self.hash_factor, has_clash = self.hash_factor * HASH_FACTOR, False
            for level, code in self.codes.items():
                if type(level) is str:
                    mark = fingerprint_of(<PyObject*>level)
                    slot = self.known + (hash_of(mark, <PyObject*>level, self.hash_factor) >> self.hash_shift)
                    has_clash |= slot.text != NULL
                    slot[0] = KnownText(mark, <PyObject*>level, code)
            if not has_clash:
                break
        return 0

    def encode_one(self, value):
        """NaN if the value is missing, or is a category that training did not see."""
        return self.encode(<PyObject*>value)

    def encode_all(self, cnp.ndarray values not None):
        """A float64 array with the number of each value in an array of objects."""
        result = np.empty(count_cells(values))
        cdef double[::1] out = result
        cdef Py_ssize_t i
        for i in range(out.shape[0]):
            fetch_ahead(values, i)
            value = cell(values, i)
            out[i] = self.encode(<PyObject*>value)
        return result

    cdef double convert(self, object value) except? -1:
        cdef PyObject* code
        if self.numeric:
            return self.convert_number(value)
        if self.codes is None:
            return self.convert_temporal(value)
        level = value if type(value) is str or type(value) is int else as_level(value, self.name)
        code = PyDict_GetItemWithError(self.codes, level)
        if code != NULL:
            return PyFloat_AS_DOUBLE(<object>code)
        return NAN if level is None or self.spellings is None else self.spellings.find(value)

    cdef double convert_number(self, object value) except? -1:
        cdef int sort = INTEGER if type(value) is int else sort_of(value)
        if sort == MISSING:
            return NAN
        if sort > FLOAT64:
            raise self.refusal(value)
        try:
            return PyLong_AsDouble(value) if type(value) is int else <double>value
        except OverflowError:
            raise ValueError(f"Column {self.name!r} holds a number too large for a float64.") from None

    cdef double convert_temporal(self, object value) except? -1:
        cdef int sort
        parsed = value
        if isinstance(value, str):
            try:
                parsed = parse_iso(value, self.kind)
            except (ValueError, OverflowError):
                raise self.refusal(value) from None
        sort = sort_of(parsed)
        if sort == MISSING:
            return NAN
        if not self.sorts & (1 << sort):
            if self.kind.startswith("date") and sort in (DATE, DATETIME, DATETIME_UTC):
                problem = "a time zone, but training's had none" if sort == DATETIME_UTC else "no time zone"
                raise ValueError(
                    f"Column {self.name!r} should hold {EXPECTED[self.kind]}, but it holds {value!r}, "
                    f"which has {problem}."
                )
            raise self.refusal(value)
        return microseconds(parsed, sort)

    cdef object refusal(self, object value):
        expected = EXPECTED.get(self.kind, "numbers")
        found = f"the text {value!r}" if isinstance(value, str) else repr(value)
        advice = " Text must be in ISO 8601 form." if isinstance(value, str) and expected != "numbers" else ""
        return ValueError(f"Column {self.name!r} should hold {expected}, but it holds {found}.{advice}")


cpdef bint is_compatible(str found, str expected) noexcept:
    """Whether values of one temporal kind can stand for another: a date is its midnight."""
    return found == expected or (found in ("date", "datetime") and expected in ("date", "datetime"))


cdef object parse_iso(object text, str kind):
    if kind == "time":
        return datetime.time.fromisoformat(text)
    if kind != "duration":
        is_month = len(text) == 7 and text[4] == "-" and text[5:].isdigit()
        return datetime.datetime.fromisoformat(text + "-01" if is_month else text)

    # Years and months are left out: they have no fixed length.
    number = r"(\d+(?:\.\d+)?)"
    match = re.fullmatch(
        f"(-?)P(?=.)(?:{number}W)?(?:{number}D)?(?:T(?=.)(?:{number}H)?(?:{number}M)?(?:{number}S)?)?", text
    )
    if match is None:
        raise ValueError(text)
    sign, weeks, days, hours, minutes, seconds = match.groups("0")
    span = datetime.timedelta(
        weeks=float(weeks), days=float(days), hours=float(hours), minutes=float(minutes),
        seconds=float(seconds),
    )
    return -span if sign else span


def is_plain_matrix(X, Py_ssize_t width):
    """Whether X is an array of `width` columns that the kernels can read as it is."""
    if not cnp.PyArray_CheckExact(X):
        return False
    cdef cnp.ndarray array = X
    return (
        array.ndim == 2 and array.shape[1] == width and cnp.PyArray_ISBEHAVED_RO(array)
        and cnp.PyArray_TYPE(array) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
    )


def survey_objects(cnp.ndarray values not None):
    """Maps each sort of value in an array of objects, missing values aside, to the first value of that sort."""
    cdef dict found = {}
    cdef int sort, seen = 1 << MISSING
    cdef Py_ssize_t i
    for i in range(count_cells(values)):
        fetch_ahead(values, i)
        value = cell(values, i)
        sort = TEXT if type(value) is str else sort_of(value)
        if not seen & (1 << sort):
            seen |= 1 << sort
            found[SORT_NAMES[sort]] = value
    return found


def survey_floats(const cython.floating[:] values):
    """One of "empty" (missing values alone), "whole", "whole with missing" and "real"."""
    cdef bint has_missing = False, known = False, real = False
    cdef double value
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            value = values[i]
            if isnan(value):
                has_missing = True
            elif fabs(value) <= EXACT_INTEGERS and value == <double><int64_t>value:
                known = True
            else:
                real = True
                break
    return "real" if real else "empty" if not known else "whole with missing" if has_missing else "whole"


def factorize_objects(cnp.ndarray values not None, str name):
    """The first value of each level in an array of objects, and each cell's position among those (-1 if missing)."""
    result = np.empty(count_cells(values), np.int32)
    cdef int32_t[::1] out = result
    cdef dict codes = {}
    cdef list firsts = []
    # Most cells are known without the dict: text by its characters, and anything else by its address.
    cdef KnownText known[CACHE_SLOTS]
    cdef list held = [None] * CACHE_SLOTS  # keeps them alive, should converting a cell change the array
    cdef Fingerprint mark
    cdef PyObject* address
    cdef size_t slot
    cdef bint is_known
    cdef Py_ssize_t i
    memset(known, 0, sizeof(known))
    for i in range(out.shape[0]):
        fetch_ahead(values, i)
        address = (<PyObject**>cnp.PyArray_GETPTR1(values, i))[0]
        if address == NULL:
            address = <PyObject*>None
        if PyUnicode_CheckExact(<object>address):
            mark = fingerprint_of(address)
            slot = hash_of(mark, address, HASH_FACTOR) >> (64 - CACHE_BITS)
            is_known = is_same_text(&known[slot].mark, known[slot].text, mark, address)
        else:
            mark = Fingerprint(0, 0, 0)
            slot = ((<size_t>address >> 4) ^ (<size_t>address >> 14)) % CACHE_SLOTS
            is_known = known[slot].text == address
        if not is_known:
            value = <object>address
            level = value if mark.shape else as_level(value, name)
            known[slot] = KnownText(mark, address, -1 if level is None else codes.setdefault(level, len(codes)))
            held[slot] = value
            if len(codes) > len(firsts):
                firsts.append(value)
        out[i] = <int32_t>known[slot].code
    return firsts, result


@cython.boundscheck(True)
def transpose_records(rows):
    """An array of objects with a row for each key, or None unless all rows are dicts with equal keys in one order."""
    cdef list keys = list(rows[0])
    cdef Py_ssize_t i = 0, j, width = len(keys), n_rows = len(rows)
    cdef cnp.ndarray cells = np.empty((width, n_rows), object)
    cdef PyObject** slot
    for row in rows:
        if type(row) is not dict or len(<dict>row) != width or i == n_rows:
            return None
        j = 0
        for key, value in (<dict>row).items():
            if j == width or (key is not keys[j] and (type(key) is not type(keys[j]) or key != keys[j])):
                return None
            slot = <PyObject**>cnp.PyArray_GETPTR2(cells, j, i)
            Py_INCREF(value)
            Py_XDECREF(slot[0])
            slot[0] = <PyObject*>value
            j += 1
        i += 1
    return cells if i == n_rows else None


def find_used(const code_t[:] codes, Py_ssize_t n_levels):
    """A boolean array that tells which of the codes 0 .. n_levels - 1 occur."""
    result = np.zeros(n_levels + 1, np.bool_)
    cdef cnp.uint8_t[::1] used = result.view(np.uint8)
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            used[min(<size_t>codes[i], <size_t>n_levels)] = True
    return result[:n_levels]


def translate(const code_t[:] codes, const cell_t[::1] table):
    """`table[codes]`, where every code out of range gets the table's last entry."""
    if table.shape[0] == 0:
        raise ValueError("The table needs an entry for missing values.")
    result = np.empty(codes.shape[0], np.asarray(table).dtype)
    cdef cell_t[::1] out = result
    cdef size_t last = table.shape[0] - 1
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = table[min(<size_t>codes[i], last)]
    return result
