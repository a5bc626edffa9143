"""A stand-in for CuPy that keeps its data on the host and refuses what CuPy would refuse.

Its arrays never turn into NumPy arrays unasked, never mix with them, reduce to arrays of no
dimensions, and have no linear algebra but products. Every call must fit CuPy's own signature, as
recorded in cupy_signatures.txt; where CuPy is installed, a test checks that record against it.
"""

import operator
from types import SimpleNamespace

import numpy as np
from engine.backends.cupy_signatures import signature

MISSING_UFUNCS = {"isnat", "matvec", "spacing", "vecdot", "vecmat"}
UFUNC_KEYWORDS = {"out", "dtype", "casting"}
# CuPy names these only to refuse most of their values, or has come by them lately.
REFUSED_KEYWORDS = {"device", "kind", "stable", "subok"}

# Bytes copied each way, for tests of what stays on the device.
traffic = {"to_device": 0, "to_host": 0}


def _inside(value, host_allowed=False):
    if isinstance(value, ndarray):
        return value.host
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if type(value) in (list, tuple):
        return type(value)(_inside(item, host_allowed) for item in value)
    return value


def _outside(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    return tuple(map(_outside, value)) if isinstance(value, tuple) else value


def _check(name, arguments, keywords):
    """Refuse a call as CuPy would. It takes for a ufunc whatever has no signature on record."""
    if wanted := signature(name):
        wanted.bind(*arguments, **keywords)
    if refused := set(keywords) & REFUSED_KEYWORDS if wanted else set(keywords) - UFUNC_KEYWORDS:
        raise TypeError(f"{name}() got unexpected keywords {refused}")


def _call(function, arguments, keywords):
    with np.errstate(all="ignore"):
        inner = {name: _inside(value) for name, value in keywords.items()}
        return _outside(function(*_inside(arguments), **inner))


class ndarray:
    __hash__ = None

    def __init__(self, host):
        self.host = host

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        if method != "__call__" or ufunc.__name__ in MISSING_UFUNCS:
            return NotImplemented
        _check(ufunc.__name__, arguments, keywords)
        return _call(ufunc, arguments, keywords)

    def __array_function__(self, function, types, arguments, keywords):
        name = function.__name__
        if name == "asarray":
            return asarray(*arguments, **keywords)
        if not signature(name) or function.__module__ != "numpy":
            return NotImplemented
        _check(name, arguments, keywords)
        return _call(function, arguments, keywords)

    def __getattr__(self, name):
        if name.startswith("_") or name == "ctypes":
            raise AttributeError(name)
        found = getattr(self.host, name)
        if not callable(found):
            return _outside(found)
        if not signature(f"ndarray.{name}"):
            raise AttributeError(name)

        def method(*arguments, **keywords):
            _check(f"ndarray.{name}", (self, *arguments), keywords)
            return _call(found, arguments, keywords)

        return method

    def get(self):
        traffic["to_host"] += self.host.nbytes
        return self.host.copy()

    def __getitem__(self, index):
        return _outside(self.host[_inside(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.host[_inside(index, host_allowed=True)] = _inside(value)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __len__(self):
        return len(self.host)

    def __bool__(self):
        return bool(self.host)

    def __int__(self):
        return int(self.host)

    def __float__(self):
        return float(self.host)

    def __dlpack_device__(self):
        return 2, 0


def _operator(function, reflected=False):
    return lambda *pair: _call(function, pair[::-1] if reflected else pair, {})


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "matmul"):
    setattr(ndarray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))
    setattr(ndarray, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), reflected=True))
    setattr(ndarray, f"__i{_name}__", _operator(getattr(operator, f"__i{_name}__")))
for _name in ("lt", "le", "eq", "ne", "gt", "ge", "neg", "abs", "invert"):
    setattr(ndarray, f"__{_name}__", _operator(getattr(operator, f"__{_name}__")))


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        return ndarray(np.asarray(a.host, dtype, order))
    copied = np.array(a, dtype, order=order or "K")
    traffic["to_device"] += copied.nbytes
    return ndarray(copied)


def from_dlpack(tensor):
    return ndarray(np.from_dlpack(tensor))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceCount=lambda: 1, memGetInfo=lambda: (10**9, 10**9)),
    get_current_stream=lambda: SimpleNamespace(ptr=0),
)


def kernel_argument(value):
    """What a kernel receives. On a GPU an array of no dimensions would not pass for a number."""
    if isinstance(value, ndarray) and value.ndim == 0:
        raise TypeError("a kernel was given an array of no dimensions")
    return _inside(value)
