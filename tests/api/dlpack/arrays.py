"""arrays.py PACKAGE GLUE LIBRARY: a real consumer and producer, which is numpy, cupy or torch.

Where device 0 must be a GPU the arrays are on it, and otherwise on the host.
"""
import ctypes
import gc
import importlib
import os
import runpy
import struct
import sys
import types
import unittest
import weakref
from ctypes import byref, c_size_t, c_void_p

PACKAGE, GLUE, LIBRARY = sys.argv[1:]
glue = types.SimpleNamespace(**runpy.run_path(GLUE))
devmem = glue.Devmem(LIBRARY)
HOST, TO, RELEASE, TRACKED = glue.HOST, 1, 5, 8
EXPECTED = os.environ["DEVMEM_TEST_MODULE"]
PLACE = 0 if EXPECTED == "GPU" else HOST


def skip(reason):
    print("skipped:", reason)
    sys.exit(77)


devmem.library.devmem_device_module.restype = ctypes.c_char_p
MODULE = devmem.library.devmem_device_module(0).decode()
if EXPECTED == "GPU" and not MODULE.endswith("_GPU"):
    skip("device 0 is not a GPU")
if EXPECTED not in ("GPU", MODULE):
    sys.exit(f"device 0 is {MODULE}, not {EXPECTED}")

xp = importlib.import_module(PACKAGE)
if PACKAGE == "torch" and PLACE != HOST and not xp.cuda.is_available():
    skip("this needs the Python package torch with GPU support")


def counting(count):
    """The package's own array of 0.0, 1.0 and so on."""
    where = {"device": "cuda:0"} if PACKAGE == "torch" and PLACE != HOST else {}
    return xp.arange(count, dtype=xp.float64, **where)


def synchronise():
    if PLACE != HOST:
        (xp.cuda if PACKAGE == "torch" else xp.cuda.Device()).synchronize()


def address_of(array):
    if PACKAGE == "numpy":
        return array.ctypes.data
    return array.data_ptr() if PACKAGE == "torch" else array.data.ptr


def doubles(*values):
    return struct.pack(f"{len(values)}d", *values)


class Case(unittest.TestCase):
    def own(self, buffer):
        self.addCleanup(devmem.library.devmem_buffer_destroy, buffer)
        return buffer

    def buffer_of(self, values, place=PLACE, flags=0):
        buffer = c_void_p()
        devmem.call("buffer_create_from", place, doubles(*values), c_size_t(len(values)),
                    c_size_t(8), flags, byref(buffer))
        return self.own(buffer)

    def imported(self, array):
        synchronise()
        return self.own(devmem.import_array(array))

    def address(self, buffer):
        address = c_void_p()
        devmem.call("buffer_address", buffer, PLACE, byref(address))
        return address.value

    def write(self, buffer, index, value, place=PLACE):
        devmem.call("write", buffer, place, c_size_t(8 * index), c_size_t(8), doubles(value))
        if place == PLACE:
            self.read(buffer, 1)  # a GPU's upload can return early

    def read(self, buffer, count):
        synchronise()
        values = (ctypes.c_double * count)()
        devmem.call("read", buffer, PLACE, c_size_t(0), c_size_t(8 * count), values)
        return list(values)


