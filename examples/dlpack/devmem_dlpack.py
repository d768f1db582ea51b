"""Share devmem buffers with NumPy, CuPy or PyTorch. It needs only ctypes; copy it and use it.

    devmem = Devmem("libdevmem.so.0")
    array = numpy.from_dlpack(devmem.export(buffer, "float64", (3, 4)))
    buffer = devmem.import_array(array)

A buffer is a ctypes.c_void_p that holds a `devmem_buffer *`. DLPack's Python protocol passes each
tensor in a capsule, which the consumer renames to show that the tensor is now its own.
"""
import ctypes
import re
import weakref
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p, py_object

HOST = -(2**31)
READ, WRITE, READ_WRITE = 1, 2, 3

_TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}


def _python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_capsule_new = _python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_capsule_is = _python_function("PyCapsule_IsValid", c_int, py_object, c_char_p)
_capsule_pointer = _python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
_capsule_rename = _python_function("PyCapsule_SetName", c_int, py_object, c_char_p)


class _Form:
    """One of DLPack's two tensor structs. A capsule does not copy its name, so they live here."""

    def __init__(self, name, suffix, deleter_offset):
        self.name, self.used_name = name, b"used_" + name
        self.suffix, self.deleter_offset = suffix, deleter_offset


_VERSIONED = _Form(b"dltensor_versioned", "", 16)
_LEGACY = _Form(b"dltensor", "_legacy", 56)


class DevmemError(BufferError):
    """A failed call, with devmem's message."""


class Devmem:
    """libdevmem. Load it before PyTorch, whose own copy of libgomp may find no device."""

    def __init__(self, path="libdevmem.so.0"):
        self.library = ctypes.CDLL(path)
        self.library.devmem_last_error.restype = c_char_p

    def call(self, name, *arguments):
        """Calls devmem_NAME, which returns a status. Pass sizes as ctypes.c_size_t."""
        if getattr(self.library, "devmem_" + name)(*arguments) != 0:
            raise DevmemError(self.library.devmem_last_error().decode(errors="replace"))

    def export(self, buffer, dtype, shape, strides=None, place=HOST, mode=READ_WRITE):
        """An object for any library's from_dlpack. `dtype` is a name such as "float32"."""
        return _Export(self, buffer, dtype, shape, strides, place, mode)

    def import_array(self, array, flags=0):
        """A buffer that keeps the array's memory alive until devmem_buffer_destroy.

        Synchronise a GPU array's stream first.
        """
        try:
            capsule = array.__dlpack__(max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1
            capsule = array.__dlpack__()
        form = _VERSIONED if _capsule_is(capsule, _VERSIONED.name) else _LEGACY
        tensor, buffer = c_void_p(_capsule_pointer(capsule, form.name)), c_void_p()
        self.call("dlpack_import" + form.suffix, tensor, flags, byref(buffer))
        _capsule_rename(capsule, form.used_name)
        return buffer


def _delete_unused(capsules):
    for capsule, form in capsules:
        if _capsule_is(capsule, form.name):
            tensor = _capsule_pointer(capsule, form.name)
            _capsule_rename(capsule, form.used_name)
            deleter = c_void_p.from_address(tensor + form.deleter_offset).value
            ctypes.CFUNCTYPE(None, c_void_p)(deleter)(tensor)


class _Export:
    """Makes a tensor each time that it is asked, and at its end deletes those that no one took.

    That would be the job of the capsule's destructor. But a consumer that refuses a capsule drops
    it with an exception pending, when no Python code may run.
    """

    def __init__(self, devmem, buffer, dtype, shape, strides, place, mode):
        name = re.fullmatch(r"([a-z]+)(\d+)", "bool8" if dtype == "bool" else dtype)
        if not name or name[1] not in _TYPE_CODES:
            raise ValueError(f"{dtype!r} is not a type such as 'uint8' or 'float64'")
        if strides is not None and len(strides) != len(shape):
            raise ValueError("the shape and the strides differ in length")
        axes = c_int64 * len(shape)
        self._devmem, self._source = devmem, (buffer, place)
        self._layout = (mode, _TYPE_CODES[name[1]], int(name[2]), c_size_t(len(shape)),
                        axes(*shape), None if strides is None else axes(*strides))
        self._capsules = []
        weakref.finalize(self, _delete_unused, self._capsules)

    def __dlpack_device__(self):
        kind, number = c_int(), c_int()
        self._devmem.call("dlpack_device", *self._source, byref(kind), byref(number))
        return kind.value, number.value

    def __dlpack__(self, stream=None, max_version=None, dl_device=None, copy=None):
        """The export waits for devmem's work, so any stream will do."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("devmem exports bytes only where they are; clone the buffer first")
        form = _VERSIONED if max_version and max_version[0] >= 1 else _LEGACY
        tensor = c_void_p()
        self._devmem.call("dlpack_export" + form.suffix, *self._source, *self._layout,
                          byref(tensor))
        capsule = _capsule_new(tensor, form.name, None)
        self._capsules.append((capsule, form))
        return capsule