class Consumer(Case):
    def test_the_array_is_the_buffer(self):
        buffer = self.buffer_of(range(6))
        array = xp.from_dlpack(devmem.export(buffer, "float64", (2, 3), place=PLACE))
        self.assertEqual(address_of(array), self.address(buffer))
        self.assertEqual((array * 2).tolist(), [[0, 2, 4], [6, 8, 10]])
        self.write(buffer, 5, -1)
        self.assertEqual(array.tolist()[1][2], -1)
        if PACKAGE != "numpy" or array.flags.writeable:  # NumPy 1 never writes to a tensor
            array += 1
            self.assertEqual(self.read(buffer, 6), [1, 2, 3, 4, 5, 0])

    def test_types_and_layouts(self):
        buffer = self.buffer_of(range(6))
        for dtype, shape, strides, expected in [
            ("float64", (3, 2), (1, 3), [[0, 3], [1, 4], [2, 5]]),
            ("float64", (3,), (2,), [0, 2, 4]),
            ("float64", (), None, 0),
            ("float64", (2, 0), None, [[], []]),
            ("complex128", (2,), None, [1j, 2 + 3j]),
            ("int32", (4,), None, list(struct.unpack("4i", doubles(0, 1)))),
        ]:
            array = xp.from_dlpack(devmem.export(buffer, dtype, shape, strides, PLACE))
            self.assertEqual(array.tolist(), expected)

    def test_the_array_holds_the_buffer_until_it_goes(self):
        buffer = self.buffer_of(range(4))
        array = xp.from_dlpack(devmem.export(buffer, "float64", (4,), place=PLACE))
        with self.assertRaisesRegex(glue.DevmemError, "an export"):
            devmem.call("buffer_resize", buffer, c_size_t(5))
        del array
        gc.collect()
        devmem.call("buffer_resize", buffer, c_size_t(5))
        array = xp.from_dlpack(devmem.export(buffer, "float64", (5,), place=PLACE))
        devmem.call("buffer_destroy", buffer)
        self.buffer_of([9] * 5)  # which would get the same memory
        self.assertEqual(array.tolist(), [0, 1, 2, 3, 0])

    def test_a_tracked_buffer_is_fetched(self):
        buffer = self.buffer_of(range(3), HOST, TRACKED)
        self.write(buffer, 1, 7, 0 if PLACE == HOST else HOST)
        array = xp.from_dlpack(devmem.export(buffer, "float64", (3,), place=PLACE, mode=glue.READ))
        self.assertEqual(array.tolist(), [0, 7, 2])

    @unittest.skipIf(PLACE == HOST, "the arrays are on the host")
    def test_a_mapping_stays_while_the_array_does(self):
        buffer = self.buffer_of(range(1 << 20), HOST)
        devmem.call("enter", buffer, 0, TO)
        array = xp.from_dlpack(devmem.export(buffer, "float64", (1 << 20,), place=0))
        self.assertEqual(float(array.sum()), sum(range(1 << 20)))
        with self.assertRaisesRegex(glue.DevmemError, "exported tensor"):
            devmem.call("exit", buffer, 0, RELEASE)
        del array
        gc.collect()
        devmem.call("exit", buffer, 0, RELEASE)

    @unittest.skipIf(PACKAGE != "numpy" or MODULE == "HOST", "it checks NumPy beside separate memory")
    def test_device_memory_is_refused_and_let_go(self):
        buffer = self.buffer_of(range(4), 0)
        with self.assertRaisesRegex((RuntimeError, BufferError), "Unsupported device"):
            xp.from_dlpack(devmem.export(buffer, "float64", (4,), place=0))
        gc.collect()
        devmem.call("buffer_resize", buffer, c_size_t(5))

    @unittest.skipIf(PACKAGE != "numpy" or xp.__version__ < "2.1", "it knows no read-only flag")
    def test_read_only_goes_both_ways(self):
        export = devmem.export(self.buffer_of(range(4)), "float64", (4,), mode=glue.READ)
        array = xp.from_dlpack(export)
        self.assertFalse(array.flags.writeable)
        with self.assertRaisesRegex(glue.DevmemError, "read-only"):
            self.write(self.imported(array), 0, 1)


class Producer(Case):
    def test_the_buffer_is_the_array(self):
        array = counting(6)
        buffer = self.imported(array[2:])
        self.assertEqual(self.address(buffer), address_of(array) + 16)
        self.assertEqual(self.read(buffer, 4), [2, 3, 4, 5])
        self.write(buffer, 0, -1)
        self.assertEqual(array.tolist(), [0, 1, -1, 3, 4, 5])

    def test_layouts(self):
        array = counting(6).reshape(2, 3)
        self.assertEqual(self.read(self.imported(array.T), 6), list(range(6)))
        self.assertEqual(self.read(self.imported(array[1:2]), 3), [3, 4, 5])
        self.assertEqual(devmem.library.devmem_buffer_size(self.imported(array[:0])), 0)
        with self.assertRaisesRegex(glue.DevmemError, "gaps"):
            self.imported(array[:, :2])

    def test_the_buffer_outlives_the_array(self):
        buffer = self.imported(counting(1000))
        gc.collect()
        other = counting(1000)
        other += 1
        self.assertEqual(self.read(buffer, 1000), list(range(1000)))

    @unittest.skipIf(PACKAGE != "numpy", "its tensors do not hold the Python object")
    def test_the_array_goes_with_the_buffer(self):
        array = counting(4)
        with self.assertRaises(glue.DevmemError):
            self.imported(array[::2])
        buffer, alive = self.imported(array), weakref.ref(array)
        del array
        gc.collect()
        self.assertIsNotNone(alive())
        devmem.call("buffer_destroy", buffer)
        self.assertIsNone(alive())


print(PACKAGE, xp.__version__, "on", "the host" if PLACE == HOST else MODULE, flush=True)
unittest.main(argv=sys.argv[:1], verbosity=2)
